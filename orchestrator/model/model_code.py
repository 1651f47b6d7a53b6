"""Runs a chat model's code off the service's loop: all of a factory's model, and any that is not async."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar

from langchain_core.messages import AIMessage

from orchestrator.catalog.sharing import modules_used
from orchestrator.catalog.threads import UserLoop, UserThreads, loop_for
from orchestrator.model.endpoints import Endpoint

T = TypeVar("T")
Emit = Callable[[AIMessage], None]

MAX_LEFT_BEHIND = 256
"""The threads that one model's timed-out and cancelled calls may hold before its new calls fail."""
OVERDUE_SECONDS = 120
"""New calls fail at once while the model's loop is blocked with a call as old as this."""


class _Abandoned(Exception):
    """Nobody reads the stream any more."""


class ModelCode:
    def __init__(self, endpoint: Endpoint) -> None:
        self.threads = UserThreads()
        # Tools have their own import of a folder, so only an installed package can be shared with them.
        used = modules_used(endpoint.folder, endpoint.factory) if endpoint.factory else set()
        self._modules = {name if name.isidentifier() else f"model:{name}" for name in used}

    def check_room(self) -> None:
        if (left := self.threads.left_behind) >= MAX_LEFT_BEHIND:
            raise RuntimeError(f"{left} of its timed-out or cancelled calls are still running.")

    async def call_async(self, function: Callable[[], Awaitable[T]]) -> T:
        return await self.threads.call_on(self._loop, function, time.monotonic() + OVERDUE_SECONDS)

    def stream(self, start: Callable[[], Iterator[AIMessage]]) -> AsyncGenerator[AIMessage, None]:
        def pump(emit: Emit) -> None:
            for chunk in start():
                emit(chunk)

        return _relayed(partial(self.threads.call, pump))

    def astream(self, start: Callable[[], AsyncIterator[AIMessage]]) -> AsyncGenerator[AIMessage, None]:
        async def pump(emit: Emit) -> None:
            async for chunk in start():
                emit(chunk)

        return _relayed(lambda emit: self.call_async(partial(pump, emit)))

    @cached_property
    def _loop(self) -> UserLoop:
        return loop_for(self._modules)


async def _relayed(pump: Callable[[Emit], Coroutine[Any, Any, None]]) -> AsyncGenerator[AIMessage, None]:
    """The chunks that `pump` emits in another thread."""
    loop, abandoned = asyncio.get_running_loop(), threading.Event()
    arrived: asyncio.Queue[AIMessage | None] = asyncio.Queue()

    def emit(chunk: AIMessage) -> None:
        if abandoned.is_set():
            raise _Abandoned
        loop.call_soon_threadsafe(arrived.put_nowait, chunk)

    pumping = asyncio.create_task(pump(emit))
    pumping.add_done_callback(lambda _: arrived.put_nowait(None))
    try:
        while (chunk := await arrived.get()) is not None:
            yield chunk
        await pumping
    finally:
        abandoned.set()
        pumping.cancel()
