"""A step is at most one model call, and all that follows from it before the next.

A step can run twice, even at the same time: it works on a copy of the turn, and each commit is a
compare-and-set. It raises nothing, so no exception's text reaches a history or a checkpoint.
"""

import asyncio
import logging
import time
from collections import OrderedDict
from typing import assert_never

from engines import clock
from engines.loop import decide, rounds
from engines.loop.events import StatusLine, TurnChanged
from engines.loop.turn import Turn
from engines.ports import Bus, Observer, Store, StoreUnavailable, Superseded
from engines.position import Position
from engines.steps.model import ModelCaller
from engines.steps.tools import ToolCaller

log = logging.getLogger(__name__)

RUN_CHECK_SECONDS = 15
RETRY_SECONDS = 1
BRIEF_SECONDS = 1
TURNS_KEPT = 256


class Steps:
    def __init__(
        self,
        store: Store,
        model_caller: ModelCaller,
        calls: ToolCaller,
        bus: Bus,
        observer: Observer | None = None,
    ) -> None:
        self._store = store
        self._model = model_caller
        self._calls = calls
        self._bus = bus
        self._observer = observer or Observer()
        # Saves a read when the next step comes to this process. The revision tells if it is current.
        self._kept: OrderedDict[str, Turn] = OrderedDict()
        self._interrupts: set[asyncio.Timeout] = set()
        self._given_up = False

    def give_up(self) -> None:
        """The process is going. Its steps end where they are, for another process to take again."""
        self._given_up = True
        for interrupt in self._interrupts:
            if not interrupt.expired():
                interrupt.reschedule(0)

    async def begin(self, conversation_id: str, engine: str) -> Position:
        """Find the conversation's turn in flight, or begin its next."""
        try:
            found = await self._store.begin(conversation_id, engine)
        except Exception as error:
            return _try_again(Position(conversation_id), error)
        return (
            self._keep(found, 0)
            if isinstance(found, Turn)
            else Position(conversation_id, delay=_until(found))
        )

    async def advance(self, position: Position, engine: str) -> Position:
        """Take a step, and the next for as long as they are brief: an engine's round trip would cost more."""
        stop_at = time.monotonic() + BRIEF_SECONDS
        while True:
            position = await self.step(position, engine)
            if position.turn_id is None or position.delay != 0:
                return position
            # A step that was cut short gives no revision, and may have left runs that only we can stop.
            if position.revision and time.monotonic() > stop_at:
                return position

    async def step(self, position: Position, engine: str) -> Position:
        assert position.turn_id
        turn = self._kept.pop(position.turn_id, None)
        try:
            if turn is None or turn.revision != position.revision:
                turn = await self._store.load(position.turn_id, engine)
            if turn is None:
                return Position(position.conversation_id)
            with self._observer.step(turn):
                return await self._run_or_fail(turn)
        except Superseded:
            delay = RETRY_SECONDS if self._given_up else 0
            return Position(position.conversation_id, position.turn_id, delay=delay)
        except Exception as error:
            return _try_again(position, error)

    async def _run_or_fail(self, turn: Turn) -> Position:
        try:
            return await self._run_until_cancelled(turn)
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
        return Position(turn.conversation_id, turn.id)

    async def _run_until_cancelled(self, turn: Turn) -> Position:
        if self._given_up:
            raise Superseded
        interrupt = asyncio.timeout(None)

        def on_cancel() -> None:
            if not (turn.cancel_requested or interrupt.expired()):
                turn.cancel_requested = True
                interrupt.reschedule(0)

        try:
            async with interrupt:
                self._interrupts.add(interrupt)
                with self._bus.on_cancel(turn.id, on_cancel):
                    return await self._run(turn)
        except TimeoutError:
            if interrupt.expired():
                raise Superseded from None
            raise
        finally:
            self._interrupts.discard(interrupt)

    async def _run(self, turn: Turn) -> Position:
        first, turn.models = True, self._model.choices()
        while True:
            match action := decide.next_action(turn, clock.now()):
                case decide.CallModel() | decide.Summarize() if not first:
                    await self._commit(turn)
                    return self._keep(turn, 0)
                case decide.CallModel():
                    await self._model.call(turn)
                case decide.Summarize(count):
                    await self._model.summarize(turn, count)
                case decide.Search(tasks):
                    await self._model.search(turn, tasks)
                case decide.BackOff(until):
                    self._bus.publish(turn.id, StatusLine("The model did not answer; trying again"))
                    await self._commit(turn)
                    return self._keep(turn, _until(until))
                case decide.CheckGate(tasks):
                    await self._calls.ask_gate(turn, tasks)
                case decide.FollowRuns(tasks):
                    # The claim comes first: a run that was launched is always on record.
                    await self._commit(turn)
                    if not await self._calls.attend(turn, tasks):
                        return self._keep(turn, RUN_CHECK_SECONDS)
                case decide.AnswerAgents(tasks):
                    await self._commit(turn)
                    await self._calls.answer(turn, tasks)
                case decide.StopSaga():
                    await self._commit(turn)
                    await self._calls.recall(turn)
                case decide.Finish():
                    due = await self._commit(turn)
                    return Position(turn.conversation_id, delay=_until(due), ended_turn=True)
                case _:
                    assert_never(action)
            first = False

    async def _commit(self, turn: Turn) -> float | None:
        writes = turn.writes
        due = await self._store.commit(turn)
        self._bus.publish(turn.id, TurnChanged(finished=writes.ending is not None))
        self._observer.committed(turn, writes)
        await self._calls.release([run for run, _ in writes.outcomes])
        return due

    def _keep(self, turn: Turn, delay: float | None) -> Position:
        self._kept[turn.id] = turn
        if len(self._kept) > TURNS_KEPT:
            self._kept.popitem(last=False)
        return Position(turn.conversation_id, turn.id, turn.revision, delay)


def _until(moment: float | None) -> float | None:
    return None if moment is None else max(moment - clock.now(), 0)


def _try_again(position: Position, error: Exception) -> Position:
    if isinstance(error, StoreUnavailable):
        log.warning("Conversation %s waits for the database", position.conversation_id)
    else:
        log.error("Conversation %s cannot move", position.conversation_id, exc_info=error)
    return Position(position.conversation_id, position.turn_id, delay=RETRY_SECONDS)
