"""The audit log and the counters, on both databases."""

import asyncio
import time
from datetime import date
from types import SimpleNamespace

import pytest

from e2e.harness.services import Postgres
from engines.loop.values import Caller, Usage
from orchestrator.oversight.trail import Trail, enforce_retention
from orchestrator.store import audit, usage
from orchestrator.store.database import Database, parse_url
from orchestrator.store.schema import migrate

DAY = 86400


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        yield postgres


@pytest.fixture(params=["sqlite", "postgres"])
async def database(request, tmp_path, postgres):
    url = postgres.create_database() if request.param == "postgres" else f"sqlite:///{tmp_path}/store.sqlite"
    database = Database(parse_url(url))
    await database.write(migrate)
    yield database
    database.close()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time(), strftime=time.strftime, gmtime=time.gmtime)
    clock.time = lambda: clock.now
    for module in (audit, usage):
        monkeypatch.setattr(module, "time", clock)
    return clock


async def logged(database, **wanted):
    return await database.read(audit.entries, audit.Filter(**wanted), None, 100)


async def days(database):
    return await database.read(usage.days, None, date.min, date.max, ("0001-01-01", "a"), 100)


async def test_no_usage_is_lost_between_writers_and_a_new_day_starts_at_nothing(database, clock):
    await asyncio.gather(*(database.write(usage.add, who, Usage(2**31, 1)) for who in ("ada", "bob") * 20))

    assert await database.read(usage.spent_today, "ada") == 20 * (2**31 + 1)
    assert await database.read(usage.spent_today, None) == 40 * (2**31 + 1)
    assert [(row.subject, row.output_tokens) for row in await days(database)] == [("ada", 20), ("bob", 20)]
    clock.now += DAY
    assert await database.read(usage.spent_today, None) == 0


async def test_a_burst_gets_exactly_the_limit_and_the_allowance_comes_back_evenly(database, clock):
    async def burst():
        return await asyncio.gather(*(database.write(usage.take_request, "ada", 7) for _ in range(12)))

    pauses = await burst()
    assert pauses.count(0) == 7 and max(pauses) == pytest.approx(60 / 7, abs=0.02)
    clock.now += max(pauses) + 0.001
    assert (await burst()).count(0) == 1
    clock.now += DAY
    assert (await burst()).count(0) == 7


async def test_erasure_takes_out_every_name_and_can_be_repeated(database):
    alice, manager = Caller("hook", sender="alice"), Caller("manager")
    for _ in range(2):
        await database.write(audit.record, "approval", "approved", alice, by=manager)
        await database.write(audit.record, "approval", "denied", manager, by=alice)
        await database.write(usage.add, "hook", Usage(3, 4))
        await database.write(Trail().subject_erased, "hook")

    left = str([await logged(database), await days(database)])
    assert "hook" not in left and "alice" not in left
    assert [entry.actor for entry in await logged(database, subject="hook")] == [None, "manager"] * 2
    assert [entry.outcome for entry in await logged(database, actor="hook")] == ["denied"] * 2
    assert await database.read(usage.spent_today, "hook") == 14


async def test_retention_removes_the_old_and_keeps_the_rest(database, clock):
    for subject, age in (("old", 3 * DAY), ("new", 0)):
        clock.now = time.time() - age
        await database.write(audit.record, "gate", "permitted", Caller(subject))
        await database.write(usage.add, subject, Usage(1, 1))

    pruning = asyncio.create_task(enforce_retention(database, DAY))
    async with asyncio.timeout(60):
        while len(await days(database)) > 1:
            await asyncio.sleep(0.01)
    pruning.cancel()

    assert [each.subject for each in (*await logged(database), *await days(database))] == ["new", "new"]
