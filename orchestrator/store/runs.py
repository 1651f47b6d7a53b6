"""Runs, and what pod agents say during them. A run's first outcome wins."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, select, update

from engines import clock
from engines.loop.inputs import RunEvent
from engines.loop.launching import RunUpdate
from engines.loop.runs import AgentRequest, Checkpoint, Report, Run
from engines.loop.saga import STOPPED
from engines.loop.turn import Turn
from engines.loop.values import Outcome
from engines.ports import Superseded
from orchestrator.store import graph_threads, queue, waits
from orchestrator.store.codec import AGENT_REQUEST, OUTCOME, RESUME_POINT, RUN, DecodeError
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.remote_tables import remote_runs
from orchestrator.store.tables import conversations, runs, turns, words

NEW, TAKEN, ANSWERED = "new", "taken", "answered"

_ADD = insert(runs)
_NAMED = select(runs).where(runs.c.id.in_(bindparam("keys", expanding=True))).order_by(runs.c.started_at)
_DROPPED = select(runs).where(runs.c.dropped_at.is_not(None)).order_by(runs.c.dropped_at)
_UNANSWERED = (
    select(words)
    .where(words.c.run_id.in_(bindparam("keys", expanding=True)), words.c.status != ANSWERED)
    .order_by(words.c.seq)
)


def from_row(row: AnyRow) -> Run:
    outcome = OUTCOME.load(row.outcome) if row.outcome else None
    return replace(RUN.load(row.body), turn_id=row.turn_id, outcome=outcome, finished_at=row.finished_at)


def where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Run]:
    """The runs that meet the conditions, oldest first. One that cannot be decoded is left out."""
    return _readable(connection.execute(select(runs).where(*conditions).order_by(runs.c.started_at)))


def _readable(rows: Iterable[AnyRow]) -> list[Run]:
    found = []
    for row in rows:
        with suppress(DecodeError):
            found.append(from_row(row))
    return found


def get(connection: Connection, run_id: str) -> Run | None:
    return next(iter(_readable(connection.execute(_NAMED, {"keys": [run_id]}))), None)


def unfinished(connection: Connection, launchers: Collection[str]) -> list[Run]:
    return where(connection, runs.c.finished_at.is_(None), runs.c.launcher.in_(launchers))


def finished(connection: Connection, run_ids: list[str]) -> dict[str, bool]:
    """Whether each of these runs has ended. One that the store lacks is left out."""
    rows = connection.execute(select(runs.c.id, runs.c.finished_at).where(runs.c.id.in_(run_ids)))
    return {row.id: row.finished_at is not None for row in rows}


def latest(connection: Connection, subject: str, session_id: str, launcher: str) -> Run | None:
    row = connection.execute(
        select(runs)
        .join(conversations)
        .where(conversations.c.subject == subject, conversations.c.session_id == session_id)
        .where(runs.c.launcher == launcher)
        .order_by(runs.c.started_at.desc())
        .limit(1)
    ).first()
    return from_row(row) if row else None


def updates(connection: Connection, run_ids: list[str]) -> dict[str, RunUpdate]:
    found = {run.id: RunUpdate(run) for run in _readable(connection.execute(_NAMED, {"keys": run_ids}))}
    asking = [key for key, each in found.items() if not (each.run.outcome and each.run.thread)]
    for row in connection.execute(_UNANSWERED, {"keys": asking}) if asking else ():
        known = found[row.run_id]
        if row.status == NEW:
            found[row.run_id] = replace(known, requests=(*known.requests, AGENT_REQUEST.load(row.body)))
        else:
            found[row.run_id] = replace(known, owed=known.owed + 1)
    for key, known in found.items():
        if known.run.thread:
            held = waits.open_in(connection, known.run.conversation_id) if known.owed else []
            own = tuple(each.wait for each in held if key in each.wait.held_up)
            found[key] = replace(known, activity=graph_threads.new_activity(connection, key), waits=own)
    return found


def set_outcome(connection: Connection, run_id: str, outcome: Outcome) -> bool:
    row = {"key": run_id, "outcome": OUTCOME.dump(outcome), "finished_at": clock.now()}
    return connection.execute(queue.FINISH_RUN, row).rowcount == 1


def save(connection: Connection, turn: Turn) -> None:
    """Store what a step did with runs."""
    writes = turn.writes
    if writes.runs:
        rows = [
            {
                "id": run.id,
                "conversation_id": run.conversation_id,
                "turn_id": run.turn_id,
                "saga_id": run.saga_id,
                "launcher": run.launcher,
                "body": RUN.dump(run),
                "started_at": run.started_at,
            }
            for run in writes.runs
        ]
        connection.execute(_ADD, rows)
        graph_threads.take_for_claims(connection, turn)
    for run, outcome in writes.outcomes:
        if isinstance(outcome, Report):
            graph_threads.finish(connection, run, outcome)
        else:
            set_outcome(connection, run.id, outcome)
    for status, changed in ((TAKEN, writes.taken), (ANSWERED, writes.answered)):
        for request in changed:
            this = update(words).where(words.c.run_id == request.run_id, words.c.seq == request.seq)
            connection.execute(this.values(status=status))
    graph_threads.mark_taken(connection, turn)


def park(connection: Connection, journal: Journal, turn: Turn) -> None:
    """Let runs outlive a turn that is ending. What they said in the meantime starts the next."""
    for run_id, point in turn.progress.parked.items():
        mine = update(runs).where(runs.c.id == run_id, runs.c.turn_id == turn.id)
        connection.execute(mine.values(bookmark=RESUME_POINT.dump(point)))
        latest = updates(connection, [run_id]).get(run_id)
        if latest and (latest.run.outcome or latest.requests):
            _wake_conversation(connection, journal, latest.run)


def report_outcome(connection: Connection, journal: Journal, run_id: str, outcome: Outcome) -> Run | None:
    """Store a run's outcome, and return the run if this was its first."""
    if (run := _locked(connection, run_id)) is None or not set_outcome(connection, run_id, outcome):
        return None
    _wake_conversation(connection, journal, replace(run, outcome=outcome))
    return run


def report_request(connection: Connection, journal: Journal, request: AgentRequest) -> Run | None:
    """Store an agent's request, and return the run if the request was new."""
    run = _locked(connection, request.run_id)
    known = select(words.c.seq).where(words.c.run_id == request.run_id, words.c.seq == request.seq)
    if run is None or run.outcome or connection.execute(known).first():
        return None
    began = func.coalesce(remote_runs.c.launched_at, remote_runs.c.tracked_at)
    deadline = select(began + remote_runs.c.timeout).where(remote_runs.c.run_id == run.id)
    request = replace(request, deadline=connection.scalar(deadline))
    connection.execute(
        insert(words).values(run_id=run.id, seq=request.seq, status=NEW, body=AGENT_REQUEST.dump(request))
    )
    _wake_conversation(connection, journal, run)
    return run


def save_checkpoint(
    connection: Connection, journal: Journal, run_id: str, known: str, new: Checkpoint, question: str | None
) -> None:
    """Replace the checkpoint whose revision is `known`, and ask its question; or raise `Superseded`."""
    if (run := _locked(connection, run_id)) is None or run.outcome:
        raise Superseded
    stored = run.checkpoint or Checkpoint()
    if stored.revision == new.revision:  # Only the acknowledgement was lost.
        return
    if stored.revision != known:
        raise Superseded
    _set_checkpoint(connection, run, replace(new, held_until=max(new.held_until, stored.held_until)))
    if question is not None:
        report_request(connection, journal, AgentRequest(run_id, new.questions - 1, "question", question))


def answer_checkpoint(connection: Connection, request: AgentRequest, answer: str) -> None:
    run = _locked(connection, request.run_id)
    if run and (stored := run.checkpoint) and stored.is_asking and stored.questions - 1 == request.seq:
        _set_checkpoint(connection, run, replace(stored, is_asking=False, answer=answer))


def amend_checkpoint(connection: Connection, run_id: str, /, **changes: Any) -> None:
    if (run := _locked(connection, run_id)) and run.checkpoint:
        _set_checkpoint(connection, run, replace(run.checkpoint, **changes))


def dropped(connection: Connection, conversation_id: str | None = None) -> list[Run]:
    """The runs that `drop_waits` has ended, and whose work in another system nobody has called off yet."""
    query = _DROPPED.where(runs.c.conversation_id == conversation_id) if conversation_id else _DROPPED
    return _readable(connection.execute(query))


def set_released(connection: Connection, run_id: str) -> None:
    connection.execute(update(runs).where(runs.c.id == run_id).values(dropped_at=None))


def drop_waits(connection: Connection, journal: Journal, stored: list[waits.StoredWait]) -> None:
    """Withdraw waits that nobody will come back to. The runs that they hold up end, and start no turn."""
    waits.withdraw(connection, journal, stored)
    held_up = {run_id for each in stored for run_id in each.wait.held_up}
    if held_up:
        connection.execute(update(runs).where(runs.c.id.in_(held_up)).values(bookmark=None))
    for run_id in held_up:
        run = report_outcome(connection, journal, run_id, STOPPED)
        if run and run.checkpoint and run.checkpoint.state is not None:
            connection.execute(update(runs).where(runs.c.id == run_id).values(dropped_at=clock.now()))


def set_url(connection: Connection, run_id: str, url: str) -> None:
    attending = select(runs.c.turn_id).where(runs.c.id == run_id).scalar_subquery()
    connection.execute(update(turns).where(turns.c.id == attending).values(remote_url=url.replace("\0", "")))


def _set_checkpoint(connection: Connection, run: Run, checkpoint: Checkpoint) -> None:
    body = RUN.dump(replace(run, checkpoint=checkpoint, outcome=None, finished_at=None))
    connection.execute(update(runs).where(runs.c.id == run.id).values(body=body))


def _locked(connection: Connection, run_id: str) -> Run | None:
    run = get(connection, run_id)
    return get(connection, run_id) if run and queue.lock(connection, run.conversation_id) else None


def _wake_conversation(connection: Connection, journal: Journal, run: Run) -> None:
    still_open = waits.open_in(connection, run.conversation_id) if run.outcome else []
    waits.withdraw(connection, journal, [each for each in still_open if each.wait.run_id == run.id])
    if point := connection.execute(select(runs.c.bookmark).where(runs.c.id == run.id)).scalar():
        event = RunEvent(RESUME_POINT.load(point))
        turn_id = queue.add_turn(connection, run.conversation_id, run.caller, event, saga_id=run.saga_id)
        # The run, and the agent that has called it, if one has.
        followed = [task.id for task in event.bookmark.frames[-1].tasks]
        connection.execute(update(runs).where(runs.c.id.in_(followed)).values(turn_id=turn_id, bookmark=None))
    drop_waits(connection, journal, [each for each in still_open if each.wait.outer_run_id == run.id])
    queue.mark_due(connection, run.conversation_id)
