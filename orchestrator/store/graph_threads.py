"""A graph's thread has one run at a time, and that run has one holder: the launch that may write to it.

Every write of a graph begins with `fence`, so a frozen process that wakes, or one whose conversation was
erased, changes nothing. The checkpoints themselves are in `orchestrator.store.graphs`.
"""

import json
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    ForeignKey,
    Table,
    Text,
    and_,
    bindparam,
    insert,
    select,
    update,
)

from engines import clock
from engines.loop.runs import Activity, AgentRequest, Lease, LeftBy, Report, Run
from engines.loop.turn import Turn
from engines.loop.values import Outcome
from engines.loop.waits import Wait
from engines.ports import Superseded
from orchestrator.store import queue, waits
from orchestrator.store.codec import AGENT_REQUEST, OUTCOME, RUN, Codec
from orchestrator.store.graphs import threads
from orchestrator.store.journal import AnyRow
from orchestrator.store.rows import insert_all
from orchestrator.store.tables import conversation_key, metadata, runs, words

ACTIVITY = Codec[Activity](Activity)

graph_threads = Table(
    "graph_threads",
    metadata,
    conversation_key(primary_key=True),
    Column("agent", Text, primary_key=True),
    Column("thread", Text, nullable=False),
    # The latest run.
    Column("run_id", Text, nullable=False),
    Column("holder", Text),
    # While the run is suspended: lists of its requests. It can go on when all of one list are answered.
    Column("awaits", Text),
    # The holder has finished a node of the graph, or of a subgraph.
    Column("progressed", Boolean, nullable=False),
    # The graph ran to its end, and so has left no call without a result.
    Column("settled", Boolean, nullable=False),
)

run_activity = Table(
    "run_activity",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("id", Text, primary_key=True),
    # The turn that has counted it.
    Column("turn_id", Text),
    Column("body", Text, nullable=False),
)

_this = graph_threads.c.conversation_id == bindparam("key"), graph_threads.c.agent == bindparam("name")
_THREAD = (
    select(graph_threads, runs.c.finished_at).join(runs, runs.c.id == graph_threads.c.run_id).where(*_this)
)
_SET = update(graph_threads).where(*_this)
_SET_HELD = _SET.where(graph_threads.c.holder == bindparam("mine"))
_SET_FOR_RUN = _SET.where(graph_threads.c.run_id == bindparam("run"))
_ADD = insert(graph_threads)
_asking = runs.alias()
# No row if the asking run has ended, and a row of nulls if its thread is new.
_FOR_RUN = (
    select(graph_threads, runs.c.finished_at)
    .select_from(_asking)
    .outerjoin(graph_threads, and_(*_this))
    .outerjoin(runs, runs.c.id == graph_threads.c.run_id)
    .where(_asking.c.id == bindparam("run"), _asking.c.finished_at.is_(None))
)
_SET_IF_FREE = _SET_FOR_RUN.where(graph_threads.c.holder.is_(None))
_WORDS = select(words.c.body, words.c.answer).where(words.c.run_id == bindparam("key")).order_by(words.c.seq)
_NEW_ACTIVITY = select(run_activity.c.body).where(
    run_activity.c.run_id == bindparam("key"), run_activity.c.turn_id.is_(None)
)


@dataclass(slots=True)
class Asked:
    request: AgentRequest
    answer: Outcome | None = None


@dataclass(frozen=True, slots=True)
class Busy:
    """An earlier run still has the thread."""

    waits: tuple[Wait, ...]


@dataclass(frozen=True, slots=True)
class ThreadState:
    holder: str | None
    awaits: list[list[int]] | None
    progressed: bool
    answers: dict[int, Outcome]


def take(connection: Connection, run: Run) -> Lease | Busy:
    """Give the run's thread a new holder. The caller has the conversation's lock."""
    assert run.thread
    holder = secrets.token_hex(8)
    if (known := connection.execute(_FOR_RUN, _key(run) | {"run": run.id}).first()) is None:
        raise Superseded
    row = {"thread": run.thread.thread, "run_id": run.id, "holder": holder, "awaits": None}
    values = row | {"progressed": False, "settled": False}
    if known.run_id is None:
        place = {"conversation_id": run.conversation_id, "agent": run.thread.agent}
        connection.execute(_ADD, place | values)
        return Lease(holder, LeftBy.NOTHING)
    if known.run_id != run.id and known.finished_at is None:
        held_up = (each.wait for each in waits.open_in(connection, run.conversation_id))
        return Busy(tuple(wait for wait in held_up if known.run_id in wait.held_up))
    connection.execute(_SET, _key(run) | values)
    if known.run_id == run.id:
        return Lease(holder, LeftBy.KILLED_LAUNCH if known.awaits is None else LeftBy.SUSPENDED_LAUNCH)
    if known.thread != run.thread.thread:  # The history that it heard no longer stands.
        threads.forget(connection, thread_of(run))
        return Lease(holder, LeftBy.NOTHING)
    return Lease(holder, LeftBy.FINISHED_RUN if known.settled else LeftBy.UNFINISHED_RUN)


def take_for_launch(connection: Connection, run: Run) -> tuple[Lease | Busy, list[Asked]]:
    """Take the thread in a commit of its own, and read what the run's earlier launches have asked."""
    queue.lock(connection, run.conversation_id)
    taken = take(connection, run)
    return taken, _asked(connection, run) if isinstance(taken, Lease) and not taken.is_first else []


def taken_with_claims(turn: Turn) -> list[Run]:
    """The new runs whose claims also take their threads: only one whose result is the turn's reply."""
    return [run for run in turn.writes.runs if run.thread and run.thread.is_reply]


def take_for_claims(connection: Connection, turn: Turn) -> None:
    """Take a thread in the commit that claims its run, which saves the launch a commit."""
    for run in taken_with_claims(turn):
        assert run.thread
        taken = take(connection, run)
        thread = replace(run.thread, lease=taken if isinstance(taken, Lease) else None)
        turn.claimed[run.id] = turn.claimed[run.id][0], replace(run, thread=thread)


def fence(connection: Connection, run: Run, holder: str, /, **changes: object) -> None:
    """Raise unless `holder` has the thread, and keep others from taking it until the commit."""
    if not connection.execute(_SET_HELD, _key(run) | {"mine": holder, "holder": holder} | changes).rowcount:
        raise Superseded


def state_of(connection: Connection, run: Run) -> ThreadState | Outcome | None:
    """The state of the run's thread, or its outcome, or None if it has not begun."""
    row = _thread(connection, run)
    if row is None or row.run_id != run.id or row.finished_at is not None:
        outcome = connection.scalar(select(runs.c.outcome).where(runs.c.id == run.id))
        return OUTCOME.load(outcome) if outcome else None
    answers = {each.request.seq: each.answer for each in _asked(connection, run) if each.answer}
    return ThreadState(row.holder, row.awaits and json.loads(row.awaits), row.progressed, answers)


def suspend(connection: Connection, run: Run, holder: str, awaits: list[list[int]]) -> None:
    fence(connection, run, holder, holder=None, awaits=json.dumps(awaits))


def finish(connection: Connection, run: Run, report: Report) -> None:
    """Store the last step and the outcome, and release the thread, so that the run never goes on again."""
    assert run.thread
    fence(connection, run, report.holder, holder=None, settled=report.ok)
    threads.append(connection, thread_of(run), report.last_step)
    # A stateless chat gives each run its whole history, and the thread has that now.
    body = RUN.dump(replace(run, thread=replace(run.thread, messages={}, lease=None)))
    ended = {"outcome": OUTCOME.dump(report), "finished_at": clock.now(), "body": body}
    connection.execute(queue.FINISH_RUN, {"key": run.id} | ended)


def prune(connection: Connection, run: Run) -> None:
    """Delete the checkpoints that an ended run no longer needs. If another has the thread, its end will."""
    if connection.execute(_SET_IF_FREE, _key(run) | {"run": run.id, "holder": None}).rowcount:
        threads.prune(connection, thread_of(run))


def revoke(connection: Connection, run: Run) -> None:
    """Take the thread from whoever is running this run."""
    connection.execute(_SET_FOR_RUN, _key(run) | {"run": run.id, "holder": None})


def add_requests(connection: Connection, run: Run, requests: Sequence[AgentRequest]) -> None:
    known = set(connection.scalars(select(words.c.seq).where(words.c.run_id == run.id))) if requests else ()
    rows = [
        {"run_id": run.id, "seq": each.seq, "status": "new", "body": AGENT_REQUEST.dump(each)}
        for each in requests
        if each.seq not in known
    ]
    if rows:
        connection.execute(insert(words), rows)


def set_answer(connection: Connection, request: AgentRequest, outcome: Outcome) -> None:
    this = words.c.run_id == request.run_id, words.c.seq == request.seq, words.c.answer.is_(None)
    connection.execute(update(words).where(*this).values(answer=OUTCOME.dump(outcome)))


def add_activity(connection: Connection, run: Run, activity: Sequence[Activity]) -> None:
    rows = [_row(run, each) for each in activity]
    # The write is repeated if its acknowledgement is lost. Both databases have this clause.
    insert_all(connection, run_activity, rows, "ON CONFLICT DO NOTHING")


def new_activity(connection: Connection, run_id: str) -> tuple[Activity, ...]:
    return tuple(filter(None, map(ACTIVITY.read, connection.scalars(_NEW_ACTIVITY, {"key": run_id}).all())))


def mark_taken(connection: Connection, turn: Turn) -> None:
    """Note that the turn has counted this activity, and store what came with a `Report`."""
    rows = [_row(run, each) | {"turn_id": turn.id} for run, each in turn.writes.activity]
    insert_all(
        connection, run_activity, rows, "ON CONFLICT (run_id, id) DO UPDATE SET turn_id = excluded.turn_id"
    )


def activity_in(
    connection: Connection, conversation_id: str, turn_ids: Collection[str]
) -> list[tuple[str, str, Activity]]:
    """What graphs did during these turns, each after the id of its turn and of its run."""
    query = select(*run_activity.c["turn_id", "run_id", "body"]).join(runs)
    query = query.where(runs.c.conversation_id == conversation_id, run_activity.c.turn_id.in_(turn_ids))
    return [(row[0], row[1], each) for row in connection.execute(query) if (each := ACTIVITY.read(row.body))]


def _row(run: Run, activity: Activity) -> dict[str, str]:
    return {"run_id": run.id, "id": activity.id, "body": ACTIVITY.dump(activity)}


def _key(run: Run) -> dict[str, object]:
    assert run.thread
    return {"key": run.conversation_id, "name": run.thread.agent}


def thread_of(run: Run) -> str:
    assert run.thread
    return threads.thread_id(run.conversation_id, run.thread.agent)


def _thread(connection: Connection, run: Run) -> AnyRow | None:
    return connection.execute(_THREAD, _key(run)).first()


def _asked(connection: Connection, run: Run) -> list[Asked]:
    rows = connection.execute(_WORDS, {"key": run.id})
    return [
        Asked(AGENT_REQUEST.load(body), OUTCOME.load(answer) if answer else None) for body, answer in rows
    ]
