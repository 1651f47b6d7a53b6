"""One look at Temporal, which starts nothing: who polls the task queue?"""

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from engines import clock
from engines.temporal.connection import RPC_TIMEOUT, check, connect, explain

STALE_SECONDS = 90
"""An idle worker polls anew each minute. The server lists a dead one for five."""


class Unusable(Exception):
    pass


class NoSuchNamespace(Unusable):
    pass


async def workers(address: str, namespace: str, task_queue: str) -> dict[str, float]:
    """The workers that take both workflows and steps, each with the seconds since it last polled."""
    try:
        client = await connect(address, namespace)
        await check(client)
        workflows = await pollers(client, task_queue, TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW)
        steps = await pollers(client, task_queue, TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY)
    except (RPCError, RuntimeError, TimeoutError) as error:
        missing = isinstance(error, RPCError) and error.status is RPCStatusCode.NOT_FOUND
        raise (NoSuchNamespace if missing else Unusable)(explain(error)) from None
    ages = {name: min(workflows[name], steps[name]) for name in sorted(workflows.keys() & steps.keys())}
    return {name: age for name, age in ages.items() if age < STALE_SECONDS}


async def pollers(client: Client, task_queue: str, kind: TaskQueueType.ValueType) -> dict[str, float]:
    """Whoever has polled for this kind of task, each with the seconds since then."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace, task_queue=TaskQueue(name=task_queue), task_queue_type=kind
    )
    answer = await client.workflow_service.describe_task_queue(request, timeout=RPC_TIMEOUT)
    return {each.identity: max(clock.now() - each.last_access_time.seconds, 0) for each in answer.pollers}
