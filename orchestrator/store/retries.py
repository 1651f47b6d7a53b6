"""Finds the turn that a request repeats: by its key, by its message, or as an SDK's retry of its body."""

from sqlalchemy import ColumnElement, Connection, select, update

from engines import clock
from engines.loop.submissions import HISTORY_PREFIX, RequestInfo
from orchestrator.errors import Conflict
from orchestrator.store.journal import AnyRow
from orchestrator.store.tables import conversations, turns

RETRY_WINDOW_SECONDS = 3600


def repeated_turn(connection: Connection, request: RequestInfo) -> AnyRow | None:
    """The earlier turn's `id`, `conversation_id` and `session_id`, if the request repeats one."""
    if request.message_key:
        return _same_message(connection, request, request.message_key)
    if request.request_key:
        row = _newest(connection, turns.c.request_key == request.request_key)
        if row and row.fingerprint != request.fingerprint:
            raise key_reused()
        return row
    if not (request.is_retry and request.fingerprint):
        return None
    recent = turns.c.created_at > clock.now() - RETRY_WINDOW_SECONDS
    row = _newest(connection, turns.c.fingerprint == request.fingerprint, recent)
    return None if row is None or _has_moved_on(connection, row) else row


def key_reused() -> Conflict:
    return Conflict(
        "This Idempotency-Key was already used with another request.", code="idempotency_key_reused"
    )


def _same_message(connection: Connection, request: RequestInfo, message_key: str) -> AnyRow | None:
    """The turn of this very attempt, or else of an earlier one whose reply never reached the client."""
    same, key = turns.c.fingerprint == request.fingerprint, request.request_key
    if key and (row := _newest(connection, turns.c.request_key == key, same)):
        return row
    recent = turns.c.created_at > clock.now() - RETRY_WINDOW_SECONDS
    row = _newest(
        connection, same, recent, turns.c.request_key.startswith(message_key), ~turns.c.cancel_requested
    )
    return row if row and row.unseen and not _has_moved_on(connection, row) else None


def free_key(connection: Connection, request: RequestInfo) -> None:
    """Take a new message's key from an earlier one. Simple clients give all their messages the same ids."""
    if request.message_key and request.request_key:
        connection.execute(
            update(turns).where(turns.c.request_key == request.request_key).values(request_key=None)
        )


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
    columns = turns.c["id", "conversation_id", "number", "person", "fingerprint", "finished_at", "unseen"]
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
