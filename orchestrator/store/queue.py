"""A conversation's queue of turns. Every caller holds the conversation's lock."""

import secrets
from typing import Any

from sqlalchemy import Connection, bindparam, case, insert, select, update

from engines import clock
from engines.loop.inputs import Input
from engines.loop.queueing import is_firing, is_wake_up
from engines.loop.submissions import RequestInfo
from engines.loop.values import Caller
from orchestrator.store.codec import CALLER, INPUT
from orchestrator.store.in_flight import person_of
from orchestrator.store.journal import AnyRow
from orchestrator.store.tables import conversations, runs, turns

QUEUED, RUNNING, SUCCEEDED, FAILED = "queued", "running", "succeeded", "failed"
OPEN, ABANDONED = "open", "abandoned"

# Statements on a turn's path are built once: building one costs more than running it.
SET_CONVERSATION = update(conversations).where(conversations.c.id == bindparam("key"))
SET_TURN = update(turns).where(turns.c.id == bindparam("key"))
ADD_TURN = insert(turns)
FINISH_RUN = update(runs).where(runs.c.id == bindparam("key"), runs.c.outcome.is_(None))
_LOCK = select(conversations).where(conversations.c.id == bindparam("key")).with_for_update(key_share=True)
_TRACE = select(turns.c.trace).where(turns.c.id == bindparam("key"))
_NUMBER = SET_CONVERSATION.values(
    last_number=conversations.c.last_number + 1,
    status=OPEN,
    updated_at=bindparam("now"),
    due_at=case((conversations.c.active_turn.is_(None), bindparam("now")), else_=conversations.c.due_at),
).returning(conversations.c.last_number)


def lock(connection: Connection, conversation_id: str) -> AnyRow | None:
    return connection.execute(_LOCK, {"key": conversation_id}).first()


def add_turn(
    connection: Connection,
    conversation_id: str,
    caller: Caller,
    given: Input,
    request: RequestInfo | None = None,
    saga_id: str | None = None,
    cancelled: bool = False,
    also_set: dict[str, object] | None = None,
    resent_size: int = 0,
) -> str:
    """Queue a turn, and give its id. `also_set` changes the conversation's row in the same statement."""
    change = {"key": conversation_id, "now": clock.now(), **(also_set or {})}
    number = connection.execute(_NUMBER, change).scalar_one()
    row = turn_row(conversation_id, number, caller, given, request or RequestInfo())
    row |= {"saga_id": saga_id or row["id"], "cancel_requested": cancelled, "size": row["size"] + resent_size}
    if saga_id and not row["trace"]:
        # A decision, a deadline or a run carries on the trace of the message that began the saga.
        row["trace"] = connection.execute(_TRACE, {"key": saga_id}).scalar()
    connection.execute(ADD_TURN, row)
    return str(row["id"])


def turn_row(
    conversation_id: str, number: int, caller: Caller, given: Input, request: RequestInfo
) -> dict[str, Any]:
    """The row of a queued turn that begins a saga."""
    turn_id = f"turn-{secrets.token_hex(16)}"
    return {
        "id": turn_id,
        "conversation_id": conversation_id,
        "number": number,
        "saga_id": turn_id,
        "status": QUEUED,
        "caller": CALLER.dump(caller),
        "person": None if is_wake_up(given) or is_firing(given) else person_of(caller),
        "input": (stored := INPUT.dump(given)),
        "size": len(stored),
        "progress": None,
        "revision": 0,
        "cancel_requested": False,
        "unseen": not request.has_record,
        "listened": False,
        "branched_off": False,
        "taken_over": None,
        "request_key": request.request_key,
        "fingerprint": request.fingerprint,
        "history": request.history,
        "trace": request.trace,
        "created_at": clock.now(),
    }


def new_revision() -> int:
    # Within the integers that JSON carries exactly, since a revision passes through workflow history.
    return secrets.randbits(52) + 1


def mark_due(connection: Connection, conversation_id: str) -> None:
    """Mark a conversation as due, so that the sweep tells the engine if nobody else does."""
    connection.execute(SET_CONVERSATION, {"key": conversation_id, "due_at": clock.now()})
