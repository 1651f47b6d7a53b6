"""The backend that runs an Agent's `command` as a detached local process, with a pod's environment."""

import asyncio
import time
from collections.abc import AsyncIterator
from pathlib import Path

from bridge.protocol import CREDENTIALS_DIR
from engines import background
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.processes.command_line import environment, program_line
from orchestrator.runners.processes.detached import Processes, ProcessState
from orchestrator.runners.processes.tombstones import Tombstones
from orchestrator.runners.remote.backend import BackendUnavailable, Launch, Phase, RunStatus
from orchestrator.runners.remote.pod_agent import PodAgent
from orchestrator.settings.bridge import BridgeSettings
from orchestrator.settings.tools import ToolSettings
from orchestrator.trace_context import trace_environment

_POLL_SECONDS = 0.25
_IDLE_SECONDS = 5
"""The interval with no runs, at which it looks for those that another process on this disk has started."""
_START_SECONDS = 5
_ERROR_LINES = 10


class AgentProcesses:
    def __init__(self, settings: ToolSettings, data_dir: Path, nats_url: str, bridge: BridgeSettings) -> None:
        folder = data_dir / "runs" / "agent"
        self._processes = Processes(folder, settings)
        self._unwanted = Tombstones(folder / "unwanted")
        """The runs that were released while they still ran."""
        self._created = asyncio.Event()
        self._broker = {
            "AGENT_NATS_URL": nats_url,
            "AGENT_NATS_SUBJECT_PREFIX": bridge.agent_nats_subject_prefix,
        }
        if credentials := bridge.agent_nats_credentials_dir:
            self._broker[CREDENTIALS_DIR] = str(credentials.absolute())

    async def create(self, launch: Launch) -> None:
        entry = launch.entry
        if not isinstance(entry, PodAgent) or entry.folder is None:
            raise LaunchRefused(f'"{entry.name}" is not from a catalog folder, so its command may not run.')
        env = {
            **environment(entry),
            **self._broker,
            "AGENT_RUN_ID": launch.run_id,
            "AGENT_GOAL": launch.checked_text(),
            **trace_environment(),
            **launch.secret_env,
        }
        try:
            argv = program_line(entry.command, entry.folder.absolute(), env["PATH"])
            # Another process that only looks at the lock can make a start miss it.
            give_up = time.monotonic() + _START_SECONDS
            while self._processes.state(launch.run_id) is ProcessState.ABSENT:
                if time.monotonic() > give_up:
                    raise BackendUnavailable("Another process holds the run's lock.")
                self._processes.start(
                    launch.run_id, argv, cwd=entry.folder, env=env, timeout=launch.timeout_seconds
                )
                await asyncio.sleep(0.01)
            self._created.set()
        except (LaunchRefused, OSError, ValueError) as error:
            raise LaunchRefused(f"The agent could not be started: {error}") from None

    async def status(self, run_id: str) -> RunStatus:
        match self._processes.state(run_id):
            case ProcessState.ABSENT | ProcessState.RELEASED:
                return RunStatus(run_id, Phase.ABSENT)
            case ProcessState.RUNNING:
                return RunStatus(run_id, Phase.RUNNING)
            case ProcessState.LOST:
                return RunStatus(run_id, Phase.FAILED, "its process vanished")
        if reason := self._processes.stop_reason(run_id):
            return RunStatus(run_id, Phase.FAILED, f"it was stopped: {reason}")
        code = self._processes.exit_status(run_id)
        # Whole lines, because a part of a credential would not be masked.
        errors = self._processes.output(run_id, "err").decode(errors="replace").replace("\0", "").splitlines()
        message = "\n".join([f"exit status {code}", *errors[-_ERROR_LINES:]])
        return RunStatus(run_id, Phase.FAILED if code else Phase.SUCCEEDED, message)

    async def changes(self) -> AsyncIterator[RunStatus]:
        """Yield each change. Meanwhile, enforce time-outs and clear released runs away."""
        seen: dict[str, ProcessState] = {}
        waits: dict[str, asyncio.Task[ProcessState]] = {}
        tasks = background.Tasks()
        try:
            while True:
                for run_id in {*self._processes.ids(), *seen}:
                    state = self._processes.state(run_id)
                    if state is ProcessState.RUNNING and (run_id not in waits or waits[run_id].done()):
                        waits[run_id] = tasks.start("local_run", self._processes.wait(run_id))
                    if state is not ProcessState.RUNNING and run_id in self._unwanted:
                        self._processes.release(run_id)
                    if seen.get(run_id) is not state:
                        seen[run_id] = state
                        yield await self.status(run_id)
                    if state in (ProcessState.ABSENT, ProcessState.RELEASED):
                        del seen[run_id]
                        waits.pop(run_id, None)
                await background.sleep(_POLL_SECONDS if seen else _IDLE_SECONDS, self._created)
        finally:
            await tasks.cancel()

    async def delete(self, run_id: str) -> None:
        await self._processes.stop(run_id)
        self._processes.release(run_id)

    async def release(self, run_id: str) -> None:
        if self._processes.state(run_id) is ProcessState.RUNNING:
            self._unwanted.add(run_id)
        else:
            self._processes.release(run_id)
