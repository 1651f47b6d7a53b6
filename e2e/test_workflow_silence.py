"""A workflow can outlast its conversation's silence deadline."""

from dataclasses import replace

import pytest
from sqlalchemy import select, update

from e2e.test_workflow_faults import DAY, rig, worker  # noqa: F401
from engines import clock
from engines.loop.values import Outcome
from orchestrator.store.tables import conversations, turns


@pytest.mark.parametrize(("is_wake_up", "days_left"), [(False, 14), (True, -6)])
async def test_a_workflows_end_renews_the_deadline_unless_a_wake_up_began_it(
    rig,  # noqa: F811
    monkeypatch,
    is_wake_up,
    days_left,
):
    await rig.execute(update(conversations).values(silence_deadline=clock.now() + 14 * DAY))
    if is_wake_up:
        await rig.execute(update(turns).values(person=None))
    ours, (_, run) = rig.replica(watching=False), await rig.claim()
    run = replace(run, saga_id=run.turn_id)

    monkeypatch.setattr(clock, "offset", 20 * DAY)
    await rig.reports.finish(run.id, Outcome("shipped"))
    await ours.release(run)

    query = select(conversations.c.silence_deadline)
    deadline = await rig.database.read(lambda connection: connection.scalar(query))
    assert round((deadline - clock.now()) / DAY) == days_left
