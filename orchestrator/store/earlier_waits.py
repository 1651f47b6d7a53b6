"""Tells a turn of the waits that earlier turns have left, in one statement."""

from collections import Counter

from sqlalchemy import Connection, bindparam, exists, literal, null, select, union_all

from engines import clock
from engines.loop.turn import Turn
from engines.loop.waits import Closing, WaitKind
from orchestrator.store.codec import WAIT
from orchestrator.store.queue import OPEN, QUEUED
from orchestrator.store.tables import turns, waits

_FOR_A_PERSON = (WaitKind.APPROVAL, WaitKind.QUESTION)
_ABOUT_TO_RUN = exists().where(
    turns.c.id == waits.c.resumed_by, turns.c.status == QUEUED, ~turns.c.cancel_requested
)
_OURS = select(*waits.c["kind", "status", "body", "saga_id", "created_at", "id"]).where(
    waits.c.conversation_id == bindparam("key")
)
_READ = union_all(
    _OURS.where(waits.c.status == OPEN),
    _OURS.where(waits.c.status == Closing.LINKED, waits.c.kind == WaitKind.LINK, _ABOUT_TO_RUN),
    # A wake-up counts as open until its turn begins.
    select(
        literal(WaitKind.WAKE.value), literal(OPEN), null(), *turns.c["saga_id", "created_at", "id"]
    ).where(turns.c.conversation_id == bindparam("key"), turns.c.status == QUEUED, turns.c.person.is_(None)),
).order_by("created_at", "id")


def load(connection: Connection, turn: Turn) -> None:
    """Set the turn's `open_waits`, `link_waits` and `awaited`. A wait that cannot be decoded only counts."""
    rows, now = connection.execute(_READ, {"key": turn.conversation_id}).all(), clock.now()
    turn.open_waits = Counter(row.kind for row in rows if row.status == OPEN)
    read = [(row, wait) for row in rows if row.kind != WaitKind.WAKE and (wait := WAIT.read(row.body))]
    turn.link_waits = tuple(
        wait
        for row, wait in reversed(read)
        if wait.kind is WaitKind.LINK and (row.status != OPEN or wait.deadline > now)
    )
    turn.awaited = [
        (row.saga_id, wait)
        for row, wait in read
        if wait.kind in _FOR_A_PERSON and wait.may_decide(turn.caller)
    ]
