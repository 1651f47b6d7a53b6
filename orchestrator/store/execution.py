"""The `Store` port: begins turns, one at a time and in order, and commits their steps."""

from sqlalchemy import ColumnElement, Connection, select, update

from engines import clock
from engines.loop.gate import GateDecision, GateRequest
from engines.loop.launching import RunUpdate
from engines.loop.limits import Limits
from engines.loop.resting import Rest
from engines.loop.runs import Run
from engines.loop.schedule_tools import Plans
from engines.loop.turn import Turn, Writes
from engines.loop.values import Outcome
from engines.loop.waits import WaitKind
from engines.ports import Superseded
from orchestrator.store import committing, queue, records, runs, schedule_calls, steering, tables, takeovers
from orchestrator.store.beginning import CHECK_ON_TURN_SECONDS, Beginning
from orchestrator.store.codec import RUN
from orchestrator.store.database import Database
from orchestrator.store.firing import Firing
from orchestrator.store.handoffs import Handoffs
from orchestrator.store.journal import Journal
from orchestrator.store.loading import turn_of
from orchestrator.store.queue import SET_CONVERSATION
from orchestrator.store.records import TurnRecord

CHECK_ON_RUNS_SECONDS = 900
"""A run's report wakes its turn. This is only a safety net."""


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
        self._beginning = Beginning(limits, journal, firing or Firing())

    async def begin(self, conversation_id: str, engine: str) -> Turn | Rest:
        if (slot := self._handoffs.begun.get(conversation_id)) and (rows := slot.take()):
            return turn_of(*rows, self._limits)
        return await self._database.write(self._beginning.begin, conversation_id, engine)

    async def load(self, turn_id: str, engine: str) -> Turn | None:
        return await self._database.read(self._beginning.load, turn_id, engine)

    async def commit(self, turn: Turn) -> Rest | None:
        revision = queue.new_revision()
        followed = self._handoffs.ended.get(turn.id) if turn.writes.ending else None

        def commit(connection: Connection) -> tuple[Rest | None, steering.SteeringRead, TurnRecord | None]:
            rest, found = committing.commit(connection, self._journal, turn, revision)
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
            if reported or committing.revision_of(connection, turn) != turn.revision:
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

    async def saga(self, turn: Turn) -> tuple[list[Run], list[str], list[str]]:
        def read(connection: Connection) -> tuple[list[Run], list[str], list[str]]:
            ours = (
                tables.runs.c.conversation_id == turn.conversation_id,
                tables.runs.c.saga_id == turn.saga_id,
            )
            awaited = [each.wait for each in committing.open_waits_of_saga(connection, turn)]
            tools = [wait.tool for wait in awaited if wait.kind is not WaitKind.WAKE]
            return _every_run(connection, *ours), tools, schedule_calls.made_in_saga(connection, turn)

        return await self._database.read(read)

    async def plans(self, turn: Turn) -> Plans:
        return await self._database.read(schedule_calls.plans, turn)


def _every_run(connection: Connection, *conditions: ColumnElement[bool]) -> list[Run]:
    """Raises for a run that cannot be read, which fails its turn. Other readers leave it out."""
    query = select(tables.runs).where(*conditions).order_by(tables.runs.c.started_at)
    return [runs.from_row(row) for row in connection.execute(query)]
