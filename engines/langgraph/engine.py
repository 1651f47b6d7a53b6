"""Runs each conversation's turns through the graph, one after another, while this process holds the lock."""

import asyncio
import sys
from contextlib import suppress

from engines import background
from engines.engine import AgentGraphLike, EngineContext
from engines.langgraph.graph import build_graph
from engines.position import Position
from engines.steps.step import Steps

REGAIN_SECONDS = 5
"""How long a turn waits between two steps for a lost lock, before it is left to the next holder."""
LINGER_SECONDS = 5
LONG_WAIT_SECONDS = 60
"""A turn that waits longer than this for a run gives up its task. A report or the sweep brings it back."""


class LangGraphEngine(AgentGraphLike):
    name = "langgraph"
    needs_server = False
    sweep_grace = 0.1

    def __init__(self, context: EngineContext) -> None:
        self.bus = context.bus
        self._context = context
        self._scheduler = _Scheduler(context.steps)

    async def run(self, stop: asyncio.Event) -> None:
        tasks = background.Tasks()
        tasks.start(self.name, background.repeat(self.name, self._hold_lock, longest_retry=0.5))
        try:
            await stop.wait()
            await self._scheduler.drain(self._context.settings.agent_drain_seconds)
        finally:
            await self._scheduler.tasks.cancel()
            await tasks.cancel()

    async def reachable(self) -> bool:
        return self._scheduler.holding.is_set()

    def invoke(self, conversation_id: str, new: bool = False) -> None:
        self._scheduler.nudge(conversation_id)

    def is_eager(self) -> bool:
        return self._scheduler.takes_turns

    def needs_polling(self) -> bool:
        return self._context.lock.is_contested()

    async def _hold_lock(self) -> None:
        async with self._context.lock.held():
            self._scheduler.holding.set()
            try:
                for conversation_id in (await self._context.turns_in_flight()).values():
                    self._scheduler.nudge(conversation_id)
                await asyncio.Future()
            finally:
                self._scheduler.holding.clear()


class _LockLost(Exception):
    pass


class _Scheduler:
    """A task for each conversation that has work.

    No step starts without the lock, but one that has started goes on: its commit is fenced anyway.
    """

    def __init__(self, steps: Steps) -> None:
        self.tasks = background.Tasks()
        self.holding = asyncio.Event()
        self._steps = steps
        self._graph = build_graph(self._step, self._wait)
        self._nudges: dict[str, asyncio.Event] = {}
        self._waiting: set[str] = set()
        self._draining = False

    @property
    def takes_turns(self) -> bool:
        return self.holding.is_set() and not self._draining

    def nudge(self, conversation_id: str) -> None:
        if conversation_id not in self._nudges:
            if not self.takes_turns:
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
            while nudged.is_set() and self.takes_turns:
                nudged.clear()
                position = await self._steps.begin(conversation_id, LangGraphEngine.name)
                if position.is_routed:  # Around a user's own graph, ours would add only its cost.
                    position = await self._step(position)
                    if position.turn_id and position.delay:
                        position = await self._wait(position)
                while position.turn_id:
                    state = await self._graph.ainvoke(
                        {"position": position}, {"recursion_limit": sys.maxsize}
                    )
                    position = state["position"]
                # A later deadline is the sweep's to notice.
                if position.delay == 0:
                    nudged.set()
        except _LockLost:
            pass
        finally:
            del self._nudges[conversation_id]

    async def _step(self, position: Position) -> Position:
        if not (self.holding.is_set() or self._steps.is_unsaved(position)):
            with suppress(TimeoutError):
                await asyncio.wait_for(self.holding.wait(), REGAIN_SECONDS)
            if not self.holding.is_set():
                raise _LockLost
        return await self._steps.step(position, LangGraphEngine.name)

    async def _wait(self, position: Position) -> Position:
        nudged = self._nudges[position.conversation_id]
        is_long = "run" in position.waiting_for and (position.delay or 0) > LONG_WAIT_SECONDS
        self._waiting.add(position.conversation_id)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(nudged.wait(), LINGER_SECONDS if is_long else position.delay)
            if is_long and not nudged.is_set():
                return Position(position.conversation_id, delay=None)
            nudged.clear()
            return position
        finally:
            self._waiting.remove(position.conversation_id)
