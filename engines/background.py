"""Background work: `repeat` is the one retry loop, and `Tasks` holds what no request waits for."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import Context
from typing import Any, TypeVar

from engines.ports import StoreUnavailable

log = logging.getLogger(__name__)
T = TypeVar("T")

FIRST_RETRY_SECONDS = 0.25
STEADY_SECONDS = 10
"""Work that never returns, such as a watch, has recovered once it has run for this long."""
FORGET_SECONDS = 60
"""After this long, its next failure is a new one. A server that hangs fails sooner."""

_failing_until: dict[str, float] = {}


class Outage(Exception):
    """Another system is down. The message is logged as it stands, with no traceback."""


def health() -> dict[str, bool]:
    """Each loop of this process, by name, and whether it is working."""
    return {name: until < time.monotonic() for name, until in _failing_until.items()}


async def repeat(
    name: str,
    work: Callable[[], Awaitable[float | None]],
    every: float = 0,
    *,
    wake: asyncio.Event | None = None,
    stop: asyncio.Event | None = None,
    longest_retry: float = 2,
) -> None:
    """Run `work` again after `every` seconds, or as many as it returns, or `wake`; until `stop` or a cancel.

    After a failure the pause doubles, up to `longest_retry`. The same failure is logged only once in a row.
    """
    retry, last = 0.0, None
    _failing_until[name] = 0
    try:
        while not (stop and stop.is_set()):
            began = time.monotonic()
            try:
                pause = await work()
                pause = every if pause is None else pause
                if last:
                    log.info("%s works again.", name)
                retry, last, _failing_until[name] = 0, None, 0
            except Exception as error:
                if time.monotonic() - began > FORGET_SECONDS:
                    retry, last = 0, None
                if (cause := str(error) if isinstance(error, Outage) else type(error).__name__) != last:
                    _log_failure(name, error)
                retry, last = min(retry * 2 or FIRST_RETRY_SECONDS, longest_retry), cause
                # Jitter, so that processes which lost a server together do not return together.
                pause = max(every, retry * random.uniform(0.5, 1))
                _failing_until[name] = time.monotonic() + pause + STEADY_SECONDS
            await (_wait(stop, pause) if stop else sleep(pause, wake))
    finally:
        _failing_until.pop(name, None)


async def sleep(seconds: float | None, wake: asyncio.Event | None) -> None:
    """Sleep until the time is up or `wake` is set, and clear it."""
    if wake is None:
        return await asyncio.sleep(seconds or 0)
    await _wait(wake, seconds)
    return wake.clear()


async def _wait(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class Tasks:
    """A set of tasks that outlive their caller. A failure is logged, and ends no other task."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, name: str, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        # A fresh context, or the task would keep the trace and the log fields of whoever started it.
        task = asyncio.create_task(work, name=name, context=Context())
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    async def wait(self, seconds: float | None = None) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=seconds)

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await self.wait(5)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.remove(task)
        if not task.cancelled() and (error := task.exception()):
            _log_failure(task.get_name(), error)


def _log_failure(name: str, error: BaseException) -> None:
    if isinstance(error, StoreUnavailable):
        log.warning("%s cannot reach the database.", name)
    elif isinstance(error, Outage):
        log.warning("%s", error)
    else:
        log.error("%s failed.", name, exc_info=error)
