"""Counts each subject's tokens by the day, and its requests by the minute."""

import random
import time
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection, bindparam, delete, func, select, text, tuple_

from engines.loop.values import Usage
from orchestrator.store.audit import pseudonym
from orchestrator.store.audit_tables import request_rates, usage

POSTGRES_SLOTS = 16
MINUTE = 60

# SQLite and PostgreSQL spell an upsert alike, and SQLAlchemy has a class for each.
_ADD = text("""
    INSERT INTO token_usage (day, subject, slot, input_tokens, output_tokens)
    VALUES (:day, :subject, :slot, :input_tokens, :output_tokens)
    ON CONFLICT (day, subject, slot) DO UPDATE SET
        input_tokens = token_usage.input_tokens + excluded.input_tokens,
        output_tokens = token_usage.output_tokens + excluded.output_tokens
""")
_TAKE = text("""
    INSERT INTO request_rates (pseudonym, rested_at) VALUES (:key, :first)
    ON CONFLICT (pseudonym) DO UPDATE SET rested_at =
        CASE WHEN request_rates.rested_at > :now THEN request_rates.rested_at + :cost ELSE :first END
    WHERE request_rates.rested_at <= :latest
""")
_BY_ALL = select(func.sum(usage.c.input_tokens + usage.c.output_tokens)).where(
    usage.c.day == bindparam("day")
)
_BY_ONE = _BY_ALL.where(usage.c.subject.in_([bindparam("name"), bindparam("erased")]))


@dataclass(frozen=True, slots=True)
class DayOfUse:
    day: date
    subject: str
    input_tokens: int
    output_tokens: int


def day_of(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def add(connection: Connection, subject: str, spent: Usage) -> None:
    row = {
        "day": day_of(time.time()),
        "subject": subject,
        "slot": random.randrange(POSTGRES_SLOTS) if connection.dialect.name == "postgresql" else 0,
        "input_tokens": spent.input_tokens,
        "output_tokens": spent.output_tokens,
    }
    connection.execute(_ADD, row)


def spent_today(connection: Connection, subject: str | None) -> int:
    """By one subject, whether or not it was erased meanwhile; or by all."""
    today = {"day": day_of(time.time())}
    if subject is None:
        return int(connection.scalar(_BY_ALL, today) or 0)
    return int(connection.scalar(_BY_ONE, today | {"name": subject, "erased": pseudonym(subject)}) or 0)


def days(
    connection: Connection,
    subject: str | None,
    since: date,
    until: date,
    after: tuple[str, str] | None,
    limit: int,
) -> list[DayOfUse]:
    """By day and then subject, both ends included. `after` is the last pair of the page before."""
    key = usage.c.day, usage.c.subject
    query = select(*key, func.sum(usage.c.input_tokens), func.sum(usage.c.output_tokens))
    query = query.where(usage.c.day.between(since.isoformat(), until.isoformat()))
    if subject is not None:
        query = query.where(usage.c.subject.in_((subject, pseudonym(subject))))
    if after:
        query = query.where(tuple_(*key) > after)
    rows = connection.execute(query.group_by(*key).order_by(*key).limit(limit))
    return [DayOfUse(date.fromisoformat(day), name, int(given), int(made)) for day, name, given, made in rows]


def take_request(connection: Connection, subject: str, per_minute: int) -> float:
    """0 if the subject may make a request now, which is then counted; or else the seconds until it may."""
    now, cost, key = time.time(), MINUTE / per_minute, pseudonym(subject)
    # A hair more, so that rounding never costs a burst its last request.
    latest = now + MINUTE - cost * 0.999
    given = {"key": key, "now": now, "cost": cost, "first": now + cost, "latest": latest}
    if connection.execute(_TAKE, given).rowcount:
        return 0
    rested_at: float = connection.execute(
        select(request_rates.c.rested_at).where(request_rates.c.pseudonym == key)
    ).scalar_one()
    return rested_at - latest


def unname(connection: Connection, subject: str) -> None:
    """Erasure leaves the counts, or it would reset a cap. It takes the name off them."""
    rows = connection.execute(delete(usage).where(usage.c.subject == subject).returning(usage)).mappings()
    if hidden := [{**row, "subject": pseudonym(subject)} for row in rows]:
        connection.execute(_ADD, hidden)


def prune(connection: Connection, before: float) -> None:
    connection.execute(delete(usage).where(usage.c.day < day_of(before)))
    connection.execute(delete(request_rates).where(request_rates.c.rested_at < time.time()))
