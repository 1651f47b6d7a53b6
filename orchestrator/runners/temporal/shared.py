"""What the launchers and the watcher share. Temporal's SDK is loaded only when a workflow is first used."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from engines.loop.gate import Permit
from engines.loop.runs import OUTCOME_UNKNOWN, Run
from engines.loop.values import Outcome
from orchestrator.runners.contract import LaunchRefused, RunnerContext
from orchestrator.runners.results import Results
from orchestrator.runners.temporal import WorkflowTool
from orchestrator.settings.bridge import BridgeSettings
from orchestrator.settings.core import CoreSettings

if TYPE_CHECKING:
    from orchestrator.runners.temporal.client import WorkflowClient

GONE = Outcome(
    "Temporal has no record of the workflow any more, so it may or may not have done its work.",
    OUTCOME_UNKNOWN,
)


def timed_out(seconds: float) -> Outcome:
    late = f"The workflow did not finish within {seconds:.0f} seconds, and is being cancelled."
    return Outcome(f"{late} It may have done part of its work.", "timeout")


class Workflows:
    def __init__(self, context: RunnerContext) -> None:
        self._results = Results(context.secrets, context.settings.agent_tool_max_result_chars)
        self._client: WorkflowClient | None = None
        self.core = CoreSettings.load()
        self.start_seconds = BridgeSettings.load().agent_start_timeout_seconds
        """The time that Temporal gets to take a workflow, and then a worker."""

    async def client(self) -> "WorkflowClient":
        if self._client is None:
            # In a thread, or every other turn would stand still for the import.
            module = await asyncio.to_thread(import_module, "orchestrator.runners.temporal.client")
            where = self.core.temporal_address, self.core.temporal_namespace
            self._client = self._client or module.WorkflowClient(*where)
        return self._client

    def tool_of(self, permit: Permit) -> WorkflowTool:
        assert isinstance(permit.entry, WorkflowTool)
        if refusal := permit.entry.refusal(self.core):
            raise LaunchRefused(refusal)
        return permit.entry

    async def bounded(self, run: Run, outcome: Outcome) -> Outcome:
        if outcome.code:
            return await self._results.failure(run, outcome.code, outcome.text)
        return await self._results.success(run, outcome.text, is_string=False)

    async def end_if_untaken(self, run_id: str) -> Outcome | bool:
        """Terminate a workflow that no worker can take, and give its outcome. Else: has one taken it?"""
        client = await self.client()
        if not (cause := await client.hindrance(run_id)):
            return cause is None
        # Not cancelled, which only a worker could act on.
        await client.terminate(run_id, f"No worker took it within {self.start_seconds:g} seconds.")
        waited = f"The workflow did not begin within {self.start_seconds:g} seconds, and was terminated."
        return Outcome(f"{waited} {cause}", "no_worker")
