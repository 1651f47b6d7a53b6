"""LangGraph's own checkpointers, for SQLite and PostgreSQL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from langgraph.checkpoint.base import BaseCheckpointSaver

_THREADS = "SELECT DISTINCT thread_id FROM checkpoints"


@dataclass(frozen=True, slots=True)
class Checkpoints:
    saver: BaseCheckpointSaver[str]
    threads: set[str]
    """Those that existed on opening."""


@asynccontextmanager
async def open_sqlite(path: Path) -> AsyncIterator[Checkpoints]:
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async with AsyncSqliteSaver.from_conn_string(str(path)) as saver:
        await saver.setup()
        # A checkpoint lost to a power cut repeats a step, which is safe. The store is what must not lose.
        await saver.conn.execute("PRAGMA synchronous=NORMAL")
        yield Checkpoints(saver, {row[0] for row in await saver.conn.execute_fetchall(_THREADS)})


@asynccontextmanager
async def open_postgres(url: str) -> AsyncIterator[Checkpoints]:
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from psycopg import AsyncConnection
    from psycopg.rows import dict_row

    async with await AsyncConnection.connect(url, autocommit=True, row_factory=dict_row) as connection:
        saver = AsyncPostgresSaver(connection)
        await saver.setup()
        rows = await (await connection.execute(_THREADS)).fetchall()
        yield Checkpoints(saver, {row["thread_id"] for row in rows})
