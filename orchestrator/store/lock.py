"""The lock that lets only one process on a store run the `langgraph` engine."""

import asyncio
import fcntl
import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

from engines import clock
from engines.ports import StoreUnavailable
from orchestrator.store.database import POSTGRES_TIMEOUTS, Database

log = logging.getLogger(__name__)

ENGINE_LOCK = 0x6F72_6368_0002
STANDBY_LOCK = 0x6F72_6368_0003
"""Each process that stands by shares this lock, which is how the holder knows of them."""
RETRY_SECONDS = 0.25
HEAD_START_SECONDS = 4
WAITING = "Another process runs turns on this store. This one accepts them, and waits for the lock."
_TRY_LOCK = "SELECT pg_try_advisory_lock(%s)"
_ANY_STANDBY = """SELECT EXISTS (
    SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database AND datname = current_database()
    WHERE locktype = 'advisory' AND classid = %s::oid AND objid = %s::oid AND pid <> pg_backend_pid()
)"""
# By default the server takes two hours to notice that the holder's machine has vanished.
_NOTICE_SOON = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;"
    "SET tcp_user_timeout = 30000"
)


def _libpq_url(database: Database) -> str:
    defaults = {
        name: str(value) for name, value in POSTGRES_TIMEOUTS.items() if name not in database.url.query
    }
    return (
        database.url.update_query_dict(defaults)
        .set(drivername="postgresql")
        .render_as_string(hide_password=False)
    )


class EngineLock:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._standing_by = False
        self._contested = False
        self._path = Path(f"{database.url.database}.lock")

    def held(self) -> AbstractAsyncContextManager[None]:
        """Wait for the lock. If PostgreSQL drops it, the body is interrupted with an error."""
        return self._on_a_file() if self._database.is_sqlite else self._in_postgres()

    def is_contested(self) -> bool:
        if self._database.is_sqlite:
            with suppress(FileNotFoundError):
                return clock.now() - self._path.stat().st_mtime < 4 * RETRY_SECONDS
        return self._contested

    @asynccontextmanager
    async def _on_a_file(self) -> AsyncIterator[None]:
        with self._path.open("w") as file:
            while not _try_flock(file.fileno()):
                self._path.touch()
                await self._stand_by()
            self._standing_by = False
            yield

    @asynccontextmanager
    async def _in_postgres(self) -> AsyncIterator[None]:
        import psycopg

        try:
            async with await psycopg.AsyncConnection.connect(
                _libpq_url(self._database), autocommit=True
            ) as held:
                await held.execute(_NOTICE_SOON)
                await held.execute("SELECT pg_advisory_lock_shared(%s)", [STANDBY_LOCK])
                if self._standing_by:
                    # After an outage the last holder goes first: only it can finish its python tools.
                    await asyncio.sleep(HEAD_START_SECONDS)
                while await (await held.execute(_TRY_LOCK, [ENGINE_LOCK])).fetchone() != (True,):
                    await self._stand_by()
                self._standing_by = False

                async def watch() -> None:
                    while True:
                        answer = await held.execute(_ANY_STANDBY, divmod(STANDBY_LOCK, 2**32))
                        self._contested = await answer.fetchone() == (True,)
                        await asyncio.sleep(1)

                async with asyncio.TaskGroup() as group:
                    watching = group.create_task(watch())
                    yield
                    watching.cancel()
        except* (psycopg.Error, StoreUnavailable):
            raise StoreUnavailable from None

    async def _stand_by(self) -> None:
        if not self._standing_by:
            log.info(WAITING)
        self._standing_by = True
        await asyncio.sleep(RETRY_SECONDS)


def _try_flock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
