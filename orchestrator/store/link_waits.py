"""The calls that wait for an account to be linked."""

from sqlalchemy import Connection, select

from engines import clock
from engines.loop.values import Caller
from engines.loop.waits import Wait, WaitKind
from orchestrator.store.codec import WAIT
from orchestrator.store.queue import OPEN
from orchestrator.store.tables import conversations, waits

_IS_LINK = waits.c.kind == WaitKind.LINK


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
