"""Cancels turns. A cancel changes the turn's revision, so no step commits anything more without seeing it."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from engines import clock
from engines.loop.inputs import UserMessage
from engines.loop.turn import CANCELLED, Ending
from engines.loop.values import Caller, Outcome
from engines.loop.waits import Closing, WaitKind
from orchestrator.errors import Forbidden
from orchestrator.store import queue, waits
from orchestrator.store.codec import CALLER, ENDING, INPUT
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.queue import FAILED, QUEUED, RUNNING, SET_TURN
from orchestrator.store.tables import turns


def cancel(
    connection: Connection, journal: Journal, conversation_id: str, turn_id: str, by: Caller
) -> str | None:
    """Cancel a turn or, if it has ended, what it left waiting. Gives the turn that will end as cancelled."""
    queue.lock(connection, conversation_id)
    row = connection.execute(select(turns).where(turns.c.id == turn_id)).first()
    if row is None:
        return None
    # It would close another's waits, and undo their calls in their name.
    if CALLER.load(row.caller).sender != by.sender:
        raise Forbidden("Only the sender whose turn this is may cancel it.")
    if row.status in (QUEUED, RUNNING):
        return _cancel(connection, row)
    left = [w for w in waits.open_in(connection, conversation_id) if w.turn_id == turn_id]
    if not (awaited := [each for each in left if each.wait.kind is not WaitKind.WAKE]):
        waits.withdraw(connection, journal, left)
        return None
    waits.withdraw(connection, journal, [each for each in left if each is not awaited[0]])
    return waits.resume(connection, journal, [(awaited[0], "")], Closing.CANCELLED, by)


def interrupt(connection: Connection, conversation_id: str, by: Caller) -> list[str]:
    """Under the conversation's lock. A decision that waits its turn stays, as do other senders' turns."""
    rows = [
        row
        for row in _unfinished(connection, conversation_id)
        if (row.status == RUNNING or _is_message(row)) and CALLER.load(row.caller).sender == by.sender
    ]
    return [_cancel(connection, row) for row in rows]


def cancel_all(connection: Connection, conversation_id: str) -> list[str]:
    queue.lock(connection, conversation_id)
    return [_cancel(connection, row) for row in _unfinished(connection, conversation_id)]


def _unfinished(connection: Connection, conversation_id: str) -> Sequence[AnyRow]:
    ours = turns.c.conversation_id == conversation_id, turns.c.status.in_((QUEUED, RUNNING))
    return connection.execute(select(turns).where(*ours)).all()


def _cancel(connection: Connection, row: AnyRow) -> str:
    turn_id: str = row.id
    if row.cancel_requested:
        return turn_id
    change: dict[str, object] = {"key": row.id, "cancel_requested": True, "revision": queue.new_revision()}
    if row.status == QUEUED and _is_message(row):
        # It has done nothing that would need undoing, so it need not wait for its place.
        ending = Ending("", Outcome("The turn was cancelled.", CANCELLED))
        change |= {
            "status": FAILED,
            "ending": ENDING.dump(ending),
            "finished_at": clock.now(),
            "unseen": False,
        }
    connection.execute(SET_TURN, change)
    queue.mark_due(connection, row.conversation_id)
    return turn_id


def _is_message(row: AnyRow) -> bool:
    return isinstance(INPUT.load(row.input), UserMessage)
