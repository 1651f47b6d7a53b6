"""Paces a loop that polls a table which is usually empty."""

import asyncio
import time
from contextlib import suppress

from engines import background

IDLE_SECONDS = 5
"""The longest that an idle loop takes to find a row that another process wrote."""
COMMIT_SECONDS = 2
"""How long a row may take to become visible after `expect` is called in its transaction."""


class PollTimer:
    """Sleeps for `seconds` while a row is expected, and otherwise for `IDLE_SECONDS`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._busy_until = 0.0
        self._wake = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def expect(self, due_in: float = 0) -> None:
        """Poll often until a row that falls due in so many seconds has been seen. Any thread may call it."""
        now = time.monotonic()
        was_idle = self._busy_until <= now
        self._busy_until = max(self._busy_until, now + due_in + COMMIT_SECONDS)
        if was_idle and self._loop:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._wake.set)

    async def sleep(self) -> None:
        self._loop = asyncio.get_running_loop()
        busy = time.monotonic() < self._busy_until
        await background.sleep(self._seconds if busy else IDLE_SECONDS, self._wake)
