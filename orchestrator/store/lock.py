"""The lock that lets only one process on a store run the `langgraph` engine.

A holder shows each second that it is alive. One that has frozen, or is cut off, loses the lock to a standby.
"""

import asyncio
import fcntl
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

from engines import background, clock
from engines.ports import StoreUnavailable
from orchestrator.store.database import Database

log = logging.getLogger(__name__)

ENGINE_LOCK = 0x6F72_6368_0002
STANDBY_LOCK = 0x6F72_6368_0003
"""Each process that stands by shares this lock, which is how the holder knows of them."""
RETRY_SECONDS = 0.25
SILENT_SECONDS = 8
"""How long a holder may give no sign of life."""
ANSWER_SECONDS = 5
HEAD_START_SECONDS = 2
"""How long a standby leaves a free lock to its last holder, which alone can finish its python tools."""
WAITING = "Another process runs turns on this store. This one accepts them, and waits for the lock."

# In a transaction, a pooler keeps to one session, and every version of the server can end a silent one.
_BEGIN = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = {SILENT_SECONDS * 1000};
    SELECT set_config(name, '0', true) FROM pg_settings WHERE name = 'transaction_timeout';
    SELECT pg_advisory_xact_lock_shared({STANDBY_LOCK})
"""
_TRY_LOCK = f"SELECT pg_try_advisory_xact_lock({ENGINE_LOCK})"
_ANOTHER_HAS = """SELECT EXISTS (
    SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database AND datname = current_database()
    WHERE locktype = 'advisory' AND classid = {}::oid AND objid = {}::oid AND pid <> pg_backend_pid()
)"""
_ANY_HOLDER, _ANY_STANDBY = (_ANOTHER_HAS.format(*divmod(key, 2**32)) for key in (ENGINE_LOCK, STANDBY_LOCK))


class EngineLock:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._standing_by = False
        self._contested = False
        self._path = Path(f"{database.url.database}.lock")

    def held(self) -> AbstractAsyncContextManager[None]:
        """Wait for the lock. If it is lost, the body is interrupted with an error."""
        return self._on_a_file() if self._database.is_sqlite else self._in_postgres()

    def is_contested(self) -> bool:
        if self._database.is_sqlite:
            with suppress(FileNotFoundError):
                return clock.now() - self._path.stat().st_mtime < 4 * RETRY_SECONDS
        return self._contested

    @asynccontextmanager
    async def _on_a_file(self) -> AsyncIterator[None]:
        """Standbys touch the file. The holder answers by making it longer or shorter."""
        last, changed_at = (0, 0), time.monotonic()
        while (descriptor := _try_flock(self._path)) is None:
            self._path.touch()
            file = self._path.stat()
            if last != (last := (file.st_ino, file.st_size)):
                changed_at = time.monotonic()
            # The file of a holder that never answers, as in release 0.1.0, is empty.
            if file.st_size and time.monotonic() - changed_at > SILENT_SECONDS:
                self._path.unlink(missing_ok=True)
            await self._stand_by()

        async def answer() -> None:
            if not (self._path.exists() and os.path.samestat(self._path.stat(), os.fstat(descriptor))):
                raise background.Outage("This process gave no sign of life, and another has taken its lock.")
            if self.is_contested():
                before = os.fstat(descriptor)
                os.ftruncate(descriptor, before.st_size % 100 + 1)
                os.utime(descriptor, ns=(before.st_atime_ns, before.st_mtime_ns))
            await asyncio.sleep(1)

        try:
            os.ftruncate(descriptor, 1)
            async with self._kept_by(answer):
                yield
        finally:
            os.ftruncate(descriptor, 0)
            os.close(descriptor)

    @asynccontextmanager
    async def _in_postgres(self) -> AsyncIterator[None]:
        import psycopg

        from orchestrator.store.postgres import TimedConnection

        # A thread of its own, so that the connection is never closed in the middle of a statement.
        loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1, "lock")
        opening = thread.submit(TimedConnection.open, self._database.url, ANSWER_SECONDS)

        def is_true(query: str) -> bool:
            cursor = opening.result().execute(query, prepare=False)
            return bool(cursor.description and cursor.fetchone() == (True,))

        async def ask(query: str) -> bool:
            try:
                return await loop.run_in_executor(thread, is_true, query)
            except psycopg.Error as error:
                raise StoreUnavailable from error

        async def watch() -> None:
            self._contested = await ask(_ANY_STANDBY)
            # The server speaks unasked only to end the session, and then the head start is running.
            ended, descriptor = asyncio.Event(), opening.result().fileno()
            loop.add_reader(descriptor, ended.set)
            try:
                await background.sleep(1, ended)
            finally:
                loop.remove_reader(descriptor)

        try:
            await ask(_BEGIN)
            free_at = time.monotonic() + HEAD_START_SECONDS * self._standing_by
            while time.monotonic() < free_at or not await ask(_TRY_LOCK):
                await self._stand_by()
                if await ask(_ANY_HOLDER):
                    free_at = time.monotonic() + HEAD_START_SECONDS
            async with self._kept_by(watch):
                yield
        finally:
            thread.submit(lambda: opening.result().close())
            thread.shutdown(wait=False)

    @asynccontextmanager
    async def _kept_by(self, check: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        async def keep() -> None:
            while True:
                await check()

        self._standing_by = False
        try:
            async with asyncio.TaskGroup() as group:
                keeping = group.create_task(keep())
                yield
                keeping.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _stand_by(self) -> None:
        if not self._standing_by:
            log.info(WAITING)
        self._standing_by = True
        await asyncio.sleep(RETRY_SECONDS)


def _try_flock(path: Path) -> int | None:
    descriptor = os.open(path, os.O_CREAT | os.O_WRONLY, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor
