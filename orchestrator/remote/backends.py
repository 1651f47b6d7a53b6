"""Finds the backend that holds a run, and remembers what each last said."""

import asyncio
from contextlib import suppress

from orchestrator.launchers.backend import Backend, BackendUnavailable, Phase, RunStatus
from orchestrator.remote.tracked import Tracked


class Backends:
    def __init__(self, place: str, local: Backend | None, cluster: Backend | None) -> None:
        self.place = place
        self.local = local
        self.cluster = cluster
        self.changed = asyncio.Event()
        self._statuses: dict[str, RunStatus] = {}

    def of(self, tracked: Tracked) -> Backend | None:
        """None if this process cannot reach it, such as a process on another host."""
        if tracked.place is None:
            return self.cluster
        return self.local if tracked.place == self.place else None

    async def status(self, tracked: Tracked, *, fresh: bool) -> RunStatus | None:
        backend = self.of(tracked)
        if backend is None:
            return None
        if fresh or tracked.run_id not in self._statuses:
            with suppress(BackendUnavailable):
                self._statuses[tracked.run_id] = await backend.status(tracked.run_id)
                return self._statuses[tracked.run_id]
            return None
        return self._statuses[tracked.run_id]

    def keep_only(self, run_ids: set[str]) -> None:
        self._statuses = {run_id: status for run_id, status in self._statuses.items() if run_id in run_ids}

    async def follow(self, backend: Backend) -> None:
        async for status in backend.changes():
            self._statuses[status.run_id] = status
            if status.phase.finished or status.phase is Phase.ABSENT:
                self.changed.set()
