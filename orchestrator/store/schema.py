"""Brings a database up to this release's schema."""

import asyncio
import logging
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, inspect, select

from orchestrator.store.database import Database, take_time
from orchestrator.store.indexes import build_missing
from orchestrator.store.introspection import all_tables

log = logging.getLogger(__name__)

MIGRATION_LOCK = 0x6F72_6368_0001


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
    return config


def known_revisions() -> list[str]:
    """This release's schema revisions, newest first."""
    return [script.revision for script in ScriptDirectory.from_config(alembic_config()).walk_revisions()]


def revision_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


async def upgrade(database: Database) -> None:
    """Migrate the database, and build the indexes that the migrations left for afterwards."""
    await database.write(migrate)
    if not database.is_sqlite:
        await asyncio.to_thread(build_missing, database)


def migrate(connection: Connection) -> None:
    """Migrate the database. If several processes do so at once, one migrates and the others wait."""
    known = known_revisions()
    if (current := revision_of(connection)) in (None, *known[1:]):
        take_time(connection)
        if connection.dialect.name == "postgresql":
            connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
        if (current := revision_of(connection)) in (None, *known[1:]):
            if current and connection.dialect.name == "postgresql":
                _lock_out_running_processes(connection)
            command.upgrade(alembic_config(connection), "head")
    if current not in (None, *known):
        # Migrations only add, so this release still works beside, or after a rollback from, a later one.
        log.warning("The database is at revision %s, from a later release. Leaving it as it is.", current)


def _lock_out_running_processes(connection: Connection) -> None:
    """Take first every lock that the migrations could want, since they take theirs in any order."""
    from orchestrator.store.postgres import lock_tables

    existing = {table.name for table in all_tables()} & {*inspect(connection).get_table_names()}
    # Most transactions begin with one of these two, and then wait there with nothing in hand.
    lock_tables(connection, ["turns", "conversations", *sorted(existing)])
