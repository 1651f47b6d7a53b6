import time
from types import SimpleNamespace

import pytest

from e2e.harness.services import Postgres
from orchestrator.store.database import Database, parse_url
from orchestrator.store.schema import migrate


@pytest.fixture(scope="package")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        yield postgres


@pytest.fixture(params=["sqlite", "postgres"])
async def database(request, tmp_path):
    url = f"sqlite:///{tmp_path}/store.sqlite"
    if request.param == "postgres":
        url = request.getfixturevalue(request.param).create_database()
    database = Database(parse_url(url))
    await database.write(migrate)
    yield database
    database.close()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr("engines.clock.now", lambda: clock.now)
    return clock
