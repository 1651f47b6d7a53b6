"""The part of a `tools` step in which several frames act at once.

Only their slow halves overlap: a model call, or the wait for a round's runs. Those read the turn and change
nothing. One coroutine takes each result in as it comes, and commits, so a commit never meets a change.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from engines import clock
from engines.loop import decide, interruptions
from engines.loop.events import RETRYING, TurnChanged
from engines.loop.launching import RunUpdate
from engines.loop.tasks import Frame, Stage, Task
from engines.loop.turn import Turn
from engines.ports import Bus, StoreUnavailable, Superseded
from engines.steps.model import Attempt, ModelCaller
from engines.steps.tools import UNCONFIRMED_SECONDS, ToolCaller, first_error, is_unconfirmed

POLL_SECONDS = 0.2
"""How late the report of a run elsewhere is heard, while another frame keeps the step going."""
OUTAGE_SECONDS = 1

_Actions = list[tuple[Frame, decide.Action]]


@dataclass(frozen=True, slots=True)
class Pause:
    seconds: float
    waiting_for: dict[str, float | None]


@dataclass(frozen=True, slots=True)
class _Busy:
    frame: Frame
    work: asyncio.Task[Attempt] | asyncio.Task[dict[str, RunUpdate]]
    tasks: list[Task]
    """The tasks whose runs it follows, or none for a model call."""


@dataclass(frozen=True, slots=True)
class _Asleep:
    """A frame that is left alone until one of its runs reports, or until a time."""

    runs: dict[str, RunUpdate]
    until: float


class SideBySideStep:
    def __init__(
        self,
        turn: Turn,
        model: ModelCaller,
        tools: ToolCaller,
        bus: Bus,
        commit: Callable[[Turn], Awaitable[object]],
        is_leaving: Callable[[], bool],
    ) -> None:
        self.error: str | None = None
        """The code of the first failure."""
        self._turn = turn
        self._model = model
        self._tools = tools
        self._bus = bus
        self._commit = commit
        self._is_leaving = is_leaving
        self._busy: dict[str, _Busy] = {}
        self._asleep: dict[str, _Asleep] = {}

    async def run(self) -> Pause | None:
        """Go on until one frame is left to act, or the saga is to be undone, or all can only wait."""
        try:
            with self._bus.on_cancel(self._turn.id, self._cut_model_calls):
                return await self._run()
        finally:
            for busy in self._busy.values():
                busy.work.cancel()
            await asyncio.gather(*(busy.work for busy in self._busy.values()), return_exceptions=True)

    def _cut_model_calls(self, _: TurnChanged) -> None:
        """A takeover does not interrupt a `tools` step, whose runs are to finish."""
        for busy in self._busy.values():
            if not busy.tasks:
                busy.work.cancel()

    async def _run(self) -> Pause | None:
        turn = self._turn
        while True:
            turn.models = self._model.choices()
            actions = decide.next_actions(turn, clock.now(), self._busy)
            is_leaving = self._is_leaving()
            if turn.progress.undo or turn.writes.ending or not (self._busy or actions[1:] or is_leaving):
                return None
            actions = [(frame, action) for frame, action in actions if frame.id not in self._busy]
            if is_leaving:  # What began now could be cut off at the drain's end. Another process will do it.
                actions = [(frame, action) for frame, action in actions if _has_runs(frame)]
            if await self._do_quick(actions):
                continue
            if turn.interrupted:
                self._count_interruptions(actions)
                continue
            # The claims come first, and a reply that was paid for is stored before anything is waited for.
            await self._commit(turn)
            retry_at = self._start(actions)
            if not self._busy:
                return Pause(POLL_SECONDS, {}) if is_leaving else await self._pause(retry_at)
            await self._wait(retry_at)
            await self._take_in()

    async def _do_quick(self, actions: _Actions) -> bool:
        """Take the first action that is not worth overlapping, if there is one."""
        turn = self._turn
        for frame, action in actions:
            turn.focus = frame
            match action:
                case decide.CheckGate(tasks):
                    await self._tools.check_gate(turn, tasks)
                    self.error = self.error or first_error(tasks)
                case decide.Plan(tasks):
                    await self._tools.plan(turn, tasks)
                case decide.Search(tasks):
                    await self._model.search(turn, tasks)
                case decide.AnswerAgents(tasks):
                    await self._commit(turn)
                    await self._tools.answer(turn, tasks)
                case _:
                    continue
            self._asleep.pop(frame.id, None)
            return True
        return False

    def _count_interruptions(self, actions: _Actions) -> None:
        self._turn.interrupted = False
        for frame, action in actions:
            if isinstance(action, decide.CallModel):
                self._turn.focus = frame
                interruptions.before_model_call(self._turn)

    def _start(self, actions: _Actions) -> float:
        """Start the slow halves. Gives the time at which the first back-off ends."""
        retry_at = math.inf
        for frame, action in (each for each in actions if each[0].id not in self._asleep):
            view = replace(self._turn, focus=frame)
            match action:
                case decide.CallModel():
                    self._busy[frame.id] = _Busy(frame, asyncio.create_task(self._model.ask(view)), [])
                case decide.FollowRuns(tasks):
                    work = asyncio.create_task(self._tools.look(view, tasks))
                    self._busy[frame.id] = _Busy(frame, work, tasks)
                case decide.BackOff(until):
                    retry_at = min(retry_at, until)
        return retry_at

    async def _wait(self, retry_at: float) -> None:
        """Wait until some frame can move."""
        works = [busy.work for busy in self._busy.values()]
        while (left := retry_at - clock.now()) > 0:
            seconds = min(left, POLL_SECONDS) if self._asleep else left
            timeout = seconds if seconds < math.inf else None
            done, _ = await asyncio.wait(works, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            if await self._wake() or done:
                return

    async def _wake(self) -> bool:
        if not (waiting := self._asleep):
            return False
        reported = set[str]()
        with suppress(StoreUnavailable):
            reported = await self._tools.reported([key for each in waiting.values() for key in each.runs])
        self._asleep = {
            key: each
            for key, each in waiting.items()
            if reported.isdisjoint(each.runs) and each.until > clock.now()
        }
        return len(self._asleep) < len(waiting)

    async def _take_in(self) -> None:
        turn, fault = self._turn, None
        for busy in [busy for busy in self._busy.values() if busy.work.done()]:
            turn.focus = self._busy.pop(busy.frame.id).frame
            raised = Superseded() if busy.work.cancelled() else busy.work.exception()
            if isinstance(raised, StoreUnavailable):  # To end the step would drop the others' model calls.
                self._asleep[busy.frame.id] = _Asleep({}, clock.now() + OUTAGE_SECONDS)
            elif raised:
                fault = raised
            elif isinstance(result := busy.work.result(), Attempt):
                self._on_attempt(result)
            elif await self._tools.take_in(turn, busy.tasks, result):
                self.error = self.error or first_error(busy.tasks)
            else:
                due = clock.now() + UNCONFIRMED_SECONDS if is_unconfirmed(result) else math.inf
                self._asleep[busy.frame.id] = _Asleep(result, due)
        if fault:
            await self._commit(turn)  # What the others have brought.
            raise fault

    def _on_attempt(self, attempt: Attempt) -> None:
        state = self._turn.model_state
        state.interruptions = 0
        code = self._model.take_in(self._turn, attempt)
        self.error = self.error or code
        if state.retry_at > clock.now():
            self._bus.publish(self._turn.id, RETRYING)

    async def _pause(self, retry_at: float) -> Pause:
        runs = {key: update for each in self._asleep.values() for key, update in each.runs.items()}
        waiting_for: dict[str, float | None] = {"run": None} if runs else {}
        until = min([retry_at, *(each.until for each in self._asleep.values())])
        if until == math.inf:
            return Pause(await self._tools.pause(self._turn, runs), waiting_for)
        # The store is not told, since it would leave the turn alone for longer than this.
        waiting_for |= {"model_retry": retry_at} if retry_at < math.inf else {}
        return Pause(max(until - clock.now(), 0), waiting_for)


def _has_runs(frame: Frame) -> bool:
    return any(task.stage is Stage.LAUNCHED for task in frame.tasks)
