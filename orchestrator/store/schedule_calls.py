"""Reads and writes for the model's calls about schedules and wake-ups."""

from sqlalchemy import Connection

from engines.loop.schedule_tools import Planned, Plans
from engines.loop.turn import Turn
from engines.ports import Superseded
from orchestrator.store import schedules, waits
from orchestrator.store.journal import Journal


def plans(connection: Connection, turn: Turn) -> Plans:
    theirs = schedules.made_by(connection, turn.caller)
    return Plans(
        [Planned(each.schedule, each.conversation_id, each.next_at, each.skipped) for each in theirs],
        [each.wait for each in waits.open_in(connection, turn.conversation_id)],
    )


def save(connection: Connection, journal: Journal, turn: Turn) -> None:
    """Store a step's changes, under its conversation's lock. The turn's end sets the engine's timer."""
    key, cancelled = turn.conversation_id, turn.writes.unscheduled
    for schedule, first in turn.writes.scheduled:
        schedules.add(connection, key, schedule, first, turn.id)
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
