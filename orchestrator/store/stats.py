"""What the store holds at one moment, for `doctor`."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from orchestrator.store import maintenance
from orchestrator.store.queue import OPEN, QUEUED
from orchestrator.store.tables import conversations, runs, turns, waits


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


def read_stats(connection: Connection) -> StoreStats:
    is_open = conversations.c.status == OPEN
    is_active = conversations.c.active_turn == turns.c.id
    begun = select(turns.c.engine, func.count()).join(conversations, is_active)
    latest = select(conversations.c.engine).where(is_open).order_by(conversations.c.updated_at.desc())
    idle = select(conversations.c.id).where(conversations.c.active_turn.is_(None))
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
