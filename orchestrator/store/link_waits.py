"""The calls that wait for an account to be linked."""

from sqlalchemy import Connection, exists, select

from engines import clock
from engines.loop.values import Caller
from engines.loop.waits import Closing, Wait, WaitKind
from orchestrator.store import waits as stored_waits
from orchestrator.store.codec import WAIT
from orchestrator.store.queue import OPEN, QUEUED
from orchestrator.store.tables import conversations, turns, waits

_IS_LINK = waits.c.kind == WaitKind.LINK


def yet_to_run(connection: Connection, conversation_id: str) -> tuple[Wait, ...]:
    """The conversation's link waits that are open, or are linked and have their turn in the queue."""
    is_open = (waits.c.status == OPEN) & (waits.c.deadline > clock.now())
    queued = exists().where(
        turns.c.id == waits.c.resumed_by, turns.c.status == QUEUED, ~turns.c.cancel_requested
    )
    about_to_run = (waits.c.status == Closing.LINKED) & queued
    ours = waits.c.conversation_id == conversation_id, waits.c.status.in_((OPEN, Closing.LINKED)), _IS_LINK
    return tuple(each.wait for each in stored_waits.where(connection, *ours, is_open | about_to_run))


def open_for(connection: Connection, caller: Caller, limit: int) -> list[tuple[Wait, str]]:
    """The caller's open link waits, newest first, each with its conversation's session id."""
    query = (
        select(waits.c.body, conversations.c.session_id)
        .join(conversations)
        .where(waits.c.status == OPEN, _IS_LINK, waits.c.deadline > clock.now())
        .where(conversations.c.subject == caller.subject)
        .order_by(waits.c.created_at.desc())
        .limit(limit)
    )
    found = ((WAIT.read(body), session_id) for body, session_id in connection.execute(query))
    return [(wait, session_id) for wait, session_id in found if wait and wait.may_decide(caller)]
