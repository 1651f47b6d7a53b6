"""Counts the turns of a day, and finds what has waited longest. It reads nothing that anyone said."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, bindparam, case, func, null, select

from engines.loop.turn import CANCELLED
from engines.loop.waits import WaitKind
from orchestrator.store import takeovers
from orchestrator.store.audit import NOT_ERASED
from orchestrator.store.codec import CALLER, WAIT
from orchestrator.store.documents import field_of
from orchestrator.store.queue import FAILED, OPEN, QUEUED, RUNNING, SUCCEEDED
from orchestrator.store.tables import conversations, turns, waits

DAY = 86400
# A tool chooses its own failure codes, and what is not shaped like one may be content.
_CODE = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_took = turns.c.finished_at - turns.c.created_at
# Milliseconds to two figures, so that however many turns a day has, it gives a few hundred rows.
_ROUNDED = case(
    (turns.c.taken_over, null()),
    *((_took < step / 10, func.round(_took * (1000 / step)) * step) for step in (1, 10, 100, 1000, 10_000)),
    else_=func.round(_took / 100.0) * 100_000,
).label("rounded")
# A steering message shares the reply, or the failure, of the turn that read it.
_IS_A_TURN = turns.c.read_by.is_(None)
_THAT_DAY = turns.c.finished_at >= bindparam("start"), turns.c.finished_at < bindparam("end"), _IS_A_TURN
_STAMP = select(func.count(), func.max(turns.c.finished_at)).where(*_THAT_DAY)
_DURATIONS = (
    select(_ROUNDED, func.count()).where(turns.c.status == SUCCEEDED, *_THAT_DAY).group_by(_ROUNDED.name)
)


@dataclass(frozen=True, slots=True)
class Tally:
    """The turns that ended in some stretch of time."""

    durations: Counter[float] = field(default_factory=Counter)
    """How many succeeded in so many seconds."""
    taken_over: int = 0
    """How many more succeeded during a takeover. Their time says nothing of the agent."""
    causes: Counter[str] = field(default_factory=Counter)
    latest: dict[str, float] = field(default_factory=dict)
    """When a turn last failed of each cause."""
    stamp: tuple[object, ...] = ()
    """The number of turns and the last one's end, which change if a turn is added or erased."""

    def __add__(self, later: "Tally") -> "Tally":
        return Tally(
            self.durations + later.durations,
            self.taken_over + later.taken_over,
            self.causes + later.causes,
            self.latest | later.latest,
        )

    @property
    def turns(self) -> int:
        return self.durations.total() + self.taken_over + self.causes.total()

    @property
    def cancelled(self) -> int:
        return self.causes[CANCELLED]

    @property
    def failed(self) -> int:
        return self.causes.total() - self.cancelled

    def latency(self, percentile: int) -> float | None:
        """The time within which this share of the successful turns ended."""
        count, wanted = 0, self.durations.total() * percentile
        for seconds in sorted(self.durations):
            if (count := count + self.durations[seconds]) * 100 >= wanted:
                return seconds
        return None


@dataclass(frozen=True, slots=True)
class TurnLink:
    conversation_id: str
    turn: int | None
    """The turn's number, or None for the conversation's end."""
    anchor: str
    """The id of the wait, or of the turn."""
    at: float
    subject: str
    sender: str | None = None
    tool: str = ""


@dataclass(frozen=True, slots=True)
class Waiting:
    kind: str
    count: int
    oldest: list[TurnLink]


def tally(connection: Connection, midnight: float, known: Tally | None = None) -> Tally:
    """The turns that ended on this day. `known` is an earlier answer, which is cheap to check."""
    day = {"start": midnight, "end": midnight + DAY}
    stamp = tuple(connection.execute(_STAMP, day).one())
    if known and known.stamp == stamp:
        return known
    counts = dict(connection.execute(_DURATIONS, day).all())
    found = Tally(taken_over=counts.pop(None, 0), stamp=stamp)
    for milliseconds, count in counts.items():
        found.durations[max(milliseconds / 1000, 0)] += count
    cause = field_of(connection, turns.c.ending, "failure", "code").label("cause")
    last = func.max(turns.c.finished_at)
    failures = select(cause, func.count(), last).where(turns.c.status == FAILED, *_THAT_DAY)
    for code, count, at in connection.execute(failures.group_by(cause.name).order_by(last), day):
        code = code if code and _CODE.fullmatch(code) else "other"
        found.causes[code] += count
        found.latest[code] = at
    return found


def failed_at(connection: Connection, moments: dict[str, float]) -> dict[str, TurnLink]:
    """The turns that failed at these moments, under the same keys."""
    query = select(*turns.c["conversation_id", "number", "id", "finished_at"], conversations.c.subject)
    query = query.join(conversations).where(turns.c.finished_at.in_(moments.values()), NOT_ERASED)
    rows = connection.execute(query.where(turns.c.status == FAILED, _IS_A_TURN))
    found = {
        row.finished_at: TurnLink(row.conversation_id, row.number, row.id, row.finished_at, row.subject)
        for row in rows
    }
    return {key: found[at] for key, at in moments.items() if at in found}


def waiting(connection: Connection, most: int) -> list[Waiting]:
    """Each kind of thing that waits, with the `most` that have waited longest."""
    opened = select(*_link(waits), waits.c.body).select_from(waits).join(turns, turns.c.id == waits.c.turn_id)
    queries = {
        kind.value: opened.where(waits.c.status == OPEN, waits.c.kind == kind)
        for kind in (WaitKind.APPROVAL, WaitKind.QUESTION, WaitKind.LINK)
    }
    unfinished = select(*_link(turns), null()).where(turns.c.finished_at.is_(None), _IS_A_TURN)
    queries |= {status: unfinished.where(turns.c.status == status) for status in (QUEUED, RUNNING)}
    groups = (_oldest(connection, kind, query, most) for kind, query in queries.items())
    return [each for each in (_for_a_person(connection, most), *groups) if each.count]


def _for_a_person(connection: Connection, most: int) -> Waiting:
    oldest = [
        TurnLink(each.id, None, "end", each.awaits_person_since, each.subject)
        for each in takeovers.entries(connection, most)
        if each.awaits_person_since
    ]
    return Waiting("person", takeovers.size(connection).waiting, oldest)


def _link(table: Table) -> tuple[ColumnElement[Any], ...]:
    return turns.c.conversation_id, turns.c.number, table.c.id, table.c.created_at, turns.c.caller


def _oldest(connection: Connection, kind: str, query: Select[*tuple[Any, ...]], most: int) -> Waiting:
    query = query.join(conversations, conversations.c.id == turns.c.conversation_id).where(NOT_ERASED)
    count = connection.execute(select(func.count()).select_from(query.subquery())).scalar_one()
    oldest = []
    for *link, caller, body in connection.execute(query.order_by(query.selected_columns[3]).limit(most)):
        key, number, anchor, at = link
        wait = WAIT.read(body) if body else None
        who = wait.owner if wait else CALLER.load(caller)
        oldest.append(TurnLink(key, number, anchor, at, who.subject, who.sender, wait.tool if wait else ""))
    return Waiting(kind, count, oldest)
