"""Runs each conversation's turns through the graph, one after another, while this process holds the lock."""

import asyncio
import sys
from contextlib import suppress

from engines import background
from engines.engine import AgentGraphLike, EngineContext
from engines.langgraph.graph import build_graph
from engines.position import Position
from engines.steps.step import Steps


class LangGraphEngine(AgentGraphLike):
    name = "langgraph"
    needs_server = False
    sweep_grace = 0.1

    def __init__(self, context: EngineContext) -> None:
        self.bus = context.bus
        self._context = context
        self._scheduler: _Scheduler | None = None

    async def run(self, stop: asyncio.Event) -> None:
        tasks = background.Tasks()
        tasks.start(self.name, background.repeat(self.name, self._work))
        try:
            await stop.wait()
            if self._scheduler:
                await self._scheduler.drain(self._context.settings.agent_drain_seconds)
        finally:
            await tasks.cancel()

    async def reachable(self) -> bool:
        return self._scheduler is not None

    def invoke(self, conversation_id: str, new: bool = False) -> None:
        if self._scheduler:
            self._scheduler.nudge(conversation_id)

    def needs_polling(self) -> bool:
        return self._context.lock.is_contested()

    async def _work(self) -> None:
        async with self._context.lock.held():
            in_flight = await self._context.turns_in_flight()
            self._scheduler = scheduler = _Scheduler(self._context.steps)
            try:
                for conversation_id in in_flight.values():
                    scheduler.nudge(conversation_id)
                await asyncio.Future()
            finally:
                self._scheduler = None
                await scheduler.tasks.cancel()


class _Scheduler:
    """A task for each conversation that has work, for as long as the lock is held."""

    def __init__(self, steps: Steps) -> None:
        self.tasks = background.Tasks()
        self._steps = steps
        self._graph = build_graph(self._step, self._wait)
        self._nudges: dict[str, asyncio.Event] = {}
        self._waiting: set[str] = set()
        self._draining = False

    def nudge(self, conversation_id: str) -> None:
        if conversation_id not in self._nudges:
            if self._draining:
                return
            self._nudges[conversation_id] = asyncio.Event()
            self.tasks.start(f"Conversation {conversation_id}", self._drive(conversation_id))
        self._nudges[conversation_id].set()

    async def drain(self, seconds: float) -> None:
        """Begin no more turns, and give those that are in a step the time to finish."""
        self._draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._nudges.keys() - self._waiting:
                    await asyncio.sleep(0.05)

    async def _drive(self, conversation_id: str) -> None:
        nudged = self._nudges[conversation_id]
        try:
            while nudged.is_set() and not self._draining:
                nudged.clear()
                position = await self._steps.begin(conversation_id, LangGraphEngine.name)
                while position.turn_id:
                    state = await self._graph.ainvoke(
                        {"position": position}, {"recursion_limit": sys.maxsize}
                    )
                    position = state["position"]
                # A later deadline is the sweep's to notice.
                if position.delay == 0:
                    nudged.set()
        finally:
            del self._nudges[conversation_id]

    async def _step(self, position: Position) -> Position:
        return await self._steps.step(position, LangGraphEngine.name)

    async def _wait(self, position: Position) -> None:
        self._waiting.add(position.conversation_id)
        try:
            await background.sleep(position.delay, self._nudges[position.conversation_id])
        finally:
            self._waiting.remove(position.conversation_id)
