"""Races in the steps that real processes meet too seldom for an e2e test."""

import asyncio
from types import SimpleNamespace

from engines.loop.launching import RunUpdate
from engines.loop.runs import Run
from engines.loop.values import Caller
from engines.position import Position
from engines.steps import step
from engines.steps.tools import ToolCaller


async def test_a_step_that_was_cut_short_is_followed_in_the_process_that_holds_its_runs():
    cut_short, kept = Position("c", "t"), Position("c", "t", revision=7)
    positions = [cut_short, kept, Position("c")]

    class Scripted(step.Steps):
        async def step(self, position, engine, *_):
            return positions.pop(0)

    assert await Scripted(*[None] * 6).advance(kept, "any", 0) == kept


async def test_a_follow_that_outlasted_an_answer_does_not_say_that_it_is_still_owed():
    run = Run("run", "c", "t", "t", Caller("ana"), "pod", {}, "agent", "here", 0)

    async def stored(_):
        return {run.id: RunUpdate(run, owed=0)}

    follow = asyncio.create_task(asyncio.sleep(0, RunUpdate(run, owed=1)))
    found = await ToolCaller(None, None, SimpleNamespace(updates=stored), None, "here")._gather(
        [follow], set()
    )

    assert found[run.id].owed == 0
