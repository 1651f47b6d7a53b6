"""Shows the status lines that users' code reports, from any thread, to whoever is watching its turn."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Self

from engines.loop.runs import Run
from engines.loop.values import storable
from engines.ports import StoreUnavailable
from orchestrator.runners.contract import RunnerContext
from orchestrator.runners.narration import Narrator

MAX_LINES_AT_ONCE = 20
"""The lines that are shown for each pause. Of any more, the oldest are dropped."""
PAUSE_SECONDS = 0.1


class ProgressReporter:
    def __init__(self, context: RunnerContext, run: Run) -> None:
        self._narrator = Narrator(context.bus, context.secrets, pass_on=True)
        self._run = run
        self._loop = asyncio.get_running_loop()
        self._lines: deque[str] = deque(maxlen=MAX_LINES_AT_ONCE)
        self._showing: asyncio.Task[None] | None = None
        self._is_due = False
        self._ended = asyncio.Event()

    def report(self, text: str) -> None:
        """Take a line. This never blocks, and does nothing once the run has ended."""
        self._lines.append(str.__str__(str(text)))
        if not (self._is_due or self._ended.is_set()):
            self._is_due = True
            self._loop.call_soon_threadsafe(self._start)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        """Show the lines that are left, so that none comes after the result."""
        self._ended.set()
        if self._showing and error:
            self._showing.cancel()
        elif self._showing:
            await self._showing
        if not error:
            await self._show()

    def _start(self) -> None:
        if not self._ended.is_set():
            self._showing = self._loop.create_task(self._show_and_pause())

    async def _show_and_pause(self) -> None:
        await self._show()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), PAUSE_SECONDS)
        self._is_due = False
        if self._lines:
            self._is_due = True
            self._start()

    async def _show(self) -> None:
        for line in [self._lines.popleft() for _ in range(len(self._lines))]:
            with suppress(StoreUnavailable):  # A line that cannot be masked is not shown.
                await self._narrator.status(self._run, storable(line))
