"""Watches runs and their Jobs, and reconciles each run that may have changed, one pass at a time."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack
from functools import partial

from engines import background
from orchestrator.cluster.api import JOBS, Api, ApiError, Object, custom, open_api
from orchestrator.cluster.watch import Watch
from orchestrator.controller.probes import serve_probes
from orchestrator.controller.reconcile import Reconciler
from orchestrator.controller.statuses import is_finished
from orchestrator.settings.cluster import ControllerSettings

log = logging.getLogger(__name__)

PASSES_AT_ONCE = 16
CONFLICT_SECONDS = 2
STALL_SECONDS = 180
"""How long past its own length a watch may go without a new attempt. An outage still makes attempts."""

Key = tuple[str, str]
"""A run's kind and name."""


class Controller:
    def __init__(self, api: Api, settings: ControllerSettings) -> None:
        self._reconciler = Reconciler(api, settings)
        self._slots = asyncio.Semaphore(PASSES_AT_ONCE)
        self._review_seconds = 3 * settings.agent_cluster_watch_seconds
        self._watch_seconds = settings.agent_cluster_watch_seconds
        self._pod_seconds = min(5, settings.agent_pod_error_seconds / 2)
        self._tasks = background.Tasks()
        self._unfinished: dict[Key, asyncio.Event] = {}
        """Each run that has a loop, and the event that wakes it."""
        self._run_of_job: dict[str, Key] = {}
        watch = partial(Watch, api, seconds=settings.agent_cluster_watch_seconds)
        self._watches: list[Watch] = []
        for kind in ("ToolRun", "AgentRun"):
            label = f"{settings.agent_api_group}/{kind.lower()}"
            self._watches.append(watch(JOBS, partial(self._on_job, kind, label), selector=label))
            self._watches.append(watch(custom(settings, kind), partial(self._on_run, kind)))

    async def run(self, stop: asyncio.Event) -> None:
        try:
            for watch in self._watches:
                await watch.start()
                self._tasks.start("watch", watch.run())
            await stop.wait()
        finally:
            await self._tasks.cancel()

    def stalled(self) -> list[str]:
        """The watches whose loop has died or hangs, which only a restart mends."""
        due = time.monotonic() - self._watch_seconds - STALL_SECONDS
        return [f"{watch.name} has stopped" for watch in self._watches if 0 < watch.attempted_at < due]

    def unready(self) -> list[str]:
        behind = [f"{watch.name} is not up to date" for watch in self._watches if not watch.is_current]
        return self.stalled() + behind

    def _on_run(self, kind: str, name: str, run: Object | None) -> None:
        if wake := self._unfinished.get(key := (kind, name)):
            wake.set()
        if run is None or is_finished(run):
            self._unfinished.pop(key, None)
        elif wake is None:
            wake = self._unfinished[key] = asyncio.Event()
            work = partial(self._reconcile, key, wake)
            self._tasks.start(name, background.repeat(f"{kind} {name}", work, wake=wake, longest_retry=15))

    def _on_job(self, kind: str, label: str, name: str, job: Object | None) -> None:
        if job is None:
            key = self._run_of_job.pop(name, None)
        else:
            key = self._run_of_job[name] = (kind, job["metadata"]["labels"][label])
        if key and key in self._unfinished:
            self._unfinished[key].set()

    async def _reconcile(self, key: Key, wake: asyncio.Event) -> float:
        if self._unfinished.get(key) is not wake:
            raise asyncio.CancelledError  # The run is over, and its loop ends between two passes.
        try:
            async with self._slots:
                if await self._reconciler.reconcile(*key):
                    return self._pod_seconds
        except ApiError as error:
            if error.status == 409:  # The change that won usually wakes us sooner.
                return CONFLICT_SECONDS
            raise background.Outage(f"{' '.join(key)} will be tried again: {error}") from None
        # A Job that came and went while a watch was broken is in no event and no list.
        return self._review_seconds


async def run_controller(settings: ControllerSettings, stop: asyncio.Event) -> None:
    controller: Controller | None = None
    async with AsyncExitStack() as resources:
        if port := settings.agent_controller_health_port:
            probes = serve_probes(
                port,
                lambda: controller.stalled() if controller else [],
                lambda: controller.unready() if controller else ["It has not logged in yet"],
            )
            await resources.enter_async_context(probes)
        api = await resources.enter_async_context(open_api(settings))
        log.info('Turning the %s runs in namespace "%s" into Jobs.', settings.agent_api_group, api.namespace)
        controller = Controller(api, settings)
        await controller.run(stop)
