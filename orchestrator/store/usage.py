"""Counts each subject's tokens and their cost by the day, and its requests by the minute."""

import hashlib
import random
import time
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, delete, func, select, text, tuple_

from engines import clock
from engines.loop.values import COST_DIGITS, ModelUsage, Usage
from orchestrator.store.audit import pseudonym
from orchestrator.store.audit_tables import request_rates, usage

POSTGRES_SLOTS = 16
MINUTE = 60

_COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")
# SQLite and PostgreSQL spell an upsert alike, and SQLAlchemy has a class for each.
_ADD = text(f"""
    INSERT INTO token_usage (day, subject, slot, model, agent, cost, {", ".join(_COUNTS)})
    VALUES (:day, :subject, :slot, :model, :agent, :cost, {", ".join(f":{name}" for name in _COUNTS)})
    ON CONFLICT (day, subject, slot) DO UPDATE SET
        cost = COALESCE(token_usage.cost + excluded.cost, token_usage.cost, excluded.cost),
        {", ".join(f"{name} = token_usage.{name} + excluded.{name}" for name in _COUNTS)}
""")
_TAKE = text("""
    INSERT INTO request_rates (pseudonym, rested_at) VALUES (:key, :first)
    ON CONFLICT (pseudonym) DO UPDATE SET rested_at =
        CASE WHEN request_rates.rested_at > :now THEN request_rates.rested_at + :cost ELSE :first END
    WHERE request_rates.rested_at <= :latest
""")
_SUMS = [func.sum(usage.c[name]) for name in (*_COUNTS, "cost")]
_BY_ALL = select(*_SUMS).where(usage.c.day == bindparam("day"))
_BY_ONE = _BY_ALL.where(usage.c.subject.in_([bindparam("name"), bindparam("erased")]))

Totals = list[tuple[tuple[str, ...], Usage]]
"""Sums of usage, each with the values of the columns that it is grouped by."""


@dataclass(frozen=True, slots=True)
class DailyUsage:
    day: date
    subject: str
    models: list[ModelUsage]

    @property
    def total(self) -> Usage:
        return sum((each.usage for each in self.models), Usage())


@dataclass(frozen=True, slots=True)
class UsageReport:
    days: Totals
    models: Totals
    subjects: Totals

    @property
    def total(self) -> Usage:
        return sum((spent for _, spent in self.days), Usage())


def day_of(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def add(connection: Connection, subject: str, spent: list[ModelUsage]) -> None:
    shard = random.randrange(POSTGRES_SLOTS) if connection.dialect.name == "postgresql" else 0
    key = {"day": day_of(clock.now()), "subject": subject}
    rows = [
        key
        | asdict(each.usage)
        | {"slot": _first_slot(each) + shard, "model": each.model, "agent": each.agent or ""}
        # In one order, so that two commits cannot each hold a row that the other waits for.
        for each in sorted(spent, key=_first_slot)
        if each.usage.input_tokens or each.usage.output_tokens
    ]
    if rows:
        connection.execute(_ADD, rows)


def spent_today(connection: Connection, subject: str | None) -> Usage:
    """Today's usage by one subject, whether or not it was erased meanwhile, or by all."""
    whose = {} if subject is None else {"name": subject, "erased": pseudonym(subject)}
    sums = connection.execute(_BY_ONE if whose else _BY_ALL, {"day": day_of(clock.now()), **whose}).one()
    return _usage_in(*sums)


def cost_on(connection: Connection, day: date) -> float | None:
    return _usage_in(*connection.execute(_BY_ALL, {"day": day.isoformat()}).one()).cost


def days(
    connection: Connection,
    subject: str | None,
    since: date,
    until: date,
    after: tuple[str, str] | None,
    limit: int,
) -> list[DailyUsage]:
    """Usage by day and then subject, both ends included. `after` is the last pair of the page before."""
    key = usage.c.day, usage.c.subject
    wanted = [*_between(subject, since, until), *([tuple_(*key) > after] if after else [])]
    page = select(*key).where(*wanted).distinct().order_by(*key).limit(limit)
    columns = *key, usage.c.model, usage.c.agent
    query = _totals(*columns).where(tuple_(*key).in_(page)).order_by(*columns)
    found: dict[tuple[str, str], list[ModelUsage]] = {}
    for (day, name, model, agent), spent in _read(connection, query):
        found.setdefault((day, name), []).append(ModelUsage(model, agent or None, spent))
    return [DailyUsage(date.fromisoformat(day), name, models) for (day, name), models in found.items()]


def report(connection: Connection, subject: str | None, since: date, max_subjects: int) -> UsageReport:
    """Usage by day, newest first, and by model and by subject, costliest first."""
    wanted = _between(subject, since, date.max)
    costliest = (
        func.coalesce(func.sum(usage.c.cost), 0).desc(),
        func.sum(usage.c.input_tokens + usage.c.output_tokens).desc(),
    )
    queries = (
        _totals(usage.c.day).order_by(usage.c.day.desc()),
        _totals(usage.c.model, usage.c.agent).order_by(*costliest),
        _totals(usage.c.subject).order_by(*costliest).limit(max_subjects),
    )
    return UsageReport(*(_read(connection, query.where(*wanted)) for query in queries))


def take_request(connection: Connection, subject: str, per_minute: int) -> float:
    """Count a request and give 0 or, if the subject is over its limit, give the seconds to wait."""
    now, cost, key = clock.now(), MINUTE / per_minute, pseudonym(subject)
    # A hair more, so that rounding never costs a burst its last request.
    latest = now + MINUTE - cost * 0.999
    given = {"key": key, "now": now, "cost": cost, "first": now + cost, "latest": latest}
    if connection.execute(_TAKE, given).rowcount:
        return 0
    rested_at = select(request_rates.c.rested_at).where(request_rates.c.pseudonym == key)
    return float(connection.execute(rested_at).scalar_one()) - latest


def pseudonymize(connection: Connection, subject: str) -> None:
    """Take a subject's name off its counts. The counts stay, or erasure would reset a cap."""
    rows = connection.execute(delete(usage).where(usage.c.subject == subject).returning(usage)).mappings()
    if hidden := [{**row, "subject": pseudonym(subject)} for row in rows]:
        connection.execute(_ADD, hidden)


def prune(connection: Connection, before: float) -> None:
    connection.execute(delete(usage).where(usage.c.day < day_of(before)))
    connection.execute(delete(request_rates).where(request_rates.c.rested_at < clock.now()))


def _first_slot(spent: ModelUsage) -> int:
    """The first slot of a model and agent, in 31 bits. The lowest are 0.1.0's, which names no model."""
    digest = hashlib.sha256(repr((spent.model, spent.agent)).encode()).digest()
    return (1 + int.from_bytes(digest) % (2**31 // POSTGRES_SLOTS - 1)) * POSTGRES_SLOTS


def _between(subject: str | None, since: date, until: date) -> list[ColumnElement[bool]]:
    whose = [] if subject is None else [usage.c.subject.in_((subject, pseudonym(subject)))]
    return [usage.c.day.between(since.isoformat(), until.isoformat()), *whose]


def _totals(*columns: ColumnElement[str]) -> Select[*tuple[Any, ...]]:
    return select(*columns, *_SUMS).group_by(*columns)


def _read(connection: Connection, query: Select[*tuple[Any, ...]]) -> Totals:
    return [(row[: -len(_SUMS)], _usage_in(*row[-len(_SUMS) :])) for row in connection.execute(query)]


def _usage_in(*sums: Any) -> Usage:
    *counts, cost = sums
    given = {name: int(count or 0) for name, count in zip(_COUNTS, counts, strict=True)}
    return Usage(**given, cost=None if cost is None else round(cost, COST_DIGITS))
