"""Copies a SQLite store to PostgreSQL in one transaction, and leaves the file as it was."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy import URL, Connection, Table, func, insert, literal, select, text

from orchestrator.errors import SetupError
from orchestrator.store.database import BULK_SECONDS, Database
from orchestrator.store.file_tables import file_contents
from orchestrator.store.introspection import all_tables, existing_file, explained, name_of
from orchestrator.store.schema import known_revisions, migrate, revision_of

BATCH = 200
UNCHANGED = "Nothing was changed."


def copy_store(source_url: URL, target_url: URL) -> dict[str, int]:
    """Copy the store, and return the number of rows by table."""
    tables = all_tables()
    with (
        _exclusive(source_url) as source,
        explained(f"Cannot copy to {name_of(target_url)}", "The SQLite store is unchanged."),
        closing(Database(target_url, BULK_SECONDS)) as database,
        database.engine.begin() as target,
    ):
        database.begin(target, writing=True)
        _bring_up_to_date(target, target_url)
        _claim_empty(target, target_url, tables)
        return {table.name: _copy_table(source, target, table) for table in tables}


@contextmanager
def _exclusive(url: URL) -> Iterator[Connection]:
    """Lock the store in a transaction that is never committed, so a migration is only for the copy."""
    existing_file(url)
    with (
        explained(f"Cannot read {name_of(url)}", UNCHANGED),
        closing(Database(url)) as database,
        database.engine.connect() as source,
    ):
        cursor = source.connection.cursor()
        try:
            # In WAL mode this fails if any other connection is open, even an idle one, on either engine.
            for statement in ("PRAGMA busy_timeout=500", "PRAGMA locking_mode=EXCLUSIVE", "BEGIN EXCLUSIVE"):
                cursor.execute(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise SetupError(
                f"{name_of(url)} is in use, and what is written after the copy would be lost. "
                f"Stop the service first; with the chart, set maintenance=true. {UNCHANGED}"
            ) from None
        if revision_of(source) is None:
            raise SetupError(f"{name_of(url)} is not a store of this service. Check AGENT_DATABASE_URL.")
        _bring_up_to_date(source, url)
        yield source


def _bring_up_to_date(connection: Connection, url: URL) -> None:
    if (revision := revision_of(connection)) not in (None, *known_revisions()):
        raise SetupError(
            f"{name_of(url)} is at revision {revision}, whose tables this release does not all know. "
            f"Copy with the release that wrote it. {UNCHANGED}"
        )
    migrate(connection)


def _claim_empty(target: Connection, url: URL, tables: list[Table]) -> None:
    names = ", ".join(map(target.dialect.identifier_preparer.format_table, tables))
    target.execute(text("SET LOCAL lock_timeout = '10s'"))
    target.execute(text(f"LOCK TABLE {names} IN EXCLUSIVE MODE"))
    used = [table.name for table in tables if target.scalar(select(literal(1)).select_from(table).limit(1))]
    if used:
        raise SetupError(
            f"{name_of(url)} is not empty: it has rows in {', '.join(used)}. Name a new database. {UNCHANGED}"
        )


def _copy_table(source: Connection, target: Connection, table: Table) -> int:
    with explained(f"Cannot copy the table {table.name}", UNCHANGED):
        for rows in (
            source.execute(select(table)).mappings().partitions(1 if table is file_contents else BATCH)
        ):
            target.execute(insert(table), [dict(row) for row in rows])
        _copy_sequence(source, target, table)
        count = select(func.count()).select_from(table)
        had, has = source.execute(count).scalar_one(), target.execute(count).scalar_one()
    if had != has:
        raise SetupError(f"The table {table.name} has {had} rows, but its copy has {has}. {UNCHANGED}")
    return has


def _copy_sequence(source: Connection, target: Connection, table: Table) -> None:
    if (column := table.autoincrement_column) is None:
        return
    # The newest rows may have been erased, and their ids must not be given out again.
    given = source.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
    if last := max(given or 0, source.scalar(select(func.max(column))) or 0):
        target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, column.name), last)))
