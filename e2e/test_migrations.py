"""The migrations build exactly the tables that the code declares, on SQLite and on PostgreSQL."""

import asyncio
import importlib
import pkgutil
from contextlib import closing

import psycopg
import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect, text

from e2e.harness.waiting import eventually
from engines.ports import StoreUnavailable
from orchestrator import store
from orchestrator.store import indexes
from orchestrator.store.database import Database, parse_url
from orchestrator.store.schema import alembic_config, migrate, upgrade
from orchestrator.store.search.tables import NATIVE_PREFIX
from orchestrator.store.tables import metadata


@pytest.fixture(params=["sqlite", "postgresql"])
def connect(request, servers, tmp_path):
    url = f"sqlite:///{tmp_path}/store" if request.param == "sqlite" else servers.postgres.create_database()

    def connect():
        database = Database(parse_url(url))
        request.addfinalizer(database.close)
        return database

    return connect


def differences(connection):
    for module in pkgutil.iter_modules(store.__path__):
        importlib.import_module(f"{store.__name__}.{module.name}")
    declared = {"include_name": lambda name, *_: not (name or "").startswith(NATIVE_PREFIX)}
    found = compare_metadata(MigrationContext.configure(connection, opts=declared), metadata)
    # Alembic does not compare primary keys.
    key_of = inspect(connection).get_pk_constraint
    return found or [
        name
        for name, table in metadata.tables.items()
        if key_of(name)["constrained_columns"] != table.primary_key.columns.keys()
    ]


async def test_the_migrations_match_the_tables(connect):
    database = connect()
    assert await database.read(differences), "an empty database differs"

    await database.write(migrate)

    assert await database.read(differences) == []


async def test_several_services_can_start_on_one_empty_database(connect):
    databases = [connect() for _ in range(3)]

    await asyncio.gather(*(database.write(migrate) for database in databases))

    assert await databases[0].read(differences) == []


async def test_a_large_postgresql_is_written_to_while_its_indexes_are_built(servers, monkeypatch):
    monkeypatch.setattr(indexes, "LARGE_BYTES", 0)
    url = servers.postgres.create_database()
    with (
        closing(Database(parse_url(url))) as database,
        closing(Database(parse_url(url))) as another,
        psycopg.connect(url, autocommit=True) as serving,
        psycopg.connect(url) as slow,
    ):
        await database.write(lambda each: command.upgrade(alembic_config(each), "0007"))
        await database.write(migrate)
        assert "turns_by_end" in str(await database.read(differences))
        builds = "FROM pg_stat_progress_create_index WHERE datname = current_database()"

        # A build cannot end before this write does.
        slow.execute("DELETE FROM turns")
        slow.execute("DELETE FROM conversations")
        killed = asyncio.create_task(upgrade(database))
        await asyncio.to_thread(
            eventually, lambda: serving.execute(f"SELECT {builds} AND phase LIKE 'waiting%'").rowcount
        )
        serving.execute("SET lock_timeout = '5s'; DELETE FROM turns; DELETE FROM conversations")
        serving.execute(f"SELECT pg_terminate_backend(pid) {builds}")
        with pytest.raises(StoreUnavailable):
            await killed
        slow.commit()

        await asyncio.gather(upgrade(database), upgrade(another))

        assert await database.read(differences) == []
        assert serving.execute("SELECT count(*) FROM pg_index WHERE NOT indisvalid").fetchone() == (0,)


@pytest.mark.parametrize("tables", [("conversations", "token_usage"), ("runs", "turns")])
async def test_a_migration_does_not_deadlock_with_a_running_process(servers, tables):
    url = servers.postgres.create_database()
    with psycopg.connect(url, autocommit=True) as watching:
        # So that the server ends no deadlock, whichever side it would choose.
        watching.execute(f"ALTER DATABASE {watching.info.dbname} SET deadlock_timeout = '1h'")
        with closing(Database(parse_url(url))) as database, psycopg.connect(url) as serving:
            await database.write(lambda each: command.upgrade(alembic_config(each), "0006"))
            serving.execute(f"SET lock_timeout = '20s'; DELETE FROM {tables[0]}")
            migrating = asyncio.create_task(database.write(migrate))
            waiting = (
                "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'"
            )
            await asyncio.to_thread(eventually, lambda: watching.execute(waiting).rowcount)

            serving.execute(f"DELETE FROM {tables[1]}")
            serving.commit()
            await migrating

            assert await database.read(differences) == []


async def test_a_later_releases_database_is_left_as_it_is(connect, caplog):
    database = connect()
    await database.write(migrate)
    await database.write(lambda each: each.execute(text("UPDATE alembic_version SET version_num = 'later'")))

    await database.write(migrate)

    assert "from a later release" in caplog.text
    assert (
        await database.read(lambda each: MigrationContext.configure(each).get_current_revision()) == "later"
    )


async def test_a_postgresql_that_has_become_read_only_is_an_outage_that_a_new_connection_ends(servers):
    with closing(Database(parse_url(servers.postgres.create_database()))) as database:
        await database.write(lambda each: each.execute(text("SET default_transaction_read_only = on")))

        with pytest.raises(StoreUnavailable, match="read-only"):
            await database.write(migrate)
        await database.write(migrate)

        assert await database.read(differences) == []
