"""What `current_run()` gives to users' code, in a python tool or in a graph."""

import asyncio
import copy
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from functools import partial
from typing import Self

from engines.loop.runs import Run
from engines.loop.values import FileRef, storable
from engines.ports import StoreUnavailable
from orchestrator.runners.contract import RunnerContext, tool_data_dir
from orchestrator.runners.narration import Narrator
from orchestrator.tools import Attachment, ToolError, ToolRun, running

MAX_LINES_AT_ONCE = 20
"""The lines that are shown for each pause. Of any more, the oldest are dropped."""
PAUSE_SECONDS = 0.1


@asynccontextmanager
async def as_current_run(context: RunnerContext, run: Run, secrets: Mapping[str, str]) -> AsyncIterator[None]:
    """Make this the task's current run. Its progress is shown until the block ends."""
    caller, folder = run.caller, tool_data_dir(context.data_dir)
    files = tuple(Attachment(**asdict(file), read=partial(_read, context, run, file)) for file in run.files)
    async with ProgressReporter(context, run) as reporter:
        # The stored metadata goes to other runs later, so the code gets its own.
        request = run.session_id, copy.deepcopy(run.metadata), reporter.report
        running.set(ToolRun(run.id, caller.subject, caller.roles, folder, secrets, *request, files))
        yield


def _read(context: RunnerContext, run: Run, file: FileRef) -> bytes:
    try:
        content = context.files.read_input(run, file) if context.files else None
    except StoreUnavailable:
        raise ToolError(f"The database could not be reached for the file {file.name!r}.") from None
    if content is None:
        raise ToolError(f"The file {file.name!r} has been deleted.")
    return content


class ProgressReporter:
    """Shows the status lines that the code reports, from any thread, to whoever is watching its turn."""

    def __init__(self, context: RunnerContext, run: Run) -> None:
        self._narrator = Narrator(context.bus, context.secrets, pass_on=True)
        self.run = run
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
                await self._narrator.status(self.run, storable(line))
