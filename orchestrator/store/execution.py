"""The `Store` port: begins turns, one at a time and in order, and commits their steps."""

from functools import partial

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    bindparam,
    func,
    literal,
    null,
    select,
    union_all,
    update,
)

from engines import clock
from engines.loop.gate import GateDecision, GateRequest
from engines.loop.inputs import UserMessage
from engines.loop.launching import RunUpdate
from engines.loop.resting import SCHEDULE, Agenda, Move, Rest, cancelled_before_abandoning
from engines.loop.runs import Run
from engines.loop.schedule_tools import Plans
from engines.loop.steering import is_due
from engines.loop.turn import Limits, Turn, TurnState, Writes
from engines.loop.values import Outcome
from engines.loop.waits import Closing, WaitKind
from engines.ports import Superseded
from orchestrator.store import (
    graph_threads,
    held_turns,
    queue,
    records,
    runs,
    schedule_calls,
    steering,
    tables,
    takeovers,
    transcripts,
    waits,
)
from orchestrator.store.codec import ENDING, MEMORY, RUN, TURN_STATE
from orchestrator.store.database import Database
from orchestrator.store.firing import Firing
from orchestrator.store.handoffs import Handoffs
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.loading import turn_of, with_transcripts
from orchestrator.store.queue import ABANDONED, FAILED, QUEUED, RUNNING, SET_CONVERSATION, SET_TURN, SUCCEEDED
from orchestrator.store.records import TurnRecord
from orchestrator.store.schedule_tables import schedules
from orchestrator.store.tables import conversations, turns

CHECK_ON_TURN_SECONDS = 30
CHECK_ON_RUNS_SECONDS = 900
"""A run's report wakes its turn. This is only a safety net."""

_START = (
    update(turns)
    .where(turns.c.conversation_id == bindparam("key"), turns.c.number == bindparam("first"))
    .returning(turns)
)
_LOAD = (
    select(turns, *conversations.c["session_id", "silence_deadline", "memory", "last_steer"])
    .join(conversations)
    .where(turns.c.id == bindparam("key"), turns.c.status == RUNNING, turns.c.engine == bindparam("mine"))
)
_AGENDA: Executable = union_all(
    select(null(), func.min(turns.c.number)).where(
        turns.c.conversation_id == bindparam("key"), turns.c.status == QUEUED
    ),
    select(tables.waits.c.kind, func.min(tables.waits.c.deadline))
    .where(tables.waits.c.conversation_id == bindparam("key"), tables.waits.c.status == queue.OPEN)
    .group_by(tables.waits.c.kind),
    select(literal(SCHEDULE), func.min(schedules.c.next_at)).where(
        schedules.c.conversation_id == bindparam("key")
    ),
)
_ADVANCE = SET_TURN.where(turns.c.revision == bindparam("known")).returning(steering.LAST_STEER)


class TurnStore:
    def __init__(
        self,
        database: Database,
        limits: Limits,
        journal: Journal,
        handoffs: Handoffs | None = None,
        firing: Firing | None = None,
    ) -> None:
        self._database = database
        self._limits = limits
        self._journal = journal
        self._handoffs = handoffs or Handoffs()
        self._firing = firing or Firing()

    async def begin(self, conversation_id: str, engine: str) -> Turn | Rest:
        if (slot := self._handoffs.begun.get(conversation_id)) and (rows := slot.take()):
            return turn_of(*rows, self._limits)
        return await self._database.write(lambda tx: self._begin(tx, conversation_id, engine, clock.now()))

    async def load(self, turn_id: str, engine: str) -> Turn | None:
        return await self._database.read(self._load, turn_id, engine)

    async def commit(self, turn: Turn) -> Rest | None:
        revision = queue.new_revision()
        followed = self._handoffs.ended.get(turn.id) if turn.writes.ending else None

        def commit(connection: Connection) -> tuple[Rest | None, steering.Found, TurnRecord | None]:
            rest, found = self._commit(connection, turn, revision)
            has_ended = followed and not found.messages
            return rest, found, records.turn(connection, turn.id, with_input=False) if has_ended else None

        # Worth waiting for: the model's reply is in memory only, and has been paid for.
        try:
            rest, found, record = await self._database.write_with_retry(commit)
        except Superseded:
            if turn.writes.outcomes:
                await self._database.write_with_retry(takeovers.keep_outcomes, turn)
            raise
        found.give_to(turn)
        turn.revision, turn.writes = revision, Writes()
        if followed:
            followed.value = record
        return rest

    async def pause(self, turn: Turn, run_ids: list[str]) -> float:
        def pause(connection: Connection) -> float:
            # Under the lock, a report or a cancel either shows here, or makes the conversation due later.
            queue.lock(connection, turn.conversation_id)
            reported = any(
                each.run.outcome or each.requests for each in runs.updates(connection, run_ids).values()
            )
            if reported or _revision(connection, turn) != turn.revision:
                return CHECK_ON_TURN_SECONDS
            due = clock.now() + CHECK_ON_RUNS_SECONDS
            connection.execute(SET_CONVERSATION, {"key": turn.conversation_id, "due_at": due})
            return CHECK_ON_RUNS_SECONDS

        return await self._database.write(pause)

    async def updates(self, run_ids: list[str]) -> dict[str, RunUpdate]:
        def read(connection: Connection) -> dict[str, RunUpdate]:
            if len(found := runs.updates(connection, run_ids)) < len(run_ids):
                _every_run(connection, tables.runs.c.id.in_(run_ids))
            return found

        return await self._database.read(read)

    async def record_relaunch(
        self, known: Run, run: Run, gate_request: GateRequest, decision: GateDecision
    ) -> None:
        def record(connection: Connection) -> None:
            # After an erasure, the entry would bring the subject's name back.
            if queue.lock(connection, gate_request.conversation_id) is None:
                raise Superseded
            if runs.get(connection, run.id) != known:  # Another attempt has started it, or ended it.
                raise Superseded
            self._journal.gate_decided(connection, gate_request, decision)
            this = update(tables.runs).where(tables.runs.c.id == run.id)
            connection.execute(this.values(body=RUN.dump(run)))

        await self._database.write(record)

    async def finish_run(self, run: Run, outcome: Outcome) -> Run:
        def finish(connection: Connection) -> Run:
            conversation = queue.lock(connection, run.conversation_id)
            runs.set_outcome(connection, run.id, outcome)
            if conversation and (conversation.due_at or 0) > clock.now() + CHECK_ON_TURN_SECONDS:
                # A later attempt at the step has paused for this run.
                queue.mark_due(connection, run.conversation_id)
            if (stored := runs.get(connection, run.id)) is None:
                raise Superseded
            return stored

        return await self._database.write(finish)

    async def saga(self, turn: Turn) -> tuple[list[Run], list[str]]:
        def read(connection: Connection) -> tuple[list[Run], list[str]]:
            ours = (
                tables.runs.c.conversation_id == turn.conversation_id,
                tables.runs.c.saga_id == turn.saga_id,
            )
            awaited = [each.wait for each in _open_waits_of_saga(connection, turn)]
            return _every_run(connection, *ours), [
                wait.tool for wait in awaited if wait.kind is not WaitKind.WAKE
            ]

        return await self._database.read(read)

    async def plans(self, turn: Turn) -> Plans:
        return await self._database.read(schedule_calls.plans, turn)

    def _begin(self, connection: Connection, conversation_id: str, engine: str, now: float) -> Turn | Rest:
        conversation = queue.lock(connection, conversation_id)
        if conversation is None:
            return Rest(None)
        change: dict[str, object] = {"key": conversation_id, "due_at": now + CHECK_ON_TURN_SECONDS}
        if conversation.active_turn:
            if turn := self._load(connection, conversation.active_turn, engine):
                connection.execute(SET_CONVERSATION, change)
                turn.interrupted = True
            return turn or Rest(None)
        if conversation.engine != engine:
            return Rest(None)
        conversation = takeovers.settle(connection, self._journal, conversation, now)
        while (move := (agenda := _agenda(connection, conversation)).next_move(now)) is Move.EXPIRE_WAITS:
            waits.expire(connection, self._journal, conversation_id, now)
        if move is Move.FIRE:
            self._firing.fire(connection, conversation, agenda, now)
            return self._begin(connection, conversation_id, engine, now)
        if move is Move.ABANDON:
            return self._abandon(connection, conversation, agenda, now)
        if (first := agenda.queued) is None:
            connection.execute(SET_CONVERSATION, {"key": conversation_id, "due_at": agenda.due})
            return agenda.rest()
        start = {"key": conversation_id, "first": first, "status": RUNNING, "engine": engine}
        row = connection.execute(_START, start | {"revision": queue.new_revision()}).one()
        turn = turn_of(row, conversation, self._limits)
        if isinstance(turn.input, UserMessage) and (keep := turn.input.keep_through) is not None:
            turn.memory = transcripts.branch(
                connection, self._journal, conversation_id, turn.memory, keep, first
            )
            change["memory"] = MEMORY.dump(turn.memory)
        connection.execute(SET_CONVERSATION, change | {"active_turn": turn.id})
        return with_transcripts(connection, turn)

    def _abandon(self, connection: Connection, conversation: AnyRow, agenda: Agenda, now: float) -> Rest:
        if conversation.status != ABANDONED:
            left = waits.open_in(connection, conversation.id)
            if lapsed := cancelled_before_abandoning(left, partial(waits.undoes_its_saga, connection)):
                waits.resume(connection, self._journal, [(lapsed, "")], Closing.CANCELLED)
                return Rest(now)
            runs.drop_waits(connection, self._journal, left)
            self._journal.abandoned(connection, conversation, len(left))
        ended = {"due_at": agenda.firing, "awaits_person_since": None}
        connection.execute(SET_CONVERSATION, {"key": conversation.id, "status": ABANDONED, **ended})
        return agenda.rest_abandoned()

    def _load(self, connection: Connection, turn_id: str, engine: str) -> Turn | None:
        row = connection.execute(_LOAD, {"key": turn_id, "mine": engine}).first()
        return with_transcripts(connection, turn_of(row, row, self._limits)) if row else None

    def _commit(
        self, connection: Connection, turn: Turn, revision: int
    ) -> tuple[Rest | None, steering.Found]:
        writes, now = turn.writes, clock.now()
        # One branch of a graph can fail while another waits.
        unawaited = {run.id for run in writes.ended if run.thread and turn.open_waits}
        takes_thread = graph_threads.taken_with_claims(turn)
        reorders = writes.ending or writes.memory or writes.withdraw_saga or unawaited or takes_thread
        replans = writes.scheduled or writes.unscheduled
        locks = reorders or replans or writes.person_wanted or is_due(turn)
        conversation = queue.lock(connection, turn.conversation_id) if locks else None
        if (found := steering.take(connection, turn, conversation)).messages:
            turn = found.give_to_copy(turn)
            writes = turn.writes
        change: dict[str, object] = {"key": turn.id, "known": turn.revision, "revision": revision}
        if writes.ending:
            change["status"] = FAILED if writes.ending.failure else SUCCEEDED
            kept = TurnState(milestones=turn.progress.milestones, prompts=turn.progress.prompts)
            kept.steered_by = turn.progress.steered_by
            change["progress"] = TURN_STATE.dump(kept)
            change |= {"ending": ENDING.dump(writes.ending), "finished_at": now}
        else:
            change["progress"] = TURN_STATE.dump(turn.progress)
        if not (row := connection.execute(_ADVANCE, change | {"ours": turn.conversation_id}).first()):
            if _revision(connection, turn) == revision:
                return None, found
            raise Superseded
        transcripts.save(connection, turn)
        runs.save(connection, turn)
        if replans:
            schedule_calls.save(connection, self._journal, turn)
        if writes.memory and not writes.ending:
            connection.execute(
                SET_CONVERSATION, {"key": turn.conversation_id, "memory": MEMORY.dump(turn.memory)}
            )
        if unawaited:
            left = waits.open_in(connection, turn.conversation_id)
            waits.withdraw(
                connection, self._journal, [each for each in left if each.wait.run_id in unawaited]
            )
        if writes.withdraw_saga:
            waits.withdraw(connection, self._journal, _open_waits_of_saga(connection, turn))
            ours = turns.c.conversation_id == turn.conversation_id, turns.c.saga_id == turn.saga_id
            # Each leaves the saga, or its cancel would also undo what this turn goes on to do.
            called_off = {"cancel_requested": True, "saga_id": turns.c.id}
            connection.execute(update(turns).where(*ours, turns.c.status == QUEUED).values(called_off))
        for gate_request, decision in writes.decisions:
            self._journal.gate_decided(connection, gate_request, decision)
        if writes.person_wanted and conversation:
            takeovers.ask(connection, self._journal, conversation, turn)
        self._journal.turn_committed(connection, turn)
        rest = self._end(connection, turn, conversation, now) if writes.ending and conversation else None
        return rest, found._replace(last_steer=row[0] or 0)

    def _end(self, connection: Connection, turn: Turn, conversation: AnyRow, now: float) -> Rest:
        waits.add(connection, turn)
        steering.end(connection, turn, now)
        runs.park(connection, self._journal, turn)
        agenda = _agenda(connection, conversation)
        # After a change of engine, the new one has yet to set its timers.
        at_once = agenda.next_move(now) is not Move.REST or conversation.engine != turn.engine
        due = now if at_once else agenda.due
        change = {"key": turn.conversation_id, "active_turn": None, "due_at": due, "updated_at": now}
        if turn.writes.memory:
            change["memory"] = MEMORY.dump(turn.memory)
        connection.execute(SET_CONVERSATION, change)
        if conversation.unrecorded_from:
            held_turns.record(connection, turn.conversation_id)
        return Rest(now) if at_once else agenda.rest()


def _agenda(connection: Connection, conversation: AnyRow) -> Agenda:
    found = {row[0]: row[1] for row in connection.execute(_AGENDA, {"key": conversation.id})}
    queued, firing = found.pop(None), found.pop(SCHEDULE)
    if conversation.held_until is not None:  # No turn begins until the hold ends.
        queued, found["takeover"] = None, conversation.held_until
    silent_at, abandoned = conversation.silence_deadline, conversation.status == ABANDONED
    return Agenda(queued and int(queued), found, silent_at, conversation.one_off, firing, abandoned)


def _revision(connection: Connection, turn: Turn) -> int | None:
    revision: int | None = connection.scalar(select(turns.c.revision).where(turns.c.id == turn.id))
    return revision


def _every_run(connection: Connection, *conditions: ColumnElement[bool]) -> list[Run]:
    """Raises for a run that cannot be read, which fails its turn. Other readers leave it out."""
    query = select(tables.runs).where(*conditions).order_by(tables.runs.c.started_at)
    return [runs.from_row(row) for row in connection.execute(query)]


def _open_waits_of_saga(connection: Connection, turn: Turn) -> list[waits.StoredWait]:
    return [each for each in waits.open_in(connection, turn.conversation_id) if each.saga_id == turn.saga_id]
