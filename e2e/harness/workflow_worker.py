"""A team's own Temporal worker, which knows nothing of the orchestrator. It runs in a thread of the tests."""

import asyncio
import threading
from collections import Counter
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from e2e.harness.catalog import tool
from e2e.harness.waiting import eventually, unique


@workflow.defn
class Ship:
    """Records its `label` once, then does as its other arguments say."""

    released = False

    @workflow.run
    async def run(self, order: dict):
        if not order.get("continued"):
            await workflow.execute_activity(
                "record",
                order,
                start_to_close_timeout=timedelta(seconds=60),
                retry_policy=RetryPolicy(maximum_attempts=1),
            )
            if order.get("again"):
                retries = RetryPolicy(timedelta(seconds=0.1))
                workflow.continue_as_new(order | {"continued": True}, retry_policy=retries)
        elif workflow.info().attempt == 1:
            raise ApplicationError("The first attempt fails.")
        if order.get("wait"):
            await workflow.wait_condition(lambda: self.released)
        if "fail" in order:
            raise ApplicationError(order["fail"], type="OutOfStock")
        return b"\xff" if order.get("bytes") else order.get("result", "shipped")

    @workflow.signal
    def release(self) -> None:
        self.released = True


class ShippingWorker:
    def __init__(self, address: str):
        self.task_queue = unique("shipping")
        self.orders: list[tuple[str, dict]] = []
        """The workflow id and the argument of each workflow that has run."""
        self._address = address
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def tool(self, name: str, workflow: str = "Ship", task_queue: str | None = None, **spec) -> dict:
        temporal = {"workflow": workflow, "taskQueue": task_queue or self.task_queue}
        return tool(name, **{"temporal": temporal, "parameters": {"type": "object"}, **spec})

    def id_of(self, label: str) -> str:
        """The id of the workflow with this label, once it has run."""
        return eventually(lambda: [id for id, order in self.orders if order.get("label") == label], label)[0]

    def labels(self) -> Counter[str]:
        return Counter(order.get("label") for _, order in self.orders)

    def status(self, workflow_id: str) -> str:
        return self.call(workflow_id, "describe").status.name

    def call(self, workflow_id: str, method: str, *arguments, **options):
        """Calls a method of the workflow's handle."""
        return self._run(
            getattr(self._client.get_workflow_handle(workflow_id), method)(*arguments, **options)
        )

    def __enter__(self) -> "ShippingWorker":
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_: object) -> None:
        self._run(self._worker.shutdown())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    async def _start(self) -> None:
        @activity.defn
        async def record(order: dict) -> None:
            self.orders.append((activity.info().workflow_id, order))
            if "jam" in order:
                raise OSError(order["jam"])

        self._client = await Client.connect(self._address)
        self._worker = Worker(
            self._client,
            task_queue=self.task_queue,
            workflows=[Ship],
            activities=[record],
            build_id="shipping",
            workflow_runner=UnsandboxedWorkflowRunner(),
        )
        self._running = asyncio.create_task(self._worker.run())
