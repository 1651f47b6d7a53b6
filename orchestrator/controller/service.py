"""Watches runs and their Jobs, and reconciles each run that may have changed, one pass at a time."""

import asyncio
import logging
from functools import partial

from orchestrator.cluster.api import JOBS, Api, ApiError, Object, custom, open_api
from orchestrator.cluster.watch import Watch, in_background
from orchestrator.controller.reconcile import Reconciler
from orchestrator.controller.statuses import is_finished
from orchestrator.settings.cluster import ControllerSettings

log = logging.getLogger(__name__)

PASSES_AT_ONCE = 16
FIRST_PAUSE = 0.1
LONGEST_PAUSE = 15.0

Key = tuple[str, str]
"""A run's kind and name."""


class Controller:
    def __init__(self, api: Api, settings: ControllerSettings) -> None:
        self._reconciler = Reconciler(api, settings)
        self._slots = asyncio.Semaphore(PASSES_AT_ONCE)
        self._review_seconds = 3 * settings.agent_cluster_watch_seconds
        self._unfinished: set[Key] = set()
        self._stale: set[Key] = set()
        self._tasks: dict[Key, asyncio.Task[None]] = {}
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
            async with in_background(self._review(), *(watch.run() for watch in self._watches)):
                await stop.wait()
        finally:
            tasks = list(self._tasks.values())
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _review(self) -> None:
        """A Job that came and went while a watch was broken is in no event and no list."""
        while True:
            await asyncio.sleep(self._review_seconds)
            for key in self._unfinished:
                self._enqueue(key)

    def _on_run(self, kind: str, name: str, run: Object | None) -> None:
        if run is None or is_finished(run):
            self._unfinished.discard((kind, name))
        else:
            self._unfinished.add((kind, name))
            self._enqueue((kind, name))

    def _on_job(self, kind: str, label: str, name: str, job: Object | None) -> None:
        if job is None:
            key = self._run_of_job.pop(name, None)
        else:
            key = self._run_of_job[name] = (kind, job["metadata"]["labels"][label])
        if key and key in self._unfinished:
            self._enqueue(key)

    def _enqueue(self, key: Key) -> None:
        self._stale.add(key)
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._reconcile(key))

    async def _reconcile(self, key: Key) -> None:
        pause = FIRST_PAUSE
        while key in self._stale:
            try:
                async with self._slots:
                    self._stale.discard(key)
                    await self._reconciler.reconcile(*key)
            except Exception as error:
                status = error.status if isinstance(error, ApiError) else None
                if status != 409:
                    log.warning("%s %s will be tried again: %s", *key, error, exc_info=status is None)
                self._stale.add(key)
                await asyncio.sleep(pause)
                pause = min(pause * 2, LONGEST_PAUSE)
        del self._tasks[key]


async def run_controller(settings: ControllerSettings, stop: asyncio.Event) -> None:
    async with open_api(settings) as api:
        log.info('Turning the %s runs in namespace "%s" into Jobs.', settings.agent_api_group, api.namespace)
        await Controller(api, settings).run(stop)
