"""Runs whose work is done by another system, and that can outlive their process or ask their user.

Such a run saves a checkpoint, and a later launch goes on from it in any process. A run that has to keep a
connection open while it asks is held: its process renews `held_until`, reads the answer from the store, and
stores the outcome, since the turn may by then be in another process.
"""

import asyncio
import logging
from abc import abstractmethod
from contextlib import suppress
from typing import Any, ClassVar, cast

from engines import background, clock
from engines.loop.gate import Permit
from engines.loop.launching import UNKNOWN
from engines.loop.runs import AgentRequest, Run, RunState
from engines.loop.saga import STOPPED
from engines.loop.values import Json, Outcome
from engines.ports import StoreUnavailable, Superseded
from orchestrator.catalog.snapshot import catalog_for
from orchestrator.runners.contract import Cancellation, Grant, LaunchRefused, RunnerContext
from orchestrator.runners.in_process import E, InProcessLauncher
from orchestrator.runners.saved_run import HOLD_SECONDS, SavedRun
from orchestrator.store import runs
from orchestrator.store.database import outlasting_an_outage

log = logging.getLogger(__name__)

CANCEL_SECONDS = 5
POLL_SECONDS = 0.5
"""How often the store is read for a held run: by its process, and by another that waits for it."""


class ResumableLauncher(InProcessLauncher[E]):
    saves_first: ClassVar[bool] = False
    """Whether `_run` saves before it has any effect, so that a run which has saved nothing never began."""

    def __init__(self, name: str, context: RunnerContext) -> None:
        super().__init__(name, context)
        self._database = context.database
        self._saved: dict[str, SavedRun] = {}
        self._holding: dict[str, asyncio.Task[None]] = {}
        self._tasks = background.Tasks()

    @abstractmethod
    async def _run(self, tool: E, permit: Permit, run: Run, saved: SavedRun) -> Outcome | RunState:
        """Begin the work, or go on from `saved.state`. A time-out or `stop` cancels this."""

    async def _cancel(self, tool: E, permit: Grant, run: Run, state: Json) -> Outcome | None:
        """Call off the work of a run that was cut short. Give its outcome if it had already succeeded."""
        return None

    async def attach(self, run: Run) -> Outcome | RunState:
        if run.id in self._live and (saved := self._saved.get(run.id)):
            saved.deliver(run.checkpoint)
            return await self._result(run)
        while stored := await self._database.read(runs.get, run.id):
            if stored.outcome:
                return stored.outcome
            if (checkpoint := stored.checkpoint) is None:
                if self.saves_first:
                    return RunState.NOT_STARTED
                break
            if checkpoint.is_asking:
                return RunState.ELSEWHERE
            if checkpoint.held_until < clock.now():
                return RunState.UNKNOWN if checkpoint.state is None else RunState.SUSPENDED
            await asyncio.sleep(POLL_SECONDS)
        return await super().attach(run)

    async def answer(self, run: Run, request: AgentRequest, outcome: Outcome) -> None:
        """Store the answer. `attach` follows, in whichever process."""
        await self._database.write(runs.answer_checkpoint, request, outcome.text)

    async def stop(self, run: Run) -> None:
        if holding := self._holding.pop(run.id, None):
            holding.cancel()
        await super().stop(run)
        if (saved := self._saved.get(run.id)) and saved.has_returned:
            return
        # One that has succeeded unnoticed gets its compensation.
        if (found := await self._call_off(run)) and self._context.reports:
            self._live.pop(run.id, None)
            await self._context.reports.finish(run.id, found)

    async def release(self, run: Run) -> None:
        if (saved := self._saved.get(run.id)) and saved.checkpoint.revision:
            self._interrupt(run.id, STOPPED)  # If it still goes on here, another process has ended it.
        await super().release(run)
        with suppress(StoreUnavailable):
            if not (saved and saved.has_returned):
                await self._call_off(run)
            elif saved.state is not None:
                await self._database.write(runs.amend_checkpoint, run.id, state=None)
        self._saved.pop(run.id, None)

    def _claim(self, run: Run) -> bool:
        # A run that goes on is not started again, and its next write is refused if another has gone on.
        goes_on = run.checkpoint is not None and run.checkpoint.state is not None
        return goes_on or self.saves_first or super()._claim(run)

    def _begin(self, tool: E, permit: Permit, run: Run) -> None:
        def on_waiting(is_waiting: bool) -> None:
            self._set_timeout(run, None if is_waiting else self._seconds_for(tool))
            if is_waiting and run.id not in self._holding:
                hold = self._hold(run, saved, outcome)
                self._holding[run.id] = self._tasks.start("A held run", hold)

        saved = self._saved[run.id] = SavedRun(self._context, run, on_waiting)
        super()._begin(tool, permit, run)
        outcome = self._live[run.id].outcome

    async def _call(self, tool: E, permit: Permit, run: Run) -> Outcome | RunState:
        saved = self._saved.get(run.id)
        if saved is None:  # It was released before it could begin.
            return STOPPED
        try:
            found = await self._run(tool, permit, run, saved)
        except (Superseded, StoreUnavailable) as error:
            if isinstance(error, StoreUnavailable) and saved.state is None and not self.saves_first:
                raise
            self._saved.pop(run.id, None)
            raise Superseded from None  # The step is taken again, and goes on from what the store has.
        if isinstance(found, RunState):
            self._saved.pop(run.id, None)
        saved.has_returned = True
        return found

    async def _result(self, run: Run) -> Outcome | RunState:
        if (saved := self._saved.get(run.id)) is None:
            return await super()._result(run)
        outcome, waiting = self._live[run.id].outcome, asyncio.create_task(saved.is_waiting.wait())
        either: list[asyncio.Future[Any]] = [outcome, waiting]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            waiting.cancel()
        return outcome.result() if outcome.done() else RunState.ELSEWHERE

    async def _hold(self, run: Run, saved: SavedRun, outcome: asyncio.Future[Outcome | RunState]) -> None:
        reports = self._context.reports
        assert reports
        try:
            while not (await asyncio.wait([outcome], timeout=POLL_SECONDS))[0]:
                with suppress(StoreUnavailable):
                    await self._renew(run, saved)
            found = UNKNOWN if (error := outcome.exception()) else outcome.result()
            if isinstance(found, Outcome) and not isinstance(error, Superseded):
                await outlasting_an_outage(lambda: reports.finish(run.id, found))
                await self.release(run)
        finally:
            self._holding.pop(run.id, None)

    async def _renew(self, run: Run, saved: SavedRun) -> None:
        stored = await self._database.read(runs.get, run.id)
        if stored is None or stored.checkpoint is None or stored.outcome:
            return self._interrupt(run.id, STOPPED)
        saved.deliver(stored.checkpoint)
        if stored.checkpoint.held_until < (until := clock.now() + HOLD_SECONDS) - HOLD_SECONDS / 3:
            await self._database.write(runs.amend_checkpoint, run.id, held_until=until)
        return None

    async def _call_off(self, run: Run) -> Outcome | None:
        """Have the runner cancel the work that the run's saved state names, once."""
        stored, saved = await self._database.read(runs.get, run.id), self._saved.get(run.id)
        # `orchestrator tool run` stores no run.
        checkpoint = stored.checkpoint if stored else saved and saved.checkpoint
        if not checkpoint or checkpoint.state is None:
            return None
        found = None
        entry = (await catalog_for(self._context.catalog, run.caller)).entries.get(run.name)
        try:
            if entry is None:
                raise LaunchRefused("It is no longer in the catalog.")
            async with asyncio.timeout(CANCEL_SECONDS):
                await self._context.secrets.refresh(run)  # Its question may have been open for days.
                found = await self._cancel(
                    cast(E, entry), Cancellation(entry, run.links), run, checkpoint.state
                )
        except (LaunchRefused, TimeoutError) as error:
            why = str(error) or "There was no answer in time."
            log.warning(
                "The work of run %s (%s) may go on, since it was not cancelled. %s", run.id, run.name, why
            )
        if saved:
            saved.has_returned = True
        await self._database.write(runs.amend_checkpoint, run.id, state=None)
        return found
