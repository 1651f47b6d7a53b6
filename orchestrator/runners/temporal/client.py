"""The calls to Temporal. Each has a deadline, and raises `Outage` unless it gets an answer."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import HistoryEventFilterType, TaskQueueType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryRequest as HistoryRequest
from temporalio.api.workflowservice.v1 import ListWorkflowExecutionsRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from engines.background import Outage
from engines.loop.runs import RunState
from engines.loop.values import Json, Outcome
from engines.temporal.connection import check, connect, explain
from engines.temporal.probe import STALE_SECONDS, pollers
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.temporal import WorkflowTool
from orchestrator.runners.temporal.outcomes import cause_of, outcome_of

CALL_SECONDS = 5
FIRST_EVENTS = 100
MOST_LISTED = 1000
_REFUSED = RPCStatusCode.INVALID_ARGUMENT, RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED
_TOO_LARGE = "larger than max"


class WorkflowClient:
    """One connection for all runs. A workflow is named by its id alone, which means its latest run."""

    def __init__(self, address: str, namespace: str) -> None:
        self._address = address
        self._namespace = namespace
        self._client: Client | None = None
        self._connecting = asyncio.Lock()

    async def check(self) -> None:
        async with self._calling() as client:
            await check(client)

    async def start(self, run_id: str, tool: WorkflowTool, arguments: Json) -> None:
        """Start the workflow, unless its id was ever used. Raises `LaunchRefused` if Temporal says no."""
        async with self._calling() as client:
            try:
                await client.start_workflow(
                    tool.temporal.workflow,
                    arguments,
                    id=run_id,
                    task_queue=tool.temporal.task_queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    static_summary=tool.name,
                    rpc_timeout=timedelta(seconds=CALL_SECONDS),
                )
            except WorkflowAlreadyStartedError:
                pass
            except RPCError as error:
                if error.status in _REFUSED or _TOO_LARGE in error.message:
                    raise LaunchRefused(f"Temporal refused to start the workflow: {explain(error)}") from None
                raise

    async def outcome(self, run_id: str, wait: float = 0) -> Outcome | RunState:
        """How the workflow ended, within `wait` seconds. Otherwise ELSEWHERE, or NOT_STARTED if unknown."""
        request = self._history(run_id)
        request.history_event_filter_type = HistoryEventFilterType.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT
        request.wait_new_event = True
        async with self._calling() as client:
            try:
                # The server holds a request for the last event until there is one, whatever it is told.
                if not wait:
                    latest = await client.get_workflow_handle(run_id).describe()
                    if latest.close_time is None:
                        return RunState.ELSEWHERE
                    request.execution.run_id = latest.run_id
                async with asyncio.timeout(wait or None):
                    answer = await client.workflow_service.get_workflow_execution_history(request)
            except TimeoutError:
                return RunState.ELSEWHERE
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:
                    raise
                await check(client)  # A missing namespace has the same status.
                return RunState.NOT_STARTED
        return next(filter(None, map(outcome_of, answer.history.events)), RunState.ELSEWHERE)

    async def hindrance(self, run_id: str) -> str | None:
        """What keeps every worker from the workflow: "" if it only waits its turn, None if one has run it."""
        async with self._calling() as client:
            answer = await client.workflow_service.get_workflow_execution_history(self._history(run_id))
        events = list(answer.history.events)
        started = events[0].workflow_execution_started_event_attributes
        if answer.next_page_token or started.continued_execution_run_id or _tasks(events, "completed"):
            return None
        queue = started.task_queue.name
        if failed := _tasks(events, "failed"):
            cause = cause_of(failed[-1].workflow_task_failed_event_attributes.failure)
            return f'The worker on the task queue "{queue}" cannot run it: {cause}'
        return "" if await self.has_worker(queue) else f'No worker polls the task queue "{queue}".'

    async def has_worker(self, task_queue: str) -> bool:
        async with self._calling() as client:
            ages = await pollers(client, task_queue, TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW)
        return any(age < STALE_SECONDS for age in ages.values())

    async def cancel(self, run_id: str) -> None:
        async with self._calling() as client:
            try:
                await client.get_workflow_handle(run_id).cancel()
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:  # It has just closed.
                    raise

    async def terminate(self, run_id: str, reason: str) -> None:
        async with self._calling() as client:
            await client.get_workflow_handle(run_id).terminate(reason=reason)

    async def closed_since(self, moment: float) -> set[tuple[str, str]]:
        """The workflow id and run id of tools' workflows that closed lately. Temporal's index may lag."""
        since = datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")
        # In a SQL index, a running workflow has a close time too, far in the future.
        query = f"WorkflowId STARTS_WITH 'run-' AND CloseTime > '{since}' AND ExecutionStatus != 'Running'"
        request = ListWorkflowExecutionsRequest(namespace=self._namespace, query=query, page_size=MOST_LISTED)
        async with self._calling() as client:
            answer = await client.workflow_service.list_workflow_executions(request)
        return {(each.execution.workflow_id, each.execution.run_id) for each in answer.executions}

    def _history(self, run_id: str) -> HistoryRequest:
        execution = WorkflowExecution(workflow_id=run_id)
        return HistoryRequest(
            namespace=self._namespace, execution=execution, maximum_page_size=FIRST_EVENTS, skip_archival=True
        )

    @asynccontextmanager
    async def _calling(self) -> AsyncIterator[Client]:
        try:
            async with asyncio.timeout(CALL_SECONDS):
                async with self._connecting:
                    self._client = self._client or await connect(self._address, self._namespace)
                yield self._client
        except (RPCError, RuntimeError, TimeoutError) as error:
            where = f"Temporal at {self._address} (TEMPORAL_ADDRESS)"
            raise Outage(f"{where} is not usable for workflow tools. {explain(error)}") from None


def _tasks(events: list[HistoryEvent], ending: str) -> list[HistoryEvent]:
    """The events that end a workflow task in this way."""
    return [
        each for each in events if each.WhichOneof("attributes") == f"workflow_task_{ending}_event_attributes"
    ]
