"""Counts what is unfinished. It is asked at every scrape, so its cost must not grow with what is finished."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, select

from engines import clock
from orchestrator.store.maintenance import HORIZON_SECONDS
from orchestrator.store.queue import OPEN, QUEUED, RUNNING
from orchestrator.store.tables import conversations, notifications, turns, waits

_busy = select(conversations.c.id).where(conversations.c.due_at <= bindparam("horizon")).correlate(None)
_kind = (
    func.coalesce(turns.c.engine, conversations.c.engine),
    turns.c.status,
    conversations.c.active_turn.is_not(None),
)
_TURNS = (
    select(*_kind, func.count(), func.min(turns.c.created_at))
    .select_from(turns.join(conversations))
    .where(turns.c.conversation_id.in_(_busy), turns.c.status.in_((QUEUED, RUNNING)))
    .group_by(*_kind)
)
_WAITS = (
    select(conversations.c.engine, waits.c.kind, func.count())
    .select_from(waits.join(conversations))
    .where(waits.c.status == OPEN)
    .group_by(conversations.c.engine, waits.c.kind)
)
_NOTIFICATIONS = select(func.count()).select_from(notifications)


@dataclass(frozen=True, slots=True)
class Unfinished:
    engine: str
    status: str
    conversation_busy: bool
    count: int
    oldest: float


@dataclass(frozen=True, slots=True)
class Backlog:
    turns: list[Unfinished]
    waits: dict[tuple[str, str], int]
    """The number of open waits, by engine and kind."""
    notifications: int


def measure(connection: Connection) -> Backlog:
    return Backlog(
        [Unfinished(*row) for row in connection.execute(_TURNS, {"horizon": clock.now() + HORIZON_SECONDS})],
        {(engine, kind): count for engine, kind, count in connection.execute(_WAITS)},
        connection.execute(_NOTIFICATIONS).scalar_one(),
    )
