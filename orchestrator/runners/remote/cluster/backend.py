"""The backend that launches runs as ToolRun and AgentRun resources.

A resource's name is the run's id, so the API server lets only one attempt create it. That proof is gone once
the resource is cleaned up, so a launch is refused well before its clean-up could have happened.
"""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from engines import background, clock
from orchestrator.catalog.entries import Agent
from orchestrator.cluster.api import SECRETS, Api, ApiError, Object, custom, open_api, owner_reference
from orchestrator.cluster.watch import Watch
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.remote.backend import BackendUnavailable, Launch, LaunchExpired, Phase, RunStatus
from orchestrator.runners.remote.cluster.manifests import (
    MANAGED_BY,
    MANAGER,
    run_manifest,
    secret_manifest,
    secret_name,
)
from orchestrator.runners.remote.cluster.phases import ObservedRun, observe
from orchestrator.runners.remote.cluster.preflight import Preflight
from orchestrator.settings.cluster import ClusterSettings

log = logging.getLogger(__name__)

LONGEST_LAUNCH = 1800
"""The latest that a launch is retried. Other controllers delete a finished AgentRun after an hour."""


class ClusterBackend:
    def __init__(self, api: Api, settings: ClusterSettings) -> None:
        self._api = api
        self._settings = settings
        self._preflight = Preflight(api, settings)
        self._resources = {kind: custom(settings, kind) for kind in ("ToolRun", "AgentRun")}
        self._runs: dict[str, ObservedRun] = {}
        self._announced: dict[str, RunStatus] = {}
        self._adopted: set[str] = set()
        self._listeners: set[asyncio.Queue[RunStatus]] = set()

    async def create(self, launch: Launch) -> None:
        resource = self._resources["AgentRun" if isinstance(launch.entry, Agent) else "ToolRun"]
        manifest, secret = run_manifest(launch, resource.kind, self._settings), secret_manifest(launch)
        with _unavailable():
            run = await self._api.get(resource, launch.run_id)
            if run is None:
                window = min(self._settings.agent_cluster_cleanup_seconds / 2, LONGEST_LAUNCH)
                if clock.now() > launch.claimed_at + window:
                    await self._drop_secret(launch.run_id)
                    raise LaunchExpired(f"Run {launch.run_id} is not in the cluster, but may have been.")
                run = await self._first_create(resource.kind, manifest, secret)
            if run and secret:
                await self._adopt_secret(run)

    async def status(self, run_id: str) -> RunStatus:
        with _unavailable():
            run = await self._find(run_id)
        return observe(run, self._settings).status(clock.now()) if run else RunStatus(run_id, Phase.ABSENT)

    async def changes(self) -> AsyncIterator[RunStatus]:
        queue: asyncio.Queue[RunStatus] = asyncio.Queue()
        for status in self._announced.values():
            queue.put_nowait(status)
        self._listeners.add(queue)
        try:
            while True:
                yield await queue.get()
        finally:
            self._listeners.discard(queue)

    async def delete(self, run_id: str) -> None:
        with _unavailable():
            for kind in self._kinds(run_id):
                await self._api.delete(self._resources[kind], run_id)
            await self._drop_secret(run_id)

    async def release(self, run_id: str) -> None:
        with _unavailable():
            await self._drop_secret(run_id)
            if (run := await self._find(run_id)) is None:
                return
            seen, resource = observe(run, self._settings), self._resources[run["kind"]]
            if seen.status(clock.now()) is seen.overdue:
                # We have called it failed, so a controller that comes back must not start it.
                await self._api.delete(resource, run_id)
            elif not seen.released:
                mark = {self._settings.annotation("released-at"): str(math.ceil(clock.now()))}
                await self._api.patch(resource, run_id, {"metadata": {"annotations": mark}})

    async def start(self, tasks: background.Tasks) -> None:
        seconds, ours = self._settings.agent_cluster_watch_seconds, f"{MANAGED_BY}={MANAGER}"
        for resource in self._resources.values():
            watch = Watch(self._api, resource, self._on_change, seconds=seconds, selector=ours)
            await watch.start()
            tasks.start("watch", watch.run())
        tasks.start("cluster_deadlines", background.repeat("cluster_deadlines", self._check_deadlines))

    async def _check_deadlines(self) -> float:
        """Do what is due by the clock, of which no watch tells."""
        settings = self._settings
        pause = min(5, settings.agent_cluster_pickup_seconds / 4, settings.agent_cluster_cleanup_seconds / 4)
        for run_id, seen in list(self._runs.items()):
            try:
                await self._check_run(run_id, seen)
            except Exception as error:  # One run must not hold up those after it.
                log.warning("Run %s could not be checked or cleaned up: %s", run_id, error)
                await asyncio.sleep(pause)
        return pause

    async def _check_run(self, run_id: str, seen: ObservedRun) -> None:
        now = clock.now()
        if self._runs.get(run_id) is not seen:
            return
        if now >= seen.remove_at:
            await self.delete(run_id)
        elif seen.released:
            return
        elif seen.has_secret and run_id not in self._adopted:
            # Its launcher may have died before this last step.
            if run := await self._find(run_id):
                await self._adopt_secret(run)
        elif seen.status(now) != self._announced.get(run_id):
            # The watch may be behind, so only a fresh read can call a run overdue.
            status = await self.status(run_id)
            if self._runs.get(run_id) is seen:
                self._announce(status)

    async def _first_create(self, kind: str, manifest: Object, secret: Object | None) -> Object | None:
        """Create the Secret and then the run, whose pod needs it. Return None if another attempt won."""
        run_id = manifest["metadata"]["name"]
        try:
            manifest = await self._preflight.checked(kind, manifest)
            if secret and await self._api.create(SECRETS, secret) is None:
                # Left by an attempt that died. Its tokens may have been refreshed since.
                await self._api.patch(SECRETS, secret_name(run_id), {"data": secret["data"]})
            return await self._api.create(self._resources[kind], manifest)
        except ApiError as error:
            if not error.refused:
                raise
            if secret:
                await self._drop_refused_secret(run_id)
            if 'unknown field "spec.secretEnv"' in str(error):
                raise LaunchRefused(
                    f"The cluster's {kind} CRD is too old to carry credentials (spec.secretEnv), "
                    "so nothing was started. Upgrade the CRDs and the controller."
                ) from None
            raise LaunchRefused(f"The cluster refused the run: {error}") from None

    async def _drop_refused_secret(self, run_id: str) -> None:
        try:
            await self._drop_secret(run_id)
        except ApiError as error:
            # Without rights to Secrets we made none, and the refusal is what the user must hear.
            if not error.refused:
                raise

    async def _drop_secret(self, run_id: str) -> None:
        await self._api.delete(SECRETS, secret_name(run_id))

    async def _adopt_secret(self, run: Object) -> None:
        run_id = run["metadata"]["name"]
        owned = {"metadata": {"ownerReferences": [owner_reference(run)]}}
        try:
            await self._api.patch(SECRETS, secret_name(run_id), owned)
        except ApiError as error:
            if not error.refused:
                raise
            # The run exists by now, and its Secret is deleted by name as well.
            log.warning("The Secret of run %s has no owner: %s", run_id, error)
        if run_id in self._runs:
            self._adopted.add(run_id)

    async def _find(self, run_id: str) -> Object | None:
        for kind in self._kinds(run_id):
            if run := await self._api.get(self._resources[kind], run_id):
                return run
        return None

    def _kinds(self, run_id: str) -> list[str]:
        return [self._runs[run_id].kind] if run_id in self._runs else list(self._resources)

    def _on_change(self, run_id: str, run: Object | None) -> None:
        if run is None:
            self._runs.pop(run_id, None)
            self._adopted.discard(run_id)
            if run_id in self._announced:
                self._announce(RunStatus(run_id, Phase.ABSENT))
                del self._announced[run_id]
            return
        seen = self._runs[run_id] = observe(run, self._settings)
        if seen.released:
            self._announced.pop(run_id, None)
        else:
            self._announce(seen.reported)

    def _announce(self, status: RunStatus) -> None:
        if self._announced.get(status.run_id) != status:
            self._announced[status.run_id] = status
            for queue in self._listeners:
                queue.put_nowait(status)


@contextmanager
def _unavailable() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise BackendUnavailable(f"Kubernetes: {error}") from None


@asynccontextmanager
async def open_cluster_backend(settings: ClusterSettings) -> AsyncIterator[ClusterBackend]:
    async with open_api(settings) as api:
        backend, tasks = ClusterBackend(api, settings), background.Tasks()
        try:
            await backend.start(tasks)
            yield backend
        finally:
            await tasks.cancel()
