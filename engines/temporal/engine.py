"""Delivers nudges by signal-with-start, and keeps a worker running if asked to."""

import asyncio
from functools import partial

from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from engines import background
from engines.engine import AgentGraphLike, EngineContext
from engines.position import Position
from engines.temporal import search
from engines.temporal.connection import CHECK_SECONDS, RPC_TIMEOUT, check, connect, explain
from engines.temporal.settings import TemporalSettings
from engines.temporal.worker import NAME, build_worker
from engines.temporal.workflow import HEARTBEAT_TIMEOUT, ConversationWorkflow, Start

MAX_SIGNALS = 2000
"""The most signals that may be on their way at once. Further conversations are left to the sweep."""
SIGNAL_SECONDS = 10
"""The time for one signal, with the SDK's own retries."""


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
        self._signals_under_way = 0
        self._signalling = True

    async def run(self, stop: asyncio.Event) -> None:
        await asyncio.gather(
            background.repeat(NAME, partial(self._connect, stop), stop=stop, longest_retry=1),
            background.repeat("temporal_check", self._check, CHECK_SECONDS, stop=stop),
        )
        await self._signals.wait()

    async def reachable(self) -> bool:
        try:
            await self._check()
        except background.Outage:
            return False
        return self._client is not None

    def invoke(self, conversation_id: str, new: bool = False) -> None:
        if self._client and self._signals_under_way < MAX_SIGNALS:
            self._signals_under_way += 1
            self._signals.start("A signal to Temporal", self._signal(self._client, conversation_id, new))

    async def _check(self) -> None:
        try:
            if self._client:
                await check(self._client)
        except (TimeoutError, RPCError) as error:
            raise self._outage(error) from None

    async def _connect(self, stop: asyncio.Event) -> None:
        try:
            # Anew each time: a worker that failed to start keeps its connection from taking another.
            client = await connect(self._settings.temporal_address, self._settings.temporal_namespace)
            # First, since the SDK never clears up after a worker that finds its namespace missing.
            await check(client)
            self._client = client
            await (self._work(client, stop) if self._has_worker else stop.wait())
        except (RuntimeError, TimeoutError, RPCError) as error:
            self._client = None
            raise self._outage(error) from None

    async def _signal(self, client: Client, conversation_id: str, new: bool) -> None:
        try:
            async with asyncio.timeout(SIGNAL_SECONDS):
                await self._start_or_nudge(client, conversation_id, new)
        except (TimeoutError, RPCError) as error:
            # One line for an outage, however many conversations it holds up.
            if self._signalling:
                self._signalling = False
                raise self._outage(error) from None
        else:
            self._signalling = True
        finally:
            self._signals_under_way -= 1

    async def _start_or_nudge(self, client: Client, conversation_id: str, new: bool) -> None:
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
            await self._start_or_nudge(client, conversation_id, new=False)

    async def _work(self, client: Client, stop: asyncio.Event) -> None:
        searchable = self._settings.agent_search_attributes and await search.prepare(client)
        self._steps.leaving.discard(NAME)
        worker = build_worker(client, self._steps, self._settings, searchable)
        running, stopping = asyncio.create_task(worker.run()), asyncio.create_task(stop.wait())
        await asyncio.wait([running, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        if running.done():
            return running.result()
        # With the server down, the worker would try for ever to report its last steps.
        shutdown = asyncio.create_task(worker.shutdown())
        allowed = self._settings.agent_drain_seconds + RPC_TIMEOUT.total_seconds()
        self._steps.leaving.add(NAME)
        await asyncio.wait([running, shutdown], timeout=allowed)
        return None

    def _outage(self, error: Exception) -> background.Outage:
        where = f"Temporal at {self._settings.temporal_address} (TEMPORAL_ADDRESS)"
        return background.Outage(f"{where} is not usable; turns wait for it. {explain(error)}")
