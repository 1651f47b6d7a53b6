"""Works out what a cancel would do, so that a person can agree to that first."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, select

from engines.loop import saga
from engines.loop.queueing import wait_to_cancel
from engines.loop.runs import derive_id
from engines.loop.values import Caller
from engines.loop.waits import Closing, Wait, WaitKind
from orchestrator.store import cancelling, queue, runs, steering, tables, waits
from orchestrator.store.journal import Journal
from orchestrator.store.queue import QUEUED, RUNNING
from orchestrator.store.tables import turns

NOTHING_RAN = saga.Forecast()


@dataclass(frozen=True, slots=True)
class CancelPreview:
    state: Literal["possible", "cancelled", "too_late"]
    runs: saga.Forecast = NOTHING_RAN
    approved: tuple[Wait, ...] = ()
    """The approved calls that are ahead of the cancel in the queue, and so will still run."""
    called_off: tuple[Wait, ...] = ()

    @property
    def digest(self) -> str:
        """What a person agrees to. It is empty if nothing has run or will, so that there is nothing to ask.

        Other calls do not change it, or a turn that keeps looking things up could never be cancelled.
        """
        if self.runs == NOTHING_RAN and not self.approved:
            return ""
        reversible = [run.id for run in (*self.runs.undone, *self.runs.stopped) if run.compensated_by]
        return derive_id("cancel", *sorted([*reversible, *(wait.task_id for wait in self.approved)]))


def preview(connection: Connection, conversation_id: str, turn_id: str) -> CancelPreview:
    turn_id = steering.answering(connection, turn_id)
    fields = turns.c["number", "saga_id", "status", "cancel_requested"]
    if (turn := connection.execute(select(*fields).where(turns.c.id == turn_id)).first()) is None:
        return CancelPreview("too_late")
    still_open = waits.open_in(connection, conversation_id)
    ours = turns.c.conversation_id == conversation_id, turns.c.saga_id == turn.saga_id
    ahead = select(turns.c.id).where(*ours, turns.c.status.in_((QUEUED, RUNNING)), ~turns.c.cancel_requested)
    if turn.cancel_requested:
        return CancelPreview("cancelled")
    if turn.status in (QUEUED, RUNNING):
        ahead = ahead.where(turns.c.number < turn.number)
    elif not (left := [each.wait for each in still_open if each.turn_id == turn_id]):
        return CancelPreview(
            "cancelled" if _was_called_off(connection, conversation_id, turn_id) else "too_late"
        )
    elif wait_to_cancel(left) is None:
        return CancelPreview("possible")
    found = runs.where(
        connection, tables.runs.c.conversation_id == conversation_id, tables.runs.c.saga_id == turn.saga_id
    )
    decided = select(tables.waits.c.id).where(
        tables.waits.c.conversation_id == conversation_id,
        tables.waits.c.status == Closing.APPROVED,
        tables.waits.c.resumed_by.in_(ahead),
    )
    begun = {run.id for run in found}
    approved = filter(None, [waits.get(connection, wait_id) for wait_id in connection.scalars(decided).all()])
    return CancelPreview(
        "possible",
        saga.forecast(found),
        tuple(each.wait for each in approved if each.wait.task_id not in begun),
        tuple(w.wait for w in still_open if w.saga_id == turn.saga_id and w.wait.kind is not WaitKind.WAKE),
    )


def cancel_if_agreed(
    connection: Connection, journal: Journal, conversation_id: str, turn_id: str, by: Caller, digest: str
) -> tuple[bool, str | None]:
    """Cancel, if that does what `digest` stands for. Gives whether it did, and what `cancel` gives."""
    queue.lock(connection, conversation_id)
    now = preview(connection, conversation_id, turn_id)
    if now.state != "possible" or now.digest not in ("", digest):
        return False, None
    return True, cancelling.cancel(connection, journal, conversation_id, turn_id, by)


def _was_called_off(connection: Connection, conversation_id: str, turn_id: str) -> bool:
    its = tables.waits.c.conversation_id == conversation_id, tables.waits.c.turn_id == turn_id
    closings = set(connection.scalars(select(tables.waits.c.status).where(*its)))
    return Closing.CANCELLED in closings or closings == {Closing.WITHDRAWN}
