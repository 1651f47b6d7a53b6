"""A migrated database, and a loop on another thread that stands for the service's."""

import asyncio
import threading
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import Double, Text, func, insert, select

from e2e.harness.services import PgBouncer, Postgres
from e2e.harness.waiting import unique
from orchestrator.store.database import Database, parse_url
from orchestrator.store.graphs.checkpointer import Checkpointer
from orchestrator.store.graphs.subject_store import SubjectStore
from orchestrator.store.graphs.tables import checkpoints
from orchestrator.store.graphs.threads import thread_id
from orchestrator.store.schema import migrate
from orchestrator.store.tables import conversations


def no_guard(connection):
    pass


class Service:
    def __init__(self, database):
        self.database, self.loop = database, asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def close(self):
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def write(self, work, *arguments):
        return self.run(self.database.write(work, *arguments))

    def new_thread(self, subject="alice", **columns):
        """Make a conversation, and name a thread in it."""
        required = (column for column in conversations.columns if not column.nullable)
        row = {each.name: {Text: unique(), Double: 0.0}.get(type(each.type), 0) for each in required}
        row |= {"subject": subject, **columns}
        self.write(lambda connection: connection.execute(insert(conversations), row))
        return thread_id(row["id"], "helper")

    def saver(self, thread, guard=no_guard, **options):
        return Checkpointer(self.database, self.loop, thread, guard, **options)

    def store(self, subject=None, sender=None, guard=no_guard):
        return SubjectStore(self.database, self.loop, subject or unique(), sender, guard)

    def compile(self, builder, thread, **options):
        """The graph as a new process would have it, bound to the thread."""
        graph = builder.compile(checkpointer=self.saver(thread, **options))
        return graph.with_config(configurable={"thread_id": thread})

    def size(self, thread):
        """How many rows the thread's conversation has, and their bytes."""
        query = select(func.count(), func.coalesce(func.sum(func.length(checkpoints.c.body)), 0))
        query = query.where(checkpoints.c.conversation_id == thread.partition("/")[0])
        return tuple(self.write(lambda connection: connection.execute(query).one()))


class Services(ExitStack):
    """A service on each kind of database, made on first use."""

    def __init__(self, folder):
        super().__init__()
        self._folder, self._made, self._postgres = folder, {}, None

    def on(self, kind):
        if kind not in self._made:
            self._made[kind] = self.at(self.new_url(kind))
            self._made[kind].write(migrate)
        return self._made[kind]

    def at(self, url):
        database = self.enter_context(closing(Database(parse_url(url))))
        return self.enter_context(closing(Service(database)))

    def new_url(self, kind):
        if kind == "sqlite":
            return f"sqlite:///{self._folder}/{unique()}"
        if self._postgres is None:
            self._postgres = self.enter_context(Postgres(self._folder))
        url = self._postgres.create_database()
        if kind == "pgbouncer":
            pooler = self.enter_context(PgBouncer(self._folder, self._postgres))
            return url.replace(f":{self._postgres.port}/", f":{pooler.port}/")
        return url


@pytest.fixture(scope="session")
def graph_services(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("graph-state")) as services:
        yield services


@pytest.fixture(params=["sqlite", "postgres"])
def service(request, graph_services):
    return graph_services.on(request.param)


@pytest.fixture
def local(graph_services):
    """The service on SQLite alone, for what does not depend on the database."""
    return graph_services.on("sqlite")
