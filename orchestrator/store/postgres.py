"""Connections to PostgreSQL: the URLs that name one, and a deadline on every wait for it."""

import itertools
import logging
import os
import random
import re
from collections.abc import Sequence
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, OperationalError

from orchestrator.settings import certificates

log = logging.getLogger(__name__)
T = TypeVar("T")

DRIVER = "postgresql+psycopg"
THREADS = 8
LOCK_SECONDS = 0.25
"""How long a thread waits for a lock. A longer wait is made off the threads, so that others get them."""
CONNECT_SECONDS = 5
INSIST_EVERY = 30
INSIST_SECONDS = 3
"""One in so many attempts to lock every table waits this long, or a very busy store would never yield."""
_DEFAULTS = {
    "connect_timeout": CONNECT_SECONDS,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30000,
}
_MISREAD = (
    r"^\w+://[^/@]*:[^/@]*/[^?]*@",  # a / in the password
    r"^\w+://[^/:@]+@[^/:@]+:[^/]*@",  # an @ in the user's name
    r"[?&]host=[^&:]+:\d+(&|$)",
    r"[?&]host=.*&host=",
)


class TimedConnection(psycopg.Connection):
    """A connection that closes itself if the server has not answered within `deadline` seconds.

    TCP's keep-alives are not enough, since a proxy can acknowledge bytes and pass none on.
    """

    deadline: float

    @classmethod
    def open(cls, url: URL, deadline: float, **more: Any) -> Self:
        given: dict[str, Any] = {**_DEFAULTS, **url.query, "password": url.password, **more}
        connection = cls.connect(**given | _root_certificate(given), autocommit=True)
        connection.deadline = deadline
        return connection

    def is_pooled(self) -> bool:
        """Whether a pooler is in between, which may give each transaction another session."""
        return self.execute("SELECT pg_backend_pid()").fetchone() != (self.info.backend_pid,)

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, timeout or self.deadline)
        except psycopg.errors._WaitTimeout:
            self.pgconn.finish()
            raise psycopg.OperationalError(f"no answer within {self.deadline:g} s") from None


def _root_certificate(given: dict[str, Any]) -> dict[str, Any]:
    """AGENT_CA_FILE, for a connection that must verify its server and has no authority of its own.

    In any other mode a root certificate would make libpq verify, and so refuse a server that it takes today.
    `verify-ca` checks no name, so any certificate that a public authority has issued would pass it.
    """
    mode = given.get("sslmode") or os.environ.get("PGSSLMODE", "")
    variable = {"verify-full": certificates.BUNDLE, "verify-ca": certificates.PRIVATE}.get(mode, "")
    has_its_own = (
        given.keys() & {"sslrootcert", "service"}
        or any(map(os.environ.get, ("PGSSLROOTCERT", "PGSERVICE")))
        or os.path.exists(os.path.expanduser("~/.postgresql/root.crt"))
    )
    file = certificates.in_force.get(variable)
    return {"sslrootcert": file} if file and not has_its_own else {}


def parse(text: str) -> URL:
    """Read a URL or connection string into a URL whose query has libpq's parameters, or raise ValueError."""
    found = _as_libpq_reads(text) or _as_sqlalchemy_reads(text)
    if not re.fullmatch(
        r"[\d,]*", str(found.get("port", ""))
    ):  # It may be a password, which errors would quote.
        raise ValueError
    password = found.pop("password", None)
    return URL.create(DRIVER, password=password, query={name: str(value) for name, value in found.items()})


def _as_libpq_reads(text: str) -> dict[str, Any]:
    """Nothing if libpq refuses the text, or would misread one of the forms that only SQLAlchemy knows."""
    if url := re.fullmatch(r"[\w+]+(://(?:[^/@]*@)?[^?]*)(.*)", text):
        # As in any URL's query, and unlike in libpq, a + is a space.
        text = f"postgresql{url[1]}{url[2].replace('+', '%20')}"
        if any(re.search(form, text) for form in _MISREAD):
            return {}
    try:
        found = {name: value for name, value in conninfo_to_dict(text).items() if value}
    except psycopg.ProgrammingError:
        return {}
    return found or ({"dbname": ""} if url else {})


def _as_sqlalchemy_reads(text: str) -> dict[str, Any]:
    try:
        url = make_url(text).set(drivername=DRIVER)
        return dict(url.get_dialect()().create_connect_args(url)[1])
    except ArgumentError as error:
        raise ValueError from error


def build_engine(url: URL, timeout: float) -> Engine:
    engine = create_engine(f"{DRIVER}://", hide_parameters=True, pool_size=THREADS)

    @event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, ___: object, given: dict[str, Any]) -> TimedConnection:
        # A little later than the server's own time-out, which leaves the connection usable.
        connection = TimedConnection.open(url, timeout + 0.5, **given)
        if connection.is_pooled():
            connection.prepare_threshold = None
        else:
            connection.execute(f"SET statement_timeout = {timeout * 1000:.0f}")
        return connection

    return engine


def begin(connection: Connection, timeout: float, *, writing: bool) -> None:
    """Begin a transaction that holds no lock for long, even if this process freezes in it."""
    driver = _driver(connection)
    driver.deadline = timeout + 0.5
    # Each statement of a read would get a snapshot of its own anyway.
    if writing:
        _set(connection, "BEGIN", lock=LOCK_SECONDS, idle=timeout / 2, whole=timeout)


def require_writable(connection: Connection) -> None:
    """Fail as a write would on a replica, or on a managed server that has run out of disk."""
    connection.exec_driver_sql("DELETE FROM conversations WHERE false")


def take_time(connection: Connection, seconds: float) -> None:
    _driver(connection).deadline = seconds
    _set(connection, f"SET LOCAL statement_timeout = {seconds * 1000:.0f}", lock=0, idle=None, whole=0)


def lock_tables(connection: Connection, names: Sequence[str]) -> None:
    """Lock tables against every other use, in a transaction that has taken its time.

    Whoever waits for one table while holding another can deadlock with a running process, whose transaction
    the server may then end. So an attempt lets go of everything before the server looks for deadlocks.
    """
    statement = f"LOCK TABLE {', '.join(map(connection.dialect.identifier_preparer.quote, names))}"
    for attempt in itertools.count(1):
        seconds = LOCK_SECONDS if attempt % INSIST_EVERY else INSIST_SECONDS
        try:
            with connection.begin_nested():
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = {seconds * 1000:.0f}; {statement}")
                connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            return
        except OperationalError as error:
            if not isinstance(error.orig, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected):
                raise
        if attempt == INSIST_EVERY:
            log.warning("The migration waits for another transaction to end, such as that of a backup.")
        # The idle time-out may be shorter than this pause, so the server makes it.
        connection.exec_driver_sql(f"SELECT pg_sleep({random.uniform(0.25, 1):.3f})")


def _set(connection: Connection, first: str, lock: float, idle: float | None, whole: float) -> None:
    limits = {"lock_timeout": lock, "idle_in_transaction_session_timeout": idle}
    # This also ends a client that froze part-way through a statement, which does not count as idle.
    if (connection.dialect.server_version_info or ()) >= (17,):
        limits["transaction_timeout"] = whole
    sets = [f"SET LOCAL {name} = {value * 1000:.0f}" for name, value in limits.items() if value is not None]
    connection.exec_driver_sql("; ".join([first, *sets]))


def _driver(connection: Connection) -> TimedConnection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, TimedConnection)
    return driver
