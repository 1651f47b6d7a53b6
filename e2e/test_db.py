"""`orchestrator db`: a store is backed up while it serves, restored, and moved to PostgreSQL mid-turn."""

import shutil
import sqlite3
import stat
import threading
from contextlib import closing

import psycopg
import pytest
from alembic import command
from sqlalchemy import Boolean, Double, Integer, LargeBinary, create_engine, insert, select

from e2e.accounts.account_tools import fingerprint
from e2e.accounts.support import call, paste, using
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Reply, asking_for
from e2e.harness.waiting import eventually
from orchestrator.store.database import parse_url
from orchestrator.store.introspection import all_tables
from orchestrator.store.schema import alembic_config, known_revisions
from scripts.process import free_port

MANIFESTS = [count_tool("refund", approval="always", approverRoles=["manager"]), using("whoami", "github")]
PASSWORD = "hush-hush-4711"
UNASKED = ("TEMPORAL_ADDRESS", "OPENAI_BASE_URL", "OPENAI_API_KEY")


def succeeds(stack, *arguments, **options):
    done = stack.cli("db", *arguments, **options)
    print(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def refusal(stack, *arguments, **options):
    done = stack.cli("db", *arguments, **options)
    print(done.stderr)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Traceback" not in done.stderr and PASSWORD not in done.stderr
    return done.stderr


def approve(stack, turn):
    answer = stack.manager.http.post(f"/approvals/{turn['waits'][0]['id']}", json={"approve": True})
    return stack.customer.wait(answer.json()["turn_id"])


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def tables_in(url):
    with psycopg.connect(url) as connection:
        return connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()


def rows(url):
    engine = create_engine(parse_url(url))
    with engine.connect() as connection:
        found = {table.name: {*map(tuple, connection.execute(select(table)))} for table in all_tables()}
    engine.dispose()
    return found


def test_work_at_every_stage_goes_on_in_postgresql(engine, new_stack, servers):
    stack = new_stack(engine, manifests=MANIFESTS)
    user, release, rest = stack.customer, stack.folder / "release", threading.Event()
    token, target = paste(user, "github"), servers.postgres.create_database()
    parked = user.ask(asking_for(Call("refund", label="parked")), "parked")
    running = user.invoke(asking_for(Call("sleep", label="running", until=str(release))), "busy")
    queued = user.invoke(asking_for(Call("count", label="queued")), "busy")
    script = stack.model.script(lambda _: Reply("Thought through.", hold=rest))
    thinking = user.invoke(f"Think. {script}", "thinking")
    eventually(lambda: stack.runs("running") and script.requests, "the turns to be under way")

    assert "is in use" in refusal(stack, "copy", target)
    assert tables_in(target) == []

    stack.kill()  # so that the last commits are still in the write-ahead log
    said = succeeds(stack, "copy", target)
    [key] = stack.data_dir.glob("link-encryption-*.key")
    assert "3 conversations" in said and f"IDENTITY_LINK_ENCRYPTION_KEY to the contents of {key}" in said
    assert key.read_text() not in said

    stack.env |= {"AGENT_DATABASE_URL": target, "IDENTITY_LINK_ENCRYPTION_KEY": key.read_text()}
    for path in (key, *stack.data_dir.glob("orchestrator*.sqlite*")):
        path.unlink()
    rest.set()
    release.touch()
    stack.start()

    assert user.wait(thinking)["result"] == "Thought through."
    assert [user.wait(turn)["result"] for turn in (running, queued)] == [
        "sleep ran running",
        "count ran queued",
    ]
    assert "refund ran parked" in approve(stack, parked)["result"]
    assert [len(stack.runs(label)) for label in ("running", "queued", "parked")] == [1, 1, 1]
    assert fingerprint(token) in call(user, "whoami")["result"]


def test_a_backup_taken_under_traffic_restores_on_an_empty_disk(new_stack):
    stack = new_stack("langgraph", manifests=MANIFESTS)
    user, file, stop, answers = stack.customer, stack.folder / "backup.sqlite", threading.Event(), []
    token = paste(user, "github")
    parked = user.ask(asking_for(Call("refund", label="parked")), "parked")

    def talk():
        while not stop.wait(0.02):
            answers.append(stack.other_customer.ask("Hello", "traffic")["status"])

    talking = threading.Thread(target=talk)
    talking.start()
    try:
        eventually(lambda: answers)
        said = succeeds(stack, "backup", file)
        assert talking.is_alive()
    finally:
        stop.set()
        talking.join()
    keys = stack.folder / "backup.sqlite.keys"
    assert set(answers) == {"succeeded"} and str(keys) in said
    assert {stat.S_IMODE(path.stat().st_mode) for path in (file, *keys.iterdir())} == {0o600}
    assert "exists" in refusal(stack, "backup", stack.data_dir / "orchestrator.sqlite")

    stack.kill()
    shutil.rmtree(stack.data_dir)
    stack.data_dir.mkdir()
    shutil.copy(file, stack.data_dir / "orchestrator.sqlite")
    without_keys = stack.cli("doctor", "--timeout", 60, env=dict.fromkeys(UNASKED, ""))
    assert "fault    keys      No key here opens 1 linked account" in without_keys.stdout
    shutil.copytree(keys, stack.data_dir, dirs_exist_ok=True)
    stack.start()

    assert "refund ran parked" in approve(stack, parked)["result"]
    assert fingerprint(token) in call(user, "whoami")["result"]
    assert stack.other_customer.ask("Hello again", "traffic")["status"] == "succeeded"


@pytest.fixture
def idle(new_stack):
    """Settings, with no service."""
    return new_stack("langgraph", start=False)


def store_at(stack, revision, filled=False):
    """`filled` puts a row in every table, with a value in every column."""
    stack.data_dir.mkdir()
    path = stack.data_dir / "orchestrator.sqlite"
    engine = create_engine(f"sqlite:///{path}")
    with engine.begin() as connection:
        command.upgrade(alembic_config(connection), revision)
        for table in all_tables() if filled else ():
            connection.execute(insert(table), {column.name: sample(column.type) for column in table.columns})
    engine.dispose()
    return path


def sample(kind):
    samples = {Boolean: True, Integer: 7, Double: 1798228030.123456, LargeBinary: b"\0\xff"}
    return next((value for base, value in samples.items() if isinstance(kind, base)), "é \\ ' 🙂\n")


def test_every_row_and_sequence_is_copied_or_nothing_is(idle, servers):
    path, target = store_at(idle, "head", filled=True), servers.postgres.create_database()
    sql(path, "UPDATE sqlite_sequence SET seq = 41 WHERE name = 'audit'")  # as if later entries were erased
    sql(path, "UPDATE words SET body = ?", "PostgreSQL takes no \0")

    assert "Cannot copy the table words" in refusal(idle, "copy", target)
    assert tables_in(target) == []

    sql(path, "UPDATE words SET body = 'mended'")
    before = rows(f"sqlite:///{path}")
    succeeds(idle, "copy", target)

    assert rows(target) == before == rows(f"sqlite:///{path}") and all(before.values())
    assert set(before) == {name for (name,) in tables_in(target)} - {"alembic_version"}
    with psycopg.connect(target) as connection:
        assert connection.execute("SELECT nextval(pg_get_serial_sequence('audit', 'id'))").fetchone() == (42,)
    assert "is not empty" in refusal(idle, "copy", target)
    assert rows(target) == before


def test_an_older_store_is_copied_as_it_stands_and_migrated_on_request(idle, servers):
    head, *_, first = known_revisions()
    path, target = store_at(idle, first), servers.postgres.create_database()

    succeeds(idle, "copy", target)
    assert sql(path, "SELECT * FROM alembic_version") == [(first,)]
    assert "Nothing to do" in succeeds(idle, "migrate", env={"AGENT_DATABASE_URL": target})

    assert f"from {first} to revision {head}" in succeeds(idle, "migrate")
    assert sql(path, "SELECT * FROM alembic_version") == [(head,)]

    sql(path, "UPDATE alembic_version SET version_num = 'later'")
    assert "the release that wrote it" in refusal(idle, "copy", target)


def test_mistakes_are_refused_with_their_remedy(idle):
    down = f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/agents"
    on_postgres = {"env": {"AGENT_DATABASE_URL": down}}

    assert "There is no store" in refusal(idle, "backup", "backup.sqlite")
    assert not idle.data_dir.exists()
    store_at(idle, "head")

    assert "pg_dump" in refusal(idle, "backup", "backup.sqlite", **on_postgres)
    assert "Check AGENT_DATABASE_URL" in refusal(idle, "migrate", **on_postgres)
    assert "Cannot copy to PostgreSQL at 127.0.0.1" in refusal(idle, "copy", down)
    assert "%40" in refusal(idle, "copy", down.replace("me:", "me:p@"))
