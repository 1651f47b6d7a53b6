"""Runs that live in this process. Such a run ends with the process, and its outcome is then unknown."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, cast

from typing_extensions import TypeVar

from engines import clock
from engines.loop.gate import Permit
from engines.loop.launching import UNKNOWN
from engines.loop.runs import AgentRequest, Run, RunState
from engines.loop.values import Outcome
from engines.ports import StoreUnavailable, Superseded
from orchestrator.catalog.entries import Runnable, Tool
from orchestrator.runners.contract import Grant, LaunchRefused, RunnerContext, place_of
from orchestrator.runners.processes.tombstones import KEEP_SECONDS, Tombstones
from orchestrator.runners.results import Results

E = TypeVar("E", bound=Runnable, default=Tool)

_MAY_GO_ON = "It may have done part of its work, or may still finish it."


@dataclass(slots=True)
class _Live:
    work: asyncio.Task[None]
    outcome: asyncio.Future[Outcome | RunState]
    """The outcome, which the first of the work, the time-out and `stop` sets."""
    timer: asyncio.TimerHandle | None = None


class InProcessLauncher(ABC, Generic[E]):
    def __init__(self, name: str, context: RunnerContext) -> None:
        self._context = context
        self._place = place_of(context.data_dir)
        self._results = Results.of(context)
        self._spent = Tombstones(context.data_dir / "runs" / name)
        self._live: dict[str, _Live] = {}
        self._born = clock.now()

    async def launch(self, permit: Permit, run: Run) -> Outcome | RunState:
        if run.id not in self._live:
            if not self._claim(run):
                return RunState.UNKNOWN
            self._begin(cast(E, permit.entry), permit, run)
        return await self._result(run)

    async def attach(self, run: Run) -> Outcome | RunState:
        if run.id in self._live:
            return await self._result(run)
        return RunState.NOT_STARTED if self._never_began(run) else RunState.UNKNOWN

    async def stop(self, run: Run) -> None:
        self._spent.add(run.id)
        self._interrupt(run.id, Outcome(f"The tool was cancelled. {_MAY_GO_ON}", "cancelled"))

    async def answer(self, run: Run, request: AgentRequest, outcome: Outcome) -> None:
        """Do nothing, since such a tool never asks."""

    async def release(self, run: Run) -> None:
        self._spent.add(run.id)
        if live := self._live.get(run.id):
            if live.outcome.done():
                del self._live[run.id]
            else:  # It keeps its time-out.
                live.outcome.add_done_callback(lambda _: self._live.pop(run.id, None))

    async def _result(self, run: Run) -> Outcome | RunState:
        return await asyncio.shield(self._live[run.id].outcome)

    def _never_began(self, run: Run) -> bool:
        # A power cut can lose a tombstone, so its absence counts only if we have lived since the claim.
        remembered = run.started_at > max(self._born, clock.now() - KEEP_SECONDS)
        return remembered and run.place == self._place and not run.idempotent and run.id not in self._spent

    async def _credentials(self, permit: Grant, run: Run) -> dict[str, str]:
        try:
            return await self._context.secrets.reveal(permit, run)
        except StoreUnavailable:
            raise LaunchRefused(
                "The database could not be reached for its credentials, so nothing ran."
            ) from None

    def _claim(self, run: Run) -> bool:
        """Whether the run may start here. It is spent as it begins, or if idempotent when it is released."""
        if run.idempotent:
            return run.id not in self._spent
        return run.place == self._place and self._spent.add(run.id)

    def _begin(self, tool: E, permit: Permit, run: Run) -> None:
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[Outcome | RunState] = loop.create_future()
        live = self._live[run.id] = _Live(loop.create_task(self._work(tool, permit, run, outcome)), outcome)
        self._set_timeout(run, self._seconds_for(tool))
        outcome.add_done_callback(lambda _: live.timer.cancel() if live.timer else None)

    def _set_timeout(self, run: Run, seconds: float | None) -> None:
        """Give the run this long from now, or with None as long as it takes."""
        if (live := self._live.get(run.id)) is None or live.outcome.done():
            return
        if live.timer:
            live.timer.cancel()
        if seconds is not None:
            late = Outcome(f"The tool did not finish within {seconds:g} seconds. {_MAY_GO_ON}", "timeout")
            live.timer = asyncio.get_running_loop().call_later(seconds, self._interrupt, run.id, late)

    def _seconds_for(self, tool: E) -> float:
        return tool.timeout_seconds or self._context.settings.agent_tool_timeout_seconds

    def _interrupt(self, run_id: str, outcome: Outcome) -> None:
        if (live := self._live.get(run_id)) and not live.outcome.done():
            live.outcome.set_result(outcome)
            live.work.cancel()

    async def _work(
        self, tool: E, permit: Permit, run: Run, outcome: asyncio.Future[Outcome | RunState]
    ) -> None:
        try:
            result = await self._call(tool, permit, run)
        except LaunchRefused as refusal:
            result = refusal.outcome
        except StoreUnavailable:  # Kept as the outcome, it would hold the step up long after the outage.
            result = UNKNOWN
        except Exception as error:  # Ours, not the tool's.
            if not outcome.done():
                outcome.set_exception(error)
                if isinstance(error, Superseded):  # The store says what became of it.
                    del self._live[run.id]
            return
        if not outcome.done():
            outcome.set_result(result)
            if isinstance(result, RunState):
                del self._live[run.id]

    @abstractmethod
    async def _call(self, tool: E, permit: Permit, run: Run) -> Outcome | RunState:
        """Run the tool. A time-out or `stop` cancels this."""
