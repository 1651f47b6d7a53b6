"""A step is one model call, one round of tools, one summary, or the undoing of a saga.

A step can run twice, even at the same time: it works on a copy of the turn, and each commit is a
compare-and-set. It raises nothing, so no exception's text reaches an engine.
"""

import asyncio
import logging
import math
import time
from collections import OrderedDict
from dataclasses import replace
from typing import assert_never

from engines import clock
from engines.loop import decide, interruptions, rounds
from engines.loop.events import RETRYING, TurnChanged
from engines.loop.resting import Rest
from engines.loop.turn import Turn
from engines.ports import Bus, Labels, Observer, Store, StoreUnavailable, Superseded
from engines.position import Position
from engines.steps import positions
from engines.steps.model import ModelCaller
from engines.steps.side_by_side import SideBySideStep
from engines.steps.tools import ToolCaller, first_error

log = logging.getLogger(__name__)

RETRY_SECONDS = 1
LONGEST_OUTAGE_RETRY_SECONDS = 4
LONGEST_RETRY_SECONDS = 60
TURNS_KEPT = 256
FRESH_SECONDS = 2
"""A turn that was kept for longer is read again before a model call, since it may have been steered."""
RETRIES_KEPT = 10_000


class Steps:
    def __init__(
        self,
        store: Store,
        model: ModelCaller,
        tools: ToolCaller,
        bus: Bus,
        observer: Observer,
        labels: Labels,
    ) -> None:
        self._store = store
        self._model = model
        self._tools = tools
        self._bus = bus
        self._observer = observer
        self._labels = labels
        # Saves a read when the next step comes to this process. The revision tells if it is current.
        self._kept: OrderedDict[str, tuple[Turn, float]] = OrderedDict()
        # Turns whose next step follows at once, and commits the model's reply together with its own claims.
        self._unsaved: dict[str, Turn] = {}
        self._interrupts: set[asyncio.Timeout] = set()
        self._given_up = False
        self.leaving: set[str] = set()
        """The engines that take no more steps in this process. A step of theirs begins no new round."""
        self._retries: OrderedDict[str, float] = OrderedDict()
        """The last pause of each conversation whose step has just failed."""

    def give_up(self) -> None:
        """The process is going. Its steps end where they are, for another process to take again."""
        self._given_up = True
        for interrupt in self._interrupts:
            if not interrupt.expired():
                interrupt.reschedule(0)

    async def begin(self, conversation_id: str, engine: str) -> Position:
        """Find the conversation's turn in flight, or begin its next, and name that turn's next step."""
        try:
            found = await self._store.begin(conversation_id, engine)
        except Exception as error:
            return self._try_again(Position(conversation_id), error)
        if isinstance(found, Rest):
            self._retries.pop(conversation_id, None)
            return positions.at_rest(conversation_id, found)
        self._unsaved.pop(found.id, None)
        try:
            found.models = self._model.choices()
            return self._keep(found, decide.next_action(found, clock.now()))
        except Exception:
            # The step meets the same fault, and fails the turn.
            return Position(conversation_id, found.id, step="model")

    async def advance(self, position: Position, engine: str, merge_seconds: float) -> Position:
        """Take a step and store its work, so that any process can take the next.

        For `merge_seconds`, the steps that follow a model call are taken too: a round trip would cost more.
        """
        stop_at = time.monotonic() + (merge_seconds if position.step in ("model", None) else 0)
        interrupted = not position.revision
        while True:
            position, interrupted = await self.step(position, engine, stop_at, interrupted), False
            if position.turn_id is None or position.delay != 0 or position.error:
                return position
            # A step that was cut short gives no revision, and may have left runs that only we can stop.
            if position.revision and not self.is_unsaved(position) and time.monotonic() >= stop_at:
                return position

    def is_unsaved(self, position: Position) -> bool:
        """Whether the model's reply is only in this process, until the next step commits it."""
        return position.turn_id in self._unsaved

    async def step(
        self, position: Position, engine: str, stay_until: float = math.inf, interrupted: bool = False
    ) -> Position:
        """Take one step. If it ends before `stay_until`, the caller must take the next in this process."""
        position = replace(position, error=None, waiting_for={})
        assert position.turn_id
        kept, fresh_until = self._kept.pop(position.turn_id, (None, 0))
        if position.step == "model" and time.monotonic() >= fresh_until:
            kept = None
        turn = self._unsaved.pop(position.turn_id, None) or kept
        try:
            if turn is None or turn.revision != position.revision:
                turn = await self._store.load(position.turn_id, engine)
            if turn is None:
                return Position(position.conversation_id)
            turn.interrupted |= interrupted
            with self._observer.step(turn):
                moved = await self._run_or_fail(turn, position.step, stay_until)
            self._retries.pop(position.conversation_id, None)
            return moved
        except Superseded:
            return replace(position, revision=0, delay=RETRY_SECONDS if self._given_up else 0)
        except Exception as error:
            return self._try_again(position, error)

    async def _run_or_fail(self, turn: Turn, kind: str | None, stay_until: float) -> Position:
        try:
            return await self._run_until_cancelled(turn, kind, stay_until)
        except (Superseded, StoreUnavailable):
            raise
        except Exception:
            log.exception("A step of turn %s failed", turn.id)
        # A fault of ours would recur on every attempt, and block the turns behind this one.
        stored = await self._store.load(turn.id, turn.engine)
        if stored is None:
            raise Superseded
        second_time = stored.progress.failure is not None
        stored.fail("internal_error", "Something went wrong on our side; the service's log has the cause.")
        if second_time:
            stored.progress.notes.append("What this turn had done may NOT have been undone.")
            rounds.end(stored)
        await self._commit(stored)
        raise Superseded

    async def _run_until_cancelled(self, turn: Turn, kind: str | None, stay_until: float) -> Position:
        if self._given_up:
            raise Superseded
        interrupt = asyncio.timeout(None)

        def on_cancel(change: TurnChanged) -> None:
            # A takeover cuts a model call short, but lets runs finish.
            stops = change.cancelled or (kind in ("model", "summarize") and not turn.taken_over)
            if stops and not (turn.cancel_requested or interrupt.expired()):
                turn.cancel_requested = change.cancelled
                interrupt.reschedule(0)

        try:
            async with interrupt:
                self._interrupts.add(interrupt)
                with self._bus.on_cancel(turn.id, on_cancel):
                    return await self._run(turn, kind, stay_until)
        except TimeoutError:
            if interrupt.expired():
                raise Superseded from None
            raise
        finally:
            self._interrupts.discard(interrupt)

    async def _run(self, turn: Turn, kind: str | None, stay_until: float) -> Position:
        turn.models, error, called_model = self._model.choices(), None, False
        while True:
            action = decide.next_action(turn, clock.now())
            step = decide.step_of(turn, action)
            if isinstance(action, decide.BackOff):
                self._bus.publish(turn.id, RETRYING)
                await self._commit(turn)
                return self._keep(turn, action, error)
            if step and (called_model or kind not in (None, step[0])):
                return await self._hand_over(turn, action, error, stay_until)
            match action:
                case decide.CallModel() | decide.Summarize() if turn.interrupted:
                    interruptions.before_model_call(turn)
                    await self._commit(turn)
                case decide.CallModel():
                    turn.model_state.interruptions = 0
                    error, called_model = await self._model.call(turn), True
                case decide.ReadSteering():
                    interrupted = turn.interrupted
                    await self._commit(turn)
                    turn.interrupted = interrupted  # The model call that was cut short is yet to be counted.
                case decide.Summarize(count):
                    error, called_model = await self._model.summarize(turn, count), True
                    turn.progress.interruptions = 0
                case decide.Plan(tasks):
                    await self._tools.plan(turn, tasks)
                case decide.Search(tasks):
                    await self._model.search(turn, tasks)
                case decide.CheckGate(tasks):
                    await self._tools.check_gate(turn, tasks)
                    error = error or first_error(tasks)
                case decide.FollowRuns(tasks):
                    # The claim comes first: a run that was launched is always on record.
                    await self._commit(turn)
                    if (pause := await self._tools.follow_runs(turn, tasks)) is not None:
                        return replace(
                            self._keep(turn, action, error), delay=pause, waiting_for={"run": None}
                        )
                    error = error or first_error(tasks)
                case decide.AnswerAgents(tasks):
                    await self._commit(turn)
                    await self._tools.answer(turn, tasks)
                case decide.SideBySide():
                    parts = self._model, self._tools, self._bus, self._commit
                    together = SideBySideStep(turn, *parts, lambda: turn.engine in self.leaving)
                    paused, error = await together.run(), error or together.error
                    if paused:
                        position = self._keep(turn, decide.next_action(turn, clock.now()), error)
                        return replace(position, delay=paused.seconds, waiting_for=paused.waiting_for)
                case decide.StopSaga():
                    await self._commit(turn)
                    await self._tools.stop_saga(turn)
                case decide.Finish():
                    writes, rest, failure = turn.writes, await self._commit(turn), turn.progress.failure
                    if not writes.ending:  # The commit found a steering message.
                        continue
                    ended = positions.at_rest(turn.conversation_id, rest or Rest(clock.now()))
                    ended = replace(ended, ended_turn=True, agent=turn.frame.agent)
                    return positions.failed(ended, failure.code if failure else error)
                case _:
                    assert_never(action)

    async def _hand_over(
        self, turn: Turn, action: decide.Action, error: str | None, stay_until: float
    ) -> Position:
        if isinstance(action, decide.CheckGate) and not error and time.monotonic() < stay_until:
            self._unsaved[turn.id] = turn
        else:
            await self._commit(turn)
        return self._keep(turn, action, error)

    async def _commit(self, turn: Turn) -> Rest | None:
        writes = turn.writes
        rest = await self._store.commit(turn)
        turn.interrupted = False
        for turn_id in (turn.id, *turn.progress.steered_by):
            self._bus.publish(turn_id, TurnChanged(finished=writes.ending is not None))
        self._model.committed(writes)
        self._observer.committed(turn, writes)
        await self._tools.release([run for run, _ in writes.outcomes])
        return rest

    def _keep(self, turn: Turn, action: decide.Action, error: str | None = None) -> Position:
        position = positions.before(turn, action, self._labels)
        self._kept[turn.id] = turn, 0 if position.waiting_for else time.monotonic() + FRESH_SECONDS
        if len(self._kept) > TURNS_KEPT:
            self._kept.popitem(last=False)
        return positions.failed(position, error)

    def _try_again(self, position: Position, error: Exception) -> Position:
        key, outage = position.conversation_id, isinstance(error, StoreUnavailable)
        last = self._retries.pop(key, 0)
        longest = LONGEST_OUTAGE_RETRY_SECONDS if outage else LONGEST_RETRY_SECONDS
        self._retries[key] = delay = min(last * 1.5 or RETRY_SECONDS, longest)
        if len(self._retries) > RETRIES_KEPT:
            self._retries.popitem(last=False)
        position = replace(position, revision=0, delay=delay)
        if not outage:
            log.error("Conversation %s cannot move", key, exc_info=error)
            return replace(position, error="internal_error")
        if not last:
            log.warning("Conversation %s waits for the database", key)
        return replace(position, error="store_unavailable", waiting_for={"database": None})
