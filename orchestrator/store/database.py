"""Runs plain functions in transactions, off the event loop: one thread hop each, not one a statement.

An error that time can mend is raised as `StoreUnavailable`, and logged here. Any other is raised as it is.
"""

import asyncio
import logging
import math
import random
import sqlite3
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import ModuleType
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, func, make_url, select
from sqlalchemy.exc import DBAPIError, IntegrityError

from engines.ports import StoreUnavailable
from orchestrator.errors import SetupError
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.store import StoreSettings

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

RETRY_SECONDS = 60
BULK_SECONDS = 3600
QUEUE_SECONDS = 30
"""How long work may wait for a thread."""
FULL_SECONDS = 15
"""How long the store is not ready after a write found no room."""
LOG_AGAIN_SECONDS = 60
LOCK_WAITERS = 2

# PostgreSQL's SQLSTATEs and SQLite's names, or how they begin.
_LOCKED = ("55P03", "40P01")
_READ_ONLY = "25006"
_FULL = ("53100", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")
_TEMPORARY = (
    *("08", "40", "53", "57", "58"),  # connection, rollback, resources, operator intervention, system error
    *("SQLITE_LOCKED", "SQLITE_NOMEM", "SQLITE_CANTOPEN", "SQLITE_PROTOCOL", _READ_ONLY, *_FULL),
)


class _Locked(Exception):
    """Another transaction holds what this one needs."""


def database_url(settings: CoreSettings) -> URL:
    if settings.agent_database_url is None:
        return URL.create("sqlite", database=str(settings.agent_data_dir / "orchestrator.sqlite"))
    return parse_url(settings.agent_database_url.get_secret_value())


def parse_url(text: str, source: str = "AGENT_DATABASE_URL") -> URL:
    if text.startswith("sqlite://"):
        if make_url(text).database in (None, "", ":memory:"):
            raise SetupError("AGENT_DATABASE_URL names no file. Write sqlite:///path/to/file.")
        return make_url(text)
    try:
        url: URL = _dialect("postgresql").parse(text)
    except ValueError:
        raise SetupError(f"{source} is not a URL. Write postgresql://user:password@host/name.") from None
    # The rest of the password would be looked up as a host, and quoted in the error.
    named = "".join(str(url.query.get(name, "")) for name in ("host", "port", "dbname"))
    if "@" in named[1:] and text.count("@") > 1:
        raise SetupError(f"{source} has an @ in its password. Write it as %40.")
    return url


def take_time(connection: Connection) -> None:
    """Lift the deadline from a transaction that is known to be large. If cut off, it hangs for that long."""
    _dialect(connection.dialect.name).take_time(connection, BULK_SECONDS)


def lock_name(connection: Connection, kind: int, name: str) -> None:
    """Lock what may have no row, until the transaction ends. SQLite has one writer, and needs no lock."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(kind, func.hashtext(name))))


async def outlasting_an_outage(attempt: Callable[[], Awaitable[T]]) -> T:
    """Make an attempt again and again while the database is unavailable, for up to `RETRY_SECONDS`."""
    give_up_at = time.monotonic() + RETRY_SECONDS
    while True:
        try:
            return await attempt()
        except StoreUnavailable:
            if time.monotonic() > give_up_at:
                raise
            await asyncio.sleep(random.uniform(0.25, 0.75))


def _dialect(name: str) -> ModuleType:
    # A service on SQLite never loads PostgreSQL's driver.
    return import_module(f"orchestrator.store.{'sqlite' if name == 'sqlite' else 'postgres'}")


class Database:
    def __init__(self, url: URL, timeout: float | None = None) -> None:
        self.url = url
        self.is_sqlite = url.drivername == "sqlite"
        self._dialect = _dialect(url.drivername)
        self._timeout = timeout or StoreSettings.load().agent_database_timeout_seconds
        self.engine: Engine = self._dialect.build_engine(url, self._timeout)
        self._threads = ThreadPoolExecutor(self._dialect.THREADS, "store")
        self._lock_waiters = asyncio.Semaphore(LOCK_WAITERS)
        self._outage = (-math.inf, "")
        """When the database last left a thread waiting in vain, and the cause."""
        self._full_at = -math.inf
        self._logged_at = -math.inf

    async def read(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work`. On PostgreSQL it has no transaction, so it can use no lock or server-side cursor."""
        return await self._run(lambda connection: work(connection, *args, **kwargs), writing=False)

    def read_blocking(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` as `read` does, from a thread that is not the event loop's."""

        def bound(connection: Connection) -> T:
            return work(connection, *args, **kwargs)

        return self._threads.submit(self._transact, bound, False, time.monotonic()).result()

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` and commit. It runs again if it lost a race, so it must only use the store."""
        return await self._run(lambda connection: work(connection, *args, **kwargs), writing=True)

    async def write_with_retry(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Write, and wait out a short outage. `work` must be safe to repeat after a lost acknowledgement."""
        return await outlasting_an_outage(lambda: self.write(work, *args, **kwargs))

    async def is_ready(self) -> bool:
        """Whether a turn could be stored now."""
        await self.write(self._dialect.require_writable)
        return time.monotonic() - self._full_at > FULL_SECONDS

    def begin(self, connection: Connection, *, writing: bool) -> None:
        """Begin a transaction, which neither driver does by itself."""
        self._dialect.begin(connection, self._timeout, writing=writing)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self.engine.dispose()

    async def _run(self, work: Callable[[Connection], T], *, writing: bool) -> T:
        def submit() -> asyncio.Future[T]:
            run = asyncio.get_running_loop().run_in_executor
            return run(self._threads, self._transact, work, writing, time.monotonic())

        try:
            return await submit()
        except _Locked:
            give_up_at = time.monotonic() + self._timeout
        while True:
            # However many wait for a frozen process's locks, they take few of the threads.
            async with self._lock_waiters:
                if time.monotonic() > give_up_at:
                    raise self._unavailable(f"a row stayed locked for {self._timeout:g} s")
                try:
                    return await submit()
                except _Locked:
                    pass

    def _transact(
        self, work: Callable[[Connection], T], writing: bool, queued_at: float, retried: tuple[str, ...] = ()
    ) -> T:
        # Each in the queue would otherwise wait out the same time-out, one after another.
        if self._outage[0] > queued_at:
            raise self._unavailable(self._outage[1])
        if time.monotonic() - queued_at > QUEUE_SECONDS:
            raise self._unavailable(f"no connection was free for {QUEUE_SECONDS} s")
        began, connected, committing = time.monotonic(), False, False
        try:
            with self.engine.connect() as connection:
                connected = True
                self.begin(connection, writing=writing)
                result = work(connection)
                committing = True
                connection.commit()
                return result
        except (DBAPIError, sqlite3.Error) as error:
            cause = getattr(error, "orig", error)
            code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", "")
            said = str(cause).partition("\n")[0]
            if lost := isinstance(error, DBAPIError) and error.connection_invalidated:
                self._unavailable(said)
            # Once for each: while a connection hangs, the client's retry wins the race at another replica.
            fault = "connection" if lost else "race" if isinstance(error, IntegrityError) else None
            if fault and fault not in retried and not committing:
                return self._transact(work, writing, time.monotonic(), (*retried, fault))
            if code in _LOCKED:
                raise _Locked from None
            if code.startswith(_FULL):
                self._full_at = time.monotonic()
            if code == _READ_ONLY:
                # After a failover, only a new connection reaches the new primary.
                self.engine.dispose()
            unreachable = code.startswith("SQLITE_BUSY") or not (connected or self.is_sqlite)
            if unreachable and time.monotonic() - began > 1:
                self._outage = time.monotonic(), said
            if unreachable or lost or code.startswith(_TEMPORARY):
                raise self._unavailable(said) from error
            raise

    def _unavailable(self, cause: str) -> StoreUnavailable:
        if time.monotonic() - self._logged_at > LOG_AGAIN_SECONDS:
            self._logged_at = time.monotonic()
            log.warning("The database is unavailable: %s", cause)
        return StoreUnavailable(cause)
