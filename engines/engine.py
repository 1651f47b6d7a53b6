"""The seam between the service and an engine."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from engines.loop.events import Event, TurnChanged
from engines.ports import Bus


class AgentGraphLike(ABC):
    """Runs the turns that the store holds. It is told only ids, and may be told the same twice."""

    name: str
    needs_server: bool
    """Whether it can be gone for good, so that another engine has to take its turns over."""
    sweep_grace: float
    """How long overdue work is left to the engine before it is told again."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    @abstractmethod
    async def run(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set, then let running steps finish. It outlasts any server's outage."""

    @abstractmethod
    async def reachable(self) -> bool:
        """Whether `invoke` would have an effect now."""

    @abstractmethod
    def invoke(self, conversation_id: str) -> None:
        """Have the conversation looked at. This never waits and never fails: the sweep repeats it."""

    @asynccontextmanager
    async def stream(self, turn_id: str) -> AsyncIterator[asyncio.Queue[Event]]:
        events: asyncio.Queue[Event] = asyncio.Queue()
        async with self._bus.listen(turn_id, events.put_nowait):
            yield events

    def cancel(self, conversation_id: str, turn_id: str) -> None:
        """Interrupt a turn whose cancellation is stored, whether it is in a step or between two."""
        self._bus.publish(turn_id, TurnChanged(cancelled=True))
        self.invoke(conversation_id)
