"""Two transactions on PostgreSQL, which add and delete files that have one content."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import create_engine, select, text

from e2e.harness.waiting import eventually, unique
from orchestrator.store import files
from orchestrator.store.database import Database
from orchestrator.store.file_tables import file_contents
from orchestrator.store.postgres import parse
from orchestrator.store.schema import migrate

WAITING = text(
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


@pytest.fixture(scope="module")
def database(servers):
    url = parse(servers.postgres.create_database())
    with closing(Database(url)) as ours:
        asyncio.run(ours.write(migrate))
    database = create_engine(url)  # With no deadlines, and no retry that would hide a failure.
    yield database
    database.dispose()


def add(connection, subject, name):
    file = files.StoredFile(name, subject, name, "text/plain", 1, "user_data", 0, None, subject)
    files.add(connection, None, [file], {subject: b"x"})


@pytest.mark.parametrize(
    ("stored", "first", "second", "is_kept"),
    [
        ("ab", (files.remove_file, "a"), (files.remove_file, "b"), False),
        ("a", (files.remove_file, "a"), (add, "b"), True),
        ("a", (add, "b"), (files.remove_file, "a"), True),
    ],
)
def test_content_is_kept_just_as_long_as_a_file_needs_it(database, stored, first, second, is_kept):
    subject = unique()

    def commit(work, name):
        with database.begin() as connection:
            work(connection, subject, subject + name)

    def found(query):
        with database.connect() as connection:
            return bool(connection.scalar(query))

    for name in stored:
        commit(add, name)
    with ThreadPoolExecutor(1) as threads, database.begin() as connection:
        first[0](connection, subject, subject + first[1])
        other = threads.submit(commit, *second)
        eventually(lambda: other.done() or found(WAITING), "the second to end or to wait")
    other.result()

    assert found(select(file_contents.c.size).where(file_contents.c.digest == subject)) == is_kept
