"""Counts what the store holds at one moment, for `doctor` and for the metrics."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, select

from engines import clock
from orchestrator.store import maintenance, takeovers
from orchestrator.store.maintenance import HORIZON_SECONDS
from orchestrator.store.queue import OPEN, QUEUED, RUNNING
from orchestrator.store.schedule_tables import schedules
from orchestrator.store.tables import conversations, notifications, runs, turns, waits
from orchestrator.store.takeovers import QueueSize

_busy = select(conversations.c.id).where(conversations.c.due_at <= bindparam("horizon")).correlate(None)
_NOT_HELD = conversations.c.held_by.is_(None)
"""A turn that waits for a hand-back is no sign of an engine in trouble."""
_kind = (
    func.coalesce(turns.c.engine, conversations.c.engine),
    turns.c.status,
    conversations.c.active_turn.is_not(None),
)
_TURNS = (
    select(*_kind, func.count(), func.min(turns.c.created_at))
    .select_from(turns.join(conversations))
    .where(turns.c.conversation_id.in_(_busy), turns.c.status.in_((QUEUED, RUNNING)))
    .where((turns.c.status == RUNNING) | _NOT_HELD)
    .group_by(*_kind)
)
_WAITS = (
    select(conversations.c.engine, waits.c.kind, func.count())
    .select_from(waits.join(conversations))
    .where(waits.c.status == OPEN)
    .group_by(conversations.c.engine, waits.c.kind)
)
_SCHEDULES = select(schedules.c.skipped, func.count()).group_by(schedules.c.skipped)
_NOTIFICATIONS = select(func.count()).select_from(notifications)


@dataclass(frozen=True, slots=True)
class StoreStats:
    in_flight: dict[str, int]
    """The turns in flight, by the engine that began them."""
    conversations: dict[str, int]
    """The open conversations, by the engine that gets their next turn."""
    latest_engine: str | None
    """The engine of the open conversation that was last active."""
    queued: int
    unclaimed_since: float | None
    """When the oldest turn was accepted that has not begun, although none is ahead of it."""
    waits: dict[str, int]
    runs: int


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
    takeovers: QueueSize
    schedules: dict[str | None, int]
    """The number of schedules, by why their last time was skipped, if it was."""


def read_backlog(connection: Connection) -> Backlog:
    """Count what is unfinished. Every scrape asks, so the cost must not grow with what is finished."""
    return Backlog(
        [Unfinished(*row) for row in connection.execute(_TURNS, {"horizon": clock.now() + HORIZON_SECONDS})],
        {(engine, kind): count for engine, kind, count in connection.execute(_WAITS)},
        connection.execute(_NOTIFICATIONS).scalar_one(),
        takeovers.size(connection),
        {row[0]: row[1] for row in connection.execute(_SCHEDULES)},
    )


def read_stats(connection: Connection) -> StoreStats:
    is_open = conversations.c.status == OPEN
    is_active = conversations.c.active_turn == turns.c.id
    begun = select(turns.c.engine, func.count()).join(conversations, is_active)
    latest = select(conversations.c.engine).where(is_open).order_by(conversations.c.updated_at.desc())
    idle = select(conversations.c.id).where(conversations.c.active_turn.is_(None), _NOT_HELD)
    unclaimed = select(func.min(turns.c.created_at)).where(
        turns.c.status == QUEUED, turns.c.conversation_id.in_(idle)
    )
    open_waits = select(waits.c.kind, func.count()).where(waits.c.status == OPEN)
    return StoreStats(
        {row[0]: row[1] for row in connection.execute(begun.group_by(turns.c.engine))},
        maintenance.open_by_engine(connection),
        connection.scalar(latest.limit(1)),
        connection.execute(select(func.count()).where(turns.c.status == QUEUED)).scalar_one(),
        connection.scalar(unclaimed),
        {row[0]: row[1] for row in connection.execute(open_waits.group_by(waits.c.kind))},
        connection.execute(select(func.count()).where(runs.c.finished_at.is_(None))).scalar_one(),
    )
