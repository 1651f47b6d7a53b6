"""Opens and closes waits. Closing one and recording the turn that resumes from it are a single commit."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    insert,
    or_,
    select,
    tuple_,
    update,
)

from engines import clock
from engines.loop.inputs import Resumption
from engines.loop.queueing import resumed_as
from engines.loop.submissions import RequestInfo
from engines.loop.tasks import RequestOptions, Task
from engines.loop.turn import Turn
from engines.loop.values import Caller, Json, Message
from engines.loop.waits import Closing, Resolution, Wait, WaitKind
from orchestrator.store import queue
from orchestrator.store.codec import CALLER, RESUME_POINT, WAIT
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.queue import OPEN
from orchestrator.store.tables import conversations, runs, waits

_BATCH = 128
_FIELDS = waits.c["id", "body", "conversation_id", "turn_id", "saga_id", "status", "resumed_by", "created_at"]
"""The id, and then the columns of a `StoredWait`, in its order."""
_OPEN = (
    select(*_FIELDS)
    .where(waits.c.conversation_id == bindparam("key"), waits.c.status == OPEN)
    .order_by(waits.c.created_at, waits.c.id)
)


@dataclass(frozen=True, slots=True)
class StoredWait:
    wait: Wait
    conversation_id: str
    turn_id: str
    saga_id: str
    status: str
    resumed_by: str | None
    created_at: float


def _readable(rows: Iterable[AnyRow]) -> list[StoredWait]:
    """The rows' waits. One that cannot be decoded is left out, so that it stops nothing else."""
    return [StoredWait(wait, *row[2:]) for row in rows if (wait := WAIT.read(row.body))]


def get(connection: Connection, wait_id: str) -> StoredWait | None:
    return next(iter(where(connection, waits.c.id == wait_id)), None)


def where(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[StoredWait]:
    """The waits that meet the conditions, newest first."""
    query = select(*_FIELDS).where(*conditions).order_by(waits.c.created_at.desc()).limit(limit)
    return _readable(connection.execute(query))


def late_result(connection: Connection, wait_id: str, text: str) -> Message:
    """The result of a wait's call, for a turn that does not resume from that wait."""
    call = _task_of(connection, wait_id).call
    return Message("tool", text, call_id=call.id, late=call)


def undoes_its_saga(connection: Connection, stored: StoredWait) -> bool:
    """Whether the saga is to be undone if this wait's call never runs."""
    return _task_of(connection, stored.wait.id).compensate_on_failure


def asker_of(connection: Connection, wait: Wait) -> tuple[Task, str | None] | None:
    """A wait's task, and the agent whose call that is. None if the wait has been erased."""
    point = connection.scalar(select(waits.c.bookmark).where(waits.c.id == wait.id))
    for frame in RESUME_POINT.load(point).frames if point else ():
        if task := frame.task(wait.task_id):
            return task, task.agent or frame.agent
    return None


def open_in(connection: Connection, conversation_id: str) -> list[StoredWait]:
    """The open waits, oldest first."""
    return _readable(connection.execute(_OPEN, {"key": conversation_id}))


def approvals_for(
    connection: Connection, caller: Caller, after: StoredWait | None, limit: int
) -> list[StoredWait]:
    """The approvals that the caller may still decide, oldest first."""
    own = select(conversations.c.id).where(conversations.c.subject == caller.subject)
    by_role = (waits.c.approver_roles.contains(json.dumps(role), autoescape=True) for role in caller.roles)
    query = select(*_FIELDS).where(
        waits.c.status == OPEN,
        waits.c.kind == WaitKind.APPROVAL,
        waits.c.deadline > clock.now(),
        or_(own.where(conversations.c.id == waits.c.conversation_id).exists(), *by_role),
    )
    order, found = (waits.c.created_at, waits.c.id), list[StoredWait]()
    start = (after.created_at, after.wait.id) if after else None
    # The query only narrows them down: `may_decide` has the last word, so one batch may not fill the page.
    while len(found) < limit:
        rest = query.where(tuple_(*order) > start) if start else query
        batch = connection.execute(rest.order_by(*order).limit(_BATCH)).all()
        found += (each for each in _readable(batch) if each.wait.may_decide(caller))
        if len(batch) < _BATCH:
            break
        start = batch[-1].created_at, batch[-1].id
    return found[:limit]


def add(connection: Connection, turn: Turn) -> None:
    now = clock.now()
    rows = [
        {
            "id": wait.id,
            "conversation_id": turn.conversation_id,
            "turn_id": turn.id,
            "saga_id": turn.saga_id,
            "kind": wait.kind.value,
            "status": OPEN,
            "deadline": wait.deadline,
            "approver_roles": json.dumps(wait.approver_roles),
            "body": WAIT.dump(wait),
            "bookmark": RESUME_POINT.dump(point),
            # Keeps them in the order of their calls.
            "created_at": now + index * 1e-6,
        }
        for index, (wait, point) in enumerate(turn.progress.waits)
    ]
    if rows:
        connection.execute(insert(waits), rows)


def withdraw(connection: Connection, journal: Journal, stored: Sequence[StoredWait]) -> None:
    for each in stored:
        _close(connection, journal, each, Closing.WITHDRAWN, "", None)


def resume(
    connection: Connection,
    journal: Journal,
    answers: Sequence[tuple[StoredWait, str]],
    closing: Closing,
    by: Caller | None = None,
    setup: RequestOptions | None = None,
    said: str = "",
    request: RequestInfo | None = None,
    attached: tuple[Json, ...] = (),
) -> str | None:
    """Close open waits of one round under the conversation's lock, and give the turn that follows, if any."""
    resolutions = tuple(_close(connection, journal, each, closing, text, by) for each, text in answers)
    resolutions = replace(resolutions[0], attached=attached), *resolutions[1:]
    first = answers[0][0]
    wait = first.wait
    if not wait.resumes(closing):
        return None
    caller, saga_id = resumed_as(wait, by, first.saga_id)
    given, cancelled = Resumption(resolutions, setup, said), closing is Closing.CANCELLED
    turn_id = queue.add_turn(connection, first.conversation_id, caller, given, request, saga_id, cancelled)
    closed = [each.wait.id for each, _ in answers]
    connection.execute(update(waits).where(waits.c.id.in_(closed)).values(resumed_by=turn_id))
    if wait.run_id:
        connection.execute(
            update(runs).where(runs.c.id.in_(wait.held_up)).values(turn_id=turn_id, bookmark=None)
        )
    return turn_id


def close_wait(
    connection: Connection,
    journal: Journal,
    known: StoredWait,
    closing: Closing,
    by: Caller | None,
    text: str,
    setup: RequestOptions | None = None,
    edited: Wait | None = None,
) -> StoredWait | None:
    """Close a wait from outside its conversation, unless it is closed already, and give it as it stands.

    `edited` is the approval with the arguments that are to run, and their digest. Its resume point keeps the
    call that was asked for, which a release that knows no edits then finds to be void.
    """
    queue.lock(connection, known.conversation_id)
    stored = get(connection, known.wait.id)
    if stored is None or stored.status != OPEN:
        return stored
    # A deadline counts from when it passes, not from when an engine gets round to it.
    if stored.wait.deadline <= clock.now():
        closing, by, text = Closing.EXPIRED, None, ""
    elif edited:
        stored = replace(stored, wait=edited)
        connection.execute(update(waits).where(waits.c.id == edited.id).values(body=WAIT.dump(edited)))
    resume(connection, journal, [(stored, text)], closing, by, setup if by else None)
    return get(connection, known.wait.id)


def expire(connection: Connection, journal: Journal, conversation_id: str, now: float) -> None:
    due = [each for each in open_in(connection, conversation_id) if each.wait.deadline <= now]
    for each in sorted(due, key=lambda each: each.wait.deadline):
        resume(connection, journal, [(each, "")], Closing.EXPIRED)
    # Any that are left cannot be decoded, and would be due for ever.
    left = waits.c.conversation_id == conversation_id, waits.c.status == OPEN, waits.c.deadline <= now
    connection.execute(update(waits).where(*left).values(status=Closing.WITHDRAWN.value, closed_at=now))


def _close(
    connection: Connection,
    journal: Journal,
    stored: StoredWait,
    closing: Closing,
    text: str,
    by: Caller | None,
) -> Resolution:
    point = connection.execute(
        update(waits)
        .where(waits.c.id == stored.wait.id, waits.c.status == OPEN)
        .values(status=closing.value, closed_at=clock.now(), closed_by=CALLER.dump(by) if by else None)
        .returning(waits.c.bookmark)
    ).scalar_one()
    journal.wait_closed(connection, stored.conversation_id, stored.wait, closing, by)
    return Resolution(stored.wait, RESUME_POINT.load(point), closing, text)


def _task_of(connection: Connection, wait_id: str) -> Task:
    point = connection.execute(select(waits.c.bookmark).where(waits.c.id == wait_id)).scalar_one()
    return RESUME_POINT.load(point).frames[-1].tasks[-1]
