"""Makes, lists and removes schedules. `firing` acts on those that are due."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, text, tuple_, update

from engines import clock
from engines.loop import cron
from engines.loop.schedules import Schedule
from engines.loop.turn import Turn
from engines.loop.values import Call, Caller
from orchestrator.store import audit, cancelling, queue
from orchestrator.store.codec import CALLER, Codec
from orchestrator.store.database import lock_name
from orchestrator.store.in_flight import person_of
from orchestrator.store.journal import AnyRow
from orchestrator.store.schedule_tables import schedules
from orchestrator.store.tables import conversations

LIMIT_LOCKS = 0x7363_6864
LEASE_SECONDS = 150
"""How long a catalog leads unless it is renewed. A replica may miss one of its checks."""
HAS_ANY = select(schedules.c.id).where(schedules.c.conversation_id == conversations.c.id).exists()
_CALL = Codec[Call](Call, lambda: Call("", "", "{}"))
_LISTED = select(schedules, conversations.c.session_id).join(conversations)
_ORDER = schedules.c.created_at, schedules.c.id
_LEAD = text("""
    INSERT INTO leading_catalog (id, digest, renewed_at) VALUES (1, :digest, :now)
    ON CONFLICT (id) DO UPDATE SET digest = excluded.digest, renewed_at = excluded.renewed_at
    WHERE :is_new OR leading_catalog.digest = excluded.digest OR leading_catalog.renewed_at < :expired
""")


@dataclass(frozen=True, slots=True)
class StoredSchedule:
    schedule: Schedule
    conversation_id: str
    session_id: str
    created_at: float
    next_at: float
    last_turn_id: str | None
    firings: int
    skipped: str | None
    skipped_since: float | None


def from_row(row: AnyRow) -> Schedule:
    caller, route = CALLER.load(row.caller), _CALL.load(row.route) if row.route else None
    return Schedule(row.id, caller, row.cron, row.time_zone, row.request, row.agent, route, row.name)


def where(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[StoredSchedule]:
    """The schedules that meet the conditions, oldest first."""
    rows = connection.execute(_LISTED.where(*conditions).order_by(*_ORDER).limit(limit))
    rest = StoredSchedule.__slots__[1:]
    return [StoredSchedule(from_row(row), *(getattr(row, name) for name in rest)) for row in rows]


def get(connection: Connection, schedule_id: str) -> StoredSchedule | None:
    return next(iter(where(connection, schedules.c.id == schedule_id)), None)


def made_by(connection: Connection, caller: Caller) -> list[StoredSchedule]:
    return where(connection, schedules.c.person == person_of(caller))


def in_conversation(connection: Connection, conversation_id: str) -> list[StoredSchedule]:
    return where(connection, schedules.c.conversation_id == conversation_id)


def page(
    connection: Connection, caller: Caller | None, after: StoredSchedule | None, limit: int
) -> list[StoredSchedule]:
    """Those that run as the caller, manifests' included. With no caller, everyone's."""
    conditions = [tuple_(*_ORDER) > (after.created_at, after.schedule.id)] if after else []
    if caller:
        theirs = schedules.c.person == person_of(caller)
        declared = schedules.c.person.is_(None) & (conversations.c.subject == caller.subject)
        conditions.append(theirs if caller.sender else theirs | declared)
    return where(connection, *conditions, limit=limit)


def has_room(connection: Connection, caller: Caller, limit: int) -> bool:
    """Whether this person may have one more. The answer holds until the transaction ends."""
    person = person_of(caller)
    lock_name(connection, LIMIT_LOCKS, person)
    return connection.execute(select(func.count()).where(schedules.c.person == person)).scalar_one() < limit


def add(
    connection: Connection, conversation_id: str, schedule: Schedule, first: float, turn: Turn | None = None
) -> None:
    """Add a schedule, under its conversation's lock. `turn` is the one whose model asked for it."""
    turn_id, saga_id = (turn.id, turn.saga_id) if turn else (None, None)
    row = {"conversation_id": conversation_id, "created_at": clock.now(), "next_at": first, "firings": 0}
    connection.execute(insert(schedules), row | _columns(schedule) | {"saga_id": saga_id})
    by = None if schedule.name else schedule.caller
    record(connection, "created", conversation_id, schedule, by=by, turn_id=turn_id)


def remove(
    connection: Connection,
    schedule_id: str,
    outcome: str = "deleted",
    by: Caller | None = None,
    turn_id: str | None = None,
) -> None:
    """Remove a schedule, and its firing if that has not begun. An engine's timer then finds nothing to do."""
    this = schedules.c.id == schedule_id
    if key := connection.scalar(select(schedules.c.conversation_id).where(this)):
        queue.lock(connection, key)
    if key and (row := connection.execute(delete(schedules).where(this).returning(schedules)).first()):
        last = (turn for turn in cancelling.pending(connection, key) if turn.id == row.last_turn_id)
        cancelling.stop(connection, key, [turn for turn in last if not turn.running])
        record(connection, outcome, key, from_row(row), by=by, turn_id=turn_id)


def record(
    connection: Connection,
    outcome: str,
    conversation_id: str,
    schedule: Schedule,
    *,
    by: Caller | None = None,
    turn_id: str | None = None,
    **more: str,
) -> None:
    detail = {"schedule_id": schedule.id, "cron": schedule.cron, "roles": schedule.caller.roles, **more}
    audit.record(
        connection,
        "schedule",
        outcome,
        schedule.caller,
        by=by,
        name=schedule.name,
        conversation_id=conversation_id,
        turn_id=turn_id,
        detail=detail,
    )


def declared(connection: Connection) -> list[StoredSchedule]:
    """The schedules that come from manifests."""
    return where(connection, schedules.c.person.is_(None))


def lead(connection: Connection, digest: str, is_new: bool) -> bool:
    """Take or renew the lease for a catalog, and say whether it leads. Only a new one ousts another."""
    now = clock.now()
    given = {"digest": digest, "now": now, "is_new": is_new, "expired": now - LEASE_SECONDS}
    return bool(connection.execute(_LEAD, given).rowcount)


def redeclare(connection: Connection, known: StoredSchedule, schedule: Schedule) -> None:
    """Change a manifest's schedule in place. Its next time stands, unless its times have changed."""
    change = _columns(schedule)
    if (schedule.cron, schedule.time_zone) != (known.schedule.cron, known.schedule.time_zone):
        change["next_at"] = cron.check(schedule.cron, schedule.time_zone, clock.now())
    connection.execute(update(schedules).where(schedules.c.id == schedule.id).values(change))
    record(connection, "changed", known.conversation_id, schedule)


def overlooked(connection: Connection, back_off: float, most: int) -> Sequence[str]:
    """The resting conversations that are not due although a schedule is, as release 0.1.0 leaves them.

    Those due within `back_off` are left out, since the sweep itself puts off what it has told an engine of.
    """
    now, due_at = clock.now(), conversations.c.due_at
    query = select(conversations.c.id).where(conversations.c.active_turn.is_(None))
    is_put_off = due_at.is_(None) | (due_at > now + back_off)
    query = query.join(schedules).where(schedules.c.next_at <= now, is_put_off)
    return connection.scalars(query.limit(most)).all()


def make_due(connection: Connection, conversation_ids: Sequence[str], engine: str) -> None:
    """Have `engine` set their timers again. The sweep tells it, if nobody else does."""
    these = update(conversations).where(conversations.c.id.in_(conversation_ids))
    connection.execute(these.values(engine=engine, due_at=clock.now()))


def _columns(schedule: Schedule) -> dict[str, object]:
    row: dict[str, object] = {name: getattr(schedule, name) for name in Schedule.__slots__}
    person = None if schedule.name else person_of(schedule.caller)
    route = schedule.route and _CALL.dump(schedule.route)
    return row | {"caller": CALLER.dump(schedule.caller), "person": person, "route": route}
