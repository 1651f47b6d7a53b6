"""Threads and event loops for users' code, which may block, and so never runs on the service's loop.

Python cannot stop a thread. One whose caller has given up is left behind until it ends, and is counted.
"""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

BLOCKED_SECONDS = 1
"""A loop that does not answer a ping for this long is blocked."""
MAX_POOL_THREADS = 256
"""The threads that one tool or model gets for `asyncio.to_thread`. More work waits for one of them."""
IDLE_THREAD_SECONDS = 5
"""How long such a thread waits for more. LangGraph calls each plain function in one, edges included."""

_loops: dict[str, "UserLoop"] = {}
_owner: ContextVar["UserThreads"] = ContextVar("owner")


class LoopBlocked(Exception):
    """The work was not started, because its loop is blocked and has kept a call past its deadline."""

    def __init__(self) -> None:
        super().__init__("async code is blocking the event loop that it needs")


@dataclass(eq=False)
class UserLoop:
    """An event loop in a thread of its own."""

    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.new_event_loop)
    deadlines: dict[Future[Any], float] = field(default_factory=dict)
    """When each unfinished call is due, by `time.monotonic`."""
    waiting_since: float = math.inf
    """When the ping that it has yet to answer was sent."""

    def __post_init__(self) -> None:
        self.loop.set_default_executor(_Executor())
        threading.Thread(target=self._serve, name="user-loop", daemon=True).start()

    @property
    def is_stuck(self) -> bool:
        """Whether it is blocked, and has kept a call past its deadline. A shorter block is waited for."""
        now = time.monotonic()
        is_blocked = now - self.waiting_since > BLOCKED_SECONDS
        return is_blocked and any(due < now for due in self.deadlines.copy().values())

    def ping(self) -> None:
        if self.waiting_since == math.inf:
            self.waiting_since = time.monotonic()
            self.loop.call_soon_threadsafe(setattr, self, "waiting_since", math.inf)

    def _serve(self) -> None:
        asyncio.set_event_loop(self.loop)
        while True:
            with suppress(BaseException):  # A task's `sys.exit` stops the loop, which others still need.
                self.loop.run_forever()


def loop_for(
    names: Iterable[str], new_loop: Callable[[], asyncio.AbstractEventLoop] = asyncio.new_event_loop
) -> UserLoop:
    """The loop of the code that uses these modules. A client, lock or pool works on only one loop."""
    names = sorted(names)
    loop = next((_loops[name] for name in names if name in _loops), None) or UserLoop(new_loop())
    for name in names:
        _loops.setdefault(name, loop)
    return loop


class UserThreads:
    """Runs the code of one tool or model. Cancelling a call returns at once, whatever that code does."""

    def __init__(self) -> None:
        self._left: dict[Future[Any], object] = {}
        self._pool = _Pool()

    @property
    def left_behind(self) -> int:
        """The number of threads that are still busy with calls that were given up."""
        return len(set(self._left.copy().values()))

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function in a new daemon thread. A pool would queue parallel calls, and delay the exit."""
        future = start_call(partial(function, *arguments))
        try:
            return await asyncio.wrap_future(future)
        finally:
            self._leave(future, future)

    async def call_on(self, where: UserLoop, function: Callable[[], Awaitable[T]], due: float) -> T:
        """Await a function on a loop. The caller gives up at the time `due`. Raises `LoopBlocked`."""
        future: Future[T] = Future()
        tasks: list[asyncio.Task[None]] = []

        async def work() -> None:
            _owner.set(self)
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(await function())
                except BaseException as error:
                    future.set_exception(_carried(error))

        if where.is_stuck:
            raise LoopBlocked
        where.deadlines[future] = due
        future.add_done_callback(where.deadlines.pop)
        where.loop.call_soon_threadsafe(lambda: tasks.append(where.loop.create_task(work())))
        result = asyncio.wrap_future(future)
        try:
            while not (future.running() or future.done()):
                where.ping()
                await asyncio.wait([result], timeout=BLOCKED_SECONDS / 4)
                if where.is_stuck and future.cancel():
                    raise LoopBlocked
            return await result
        finally:
            result.cancel()
            if not future.cancel() and not future.done():
                where.loop.call_soon_threadsafe(tasks[0].cancel)
                self._leave(future, where)

    def _leave(self, future: Future[Any], thread: object) -> None:
        if not future.done():
            self._left[future] = thread
            future.add_done_callback(self._left.pop)


class _Pool:
    """Daemon threads that end soon after the work does. Those of a `ThreadPoolExecutor` delay the exit."""

    def __init__(self) -> None:
        self._jobs: deque[Callable[[], None]] = deque()
        self._threads = self._idle = 0
        self._changed = threading.Condition()

    def add(self, job: Callable[[], None]) -> None:
        with self._changed:
            if self._idle > len(self._jobs):
                self._changed.notify()
            elif self._threads < MAX_POOL_THREADS:
                _start_thread(self._work)
                self._threads += 1
            self._jobs.append(job)

    def _work(self) -> None:
        while job := self._next():
            job()
            del job  # Or an idle thread would keep its result.

    def _next(self) -> Callable[[], None] | None:
        with self._changed:
            self._idle += 1
            has_work = self._changed.wait_for(lambda: self._jobs, IDLE_THREAD_SECONDS)
            self._idle -= 1
            self._threads -= not has_work
            return self._jobs.popleft() if has_work else None


class _Executor(ThreadPoolExecutor):
    """Serves `asyncio.to_thread` on a user's loop. In one pool, a tool's stuck calls would starve others."""

    _shared = _Pool()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future, job = _job(partial(fn, *args, **kwargs))
        owner = _owner.get(None)
        (owner._pool if owner else self._shared).add(job)
        if owner and (task := asyncio.current_task()):

            def leave(_: object) -> None:
                owner._leave(future, future)

            task.add_done_callback(leave)
            # A task that lives long must not keep every result.
            loop = task.get_loop()
            future.add_done_callback(lambda _: loop.call_soon_threadsafe(task.remove_done_callback, leave))
        return future


def start_call(function: Callable[[], T]) -> Future[T]:
    """Call a function in a new daemon thread."""
    future, job = _job(function)
    _start_thread(job)
    return future


def _job(function: Callable[[], T]) -> tuple[Future[T], Callable[[], None]]:
    """A function's future result, and the job that computes it in the caller's context."""
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(_carried(error))

    return future, partial(copy_context().run, work)


def _start_thread(job: Callable[[], None]) -> None:
    threading.Thread(target=job, name="user-code", daemon=True).start()


def _carried(error: BaseException) -> BaseException:
    """An error that is safe to raise in the caller. `SystemExit` would end the service."""
    # An asyncio future cannot carry `StopIteration`, and would wait for ever.
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return RuntimeError(f"it raised {type(error).__name__}")
