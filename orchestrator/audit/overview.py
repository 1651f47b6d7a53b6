"""Gathers the operators' overview."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from sqlalchemy import Connection

from engines import clock
from engines.loop.turn import CANCELLED
from orchestrator.store import overview, usage
from orchestrator.store.database import Database
from orchestrator.store.overview import Tally, TurnLink, Waiting

MAX_CAUSES = 10
MAX_WAITING = 5


@dataclass(frozen=True, slots=True)
class Day:
    date: date
    tally: Tally
    cost: float | None
    """In US dollars, or None if no model that was called has a price."""


@dataclass(frozen=True, slots=True)
class Overview:
    days: list[Day]
    total: Tally
    causes: list[tuple[str, int, TurnLink | None]]
    """The commonest causes of failure, each with its count and its latest turn."""
    waiting: list[Waiting]

    @property
    def cost(self) -> float | None:
        known = [day.cost for day in self.days if day.cost is not None]
        return sum(known) if known else None


async def gather(database: Database, count: int, known: dict[date, Tally]) -> Overview:
    """The last `count` days in UTC. Each is a read of its own, so that no turn waits for all of them.

    `known` keeps the days' tallies for the next time.
    """
    days, today = [], clock.as_datetime().date()
    for day in (today - timedelta(back) for back in reversed(range(count))):
        days.append(await database.read(_day, day, known.get(day)))
        known[day] = days[-1].tally
    total = sum((day.tally for day in days), Tally())
    commonest = [each for each in total.causes.most_common() if each[0] != CANCELLED][:MAX_CAUSES]
    latest = await database.read(overview.failed_at, {code: total.latest[code] for code, _ in commonest})
    causes = [(code, failures, latest.get(code)) for code, failures in commonest]
    return Overview(days, total, causes, await database.read(overview.waiting, MAX_WAITING))


def _day(connection: Connection, day: date, known: Tally | None) -> Day:
    midnight = datetime.combine(day, time(), UTC).timestamp()
    return Day(day, overview.tally(connection, midnight, known), usage.cost_on(connection, day))
