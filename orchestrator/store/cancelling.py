"""Cancels turns. A cancel changes the turn's revision, so no step commits anything more without seeing it."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from engines import clock
from engines.loop.queueing import PendingTurn, check_cancel, ending_on_cancel, wait_to_cancel
from engines.loop.values import Caller
from engines.loop.waits import Closing
from orchestrator.store import queue, steering, waits
from orchestrator.store.codec import CALLER, ENDING, INPUT, NOBODY
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.queue import FAILED, QUEUED, RUNNING, SET_TURN
from orchestrator.store.tables import turns


def cancel(
    connection: Connection, journal: Journal, conversation_id: str, turn_id: str, by: Caller
) -> str | None:
    """Cancel a turn or, if it has ended, what it left waiting. Gives the turn that will end as cancelled."""
    queue.lock(connection, conversation_id)
    turn_id = steering.answering(connection, turn_id)
    row = connection.execute(select(turns).where(turns.c.id == turn_id)).first()
    if row is None:
        return None
    if (owner := CALLER.load(row.caller)) != NOBODY:
        check_cancel(owner, by)
    if row.status in (QUEUED, RUNNING):
        return stop(connection, conversation_id, [_from_row(row)])[0]
    left = {w.wait.id: w for w in waits.open_in(connection, conversation_id) if w.turn_id == turn_id}
    wait = wait_to_cancel([each.wait for each in left.values()])
    waits.withdraw(connection, journal, [each for each in left.values() if each.wait is not wait])
    return waits.resume(connection, journal, [(left[wait.id], "")], Closing.CANCELLED, by) if wait else None


def cancel_all(connection: Connection, conversation_id: str) -> tuple[str, ...]:
    queue.lock(connection, conversation_id)
    return stop(connection, conversation_id, pending(connection, conversation_id))


def pending(connection: Connection, conversation_id: str) -> list[PendingTurn]:
    ours = turns.c.conversation_id == conversation_id, turns.c.status.in_((QUEUED, RUNNING))
    rows = connection.execute(select(turns).where(*ours)).all()
    # A message that the running turn has read is a part of it.
    running = {row.id for row in rows if row.status == RUNNING}
    return [_from_row(row) for row in rows if row.read_by not in running]


def stop(connection: Connection, conversation_id: str, stopped: Sequence[PendingTurn]) -> tuple[str, ...]:
    """Mark turns as cancelled, under the conversation's lock, and give their ids."""
    for turn in (each for each in stopped if not each.cancel_requested):
        change = {"key": turn.id, "cancel_requested": True, "revision": queue.new_revision()}
        if ending := ending_on_cancel(turn):
            change.update(status=FAILED, ending=ENDING.dump(ending), finished_at=clock.now(), unseen=False)
        connection.execute(SET_TURN, change)
        queue.mark_due(connection, conversation_id)
    return tuple(turn.id for turn in stopped)


def _from_row(row: AnyRow) -> PendingTurn:
    caller, running = CALLER.load(row.caller), row.status == RUNNING
    return PendingTurn(row.id, caller, INPUT.load(row.input), running, row.cancel_requested)
