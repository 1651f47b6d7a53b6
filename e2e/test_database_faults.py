"""A database that is slow, cut off, full, changed or pooled, and a process that freezes while it uses one."""

import contextlib
import resource
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest

from e2e.harness.proxy import Proxy
from e2e.harness.replies import Call, Reply, asking_for
from e2e.harness.services import PgBouncer
from e2e.harness.waiting import eventually, unique
from scripts.process import free_port

HOLD = 7
"""The advisory lock with which a test holds a statement up."""


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextlib.contextmanager
def held_at_insert(url, table, column, text):
    """Holds up the transaction that inserts this text. Gives a function that waits until one does."""
    sql(
        url,
        f"""CREATE OR REPLACE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS
            $$ BEGIN PERFORM pg_advisory_xact_lock_shared({HOLD}); RETURN NEW; END $$;
        CREATE OR REPLACE TRIGGER hold AFTER INSERT ON {table} FOR EACH ROW
            WHEN (NEW.{column} LIKE '%{text}%') EXECUTE FUNCTION hold()""",
    )
    waiting = f"SELECT 1 FROM pg_locks WHERE objid = {HOLD} AND NOT granted"
    with psycopg.connect(url, autocommit=True) as holder:
        holder.execute(f"SELECT pg_advisory_lock({HOLD})")
        yield lambda: eventually(lambda: sql(url, waiting), "the transaction to get that far")


def start_in_order(stack):
    """Under `langgraph`, the first API then has the lock."""
    apis, stack.apis = stack.apis, stack.apis[:1]
    stack.start().customer.chat("Who has the lock?")
    stack.apis = apis
    return stack.start()


def test_a_process_that_freezes_in_a_transaction_stops_nobody_for_good(engine, new_stack):
    stack = start_in_order(new_stack(engine, postgres=True, apis=2, start=False))
    healthy, session, marker = stack.user("customer-1", api=1), unique(), unique()
    healthy.ask("Hello.", session)

    with ThreadPoolExecutor(13) as threads, contextlib.ExitStack() as thaw:
        with held_at_insert(stack.database_url, "turns", "input", marker) as reached:
            first = threads.submit(
                stack.customer.http.post, "/invoke", json={"request": marker, "session_id": session}
            )
            reached()
            thaw.enter_context(stack.api.frozen())
        turns = [threads.submit(healthy.invoke, f"message {number}", session) for number in range(12)]

        assert stack.user("customer-2", api=1).chat("Anyone there?") == "echo: Anyone there?"
        assert {healthy.wait(turn.result())["status"] for turn in turns} == {"succeeded"}
        thaw.close()
        # Its transaction was ended for it. If it learns so before its commit, it tries once more.
        turns_by_status = {503: 13, 202: 14}
    assert (
        len(healthy.get(f"/conversations/{session}")["turns"]) == turns_by_status[first.result().status_code]
    )


def test_a_standby_on_sqlite_takes_over_from_a_frozen_process_which_then_stands_by(new_stack):
    stack = start_in_order(new_stack("langgraph", apis=2, start=False))
    (first, second), user = stack.apis, stack.user("customer-1", api=1)

    def runner():
        user.chat(asking_for(Call("count-python", label=(label := unique()))))
        return stack.runs(label)[0]["pid"]

    with contextlib.ExitStack() as thaw:
        # Frozen in a transaction, it would lock the file for everyone.
        with contextlib.closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite", timeout=30)) as file:
            file.execute("BEGIN IMMEDIATE")
            thaw.enter_context(first.frozen())
        assert runner() == second.pid

    eventually(lambda: "waits for the lock" in first.output(), "the first process to stand by")
    assert runner() == second.pid


def test_connections_that_a_proxy_swallows_get_a_deadline_a_503_and_a_successor(engine, new_stack, servers):
    with Proxy(servers.postgres.port) as proxy:
        url = servers.postgres.create_database().replace(f":{servers.postgres.port}/", f":{proxy.port}/")
        env = {"AGENT_DATABASE_URL": f"{url}?connect_timeout=2", "AGENT_DATABASE_TIMEOUT_SECONDS": 4}
        stack = new_stack(engine, env=env)
        user = stack.customer
        assert user.chat("Before.") == "echo: Before."

        with proxy.black_hole(), ThreadPoolExecutor(30) as threads:
            refused = list(
                threads.map(lambda _: user.http.post("/invoke", json={"request": "Hi"}), range(30))
            )
            assert user.http.get("/readyz").json()["checks"]["store"] == "down"
        assert {(each.status_code, "retry-after" in each.headers) for each in refused} == {(503, True)}
        assert "The database is unavailable: " in stack.logs()

        eventually(lambda: user.http.get("/readyz?only=store").is_success, "a new connection")
        proxy.swallow()
        user.openai = user.openai.with_options(max_retries=2)  # The SDK's default.
        assert user.chat("After.") == "echo: After."


def test_losing_only_the_locks_connection_in_a_claim_repeats_and_loses_nothing(engine, new_stack, model):
    stack, label, rest = new_stack(engine, postgres=True), unique(), threading.Event()
    user, url = stack.customer, stack.database_url
    script = model.script(Reply("One moment.", hold=rest))
    thinking = user.invoke(f"Think. {script}")
    eventually(lambda: script.requests, "the model call")
    holder = "SELECT pid FROM pg_locks WHERE mode = 'ExclusiveLock' AND locktype = 'advisory' AND classid > 0"
    holder += " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"

    with held_at_insert(url, "runs", "body", label) as reached:
        claiming = user.invoke(asking_for(Call("count-python", label=label)))
        reached()
        # Temporal has no such lock, so there it is the claim's own connection that ends.
        waiter = f"SELECT pid FROM pg_locks WHERE objid = {HOLD} AND NOT granted"
        [(lost,)] = sql(url, watched := holder if engine == "langgraph" else waiter)
        sql(url, f"SELECT pg_terminate_backend({lost})")
        eventually(lambda: set(sql(url, watched)) - {(lost,)}, "a new connection")
    rest.set()

    assert user.wait(claiming)["result"] == f"count-python ran {label}"
    assert user.wait(thinking)["result"] == "One moment."
    assert len(stack.runs(label)) == len(script.requests) == 1


@pytest.mark.parametrize("postgres", [False, True])
def test_a_permanent_error_is_a_logged_500_and_a_full_disk_is_an_outage(engine, postgres, new_stack):
    stack = new_stack(engine, postgres=postgres)
    user, file = stack.customer, stack.data_dir / "orchestrator.sqlite"

    def change(statement):
        if postgres:
            return sql(stack.database_url, statement)
        with contextlib.closing(sqlite3.connect(file, timeout=30)) as connection:
            return connection.execute(statement)

    def post():
        return user.http.post("/invoke", json={"request": "Hello."}).status_code

    change("ALTER TABLE turns RENAME COLUMN trace TO gone")
    assert post() == 500
    eventually(lambda: "trace" in stack.logs(), "the cause in the log")
    assert "unavailable" not in stack.logs()
    change("ALTER TABLE turns RENAME COLUMN gone TO trace")
    assert user.chat("Hello.") == "echo: Hello." and user.get("/readyz", only="store")

    if postgres:
        change("""CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql
                AS $$ BEGIN RAISE disk_full; END $$;
            CREATE TRIGGER full_disk BEFORE INSERT ON turns EXECUTE FUNCTION full_disk()""")
    else:  # The log is shorter than this, and can still grow.
        room = file.with_name(f"{file.name}-wal").stat().st_size
        psutil.Process(stack.api.pid).rlimit(resource.RLIMIT_FSIZE, (room, room))
    assert post() == 503
    assert user.http.get("/readyz").json()["checks"]["store"] == "down"
    assert "The database is unavailable" in stack.logs()


def test_a_url_with_several_hosts_options_and_a_space_works(engine, new_stack, servers):
    plain = servers.postgres.create_database()
    sql(plain, "CREATE SCHEMA agent")
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{servers.postgres.port}"
    query = "target_session_attrs=read-write&options=-c%20search_path%3Dagent"
    url = f"postgresql://postgres:two%20words@{hosts}{urlsplit(plain).path}?{query}"

    stack = new_stack(engine, env={"AGENT_DATABASE_URL": url})

    assert stack.customer.chat("Hello.") == "echo: Hello."
    assert sql(plain, "SELECT count(*) FROM agent.turns") == [(1,)]


def test_turns_run_through_pgbouncer_in_transaction_mode(engine, new_stack, servers, tmp_path):
    with PgBouncer(tmp_path, servers.postgres) as pooler, ThreadPoolExecutor(6) as threads:
        url = servers.postgres.create_database().replace(f":{servers.postgres.port}/", f":{pooler.port}/")
        stack = start_in_order(new_stack(engine, apis=2, env={"AGENT_DATABASE_URL": url}, start=False))

        def ask(number):
            return stack.user("customer-1", number % 2).chat(
                asking_for(Call("count-python", label=f"n{number}"))
            )

        assert list(threads.map(ask, range(30))) == [f"count-python ran n{number}" for number in range(30)]
        assert len(stack.runs()) == 30 and "Traceback" not in stack.logs()
        if engine == "langgraph":
            assert {run["pid"] for run in stack.runs()} == {stack.api.pid}
        stack.kill()
