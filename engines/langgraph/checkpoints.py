"""LangGraph's own checkpointers, for SQLite and PostgreSQL."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver

T = TypeVar("T")

_THREADS = "SELECT DISTINCT thread_id FROM checkpoints"


@dataclass(frozen=True, slots=True)
class Checkpoints:
    saver: BaseCheckpointSaver[str]
    threads: set[str]
    """Those that existed on opening."""


class _ThreadedSaver(SqliteSaver):
    """One thread hop for each operation. LangGraph's asynchronous saver takes four."""

    def __init__(self, connection: sqlite3.Connection, thread: Executor) -> None:
        super().__init__(connection)
        self._thread = thread

    def prepare(self) -> set[str]:
        self.setup()
        # A checkpoint lost to a power cut repeats a step, which is safe. The store is what must not lose.
        self.conn.execute("PRAGMA synchronous=NORMAL")
        return {row[0] for row in self.conn.execute(_THREADS)}

    def in_thread(self, work: Callable[..., T], *args: Any, **kwargs: Any) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, partial(work, *args, **kwargs))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self.in_thread(self.get_tuple, config)

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await self.in_thread(self.put, *args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        await self.in_thread(self.put_writes, *args, **kwargs)

    async def adelete_thread(self, thread_id: str) -> None:
        await self.in_thread(self.delete_thread, thread_id)


@asynccontextmanager
async def open_sqlite(path: Path) -> AsyncIterator[Checkpoints]:
    with (
        closing(sqlite3.connect(path, check_same_thread=False)) as connection,
        ThreadPoolExecutor(1, "checkpoints") as thread,
    ):
        saver = _ThreadedSaver(connection, thread)
        yield Checkpoints(saver, await saver.in_thread(saver.prepare))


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
