"""The cap on one person's unfinished turns, across all conversations and processes."""

import hashlib

from sqlalchemy import BigInteger, Connection, bindparam, func, select

from engines.loop.values import Caller
from orchestrator.errors import TooManyTurns
from orchestrator.store.tables import turns

LOCK_MARGIN = 128
"""Within this many turns of the cap, requests take a lock. Fewer than this are ever recorded at once."""

_COUNT = select(func.count(), func.sum(turns.c.size)).where(
    turns.c.person == bindparam("person"), turns.c.finished_at.is_(None)
)
_LOCK = select(func.pg_advisory_xact_lock(bindparam("key", type_=BigInteger)))


def person_of(caller: Caller) -> str:
    """The key of a cap. Each verified sender behind a shared token has one, so none can lock out the rest."""
    return hashlib.sha256(repr((caller.subject, caller.sender)).encode()).hexdigest()[:24]


def check_room(connection: Connection, caller: Caller, limit: int, max_chars: int) -> None:
    """Refuse a new message from someone who has `limit` unfinished turns, or `max_chars` in them."""
    given = {"person": (person := person_of(caller))}
    count, chars = connection.execute(_COUNT, given).one()
    # SQLite has one writer. On PostgreSQL, a lock on every request would make a busy person's commits queue.
    if limit - LOCK_MARGIN <= count < limit and connection.dialect.name == "postgresql":
        connection.execute(_LOCK, {"key": int(person[:15], 16)})
        count, chars = connection.execute(_COUNT, given).one()
    if count >= limit:
        raise TooManyTurns(count)
    # Each turn that runs is in a process's memory.
    if chars and chars >= max_chars:
        raise TooManyTurns(count, chars)
