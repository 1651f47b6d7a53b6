"""Reads what surrounds an approval, for those who decide it: the message behind it, and how it closed."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, or_, select, tuple_

from engines.loop.inputs import Input
from engines.loop.values import Caller
from engines.loop.waits import Wait, WaitKind
from orchestrator.store.audit import NOT_ERASED
from orchestrator.store.codec import CALLER, INPUT, WAIT
from orchestrator.store.journal import AnyRow
from orchestrator.store.tables import conversations, turns, waits
from orchestrator.store.waits import StoredWait

_BATCH = 128
_CLOSED = (
    select(*waits.c["id", "body", "conversation_id", "status", "closed_by", "closed_at", "resumed_by"])
    .add_columns(conversations.c.held_by)
    .join(conversations)
    .where(waits.c.kind == WaitKind.APPROVAL, waits.c.closed_at.is_not(None), NOT_ERASED)
    .order_by(waits.c.closed_at.desc(), waits.c.id.desc())
)


@dataclass(frozen=True, slots=True)
class ClosedApproval:
    wait: Wait
    conversation_id: str
    status: str
    by: Caller | None
    at: float
    resumed_by: str | None
    is_held: bool
    """Whether a person has its conversation, so that no call is launched there."""


def closed(connection: Connection, wait_ids: Collection[str]) -> list[ClosedApproval]:
    """Those of these approvals that have closed, and have not been erased."""
    return _readable(connection.execute(_CLOSED.where(waits.c.id.in_(wait_ids)))) if wait_ids else []


def edits_of(connection: Connection, wait_ids: Collection[str]) -> dict[str, Wait]:
    """Those of these approvals that were edited and have not been erased, by id."""
    return {
        each.wait.id: each.wait for each in closed(connection, wait_ids) if each.wait.original is not None
    }


def closed_for(connection: Connection, caller: Caller, after: str, limit: int) -> list[ClosedApproval]:
    """The closed approvals that the caller could have decided, the last to close first."""
    by_role = (waits.c.approver_roles.contains(json.dumps(role), autoescape=True) for role in caller.roles)
    query = _CLOSED.where(or_(conversations.c.subject == caller.subject, *by_role))
    found = list[ClosedApproval]()
    start = next(((each.at, after) for each in closed(connection, [after] if after else [])), None)
    # The query only narrows them down: `may_decide` has the last word, so one batch may not fill the page.
    while len(found) < limit:
        rest = query.where(tuple_(waits.c.closed_at, waits.c.id) < start) if start else query
        size = _BATCH if start else limit
        batch = connection.execute(rest.limit(size)).all()
        found += (each for each in _readable(batch) if each.wait.may_decide(caller))
        if len(batch) < size:
            break
        start = batch[-1].closed_at, batch[-1].id
    return found[:limit]


def input_of(connection: Connection, turn_id: str | None) -> Input | None:
    stored = connection.scalar(select(turns.c.input).where(turns.c.id == turn_id))
    return INPUT.read(stored) if stored else None


def steering_up_to(connection: Connection, stored: StoredWait) -> list[Input]:
    """The steering messages that a wait's saga had read when it opened, oldest first."""
    ours, readers = turns.c.conversation_id == stored.conversation_id, turns.alias()
    last = select(readers.c.number).where(readers.c.id == stored.turn_id).scalar_subquery()
    until = select(readers.c.id).where(
        readers.c.conversation_id == stored.conversation_id,
        readers.c.saga_id == stored.saga_id,
        readers.c.number <= last.correlate(None),
    )
    query = select(turns.c.input).where(ours, turns.c.read_by.in_(until)).order_by(turns.c.number)
    return [given for each in connection.scalars(query) if (given := INPUT.read(each))]


def _readable(rows: Iterable[AnyRow]) -> list[ClosedApproval]:
    return [
        ClosedApproval(wait, key, status, CALLER.load(by) if by else None, at, resumed_by, bool(holder))
        for _, body, key, status, by, at, resumed_by, holder in rows
        if (wait := WAIT.read(body))
    ]
