"""Finds the backend that holds a run, and remembers what each last said."""

import asyncio

from orchestrator.runners.remote.backend import Backend, BackendUnavailable, Phase, RunStatus
from orchestrator.runners.remote.tracked import TrackedRun


class Backends:
    def __init__(self, place: str, local: Backend | None, cluster: Backend | None) -> None:
        self.place = place
        self.local = local
        self.cluster = cluster
        self.changed = asyncio.Event()
        self._statuses: dict[str, RunStatus] = {}

    def of(self, tracked: TrackedRun) -> Backend | None:
        """None if this process cannot reach it, such as a process on another host."""
        if tracked.place is None:
            return self.cluster
        return self.local if tracked.place == self.place else None

    async def status(self, tracked: TrackedRun, *, fresh: bool) -> RunStatus | None:
        backend = self.of(tracked)
        if backend is None:
            return None
        known = self._statuses.get(tracked.run_id)
        if known and not fresh:
            return known
        try:
            status = await backend.status(tracked.run_id)
        except BackendUnavailable:
            return None
        # A change that was announced during the read may be the newer, and is not announced again.
        if self._statuses.get(tracked.run_id) is known:
            self._statuses[tracked.run_id] = status
        return status

    def keep_only(self, run_ids: set[str]) -> None:
        self._statuses = {run_id: status for run_id, status in self._statuses.items() if run_id in run_ids}

    async def follow(self, backend: Backend) -> None:
        async for status in backend.changes():
            self._statuses[status.run_id] = status
            if status.phase.finished or status.phase is Phase.ABSENT:
                self.changed.set()
