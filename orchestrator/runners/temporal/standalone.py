"""The launcher of `orchestrator tool run`, which has no turn to wake and so waits for the workflow itself."""

from contextlib import suppress

from engines import clock
from engines.background import Outage
from engines.loop.gate import Permit
from engines.loop.runs import OUTCOME_UNKNOWN, AgentRequest, Run, RunState
from engines.loop.values import Outcome
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.temporal import WorkflowTool
from orchestrator.runners.temporal.shared import GONE, Workflows, timed_out

LOOK_SECONDS = 2


class StandaloneLauncher:
    def __init__(self, workflows: Workflows) -> None:
        self._workflows = workflows

    async def launch(self, permit: Permit, run: Run) -> Outcome:
        client, code = await self._workflows.client(), "launch_failed"
        try:
            tool = self._workflows.tool_of(permit)
            await client.check()
            code = OUTCOME_UNKNOWN
            await client.start(run.id, tool, permit.arguments)
            return await self._workflows.bounded(run, await self._wait(tool, run))
        except LaunchRefused as refusal:
            return refusal.outcome
        except Outage as outage:
            return Outcome(
                f"{outage} The workflow's id is {run.id}." if code == OUTCOME_UNKNOWN else str(outage), code
            )

    async def attach(self, run: Run) -> RunState:
        return RunState.UNKNOWN

    async def stop(self, run: Run) -> None:
        with suppress(Outage):
            await (await self._workflows.client()).cancel(run.id)

    async def answer(self, run: Run, request: AgentRequest, outcome: Outcome) -> None:
        """Do nothing, since a workflow never asks."""

    async def release(self, run: Run) -> None:
        """Do nothing, since nothing is kept."""

    async def _wait(self, tool: WorkflowTool, run: Run) -> Outcome:
        client, taken = await self._workflows.client(), False
        while (found := await client.outcome(run.id, LOOK_SECONDS)) is RunState.ELSEWHERE:
            if (age := clock.now() - run.started_at) > tool.seconds:
                await self.stop(run)
                return timed_out(tool.seconds)
            if not taken and age > self._workflows.start_seconds:
                if isinstance(ended := await self._workflows.end_if_untaken(run.id), Outcome):
                    return ended
                taken = ended
        return found if isinstance(found, Outcome) else GONE
