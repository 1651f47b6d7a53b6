"""Delivers nudges by signal-with-start, and keeps a worker running if asked to."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from engines.engine import AgentGraphLike
from engines.ports import Bus
from engines.position import Position
from engines.steps.step import Steps
from engines.temporal.worker import NAME, build_worker
from engines.temporal.workflow import ConversationWorkflow, Start

log = logging.getLogger(__name__)

RETRY_SECONDS = 1
RPC_TIMEOUT = timedelta(seconds=3)
TASK_TIMEOUT = timedelta(seconds=3)


@dataclass(frozen=True, slots=True)
class TemporalOptions:
    address: str
    namespace: str
    task_queue: str
    turns_per_run: int
    concurrency: int
    drain_seconds: float
    with_worker: bool


async def connect(address: str, namespace: str) -> Client:
    """TLS and the API key come from the SDK's own settings, such as TEMPORAL_API_KEY."""
    config = ClientConfig.load_client_connect_config()
    config["target_host"], config["namespace"] = address, namespace
    return await Client.connect(**config)


async def _require_namespace(client: Client) -> None:
    """Asked first, because the SDK never clears up after a worker that finds it missing."""
    try:
        await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            raise


class TemporalEngine(AgentGraphLike):
    name = NAME
    needs_server = True
    sweep_grace = 2

    def __init__(self, steps: Steps, bus: Bus, options: TemporalOptions) -> None:
        super().__init__(bus)
        self._steps = steps
        self._options = options
        self._client: Client | None = None
        self._signals: set[asyncio.Task[None]] = set()
        self._complained = False

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            try:
                async with asyncio.timeout(RPC_TIMEOUT.total_seconds()):
                    # Anew each time: a worker that failed to start keeps its connection from taking another.
                    client = await connect(self._options.address, self._options.namespace)
                    await _require_namespace(client)
                self._client = client
                await (self._work(client, stop) if self._options.with_worker else stop.wait())
            except (RuntimeError, TimeoutError, RPCError) as error:
                self._client = None
                self._complain(error)
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), RETRY_SECONDS)
        await asyncio.gather(*self._signals)

    async def reachable(self) -> bool:
        if self._client is None:
            return False
        try:
            return await self._client.service_client.check_health(timeout=RPC_TIMEOUT)
        except RPCError:
            return False

    def invoke(self, conversation_id: str) -> None:
        if self._client:
            task = asyncio.create_task(self._signal(self._client, conversation_id))
            self._signals.add(task)
            task.add_done_callback(self._signals.discard)

    async def _signal(self, client: Client, conversation_id: str) -> None:
        try:
            await client.start_workflow(
                ConversationWorkflow.run,
                Start(Position(conversation_id), self._options.turns_per_run),
                id=conversation_id,
                task_queue=self._options.task_queue,
                task_timeout=TASK_TIMEOUT,
                start_signal="nudge",
                rpc_timeout=RPC_TIMEOUT,
            )
        except RPCError as error:
            self._complain(error)
        else:
            self._complained = False

    async def _work(self, client: Client, stop: asyncio.Event) -> None:
        options = self._options
        worker = build_worker(
            client, self._steps, options.task_queue, options.concurrency, options.drain_seconds
        )
        running, stopping = asyncio.create_task(worker.run()), asyncio.create_task(stop.wait())
        await asyncio.wait([running, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        if running.done():
            return running.result()
        # With the server down, the worker would try for ever to report its last steps.
        shutdown = asyncio.create_task(worker.shutdown())
        await asyncio.wait([running, shutdown], timeout=options.drain_seconds + RPC_TIMEOUT.total_seconds())
        return None

    def _complain(self, error: Exception) -> None:
        if not self._complained:
            address = self._options.address
            log.warning(
                "Temporal at %s (TEMPORAL_ADDRESS) is not usable; turns wait for it. %r", address, error
            )
        self._complained = True
