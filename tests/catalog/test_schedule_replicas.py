"""Replicas whose catalogs differ, as in a rolling deploy, share the schedules of one store."""

from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from engines import clock
from orchestrator.app import schedule_manifests
from orchestrator.conversations.schedules import Schedules
from orchestrator.store import schedules
from orchestrator.store.intake import Intake
from orchestrator.store.journal import Journal
from tests.catalog.manifest_samples import manifest, saved, tool

HOURLY, DAILY = "0 * * * *", "0 9 * * *"


@pytest.fixture
def start(database, tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "offset", 0)

    class Replica:
        settings = SimpleNamespace(agent_time_zone=ZoneInfo("UTC"))

        def __init__(self):
            engine, intake = SimpleNamespace(invoke=lambda key: None), Intake(Journal(), "engine", 1000, 100)
            service = Schedules(SimpleNamespace(database=database, intake=intake, engine=engine), None, None)
            self.catalog = SimpleNamespace(reloaded=None)
            schedule_manifests.follow(self, SimpleNamespace(catalog=self.catalog, schedules=service))

        def repeat(self, name, work, wake):
            self.check = work

        async def load(self, **crons):
            spec = {"request": "Report.", "runAs": {"subject": "reports", "roles": []}}
            made = [manifest("Schedule", name, cron=cron, **spec) for name, cron in crons.items()]
            self.catalog.written = saved(tmp_path, tool(), *made).catalog
            await self.check()
            return self

    return lambda **crons: Replica().load(**crons)


async def after_minutes(database, minutes, *replicas):
    for _ in range(minutes):
        clock.offset += 60
        for replica in replicas:
            await replica.check()
    return await database.read(schedules.declared)


def crons(stored):
    return {each.schedule.name: each.schedule.cron for each in stored}


@pytest.mark.parametrize("before", [{}, {"report": DAILY}])
async def test_an_old_replica_leaves_a_new_schedule_its_time(database, start, before):
    old, new = await start(**before), await start(report=HOURLY)
    declared = await database.read(schedules.declared)

    assert await after_minutes(database, 61, old, new) == declared
    assert crons(declared) == {"report": HOURLY}


async def test_the_old_catalog_comes_back_when_the_new_replicas_are_gone(database, start):
    old, _ = await start(report=DAILY), await start(report=HOURLY, other=DAILY)

    assert crons(await after_minutes(database, 3, old)) == {"report": DAILY}


async def test_an_edit_takes_effect_at_once_on_any_replica(database, start):
    first, second = await start(report=DAILY, other=DAILY), await start(report=HOURLY, other=DAILY)

    await first.load(report="0 10 * * *")

    assert crons(await database.read(schedules.declared)) == {"report": "0 10 * * *"}
    # Whichever catalog leads, a schedule that one replica has is not left out.
    assert crons(await after_minutes(database, 1, first, second)) == {"report": "0 10 * * *", "other": DAILY}
