"""The launcher of pod agents and Jobs. It starts a run, and leaves it to the watcher and the messages."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace

from engines import clock
from engines.loop.gate import Permit
from engines.loop.runs import OUTCOME_UNKNOWN, AgentRequest, Run, RunState
from engines.loop.values import Outcome
from orchestrator.catalog.entries import Agent, Tool
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.conversations.run_reports import RunReports
from orchestrator.runners.contract import LaunchRefused, Secrets
from orchestrator.runners.remote.backend import (
    Backend,
    Backends,
    BackendUnavailable,
    Launch,
    LaunchExpired,
    Phase,
)
from orchestrator.runners.remote.downlink import Downlink
from orchestrator.runners.remote.job import JobTool
from orchestrator.runners.remote.launch_config import LaunchConfig
from orchestrator.runners.remote.pod_agent import PodAgent
from orchestrator.runners.remote.tracked import RunKind, TrackedRun
from orchestrator.runners.remote.tracker import Tracker
from orchestrator.runners.remote.watcher import Watcher
from orchestrator.runners.results import input_text

_RETRY_SECONDS = (0.2, 0.5, 1, 2, 0)
"""The pause after each attempt at a launch. After the last, a later step tries again."""


@dataclass
class RemoteLauncher:
    config: LaunchConfig
    catalog: CatalogSource
    secrets: Secrets
    reports: RunReports
    tracker: Tracker
    backends: Backends
    downlink: Downlink | None
    watcher: Watcher

    async def launch(self, permit: Permit, run: Run) -> Outcome | RunState:
        if (found := await self.attach(run)) is not RunState.NOT_STARTED:
            return found
        try:
            return await self._start(permit, run)
        except LaunchRefused as refusal:
            return Outcome(await self.secrets.mask(run, str(refusal)), "launch_failed")
        except LaunchExpired:
            return Outcome(f'"{run.name}" may have run, but its record is gone.', OUTCOME_UNKNOWN)

    async def attach(self, run: Run) -> Outcome | RunState:
        stored, tracked = await self.reports.get(run.id), await self.tracker.get(run.id)
        if stored and stored.outcome:
            return stored.outcome
        if tracked is None:
            return RunState.NOT_STARTED
        if tracked.launched_at is None:
            # Its launcher died, or could not reach the backend.
            status = await self.backends.status(tracked, fresh=True)
            if status and status.phase is Phase.ABSENT and tracked.heard_at is None:
                return RunState.NOT_STARTED
            if status is None and tracked.heard_at is None and self.backends.of(tracked):
                return self._unreachable(run)
            await self.tracker.launched(run.id)
            return RunState.ELSEWHERE
        return await self.watcher.outcome_if_dead(run, tracked, fresh=True) or RunState.ELSEWHERE

    async def stop(self, run: Run) -> None:
        if tracked := await self.tracker.get(run.id):
            await self.watcher.stop(tracked, "The user cancelled.")
            self.watcher.wake()

    async def answer(self, run: Run, request: AgentRequest, outcome: Outcome) -> None:
        if self.downlink and (end := await self.downlink.answer(request, outcome)):
            await self.reports.finish(run.id, end)
        self.watcher.wake()

    async def release(self, run: Run) -> None:
        self.watcher.wake()

    async def _start(self, permit: Permit, run: Run) -> Outcome | RunState:
        kind, entry, called = self._resolve(permit)
        by_http = kind is RunKind.JOB and self.config.jobs_use_http
        if not by_http:
            await self.config.await_broker(entry.name)
        if entry.image and self.backends.cluster is None:
            raise LaunchRefused(f'"{entry.name}" is an image, so it needs AGENT_LAUNCHER=kubernetes.')
        credentials = await self.secrets.reveal(permit, run)
        # Recorded first, so that its first message finds it. The record of an earlier attempt wins.
        tracked = await self.tracker.track(
            TrackedRun(
                run.id,
                kind,
                called.timeout_seconds or entry.timeout_seconds or self.config.timeout(kind),
                place=None if entry.image else self.backends.place,
                callback_key=secrets.token_hex(32) if by_http else None,
            )
        )
        if (backend := self.backends.of(tracked)) is None:
            return RunState.ELSEWHERE
        text, callback = input_text(called, permit, run), self.config.callback(tracked)
        launch = Launch(run.id, entry, text, callback, tracked.timeout, run.started_at, run.session_id)
        return await self._create(backend, replace(launch, secret_env=credentials), run)

    def _resolve(self, permit: Permit) -> tuple[RunKind, PodAgent | JobTool, Agent | Tool]:
        """The run's kind, the entry that runs, and the entry that was called."""
        called = permit.entry
        if isinstance(called, PodAgent):
            return RunKind.AGENT, called, called
        if isinstance(called, JobTool):
            return RunKind.JOB, called, called
        assert isinstance(called, Tool) and called.agent_ref
        agent = self.catalog.current.entries.get(called.agent_ref)
        if not isinstance(agent, PodAgent):
            raise LaunchRefused(
                f'"{called.name}" needs an Agent "{called.agent_ref}" with an image or a command.'
            )
        return RunKind.AGENT_TOOL, agent, called

    async def _create(self, backend: Backend, launch: Launch, run: Run) -> Outcome | RunState:
        began = clock.now()
        for pause in _RETRY_SECONDS:
            with suppress(BackendUnavailable):
                await backend.create(launch)
                # This also reopens a run that was cancelled meanwhile, so that the watcher deletes it.
                await self.tracker.launched(run.id, began)
                self.watcher.wake()
                return RunState.ELSEWHERE
            await asyncio.sleep(pause)
        return self._unreachable(run)

    def _unreachable(self, run: Run) -> Outcome | RunState:
        if clock.now() < run.started_at + self.config.start_seconds:
            return RunState.ELSEWHERE
        cause = f"the cluster could not be reached for {self.config.start_seconds:g} s"
        return Outcome(f'"{run.name}" never started, as far as we can tell: {cause}.', OUTCOME_UNKNOWN)
