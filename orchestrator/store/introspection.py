"""The store as one thing: all of its tables, and its name for a person."""

import importlib
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Error as SqliteError

from sqlalchemy import URL, Table
from sqlalchemy.exc import SQLAlchemyError

import orchestrator.store
from engines.ports import StoreUnavailable
from orchestrator.errors import SetupError
from orchestrator.store.tables import metadata


def all_tables() -> list[Table]:
    """Every table, each after those that it refers to."""
    # A table joins the metadata when its module is imported.
    for module in pkgutil.iter_modules(orchestrator.store.__path__):
        importlib.import_module(f"orchestrator.store.{module.name}")
    return metadata.sorted_tables


def name_of(url: URL) -> str:
    """The database's name for a person, without the user, the password or the query."""
    if url.drivername == "sqlite":
        return f"SQLite at {url.database}"
    host, port, name = (url.query.get(key) for key in ("host", "port", "dbname"))
    return f"PostgreSQL at {host or 'localhost'}:{port or 5432}/{name or ''}"


def existing_file(url: URL) -> Path:
    """The path of a SQLite store that must exist already, since connecting would create it."""
    path = Path(url.database or "")
    if not path.is_file():
        raise SetupError(f"There is no store at {path}. Set AGENT_DATA_DIR as the service has it.")
    return path


@contextmanager
def explained(what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (SQLAlchemyError, SqliteError, StoreUnavailable, OSError) as error:
        # Later lines quote the statement and the row.
        cause = str(getattr(error, "orig", None) or getattr(error, "strerror", None) or error)
        raise SetupError(f"{what}: {cause.partition(chr(10))[0].rstrip('.')}. {remedy}") from None
