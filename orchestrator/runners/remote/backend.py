"""Where a pod agent or an event-speaking tool runs: in a cluster, or as a local process.

A backend starts a run and knows its phase. What the run says travels by the bridge, never through here.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.processes.command_line import MAX_ARGUMENT_BYTES
from orchestrator.runners.remote.job import JobTool
from orchestrator.runners.remote.pod_agent import PodAgent
from orchestrator.runners.remote.tracked import TrackedRun

MAX_TEXT_BYTES = MAX_ARGUMENT_BYTES - len("AGENT_GOAL=")


@dataclass(frozen=True, slots=True)
class HttpCallback:
    url: str
    key: str = field(repr=False)
    """The key that signs this run's events, and no other's."""


@dataclass(frozen=True, slots=True)
class NatsCallback:
    subject: str
    url: str = field(repr=False)
    """The broker's address as the run sees it."""


@dataclass(frozen=True, slots=True)
class Launch:
    run_id: str
    entry: JobTool | PodAgent
    text: str
    """The tool's input or the agent's goal, unescaped."""
    callback: HttpCallback | NatsCallback
    timeout_seconds: int
    claimed_at: float
    """When the run was first recorded, which is the same on every attempt."""
    session_id: str = ""
    secret_env: Mapping[str, str] = field(default_factory=dict, repr=False)

    def checked_text(self) -> str:
        """The text, or `LaunchRefused` if Linux would start no process with it."""
        if not self.text and isinstance(self.entry, PodAgent):
            raise LaunchRefused("An agent needs a goal, and this one is empty.")
        if "\0" in self.text:
            raise LaunchRefused("The input holds a NUL character, which a process cannot be given.")
        if len(data := self.text.encode(errors="replace")) > MAX_TEXT_BYTES:
            raise LaunchRefused(
                f"The input is too large: {len(data):,} bytes, where a process takes {MAX_TEXT_BYTES:,}. "
                "Send a reference to the data instead."
            )
        return data.decode()


class Phase(StrEnum):
    ABSENT = "absent"
    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    """The process exited with 0, which does not prove that its task succeeded."""
    FAILED = "failed"

    @property
    def finished(self) -> bool:
        return self in (Phase.SUCCEEDED, Phase.FAILED)


@dataclass(frozen=True, slots=True)
class RunStatus:
    run_id: str
    phase: Phase
    message: str = ""
    since: float | None = None
    """When the phase began, in Unix seconds by the backend's clock."""
    unstarted: bool = False
    """Whether it failed before there was any process."""
    certain: bool = False
    """Whether a controller vouches for `unstarted`, which otherwise is inferred from its silence."""


class BackendUnavailable(Exception):
    """The backend gave no answer, so the call may or may not have taken effect. Repeating it is safe."""


class LaunchExpired(Exception):
    """The run is absent, but so old that it may have run and been cleaned up. Its outcome is unknown."""


class Backend(Protocol):
    """A place where runs execute. Every method can be repeated, and can raise `BackendUnavailable`."""

    async def create(self, launch: Launch) -> None:
        """Start the run unless it exists, or raise `LaunchRefused` or `LaunchExpired`."""

    async def status(self, run_id: str) -> RunStatus:
        """Read the run's status afresh."""

    def changes(self) -> AsyncIterator[RunStatus]:
        """The status of each unreleased run, then each change, for ever and through outages.

        A run that vanished before this call is not reported, so ask `status` about those awaited.
        """

    async def delete(self, run_id: str) -> None:
        """Stop the run by force and remove what it has. An absent run is no error."""

    async def release(self, run_id: str) -> None:
        """Drop the run's secrets now and the rest later, once its outcome is stored. This stops nothing."""


class Backends:
    """Finds the backend that holds a run, and remembers each run's last status."""

    def __init__(self, place: str, local: Backend | None, cluster: Backend | None) -> None:
        self.place = place
        self.local = local
        self.cluster = cluster
        self.changed = asyncio.Event()
        self._statuses: dict[str, RunStatus] = {}

    def of(self, tracked: TrackedRun) -> Backend | None:
        """The run's backend, or None if this process cannot reach it, as for a process on another host."""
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
