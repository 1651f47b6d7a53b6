"""Carries a graph's text and status lines, in order, from its own threads to those who watch its turn."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from engines.loop.runs import Run
from engines.ports import Bus
from orchestrator.runners.contract import Secrets
from orchestrator.runners.narration import Narrator


class Speaker:
    def __init__(self, bus: Bus, secrets: Secrets, run: Run) -> None:
        self._run, self._narrator = run, Narrator(bus, secrets, pass_on=True)
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[Callable[[], Awaitable[None]] | None] = asyncio.Queue()
        self._task = asyncio.create_task(self._speak())

    def write(self, text: str, begins_message: bool) -> None:
        self._put(partial(self._narrator.write, self._run, text, begins_message=begins_message))

    def status(self, text: str) -> None:
        self._put(partial(self._narrator.status, self._run, text))

    async def finish(self) -> None:
        """Wait until all that was written has gone out, so that none of it follows the reply."""
        self._queue.put_nowait(None)
        await self._task

    def close(self) -> None:
        self._task.cancel()

    def _put(self, work: Callable[[], Awaitable[None]]) -> None:
        if not self._task.done():
            self._loop.call_soon_threadsafe(self._queue.put_nowait, work)

    async def _speak(self) -> None:
        while work := await self._queue.get():
            await work()
        await self._narrator.flush(self._run)
