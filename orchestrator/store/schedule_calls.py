"""Reads and writes for the model's calls about schedules and wake-ups."""

from sqlalchemy import Connection, select

from engines.loop.inputs import UserMessage
from engines.loop.schedule_tools import Planned, Plans
from engines.loop.turn import Turn
from engines.ports import Superseded
from orchestrator.store import schedules, waits
from orchestrator.store.codec import INPUT
from orchestrator.store.journal import Journal
from orchestrator.store.schedule_tables import schedules as table
from orchestrator.store.tables import conversations, turns


def plans(connection: Connection, turn: Turn) -> Plans:
    first = turn.saga_id != turn.id and connection.scalar(select(turns.c.input).filter_by(id=turn.saga_id))
    origin, dropped = INPUT.load(first) if first else turn.input, set[str]()
    if isinstance(origin, UserMessage) and origin.keep_through is not None:
        ours = select(table.c.id).where(table.c.conversation_id == turn.conversation_id)
        asked_in = turns.c.id == table.c.saga_id, turns.c.number > origin.keep_through, turns.c.branched_off
        dropped = set(connection.scalars(ours.where(*asked_in)))
    theirs = [
        Planned(each.schedule, each.conversation_id, each.next_at, each.skipped, each.schedule.id in dropped)
        for each in schedules.made_by(connection, turn.caller)
    ]
    open_waits = [each.wait for each in waits.open_in(connection, turn.conversation_id)]
    one_off = connection.scalar(select(conversations.c.one_off).filter_by(id=turn.conversation_id))
    return Plans(origin, theirs, open_waits, bool(one_off))


def made_in_saga(connection: Connection, turn: Turn) -> list[str]:
    ours = table.c.conversation_id == turn.conversation_id, table.c.saga_id == turn.saga_id
    return [*connection.scalars(select(table.c.id).where(*ours).order_by(table.c.created_at))]


def save(connection: Connection, journal: Journal, turn: Turn) -> None:
    """Store a step's changes, under its conversation's lock. The turn's end sets the engine's timer."""
    key, cancelled = turn.conversation_id, turn.writes.unscheduled
    for schedule, first in turn.writes.scheduled:
        schedules.add(connection, key, schedule, first, turn)
    for schedule_id in cancelled:
        schedules.remove(connection, schedule_id, by=turn.caller, turn_id=turn.id)
    if cancelled:
        wake_ups = [each for each in waits.open_in(connection, key) if each.wait.id in cancelled]
        waits.withdraw(connection, journal, wake_ups)
    # Another conversation took the last place. The step is taken again, and the model is told.
    if turn.writes.scheduled and not schedules.has_room(
        connection, turn.caller, turn.limits.max_schedules + 1
    ):
        raise Superseded
