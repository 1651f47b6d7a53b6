import time
from types import SimpleNamespace

import pytest

from e2e.harness.services import Postgres


@pytest.fixture(scope="package")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        yield postgres


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr("engines.clock.now", lambda: clock.now)
    return clock
