"""Runs plain functions in transactions, off the event loop: one thread hop each, not one a statement."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from engines.ports import StoreUnavailable
from orchestrator.errors import SetupError
from orchestrator.settings.core import CoreSettings

P = ParamSpec("P")
T = TypeVar("T")

RETRY_SECONDS = 60
READ_ONLY_TRANSACTION = "25006"
POSTGRES_CONNECTIONS = 8
# Without these, a server that vanishes without closing its sockets holds a thread for a quarter of an hour.
POSTGRES_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30000,
}
_OUTAGES = OperationalError, InterfaceError, PoolTimeout, sqlite3.OperationalError


def database_url(settings: CoreSettings) -> URL:
    if settings.agent_database_url is None:
        return URL.create("sqlite", database=str(settings.agent_data_dir / "orchestrator.sqlite"))
    return parse_url(settings.agent_database_url.get_secret_value())


def parse_url(text: str, source: str = "AGENT_DATABASE_URL") -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise SetupError(f"{source} is not a URL. Write postgresql://user:password@host/name.") from None
    if url.drivername != "sqlite":
        # The rest of the password would be looked up as a host, and quoted in the error.
        if "@" in f"{url.host}{url.database}":
            raise SetupError(f"{source} has an @ in its password. Write it as %40.")
        return url.set(drivername="postgresql+psycopg")
    if url.database in (None, "", ":memory:"):
        raise SetupError("AGENT_DATABASE_URL names no file. Write sqlite:///path/to/file.")
    return url


class Database:
    def __init__(self, url: URL) -> None:
        self.url = url
        self.is_sqlite = url.drivername == "sqlite"
        self.engine = _sqlite_engine(url) if self.is_sqlite else _postgres_engine(url)
        # SQLite has one writer, and threads that queue for it sleep in steps of whole milliseconds.
        self._threads = ThreadPoolExecutor(1 if self.is_sqlite else POSTGRES_CONNECTIONS, "store")

    async def read(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._submit(lambda connection: work(connection, *args, **kwargs), writing=False)

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` and commit. It runs again if it lost a race for a key, so it must only use the store."""
        return await self._submit(lambda connection: work(connection, *args, **kwargs), writing=True)

    async def write_with_retry(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Write, and wait out a short outage. `work` must be safe to repeat after a lost acknowledgement."""
        give_up_at = time.monotonic() + RETRY_SECONDS
        while True:
            try:
                return await self.write(work, *args, **kwargs)
            except StoreUnavailable:
                if time.monotonic() > give_up_at:
                    raise
                await asyncio.sleep(0.5)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self.engine.dispose()

    def _submit(self, work: Callable[[Connection], T], *, writing: bool) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, self._transact, work, writing)

    def _transact(self, work: Callable[[Connection], T], writing: bool, retried: bool = False) -> T:
        committing = False
        try:
            with self.engine.connect() as connection:
                if self.is_sqlite:
                    # A deferred transaction fails at its first write if another process has written.
                    connection.connection.cursor().execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                result = work(connection)
                committing = True
                connection.commit()
                return result
        except (DBAPIError, PoolTimeout, sqlite3.OperationalError) as error:
            stale = isinstance(error, DBAPIError) and error.connection_invalidated
            if (stale or isinstance(error, IntegrityError)) and not (retried or committing):
                return self._transact(work, writing, retried=True)
            cause = getattr(error, "orig", error)
            if demoted := getattr(cause, "sqlstate", None) == READ_ONLY_TRANSACTION:
                # After a failover, only a new connection reaches the new primary.
                self.engine.dispose()
            if demoted or isinstance(error, _OUTAGES):
                raise StoreUnavailable(str(cause).partition("\n")[0]) from error
            raise


def _sqlite_engine(url: URL) -> Engine:
    Path(url.database or "").parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": 20, "isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # FULL, because an accepted turn must survive a power cut. Erased text is overwritten.
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres_engine(url: URL) -> Engine:
    timeouts = {name: value for name, value in POSTGRES_TIMEOUTS.items() if name not in url.query}
    return create_engine(url, hide_parameters=True, pool_size=POSTGRES_CONNECTIONS, connect_args=timeouts)
