"""The audit log and the counters, on both databases."""

import asyncio
import time
from datetime import date

import pytest
from sqlalchemy import text

from engines.loop.values import Caller, ModelUsage, Usage
from orchestrator.audit.log import AuditLog, enforce_retention
from orchestrator.store import audit, usage

DAY = 86400

# It stands still, so that midnight never falls within a test.
pytestmark = pytest.mark.usefixtures("clock")


async def logged(database, **wanted):
    return await database.read(audit.entries, 100, **wanted)


async def days(database):
    return await database.read(usage.days, None, date.min, date.max, ("0001-01-01", "a"), 100)


def spent(*counts, model="smart", agent=None, cost=None):
    return [ModelUsage(model, agent, Usage(*counts, cost=cost))]


async def test_usage_is_kept_apart_by_model_and_agent_and_a_page_never_splits_a_day(database):
    kinds = [("cheap", None, None), ("smart", None, 0.1), ("smart", "helper", 0.2)]
    rows = [spent(10, 5, 4, 3, 2, model=model, agent=agent, cost=cost)[0] for model, agent, cost in kinds]
    # In both orders at once, which would deadlock if rows were locked as they came.
    await asyncio.gather(*(database.write(usage.add, "ada", each) for each in [rows, rows[::-1]] * 15))
    await database.write(usage.add, "bob", rows)

    [first] = await database.read(usage.days, None, date.min, date.max, None, 1)
    assert first.models == [
        ModelUsage(model, agent, Usage(300, 150, 120, 90, 60, cost and round(30 * cost, 6)))
        for model, agent, cost in kinds
    ]
    report = await database.read(usage.report, None, date.min, 1)
    assert [keys for keys, _ in report.models] == [("smart", "helper"), ("smart", ""), ("cheap", "")]
    assert [keys for keys, _ in report.subjects] == [("ada",)] and report.total.cost == 9.3


async def test_the_release_before_can_still_count_beside_this_one(database, clock):
    as_it_writes = text(
        "INSERT INTO token_usage (day, subject, slot, input_tokens, output_tokens) "
        "VALUES (:day, 'ada', 0, 7, 1) "
        "ON CONFLICT (day, subject, slot) DO UPDATE SET input_tokens = token_usage.input_tokens + 7"
    )
    for _ in range(2):
        await database.write(
            lambda connection: connection.execute(as_it_writes, {"day": usage.day_of(clock.now)})
        )
        await database.write(usage.add, "ada", spent(1, 1, cost=0.5))

    assert [row.models for row in await days(database)] == [spent(14, 1, model="") + spent(2, 2, cost=1.0)]


async def test_no_usage_is_lost_between_writers_and_a_new_day_starts_at_nothing(database, clock):
    await asyncio.gather(*(database.write(usage.add, who, spent(2**31, 1)) for who in ("ada", "bob") * 20))

    assert await database.read(usage.spent_today, "ada") == Usage(20 * 2**31, 20)
    assert await database.read(usage.spent_today, None) == Usage(40 * 2**31, 40)
    each = spent(20 * 2**31, 20)
    assert [(row.subject, row.models) for row in await days(database)] == [("ada", each), ("bob", each)]
    clock.now += DAY
    assert await database.read(usage.spent_today, None) == Usage()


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
        await database.write(usage.add, "hook", spent(3, 4))
        await database.write(AuditLog().subject_erased, "hook")

    left = str([await logged(database), await days(database)])
    assert "hook" not in left and "alice" not in left
    assert [entry.actor for entry in await logged(database, subject="hook")] == [None, "manager"] * 2
    assert [entry.outcome for entry in await logged(database, actor="hook")] == ["denied"] * 2
    assert await database.read(usage.spent_today, "hook") == Usage(6, 8)


async def test_retention_removes_the_old_and_keeps_the_rest(database, clock):
    for subject, age in (("old", 3 * DAY), ("new", 0)):
        clock.now = time.time() - age
        await database.write(audit.record, "gate", "permitted", Caller(subject))
        await database.write(usage.add, subject, spent(1, 1))

    pruning = asyncio.create_task(enforce_retention(database, DAY))
    async with asyncio.timeout(60):
        while len(await days(database)) > 1:
            await asyncio.sleep(0.01)
    pruning.cancel()

    assert [each.subject for each in (*await logged(database), *await days(database))] == ["new", "new"]
