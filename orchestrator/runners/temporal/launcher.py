"""Starts a workflow under its run's id, and leaves it to the watcher.

The row comes before the start, so every workflow is on record. A start whose answer was lost is sent again
under the same id, which Temporal refuses for as long as it keeps the first.
"""

import logging
from contextlib import suppress

from engines import clock
from engines.background import Outage
from engines.loop.events import StatusLine
from engines.loop.failures import without_addresses
from engines.loop.gate import Permit
from engines.loop.runs import OUTCOME_UNKNOWN, AgentRequest, Run, RunState
from engines.loop.values import Outcome
from engines.ports import Launcher
from orchestrator.conversations.run_reports import RunReports
from orchestrator.runners.contract import LaunchRefused, RunnerContext
from orchestrator.runners.temporal import WorkflowTool
from orchestrator.runners.temporal.shared import GONE, Workflows
from orchestrator.runners.temporal.standalone import StandaloneLauncher
from orchestrator.runners.temporal.watcher import Watcher
from orchestrator.store import workflow_runs
from orchestrator.store.workflow_runs import Stage, WorkflowRun

log = logging.getLogger(__name__)

QUICK_SECONDS = 1
"""How long the step itself waits for the result, which saves a short workflow a pause and a second step."""
RESEND_SECONDS = 3000
"""Later than this, no start is sent again: Temporal may forget a workflow an hour after it closes."""


def build(context: RunnerContext) -> Launcher:
    workflows = Workflows(context)
    if context.reports is None:
        return StandaloneLauncher(workflows)
    context.repeat("workflow_runs", Watcher(workflows, context.database, context.reports).watch, 0)
    return WorkflowLauncher(workflows, context, context.reports)


class WorkflowLauncher:
    def __init__(self, workflows: Workflows, context: RunnerContext, reports: RunReports) -> None:
        self._workflows = workflows
        self._database = context.database
        self._bus = context.bus
        self._reports = reports

    async def launch(self, permit: Permit, run: Run) -> Outcome | RunState:
        try:
            tool = self._workflows.tool_of(permit)
            started = await self._start(tool, permit, run)
        except LaunchRefused as refusal:
            return refusal.outcome
        except Outage as outage:
            return await self._unreachable(run, outage, tool.seconds)
        return await self._first_look(tool, run) if started else await self.attach(run)

    async def attach(self, run: Run) -> Outcome | RunState:
        # The row first, since it is removed only after the outcome is stored.
        row = await self._database.read(workflow_runs.get, run.id)
        if (stored := await self._reports.get(run.id)) is None or stored.outcome:
            return (stored and stored.outcome) or RunState.UNKNOWN
        if row is None or row.stage == Stage.UNSENT:
            return RunState.NOT_STARTED
        self._reports.workflows_open.set()
        if row.stage != Stage.SENT or row.stopped_at:
            return RunState.ELSEWHERE
        try:
            found = await (await self._workflows.client()).outcome(run.id)
        except Outage as outage:
            return await self._unreachable(run, outage, row.deadline - run.started_at)
        if found is RunState.NOT_STARTED:
            return found if clock.now() < row.created_at + RESEND_SECONDS else GONE
        await self._database.write(workflow_runs.confirm, row)
        return await self._workflows.bounded(run, found) if isinstance(found, Outcome) else found

    async def stop(self, run: Run) -> None:
        # One that has completed unnoticed is a success, and so gets its compensation.
        if await self._database.read(workflow_runs.get, run.id):
            with suppress(Outage):
                found = await (await self._workflows.client()).outcome(run.id)
                if isinstance(found, Outcome) and found.ok:
                    await self._reports.finish(run.id, await self._workflows.bounded(run, found))
        await self.release(run)

    async def answer(self, run: Run, request: AgentRequest, outcome: Outcome) -> None:
        """Do nothing, since a workflow never asks."""

    async def release(self, run: Run) -> None:
        await self._database.write(workflow_runs.release, run, self._workflows.core.agent_session_ttl_seconds)
        self._reports.workflows_open.set()

    async def _start(self, tool: WorkflowTool, permit: Permit, run: Run) -> bool:
        """Start the workflow, unless the run is over or known to have started."""
        client = await self._workflows.client()
        # Before the row, so that a server which is simply down leaves no doubt about what ran.
        await client.check()
        now = clock.now()
        new = WorkflowRun(run.id, Stage.SENT, now, run.started_at + tool.seconds, now + QUICK_SECONDS)
        row = await self._database.write(workflow_runs.add, new)
        if row is None or row.stage != Stage.SENT or row.stopped_at or now > row.created_at + RESEND_SECONDS:
            return False
        self._reports.workflows_open.set()
        await client.start(run.id, tool, permit.arguments)
        await self._database.write(workflow_runs.confirm, row)
        self._reports.workflows_open.set()
        return True

    async def _first_look(self, tool: WorkflowTool, run: Run) -> Outcome | RunState:
        client, queue = await self._workflows.client(), tool.temporal.task_queue
        with suppress(Outage):
            if isinstance(found := await client.outcome(run.id, QUICK_SECONDS), Outcome):
                return await self._workflows.bounded(run, found)
            if not await client.has_worker(queue):
                self._bus.publish(
                    run.turn_id, StatusLine(f'Waiting for a worker on the task queue "{queue}"')
                )
        return RunState.ELSEWHERE

    async def _unreachable(self, run: Run, outage: Outage, seconds: float) -> Outcome | RunState:
        row = await self._database.read(workflow_runs.get, run.id)
        if row and row.stage in (Stage.STARTED, Stage.TAKEN):
            return RunState.ELSEWHERE
        sent = row is not None and row.stage == Stage.SENT
        # A server that nobody has named is not one that will come back.
        expected = sent or self._workflows.core.uses_temporal
        if expected and clock.now() < run.started_at + min(seconds, self._workflows.start_seconds):
            self._bus.publish(run.turn_id, StatusLine("Waiting for Temporal"))
            return RunState.UNCONFIRMED
        log.warning("Run %s is given up. %s", run.id, outage)
        cause = without_addresses(str(outage))
        if sent:
            doubt = "Temporal did not confirm the workflow's start. If it did start, it will be cancelled."
            return Outcome(f"{doubt}\n{cause}", OUTCOME_UNKNOWN)
        return Outcome(f"The workflow was not started. {cause}", "launch_failed")
