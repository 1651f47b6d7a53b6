"""The seam between the service and an engine."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from engines.loop.events import Event, TurnChanged
from engines.ports import Bus
from engines.steps.step import Steps


class Lock(Protocol):
    """The store's engine lock, which one process holds at a time."""

    def held(self) -> AbstractAsyncContextManager[None]: ...

    def is_contested(self) -> bool:
        """Whether another process stands by for the lock."""


@dataclass(frozen=True)
class EngineContext:
    """What the service gives an engine."""

    steps: Steps
    bus: Bus
    settings: Any
    """The service's core settings. An engine declares those that it reads."""
    is_worker: bool
    """Whether this process is `orchestrator worker`."""
    lock: Lock
    turns_in_flight: Callable[[], Awaitable[Mapping[str, str]]]
    """This gives the conversation of each turn that this engine has begun."""


class AgentGraphLike(Protocol):
    """An engine runs the turns that the store holds. It is told only ids, and may be told the same twice."""

    name: str
    needs_server: bool
    """Whether the engine can be gone for good, so that another has to take its turns over."""
    sweep_grace: float
    """The seconds for which overdue work is left to the engine, before the sweep tells it again."""
    bus: Bus

    async def run(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set, then let running steps finish. This outlasts any server's outage."""

    async def reachable(self) -> bool:
        """Whether `invoke` would have an effect now."""

    def invoke(self, conversation_id: str, new: bool = False) -> None:
        """Have the conversation looked at. This never waits and never fails: the sweep repeats it.

        `new` is a hint that the conversation has only just been made.
        """

    def is_eager(self) -> bool:
        """Whether `invoke` would run a new conversation here and now, so that it can be stored as begun."""
        return False

    def needs_polling(self) -> bool:
        """Whether other processes accept turns that only the sweep can bring to this engine."""
        return False

    @asynccontextmanager
    async def stream(self, turn_id: str) -> AsyncIterator[asyncio.Queue[Event]]:
        events: asyncio.Queue[Event] = asyncio.Queue()
        async with self.bus.listen(turn_id, events.put_nowait):
            yield events

    def cancel(self, conversation_id: str, turn_id: str) -> None:
        """Interrupt a turn whose cancellation is stored, whether it is in a step or between two."""
        self.bus.publish(turn_id, TurnChanged(cancelled=True))
        self.invoke(conversation_id)
