"""The lock that lets only one process on a store run the `langgraph` engine."""

import asyncio
import fcntl
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from orchestrator.store.database import POSTGRES_TIMEOUTS, Database

log = logging.getLogger(__name__)

ENGINE_LOCK = 0x6F72_6368_0002
RETRY_SECONDS = 0.25
WAITING = "Another process runs turns on this store. This one accepts them, and waits for the lock."


def libpq_url(database: Database) -> str:
    defaults = {
        name: str(value) for name, value in POSTGRES_TIMEOUTS.items() if name not in database.url.query
    }
    return (
        database.url.update_query_dict(defaults)
        .set(drivername="postgresql")
        .render_as_string(hide_password=False)
    )


@asynccontextmanager
async def engine_lock(database: Database) -> AsyncIterator[None]:
    """Wait for the lock. If PostgreSQL drops it, the body is interrupted with an error."""
    if database.is_sqlite:
        with Path(f"{database.url.database}.lock").open("w") as file:
            waited = False
            while not _try_flock(file.fileno()):
                waited = await _wait(waited)
            yield
        return

    from psycopg import AsyncConnection

    async with await AsyncConnection.connect(libpq_url(database), autocommit=True) as connection:
        waited = False
        while await (
            await connection.execute("SELECT pg_try_advisory_lock(%s)", [ENGINE_LOCK])
        ).fetchone() != (True,):
            waited = await _wait(waited)

        async def watch() -> None:
            while True:
                await asyncio.sleep(1)
                await connection.execute("SELECT 1")

        async with asyncio.TaskGroup() as group:
            watching = group.create_task(watch())
            yield
            watching.cancel()


def _try_flock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _wait(said_before: bool) -> bool:
    if not said_before:
        log.info(WAITING)
    await asyncio.sleep(RETRY_SECONDS)
    return True
