"""Connections to a SQLite file."""

import shutil
import sqlite3
import time
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event

THREADS = 1
"""SQLite has one writer, and threads that queue for it sleep in steps of whole milliseconds."""
LEAST_FREE_BYTES = 16 * 1024 * 1024
"""The room below which the disk counts as full: the largest request, and its copy in the log."""


def build_engine(url: URL, timeout: float) -> Engine:
    Path(url.database or "").parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    options = {"timeout": timeout, "isolation_level": None}
    engine = create_engine(url, hide_parameters=True, connect_args=options)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        _use_wal(connection, time.monotonic() + timeout)
        # FULL, because an accepted turn must survive a power cut. Erased text is overwritten.
        for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def begin(connection: Connection, timeout: float, *, writing: bool) -> None:
    # A deferred transaction fails at its first write if another process has written.
    connection.connection.cursor().execute("BEGIN IMMEDIATE" if writing else "BEGIN")


def require_writable(connection: Connection) -> None:
    if shutil.disk_usage(connection.engine.url.database or "").free < LEAST_FREE_BYTES:
        error = sqlite3.OperationalError("the disk is nearly full")
        error.sqlite_errorname = "SQLITE_FULL"
        raise error


def take_time(connection: Connection, seconds: float) -> None:
    """Do nothing: a statement waits for no other system, and so has no deadline."""


def _use_wal(connection: sqlite3.Connection, give_up_at: float) -> None:
    # Of processes that switch a new file at once, all but one fail without waiting for the lock.
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > give_up_at:
                raise
            time.sleep(0.01)
