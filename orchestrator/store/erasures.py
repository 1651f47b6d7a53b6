"""Erases conversations and subjects.

An erasure is first an order, which takes the conversation from its owner and cancels its turns. The rows go
once those turns have ended, since an undoing needs them. Any process can finish what another ordered.
"""

from dataclasses import asdict, dataclass
from functools import partial

from sqlalchemy import ColumnElement, Connection, delete, func, insert, or_, select, update

from engines import clock
from engines.loop import saga
from engines.loop.resting import cancelled_before_abandoning
from engines.loop.waits import Closing
from orchestrator.store import audit, cancelling, files, queue, runs, schedules, tables, takeovers, waits
from orchestrator.store.audit import ERASED
from orchestrator.store.audit_tables import audit as audit_log
from orchestrator.store.database import take_time
from orchestrator.store.erasure_tables import erasures
from orchestrator.store.graphs import items as graph_items
from orchestrator.store.journal import Journal
from orchestrator.store.page_tables import shares, sign_ins
from orchestrator.store.remote_tables import remote_runs
from orchestrator.store.search import indexing
from orchestrator.store.tables import conversations, notifications, turns

UNDO_SECONDS = 86400
"""The longest that an erasure waits for the conversation's turns to end."""
MANY_TURNS = 100
MANY_ENTRIES = 10_000
"""Past so many turns, or entries in the audit log, an erasure may outlast the database's deadline."""
WHOLE_SUBJECT = ""


@dataclass(frozen=True, slots=True)
class Erasure:
    subject: str
    conversation_id: str
    """The conversation, or `WHOLE_SUBJECT` for what the subject has beside conversations."""
    ordered_at: float


def order(connection: Connection, journal: Journal, conversation_id: str) -> tuple[str, ...]:
    """Order a conversation's erasure, and give the turns that this cancels."""
    conversation = queue.lock(connection, conversation_id)
    if conversation is None or conversation.subject.startswith(ERASED):
        return ()
    if conversation.last_number > MANY_TURNS:
        take_time(connection)
    erasure = Erasure(conversation.subject, conversation_id, clock.now())
    connection.execute(insert(erasures), asdict(erasure))
    if conversation.held_by or conversation.awaits_person_since:  # A hold would keep the undoing waiting.
        takeovers.release(connection, conversation)
    undoes = partial(waits.undoes_its_saga, connection)
    while wait := cancelled_before_abandoning(waits.open_in(connection, conversation_id), undoes):
        waits.resume(connection, journal, [(wait, "")], Closing.CANCELLED)
    runs.drop_waits(connection, journal, waits.open_in(connection, conversation_id))
    cancelled = cancelling.cancel_all(connection, conversation_id)
    for each in schedules.in_conversation(connection, conversation_id):
        schedules.remove(connection, each.schedule.id, "ended")
    for table in (shares, notifications):
        connection.execute(delete(table).where(table.c.conversation_id == conversation_id))
    # Under a name that nobody can have, no request finds it, and its session id is free for a new one.
    ours = update(turns).where(turns.c.conversation_id == conversation_id)
    connection.execute(ours.values(request_key=None, fingerprint=None))
    connection.execute(queue.SET_CONVERSATION, {"key": conversation_id, "subject": ERASED + conversation_id})
    files.disown(connection, conversation_id, ERASED + conversation_id)
    _stop_resident_agents(connection, [conversation_id])
    return cancelled


def order_subject(connection: Connection, subject: str) -> None:
    """Order the erasure of the rest. It comes last, since an undoing may need the subject's accounts."""
    connection.execute(delete(erasures).where(*_is(subject, WHOLE_SUBJECT)))
    connection.execute(insert(erasures), asdict(Erasure(subject, WHOLE_SUBJECT, clock.now())))
    connection.execute(delete(sign_ins).where(sign_ins.c.subject == subject))


def unfinished(
    connection: Connection, *, subject: str | None = None, key: str | None = None
) -> list[Erasure]:
    """The orders that are not yet carried out, oldest first: all, a subject's, or a conversation's."""
    query = select(erasures).order_by(erasures.c.ordered_at)
    if subject is not None:
        query = query.where(erasures.c.subject == subject)
    if key is not None:
        query = query.where(erasures.c.conversation_id == key)
    return [Erasure(*row) for row in connection.execute(query)]


def is_ready(connection: Connection, erasure: Erasure) -> bool:
    if erasure.conversation_id == WHOLE_SUBJECT:
        theirs = erasures.c.subject == erasure.subject, erasures.c.conversation_id != WHOLE_SUBJECT
        ahead = select(erasures.c.subject).where(*theirs, erasures.c.ordered_at <= erasure.ordered_at)
    elif clock.now() > erasure.ordered_at + UNDO_SECONDS:
        return True
    else:
        pending = turns.c.status.in_((queue.QUEUED, queue.RUNNING))
        ahead = select(turns.c.id).where(turns.c.conversation_id == erasure.conversation_id, pending)
    return connection.execute(ahead.limit(1)).first() is None


def finish(connection: Connection, journal: Journal, erasure: Erasure) -> None:
    """Carry out an order that `is_ready`, unless another process has."""
    key = erasure.conversation_id
    queue.lock(connection, key)
    this = *_is(erasure.subject, key), erasures.c.ordered_at == erasure.ordered_at
    if not connection.execute(delete(erasures).where(*this)).rowcount:
        return
    if key == WHOLE_SUBJECT:
        named = or_(audit_log.c.subject == erasure.subject, audit_log.c.actor == erasure.subject)
        if connection.scalar(select(audit_log.c.id).where(named).offset(MANY_ENTRIES).limit(1)):
            take_time(connection)
        takeovers.lapse_holds_of(connection, journal, erasure.subject)
        graph_items.erase(connection, erasure.subject)
        files.erase_subject(connection, erasure.subject, erasure.ordered_at)
        journal.subject_erased(connection, erasure.subject)
    else:
        _audit_what_stays_done(connection, erasure)
        _delete(connection, [key])


def erase_abandoned(connection: Connection, silent_before: float, most: int) -> int:
    """Erase conversations whose retention is over. Abandonment has already seen to their sagas."""
    old = conversations.c.status == queue.ABANDONED, conversations.c.silence_deadline < silent_before
    idle = conversations.c.due_at.is_(None), ~schedules.HAS_ANY
    some = select(conversations.c.id).where(*idle, *old).limit(most)
    found = list(connection.scalars(some.with_for_update(skip_locked=True)))
    if found:
        _delete(connection, found)
    return len(found)


def _audit_what_stays_done(connection: Connection, erasure: Erasure) -> None:
    """The reply that lists what was not undone is erased unread, so only the audit log can tell of it."""
    key = erasure.conversation_id
    cut_short = or_(turns.c.finished_at.is_(None), turns.c.finished_at >= erasure.ordered_at)
    sagas = select(turns.c.saga_id).where(turns.c.conversation_id == key, turns.c.cancel_requested, cut_short)
    found = runs.where(connection, tables.runs.c.conversation_id == key, tables.runs.c.saga_id.in_(sagas))
    for run, code in saga.not_undone(found):
        detail = {"run_id": run.id, "compensated_by": run.compensated_by, "code": code}
        audit.record(
            connection, "erasure", "not_undone", run.caller, name=run.name, conversation_id=key, detail=detail
        )


def _delete(connection: Connection, conversation_ids: list[str]) -> None:
    these = conversations.c.id.in_(conversation_ids)
    if (connection.scalar(select(func.sum(conversations.c.last_number)).where(these)) or 0) > MANY_TURNS:
        take_time(connection)
    _stop_resident_agents(connection, conversation_ids)
    files.erase_conversations(connection, conversation_ids)
    connection.execute(delete(conversations).where(these))
    indexing.purge_if_quick(connection)


def _stop_resident_agents(connection: Connection, conversation_ids: list[str]) -> None:
    """Hand back to the watcher the agents that have answered. It stops any that is still there."""
    ours = tables.runs.c.conversation_id.in_(conversation_ids), tables.runs.c.launcher == "agent"
    answered = select(tables.runs.c.id).where(*ours, tables.runs.c.finished_at.is_not(None))
    left_alone = update(remote_runs).where(remote_runs.c.run_id.in_(answered), remote_runs.c.concluded)
    connection.execute(left_alone.values(concluded=False, closed_at=None))


def _is(subject: str, conversation_id: str) -> tuple[ColumnElement[bool], ...]:
    return erasures.c.subject == subject, erasures.c.conversation_id == conversation_id
