"""Lets a graph's code, on any thread or event loop, use the database, which belongs to the service's loop."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Sequence
from concurrent import futures
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection

from engines.ports import StoreUnavailable
from orchestrator.store.database import Database, outlasting_an_outage

T = TypeVar("T")
Guard = Callable[[Connection], None]
"""Runs first in each write's transaction. If it raises, nothing is written. It must be safe to repeat."""

LOOK_SECONDS = 1.0
"""How often a caller looks whether the service's loop is still there. The database has its own deadlines."""
STOPPED = "the service has stopped"


def done(result: T) -> Future[T]:
    future = Future[T]()
    future.set_result(result)
    return future


class Access:
    """Each method starts its work at once. Pass the future to `wait` or to `awaited`.

    Work waits out a short outage, since an error would reach the graph's own code and fail its run.
    """

    def __init__(self, database: Database, loop: asyncio.AbstractEventLoop, guard: Guard) -> None:
        self._database, self._loop, self._guard = database, loop, guard

    def read(self, work: Callable[[Connection], T], after: Future[None] | None = None) -> Future[T]:
        async def read() -> T:
            if after:
                await asyncio.wrap_future(after)
            return await outlasting_an_outage(lambda: self._database.read(work))

        return self.start(read())

    def write(self, work: Callable[[Connection], T]) -> Future[T]:
        return self.start(self.transact(work))

    async def transact(self, work: Callable[[Connection], T]) -> T:
        def guarded(connection: Connection) -> T:
            self._guard(connection)
            return work(connection)

        return await self._database.write_with_retry(guarded)

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop)
        except RuntimeError:
            work.close()
            raise StoreUnavailable(STOPPED) from None

    def wait(self, start: Callable[[], Future[T]]) -> T:
        """Start some work, and block until it is done."""
        running = None
        with suppress(RuntimeError):
            running = asyncio.get_running_loop()
        if running is self._loop:
            raise RuntimeError(
                "This call would block the service's event loop. Await its async form instead."
            )
        future = start()
        while not futures.wait([future], LOOK_SECONDS).done:
            self._require_loop(future)
        return self._result(future)

    async def awaited(self, future: Future[T]) -> T:
        """Wait for some work, on any loop. A caller that is cancelled leaves the work to finish."""
        loop, ended = asyncio.get_running_loop(), asyncio.Event()

        def tell(_: object) -> None:
            with suppress(RuntimeError):  # The caller's loop has closed.
                loop.call_soon_threadsafe(ended.set)

        future.add_done_callback(tell)
        while not future.done():
            try:
                async with asyncio.timeout(LOOK_SECONDS):
                    await ended.wait()
            except TimeoutError:
                self._require_loop(future)
        return self._result(future)

    def _require_loop(self, future: Future[T]) -> None:
        if future.cancelled() or not (future.done() or self._loop.is_running()):
            raise StoreUnavailable(STOPPED)

    def _result(self, future: Future[T]) -> T:
        self._require_loop(future)
        return future.result()


class GroupCommit(Generic[T]):
    """Stores rows in the order that they were added. Those that wait together share one transaction.

    LangGraph hands over a node's writes, and a moment later the checkpoint that follows them. A transaction
    takes its rows only once it has begun and passed the guard, so it usually finds both.
    """

    def __init__(self, access: Access, store: Callable[[Connection, list[T]], None]) -> None:
        self._access, self._store = access, store
        self._lock = threading.Lock()
        self._turn = asyncio.Lock()
        self._open: tuple[list[T], Future[None]] | None = None
        self.held: list[T] = []
        """The rows that go with the next transaction, and start none."""
        self.last: Future[None] | None = None
        """The newest transaction. When it has ended, so have all."""

    def add(self, rows: Sequence[T], *, hold: bool = False) -> Future[None]:
        with self._lock:
            if hold:
                self.held += rows
                return done(None)
            rows, self.held = [*self.held, *rows], []
            if self._open is None:
                group: list[T] = []
                self.last = self._access.start(self._commit(group))
                self._open = group, self.last
            self._open[0].extend(rows)
            return self._open[1]

    def take_held(self) -> list[T]:
        with self._lock:
            held, self.held = self.held, []
            return held

    def release(self) -> Future[None] | None:
        """Start to store the rows that are held, if there are any."""
        return self.add([]) if self.held else None

    async def _commit(self, group: list[T]) -> None:
        def store(connection: Connection) -> None:
            self._close(group)
            if group:
                self._store(connection, group)

        try:
            async with self._turn:
                await self._access.transact(store)
        finally:
            self._close(group)

    def _close(self, group: list[T]) -> None:
        with self._lock:
            if self._open and self._open[0] is group:
                self._open = None
