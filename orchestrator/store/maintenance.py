"""Finds overdue work, moves conversations between engines, and erases them."""

from sqlalchemy import Connection, bindparam, case, func, select, update

from engines import clock
from orchestrator.store import queue
from orchestrator.store.database import take_time
from orchestrator.store.execution import CHECK_ON_RUNS_SECONDS
from orchestrator.store.queue import OPEN
from orchestrator.store.tables import conversations, turns

TELL_AGAIN_SECONDS = (3.0, 30.0)
HORIZON_SECONDS = CHECK_ON_RUNS_SECONDS + 60
"""A conversation with an unfinished turn is never due later than this, and `due_at` has an index."""
MANY = 10_000
STRANDED_SECONDS = 8
"""While both engines are up, each leaves the other's conversations alone for this long."""

_IN_FLIGHT = conversations.outerjoin(turns, turns.c.id == conversations.c.active_turn)
_OVERDUE = (
    select(conversations.c.id, turns.c.engine)
    .select_from(_IN_FLIGHT)
    .where(conversations.c.due_at <= bindparam("cutoff"))
    .where((conversations.c.engine == bindparam("mine")) | (conversations.c.due_at <= bindparam("stranded")))
    .order_by(conversations.c.due_at.desc())
    .limit(bindparam("most"))
)


def overdue(
    connection: Connection, engine: str, cutoff: float, most: int, *, adopting: bool
) -> dict[str, str | None]:
    """The overdue conversations, each with the engine of its turn. Newest first: adoptions can wait."""
    stranded = cutoff - STRANDED_SECONDS if adopting else 0.0
    given = {"mine": engine, "cutoff": cutoff, "stranded": stranded, "most": most}
    return {row.id: row.engine for row in connection.execute(_OVERDUE, given)}


def claim(connection: Connection, ids: list[str], engine: str, cutoff: float) -> None:
    """Make them `engine`'s, and due again. The longer one has waited the later, so as not to feed a jam."""
    now, (soonest, latest) = clock.now(), TELL_AGAIN_SECONDS
    pause = (now - conversations.c.updated_at) / 2
    again_at = now + case((pause < soonest, soonest), (pause > latest, latest), else_=pause)
    still_due = conversations.c.id.in_(ids), conversations.c.due_at <= cutoff
    # To wait for one that a frozen process has locked would hold up all the others.
    free = select(conversations.c.id).where(*still_due).with_for_update(key_share=True, skip_locked=True)
    claimed = update(conversations).where(conversations.c.id.in_(free.correlate(None)))
    connection.execute(claimed.values(engine=engine, due_at=again_at))


def adopt(connection: Connection, engine: str) -> int:
    """Make every open conversation `engine`'s, and make it and each turn in flight due."""
    is_live = (conversations.c.status == OPEN) | conversations.c.due_at.is_not(None)  # For a schedule.
    others = conversations.c.engine != engine, is_live
    if connection.scalar(select(conversations.c.id).where(*others).offset(MANY).limit(1)):
        take_time(connection)
    due = clock.now() - 2
    adopted = connection.execute(
        update(conversations).where(*others).values(engine=engine, due_at=due)
    ).rowcount
    busy = update(conversations).where(conversations.c.active_turn.is_not(None))
    connection.execute(busy.values(due_at=due + 1))
    return adopted


def take_over(connection: Connection, conversation_id: str, engine: str) -> None:
    """Move a turn in flight off an engine that is gone. The new revision fences that engine's steps."""
    if (conversation := queue.lock(connection, conversation_id)) and conversation.active_turn:
        change = {"key": conversation.active_turn, "engine": engine, "revision": queue.new_revision()}
        connection.execute(queue.SET_TURN, change)


def in_flight(connection: Connection, engine: str) -> dict[str, str]:
    """The conversation of each turn that is running on `engine`, by the turn's id."""
    query = select(turns.c.id, turns.c.conversation_id).join(
        conversations, conversations.c.active_turn == turns.c.id
    )
    query = query.where(conversations.c.due_at <= clock.now() + HORIZON_SECONDS, turns.c.engine == engine)
    return {row.id: row.conversation_id for row in connection.execute(query)}


def open_by_engine(connection: Connection) -> dict[str, int]:
    query = select(conversations.c.engine, func.count()).where(conversations.c.status == OPEN)
    return {row[0]: row[1] for row in connection.execute(query.group_by(conversations.c.engine))}


def some_of(connection: Connection, subject: str, most: int) -> list[str]:
    """Some of a subject's conversations. Sorting them all for each batch would take quadratic time."""
    query = select(conversations.c.id).where(conversations.c.subject == subject).limit(most)
    return list(connection.scalars(query))
