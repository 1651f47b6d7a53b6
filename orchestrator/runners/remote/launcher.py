"""The launcher of pod agents and Jobs. It starts a run, and leaves it to the watcher and the messages."""

import asyncio
import math
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from bridge.protocol import callback_subject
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
    HttpCallback,
    Launch,
    LaunchExpired,
    NatsCallback,
    Phase,
)
from orchestrator.runners.remote.downlink import Downlink
from orchestrator.runners.remote.job import JobTool
from orchestrator.runners.remote.pod_agent import PodAgent
from orchestrator.runners.remote.tracked import RunKind, TrackedRun
from orchestrator.runners.remote.tracker import Tracker
from orchestrator.runners.remote.watcher import Watcher
from orchestrator.runners.results import input_text
from orchestrator.settings.bridge import BridgeSettings
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.tools import ToolSettings

_BROKER_SECONDS = 5
_RETRY_SECONDS = (0.2, 0.5, 1, 2, 0)
"""The pause after each attempt at a launch. After the last, a later step tries again."""


@dataclass
class RemoteLauncher:
    core: CoreSettings
    settings: BridgeSettings
    tools: ToolSettings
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
        # A Job prefers NATS too: it gives up on a callback in under a second, which any restart outlasts.
        by_http = kind is RunKind.JOB and not (self.downlink and self.settings.jobs_use_nats)
        if not by_http:
            await self._await_broker(entry.name)
        if entry.image and self.backends.cluster is None:
            raise LaunchRefused(f'"{entry.name}" is an image, so it needs AGENT_LAUNCHER=kubernetes.')
        credentials = await self.secrets.reveal(permit, run)
        usual = self.settings.agent_run_timeout_seconds
        if kind is RunKind.JOB:
            usual = math.ceil(self.tools.agent_tool_timeout_seconds)
        # Recorded first, so that its first message finds it. The record of an earlier attempt wins.
        tracked = await self.tracker.track(
            TrackedRun(
                run.id,
                kind,
                called.timeout_seconds or entry.timeout_seconds or usual,
                place=None if entry.image else self.backends.place,
                callback_key=secrets.token_hex(32) if by_http else None,
            )
        )
        if (backend := self.backends.of(tracked)) is None:
            return RunState.UNCONFIRMED
        text, callback = input_text(called, permit, run), self._callback(tracked)
        resource = entry.model_copy(update={"name": entry.manifest_name})
        launch = Launch(run.id, resource, text, callback, tracked.timeout, run.started_at, run.session_id)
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

    async def _await_broker(self, name: str) -> None:
        """Wait until we listen on NATS, since what a run says before then is lost."""
        if (channel := self.watcher.channel) is None:
            raise LaunchRefused(f'"{name}" is a pod agent, so it needs AGENT_NATS_URL.')
        give_up = time.monotonic() + _BROKER_SECONDS
        while channel.listening_since is None:
            if time.monotonic() > give_up:
                raise LaunchRefused(f'NATS cannot be reached, so "{name}" was not started. Try again later.')
            await asyncio.sleep(0.05)

    def _callback(self, tracked: TrackedRun) -> HttpCallback | NatsCallback:
        if tracked.callback_key:
            base = (self.settings.agent_callback_url or self.core.public_url).rstrip("/")
            return HttpCallback(f"{base}/callback/{tracked.run_id}", tracked.callback_key)
        # It is written into a resource that many can read, so our password is left out.
        servers = self.core.agent_nats_url.get_secret_value() if self.core.agent_nats_url else ""
        ours = urlsplit(servers.split(",")[0])
        url = self.settings.agent_callback_nats_url or f"{ours.scheme}://{ours.netloc.rpartition('@')[2]}"
        return NatsCallback(callback_subject(tracked.run_id), url)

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
        seconds = self.settings.agent_start_timeout_seconds
        if clock.now() < run.started_at + seconds:
            return RunState.UNCONFIRMED
        cause = f"the cluster could not be reached for {seconds:g} s"
        return Outcome(f'"{run.name}" never started, as far as we can tell: {cause}.', OUTCOME_UNKNOWN)
