"""The database's URLs, its deadlines and its engine lock."""

import asyncio
import shutil
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from e2e.harness.waiting import eventually
from engines.ports import StoreUnavailable
from orchestrator.errors import SetupError
from orchestrator.store import lock
from orchestrator.store.database import Database, parse_url, take_time

ME = {"user": "me", "host": "h"}


@pytest.mark.parametrize(
    ("url", "password", "parameters"),
    [
        ("postgres://me:a%20b@h/db", "a b", {"user": "me", "host": "h", "dbname": "db"}),
        ("postgresql://h1:1,[::1]:2/db", None, {"host": "h1,::1", "port": "1,2", "dbname": "db"}),
        ("postgresql://%2Frun%2Fpg/a%40b", None, {"host": "/run/pg", "dbname": "a@b"}),
        ("postgresql://h:1/?password=a%2Bb&user=me@x", "a+b", {"host": "h", "port": "1", "user": "me@x"}),
        ("postgresql://h?ssl=true", None, {"host": "h", "sslmode": "require"}),
        ("host=h password='a b@c@d'", "a b@c@d", {"host": "h"}),
        # libpq refuses or misreads these, and release 0.1.0 took them.
        ("postgresql+psycopg://me:a b@h", "a b", {"user": "me", "host": "h"}),
        ("postgresql://me@x:pw@h/db", "pw", {"user": "me@x", "host": "h", "dbname": "db"}),
        ("postgresql://me:a?b+c@h?sslmode=&application_name=a+b", "a?b+c", {**ME, "application_name": "a b"}),
        ("postgresql://me:12/3%@h/db", "12/3%", {"user": "me", "host": "h", "dbname": "db"}),
        ("postgresql://h?options=-c+search_path%3Da", None, {"host": "h", "options": "-c search_path=a"}),
        ("postgresql:///db?host=a:1&host=b:2", None, {"host": "a,b", "port": "1,2", "dbname": "db"}),
    ],
)
def test_a_url_gives_libpq_its_parameters(url, password, parameters):
    parsed = parse_url(url)

    assert (parsed.password, dict(parsed.query)) == (password, parameters)


@pytest.mark.parametrize(
    "url", [" ", "hunter2", "postgresql://me:hunter2@x@h/db", "postgresql://me:hunter2@h:x/db"]
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(SetupError) as error:
        parse_url(url)

    assert "hunter2" not in str(error.value)


def run(statement):
    return lambda connection: connection.execute(text(statement))


async def test_many_who_wait_for_one_row_leave_threads_for_others_and_then_get_an_outage(postgres):
    url = postgres.create_database()
    with closing(Database(parse_url(url), timeout=4)) as database, psycopg.connect(url) as frozen:
        await database.write(run("CREATE TABLE t AS SELECT generate_series(1, 2) AS id"))
        frozen.execute("SELECT FROM t WHERE id = 1 FOR UPDATE")
        waiters = [
            asyncio.ensure_future(database.write(run("DELETE FROM t WHERE id = 1"))) for _ in range(24)
        ]
        await asyncio.sleep(0)

        await database.write(run("DELETE FROM t WHERE id = 2"))

        assert not any(waiter.done() for waiter in waiters)
        assert {type(each) for each in await asyncio.gather(*waiters, return_exceptions=True)} == {
            StoreUnavailable
        }


@pytest.mark.parametrize("faults", [("lost", "race"), ("race", "lost"), ("race", "race")])
async def test_a_write_runs_again_once_for_a_lost_connection_and_once_for_a_lost_race(postgres, faults):
    sql = {"lost": "SELECT pg_terminate_backend(pg_backend_pid())", "race": "INSERT INTO t VALUES (1)"}
    attempts = iter([*(sql[each] for each in faults), "INSERT INTO t VALUES (2) RETURNING id"])
    with closing(Database(parse_url(postgres.create_database()))) as database:
        await database.write(run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)"))

        write = database.write(lambda connection: connection.scalar(text(next(attempts))))

        if "lost" in faults:
            assert await write == 2
        else:
            with pytest.raises(IntegrityError):
                await write


async def test_a_slow_statement_is_ended_on_the_server_unless_it_was_given_time(postgres):
    slow = run("SELECT pg_sleep(1.7)")
    with closing(Database(parse_url(postgres.create_database()), timeout=1)) as database:
        with pytest.raises(StoreUnavailable, match="timeout"):
            await database.read(slow)

        await database.write(lambda connection: (take_time(connection), slow(connection)))


async def test_a_standby_leaves_the_lock_to_a_holder_that_lost_only_its_connection(postgres, monkeypatch):
    monkeypatch.setattr(lock, "HEAD_START_SECONDS", 30)
    url, held = postgres.create_database(), []
    ours = "SELECT pid, backend_xmin FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE objid = %s"

    async def hold(name, engine_lock):
        async with engine_lock.held():
            held.append(name)
            await asyncio.Future()

    async def until(check):
        await asyncio.to_thread(eventually, check, timeout=20)

    with closing(Database(parse_url(url))) as database, psycopg.connect(url, autocommit=True) as admin:
        holder = lock.EngineLock(database)
        first = asyncio.create_task(hold("holder", holder))
        await until(lambda: held)
        standby = asyncio.create_task(hold("standby", lock.EngineLock(database)))
        await until(holder.is_contested)
        [(pid, _)] = admin.execute(ours, [lock.ENGINE_LOCK % 2**32]).fetchall()
        await until(lambda: admin.execute(ours, [lock.ENGINE_LOCK % 2**32]).fetchall() == [(pid, None)])

        admin.execute("SELECT pg_terminate_backend(%s)", [pid])
        with pytest.raises(StoreUnavailable):
            await first
        await asyncio.sleep(3 * lock.RETRY_SECONDS)  # in which a standby would have taken it
        again = asyncio.create_task(hold("holder", holder))
        await until(lambda: len(held) == 2)

        assert held == ["holder", "holder"]
        for task in (standby, again):
            task.cancel()
        await asyncio.wait([standby, again])


async def test_sqlite_is_not_ready_on_a_nearly_full_disk(tmp_path, monkeypatch):
    with closing(Database(parse_url(f"sqlite:///{tmp_path}/store"))) as database:
        assert await database.is_ready()
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))

        with pytest.raises(StoreUnavailable, match="nearly full"):
            await database.is_ready()
