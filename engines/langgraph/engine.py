"""Runs each conversation's turns as graph threads, one after another, while this process holds the lock."""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from contextvars import Context

from langchain_core.runnables import RunnableConfig

from engines.engine import AgentGraphLike
from engines.langgraph.checkpoints import Checkpoints
from engines.langgraph.graph import State, TurnGraph, build_graph, position_of, state_of
from engines.ports import Bus
from engines.position import Position
from engines.steps.step import Steps

log = logging.getLogger(__name__)

RETRY_SECONDS = 1


class LangGraphEngine(AgentGraphLike):
    name = "langgraph"
    needs_server = False
    sweep_grace = 0.1

    def __init__(
        self,
        steps: Steps,
        bus: Bus,
        acquire: Callable[[], AbstractAsyncContextManager[Checkpoints]],
        turns_in_flight: Callable[[], Awaitable[Mapping[str, str]]],
        drain_seconds: float,
    ) -> None:
        """`acquire` waits for the store's lock, and then opens the checkpointer.

        `turns_in_flight` gives the conversation of each turn that this engine has begun.
        """
        super().__init__(bus)
        self._steps = steps
        self._acquire = acquire
        self._turns_in_flight = turns_in_flight
        self._drain_seconds = drain_seconds
        self._shift: _Scheduler | None = None

    async def run(self, stop: asyncio.Event) -> None:
        working = asyncio.create_task(self._keep_working())
        try:
            await stop.wait()
            if self._shift:
                await self._shift.drain(self._drain_seconds)
        finally:
            working.cancel()
            await asyncio.wait([working])

    async def reachable(self) -> bool:
        return self._shift is not None

    def invoke(self, conversation_id: str) -> None:
        if self._shift:
            self._shift.nudge(conversation_id)

    async def _keep_working(self) -> None:
        while True:
            try:
                async with self._acquire() as checkpoints:
                    await self._work(checkpoints)
            except Exception as error:
                log.warning("The langgraph engine lost its lock or checkpointer (%r). Starting again.", error)
            await asyncio.sleep(RETRY_SECONDS)

    async def _work(self, checkpoints: Checkpoints) -> None:
        in_flight = await self._turns_in_flight()
        # Left by a crash between a turn's end and the deletion of its thread.
        for thread in checkpoints.threads - set(in_flight):
            await checkpoints.saver.adelete_thread(thread)
        try:
            async with asyncio.TaskGroup() as group:
                self._shift = _Scheduler(self._steps, checkpoints, group)
                for conversation_id in in_flight.values():
                    self._shift.nudge(conversation_id)
                await asyncio.Event().wait()
        finally:
            self._shift = None


class _Scheduler:
    """The time for which the lock is held. A fault in any conversation's task ends it for all."""

    def __init__(self, steps: Steps, checkpoints: Checkpoints, group: asyncio.TaskGroup) -> None:
        self._steps = steps
        self._checkpoints = checkpoints
        self._group = group
        self._graph: TurnGraph = build_graph(self._step, self._pause, checkpoints.saver)
        self._nudges: dict[str, asyncio.Event] = {}
        self._paused: set[str] = set()
        self._draining = False

    def nudge(self, conversation_id: str) -> None:
        if conversation_id not in self._nudges:
            if self._draining:
                return
            driving = self._drive(conversation_id)
            try:
                # A fresh context: the task outlives the request that happened to start it.
                self._group.create_task(driving, context=Context())
            except RuntimeError:  # the shift is ending
                driving.close()
                return
            self._nudges[conversation_id] = asyncio.Event()
        self._nudges[conversation_id].set()

    async def drain(self, seconds: float) -> None:
        """Begin no more turns, and give those that are in a step the time to finish."""
        self._draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._nudges.keys() - self._paused:
                    await asyncio.sleep(0.05)

    async def _drive(self, conversation_id: str) -> None:
        nudged = self._nudges[conversation_id]
        try:
            while nudged.is_set() and not self._draining:
                nudged.clear()
                position = await self._steps.begin(conversation_id, LangGraphEngine.name)
                if position.turn_id:
                    position = await self._run_turn(position, position.turn_id)
                # A later deadline is the sweep's to notice.
                if position.delay == 0:
                    nudged.set()
        finally:
            del self._nudges[conversation_id]

    async def _run_turn(self, position: Position, turn_id: str) -> Position:
        config: RunnableConfig = {"configurable": {"thread_id": turn_id}, "recursion_limit": sys.maxsize}
        given = state_of(position)
        if resuming := turn_id in self._checkpoints.threads:
            self._checkpoints.threads.remove(turn_id)
            # Whatever it was paused for may have happened while nobody was here to be told.
            self._nudges[position.conversation_id].set()
        state = await self._graph.ainvoke(None if resuming else given, config, durability="sync")
        await self._checkpoints.saver.adelete_thread(turn_id)
        return position_of(State(position=state["position"]))

    async def _step(self, position: Position) -> Position:
        return await self._steps.advance(position, LangGraphEngine.name)

    async def _pause(self, position: Position) -> None:
        nudged = self._nudges[position.conversation_id]
        self._paused.add(position.conversation_id)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(position.delay):
                    await nudged.wait()
        finally:
            self._paused.remove(position.conversation_id)
        nudged.clear()
