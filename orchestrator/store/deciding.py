"""Closes a wait from outside its conversation: an approver's decision, or a completed link."""

from sqlalchemy import Connection

from engines import clock
from engines.loop.values import Caller
from engines.loop.waits import Closing
from orchestrator.store import queue, waits
from orchestrator.store.journal import Journal
from orchestrator.store.queue import OPEN


def close_wait(
    connection: Connection,
    journal: Journal,
    known: waits.StoredWait,
    closing: Closing,
    by: Caller | None,
    text: str,
) -> waits.StoredWait | None:
    """Close a wait, unless something else closed it first, and give it as it then stands."""
    queue.lock(connection, known.conversation_id)
    stored = waits.get(connection, known.wait.id)
    if stored is None or stored.status != OPEN:
        return stored
    # A deadline counts from when it passes, not from when an engine gets round to it.
    if stored.wait.deadline <= clock.now():
        closing, by, text = Closing.EXPIRED, None, ""
    waits.resume(connection, journal, [(stored, text)], closing, by)
    return waits.get(connection, known.wait.id)
