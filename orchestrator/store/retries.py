"""Finds the turn that a request repeats: by its `Idempotency-Key`, or as an SDK's retry of the same body."""

from sqlalchemy import ColumnElement, Connection, select, update

from engines import clock
from engines.loop.submissions import HISTORY_PREFIX, RequestInfo
from orchestrator.errors import Conflict
from orchestrator.store.journal import AnyRow
from orchestrator.store.tables import conversations, turns

RETRY_WINDOW_SECONDS = 3600


def repeated_turn(connection: Connection, request: RequestInfo) -> AnyRow | None:
    """The earlier turn's `id`, `conversation_id` and `session_id`, if the request repeats one."""
    if request.request_key:
        row = _newest(connection, turns.c.request_key == request.request_key)
        if row and row.fingerprint != request.fingerprint:
            why = "This Idempotency-Key was already used with another request."
            raise Conflict(why, code="idempotency_key_reused")
        return row
    if not (request.is_retry and request.fingerprint):
        return None
    recent = turns.c.created_at > clock.now() - RETRY_WINDOW_SECONDS
    row = _newest(connection, turns.c.fingerprint == request.fingerprint, recent)
    return None if row is None or _has_moved_on(connection, row) else row


def forget_before(connection: Connection, fingerprint: str, time: float) -> None:
    """Keep a retry from joining the turns with this body that are older than its first attempt."""
    older = turns.c.created_at < time, turns.c.created_at > time - RETRY_WINDOW_SECONDS
    same = turns.c.fingerprint == fingerprint, turns.c.request_key.is_(None)
    # Not null, which would say that no client had asked for the turn.
    connection.execute(update(turns).where(*same, *older).values(fingerprint=turns.c.id))


def forget(connection: Connection, turn_ids: list[str]) -> None:
    """Keep a retry that has no key from joining these turns."""
    # A history's fingerprint also places its turn, so it stays. So does null.
    asked_for = ~turns.c.fingerprint.startswith(HISTORY_PREFIX), turns.c.request_key.is_(None)
    connection.execute(
        update(turns).where(turns.c.id.in_(turn_ids), *asked_for).values(fingerprint=turns.c.id)
    )


def _newest(connection: Connection, *conditions: ColumnElement[bool]) -> AnyRow | None:
    columns = turns.c["id", "conversation_id", "number", "person", "fingerprint", "finished_at"]
    query = select(*columns, conversations.c.session_id).join(conversations).where(*conditions)
    return connection.execute(query.order_by(turns.c.created_at.desc()).limit(1)).first()


def _has_moved_on(connection: Connection, turn: AnyRow) -> bool:
    """Whether the sender wrote again after this turn had ended, and so is no longer waiting for its reply."""
    if turn.finished_at is None:
        return False
    later = select(turns.c.id).where(
        turns.c.conversation_id == turn.conversation_id,
        turns.c.number > turn.number,
        turns.c.created_at >= turn.finished_at,
        turns.c.fingerprint.is_not(None),
        *([turns.c.person == turn.person] if turn.person else []),
    )
    return connection.execute(later.limit(1)).first() is not None
