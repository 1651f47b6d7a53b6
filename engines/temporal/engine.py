"""Delivers nudges by signal-with-start, and keeps a worker running if asked to."""

import asyncio
from datetime import timedelta
from functools import partial

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from engines import background
from engines.engine import AgentGraphLike, EngineContext
from engines.position import Position
from engines.temporal import search
from engines.temporal.settings import TemporalSettings
from engines.temporal.worker import NAME, build_worker
from engines.temporal.workflow import HEARTBEAT_TIMEOUT, ConversationWorkflow, Start

RPC_TIMEOUT = timedelta(seconds=3)


async def connect(address: str, namespace: str) -> Client:
    """Connect. TLS and the API key come from the SDK's own settings, such as TEMPORAL_API_KEY."""
    config = ClientConfig.load_client_connect_config()
    config["target_host"], config["namespace"] = address, namespace
    return await Client.connect(**config)


async def _require_namespace(client: Client) -> None:
    """Raise if the namespace is missing. The SDK never clears up after a worker that finds that out."""
    try:
        await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            raise


class TemporalEngine(AgentGraphLike):
    name = NAME
    needs_server = True
    sweep_grace = 2

    def __init__(self, context: EngineContext) -> None:
        self.bus = context.bus
        self._steps = context.steps
        self._settings: TemporalSettings = context.settings
        # While this engine only drains, nothing says that any other worker is left.
        draining = self._settings.agent_engine != NAME
        self._has_worker = context.is_worker or self._settings.agent_embedded_worker or draining
        self._client: Client | None = None
        self._signals = background.Tasks()
        self._signalling = True

    async def run(self, stop: asyncio.Event) -> None:
        await background.repeat(NAME, partial(self._connect, stop), stop=stop, longest_retry=1)
        await self._signals.wait()

    async def reachable(self) -> bool:
        if self._client is None:
            return False
        try:
            return await self._client.service_client.check_health(timeout=RPC_TIMEOUT)
        except RPCError:
            return False

    def invoke(self, conversation_id: str, new: bool = False) -> None:
        if self._client:
            self._signals.start("A signal to Temporal", self._signal(self._client, conversation_id, new))

    async def _connect(self, stop: asyncio.Event) -> None:
        settings = self._settings
        try:
            async with asyncio.timeout(RPC_TIMEOUT.total_seconds()):
                # Anew each time: a worker that failed to start keeps its connection from taking another.
                client = await connect(settings.temporal_address, settings.temporal_namespace)
                await _require_namespace(client)
            self._client = client
            await (self._work(client, stop) if self._has_worker else stop.wait())
        except (RuntimeError, TimeoutError, RPCError) as error:
            self._client = None
            raise self._outage(error) from None

    async def _signal(self, client: Client, conversation_id: str, new: bool) -> None:
        try:
            await client.start_workflow(
                ConversationWorkflow.run,
                Start(Position(conversation_id), self._settings.agent_turns_per_run),
                id=conversation_id,
                task_queue=self._settings.task_queue,
                task_timeout=HEARTBEAT_TIMEOUT,
                # A plain start can hand the first task straight to this process's worker. A signal cannot.
                start_signal=None if new else "nudge",
                request_eager_start=new,
                rpc_timeout=RPC_TIMEOUT,
            )
        except WorkflowAlreadyStartedError:
            await self._signal(client, conversation_id, new=False)
        except RPCError as error:
            # One line for an outage, however many conversations it holds up.
            if self._signalling:
                self._signalling = False
                raise self._outage(error) from None
        else:
            self._signalling = True

    async def _work(self, client: Client, stop: asyncio.Event) -> None:
        searchable = self._settings.agent_search_attributes and await search.prepare(client)
        worker = build_worker(client, self._steps, self._settings, searchable)
        running, stopping = asyncio.create_task(worker.run()), asyncio.create_task(stop.wait())
        await asyncio.wait([running, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        if running.done():
            return running.result()
        # With the server down, the worker would try for ever to report its last steps.
        shutdown = asyncio.create_task(worker.shutdown())
        allowed = self._settings.agent_drain_seconds + RPC_TIMEOUT.total_seconds()
        await asyncio.wait([running, shutdown], timeout=allowed)
        return None

    def _outage(self, error: Exception) -> background.Outage:
        where = f"Temporal at {self._settings.temporal_address} (TEMPORAL_ADDRESS)"
        return background.Outage(f"{where} is not usable; turns wait for it. {error!r}")
