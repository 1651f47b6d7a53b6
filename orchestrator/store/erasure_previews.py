"""Works out what erasing a conversation would undo, so that its owner can agree to that first."""

from sqlalchemy import Connection, select

from engines.loop import saga
from engines.loop.waits import Closing, WaitKind
from orchestrator.store import erasures, queue, runs, tables, waits
from orchestrator.store.cancel_previews import CancelPreview
from orchestrator.store.journal import Journal
from orchestrator.store.tables import turns


def preview(connection: Connection, conversation_id: str) -> CancelPreview:
    """`erasures.order` cancels the unfinished turns, and the waits whose call a saga cannot do without."""
    ours = turns.c.conversation_id == conversation_id, turns.c.status.in_((queue.QUEUED, queue.RUNNING))
    sagas = set(connection.scalars(select(turns.c.saga_id).where(*ours)))
    still_open = waits.open_in(connection, conversation_id)
    sagas.update(each.saga_id for each in still_open if waits.undoes_its_saga(connection, each))
    found = runs.where(
        connection, tables.runs.c.conversation_id == conversation_id, tables.runs.c.saga_id.in_(sagas)
    )
    approved = waits.where(
        connection,
        tables.waits.c.conversation_id == conversation_id,
        tables.waits.c.status == Closing.APPROVED,
        tables.waits.c.resumed_by.in_(select(turns.c.id).where(*ours)),
    )
    begun = {run.id for run in found}
    left = [each.wait for each in (*still_open, *approved) if each.wait.task_id not in begun]
    called_off = tuple(wait for wait in left if wait.kind is not WaitKind.WAKE)
    return CancelPreview("possible", saga.forecast(found), called_off=called_off)


def order_if_agreed(
    connection: Connection, journal: Journal, conversation_id: str, digest: str
) -> tuple[str, ...] | None:
    """Order the erasure as `erasures.order` does, or give None if it would undo more than `digest` says."""
    queue.lock(connection, conversation_id)
    if preview(connection, conversation_id).digest not in ("", digest):
        return None
    return erasures.order(connection, journal, conversation_id)
