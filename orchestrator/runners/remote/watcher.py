"""Looks after remote runs whether or not a turn is waiting for them: ends the dead, and clears up the ended.

All that it needs is in the store, so any process can do any of it, and a crash only delays it.
"""

import asyncio
import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bridge.protocol import Cancel, SendResult
from engines import background, clock
from engines.loop.runs import Run
from engines.loop.values import Outcome
from orchestrator.conversations.run_reports import RunReports
from orchestrator.runners.remote.backend import Backends, BackendUnavailable, Phase, RunStatus
from orchestrator.runners.remote.diagnosis import Cause, Diagnosis, Timeouts, credible, diagnose
from orchestrator.runners.remote.downlink import Downlink
from orchestrator.runners.remote.tracked import PendingAnswer, RunKind, TrackedRun
from orchestrator.runners.remote.tracker import Tracker
from orchestrator.runners.results import Results
from orchestrator.settings.bridge import BridgeSettings

if TYPE_CHECKING:
    from bridge.channel import Channel

log = logging.getLogger(__name__)

LAUNCHERS = ("agent", "job")
_TICK_SECONDS = 0.5
_IDLE_TICK_SECONDS = 2
"""The interval with no runs. It still looks, since nothing announces a run whose process has died."""
_LAST_MESSAGE_SECONDS = 0.5
"""The wait for a message that is on its way as its sender exits."""
_CONNECT_SECONDS = 10
"""The time that a new process gets to reach the broker, where a reply may be waiting."""
_BACKLOG_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 8


@dataclass
class Watcher:
    settings: BridgeSettings
    reports: RunReports
    tracker: Tracker
    backends: Backends
    channel: "Channel | None"
    downlink: Downlink | None
    results: Results

    def __post_init__(self) -> None:
        self._since = clock.now()
        self._checking: set[str] = set()
        self._pauses: dict[str, float] = {}
        """The last pause of each run whose checks are failing."""
        self.tasks = background.Tasks()

    def wake(self) -> None:
        self.backends.changed.set()

    async def outcome_if_dead(self, run: Run, tracked: TrackedRun, *, fresh: bool = False) -> Outcome | None:
        """The run's outcome if it is certain that none will come from it."""
        if self._diagnose(tracked, await self.backends.status(tracked, fresh=fresh)) is None:
            return None
        # Anything could have been stale. So look again, and last at what the run has said.
        status = await self.backends.status(tracked, fresh=True)
        await asyncio.sleep(_LAST_MESSAGE_SECONDS)
        if not await self._caught_up(tracked):
            return None
        now_tracked, now_run = await self.tracker.get(run.id), await self.reports.get(run.id)
        if now_tracked is None or now_run is None or now_run.outcome:
            return now_run.outcome if now_run else None
        if (diagnosis := self._diagnose(now_tracked, status)) is None:
            return None
        if diagnosis.cause is Cause.SILENT and await self.reports.awaits_answer(run.id):
            await self.tracker.update(run.id, excused_at=clock.now())
            return None
        return await self.results.failure(run, diagnosis.code, diagnosis.text(run.name))

    async def stop(self, tracked: TrackedRun, reason: str) -> TrackedRun:
        """Ask an agent to stop. The run is deleted once it has, or its grace is over."""
        if tracked.stop_at is None:
            heard = False
            if self.downlink and tracked.kind is not RunKind.JOB:
                heard = await self.downlink.send(tracked.run_id, Cancel(reason=reason)) is SendResult.HEARD
            tracked = replace(
                tracked, stop_at=clock.now() + (self.settings.agent_cancel_grace_seconds if heard else 0)
            )
            await self.tracker.update(tracked.run_id, stop_at=tracked.stop_at, closed_at=None)
        return tracked

    async def check_runs(self) -> float:
        """Start a check of each open run, and return the seconds until the next round."""
        open_runs = await self.tracker.open_runs()
        self.backends.keep_only(ids := {tracked.run_id for tracked in open_runs})
        self._pauses = {run_id: pause for run_id, pause in self._pauses.items() if run_id in ids}
        if not open_runs:
            return _IDLE_TICK_SECONDS
        unfinished = {run.id: run for run in await self.reports.unfinished(LAUNCHERS)}
        pending_answers = await self.tracker.pending_answers()
        for tracked in open_runs:
            # A task each, so that one slow backend call holds up no other run.
            if (run_id := tracked.run_id) not in self._checking:
                self._checking.add(run_id)
                answers = [answer for answer in pending_answers if answer.run_id == run_id]
                self.tasks.start("remote_run", self._check_run(tracked, unfinished.get(run_id), answers))
        await asyncio.sleep(0.05)  # A burst of wake-ups makes one round.
        return _TICK_SECONDS

    async def _check_run(self, tracked: TrackedRun, run: Run | None, answers: list[PendingAnswer]) -> None:
        try:
            if run is None or tracked.stop_at is not None:
                await self._clean_up(tracked.run_id)
                return
            for answer in answers:
                if self.downlink:
                    await self.downlink.deliver_again(answer)
            if tracked.launched_at is not None and (outcome := await self.outcome_if_dead(run, tracked)):
                await self.reports.finish(run.id, outcome)
                self.wake()
        except Exception as error:
            cause = error if isinstance(error, BackendUnavailable) else type(error).__name__
            if tracked.run_id not in self._pauses:
                log.warning("Run %s could not be checked or cleared up (%s).", tracked.run_id, cause)
            pause = min(2 * self._pauses.get(tracked.run_id, _TICK_SECONDS), _LONGEST_PAUSE_SECONDS)
            self._pauses[tracked.run_id] = pause
            await asyncio.sleep(pause)
        else:
            self._pauses.pop(tracked.run_id, None)
        finally:
            self._checking.remove(tracked.run_id)

    async def _clean_up(self, run_id: str) -> None:
        # Read after the run was seen to be over, or its own conclusion could be missed.
        tracked = await self.tracker.get(run_id)
        if tracked is None:
            return
        status = credible(await self.backends.status(tracked, fresh=False), tracked)
        over = status is not None and (status.phase.finished or status.phase is Phase.ABSENT)
        if not tracked.concluded and not over:
            tracked = await self.stop(tracked, "The orchestrator has ended this run.")
        if (backend := self.backends.of(tracked)) is None:
            return
        if tracked.stop_at is None and (tracked.concluded or (status and status.phase.finished)):
            await backend.release(run_id)
        elif over or clock.now() >= (tracked.stop_at or 0):
            await backend.delete(run_id)
        else:
            return
        await self.tracker.close(tracked)

    def _listening_since(self, tracked: TrackedRun) -> float | None:
        if tracked.callback_key:
            return self._since
        return self.channel.listening_since if self.channel else None

    def _diagnose(self, tracked: TrackedRun, status: RunStatus | None) -> Diagnosis | None:
        timeouts = Timeouts(
            self.settings.agent_start_timeout_seconds, self.settings.agent_idle_timeout_seconds
        )
        return diagnose(tracked, status, self._listening_since(tracked), clock.now(), timeouts)

    async def _caught_up(self, tracked: TrackedRun) -> bool:
        if tracked.callback_key:
            return True
        now, since = clock.now(), self._listening_since(tracked)
        if since is None or self.channel is None:
            return now >= self._since + _CONNECT_SECONDS
        # A message that can never be stored must not keep its run open for ever.
        deadline = (tracked.launched_at or now) + tracked.timeout
        return now >= max(since, deadline) + _BACKLOG_SECONDS or await self.channel.caught_up(tracked.run_id)
