"""Builds the indexes of a large PostgreSQL table after its migration, while other processes go on using it.

A migration locks the tables that it alters until it commits, so it must not read a large one.
"""

import logging
import time
from collections.abc import Sequence

from alembic import op
from sqlalchemy import Connection, func, select, text
from sqlalchemy.schema import CreateIndex

from engines.ports import StoreUnavailable
from orchestrator.store.database import BULK_SECONDS, Database
from orchestrator.store.tables import metadata

log = logging.getLogger(__name__)

LARGE_BYTES = 32 * 1024 * 1024
BUILD_LOCK = 0x6F72_6368_0004
RETRY_SECONDS = 0.5
WAIT_SECONDS = 60
"""How long a build waits for an older transaction to end, before it starts again."""
_NO_LIMITS = """SELECT set_config(name, '0', {}) FROM pg_settings
    WHERE name IN ('statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')"""
_MISSING = text("""
    SELECT name FROM unnest(CAST(:names AS text[])) AS name
    WHERE NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass(name) AND indisvalid)
""")


def add_index(name: str, table: str, columns: Sequence[str], where: str | None = None) -> None:
    """In a migration, index a table that may have rows. A large one is left to `build_missing`."""
    connection, condition = op.get_bind(), text(where) if where else None
    size = select(func.pg_relation_size(func.to_regclass(table)))
    if connection.dialect.name == "sqlite" or connection.execute(size).scalar_one() < LARGE_BYTES:
        op.create_index(name, table, columns, sqlite_where=condition, postgresql_where=condition)


def build_missing(database: Database) -> None:
    """Build each declared index that is missing or half-built. Of several processes, the others wait."""
    import psycopg

    while database.read_blocking(_missing):
        try:
            if _build_unless_another_does(database):
                return
        except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
            log.warning("An older transaction held up the building of an index. Starting it again.")
        except psycopg.Error as error:
            raise StoreUnavailable(str(error)) from error
        time.sleep(RETRY_SECONDS)


def _build_unless_another_does(database: Database) -> bool:
    from orchestrator.store.postgres import TimedConnection

    # The lock is a transaction's, which a pooler keeps to one session. A build can be in none.
    with (
        TimedConnection.open(database.url, WAIT_SECONDS) as holder,
        TimedConnection.open(database.url, 24 * BULK_SECONDS) as builder,
    ):
        holder.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; {_NO_LIMITS.format('true')}")
        if holder.execute(f"SELECT pg_try_advisory_xact_lock({BUILD_LOCK})").fetchone() != (True,):
            return False
        if not builder.is_pooled():
            builder.execute(f"{_NO_LIMITS.format('false')}; SET lock_timeout = '{WAIT_SECONDS}s'")
        for name, statement in database.read_blocking(_missing).items():
            log.info("Building the index %s. Processes that are already running go on meanwhile.", name)
            builder.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
            builder.execute(statement.replace("INDEX", "INDEX CONCURRENTLY", 1))
    return True


def _missing(connection: Connection) -> dict[str, str]:
    """The statement that builds each, by its name."""
    tables = list(metadata.tables.values())
    declared = {str(each.name): each for table in tables for each in table.indexes if not each.unique}
    names = connection.scalars(_MISSING, {"names": sorted(declared)})
    return {name: str(CreateIndex(declared[name]).compile(connection)) for name in names}
