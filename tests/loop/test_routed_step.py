"""A routed step is taken outside the engine's graph, and is otherwise a step like any other."""

import asyncio
from dataclasses import replace

from engines.langgraph.engine import _Scheduler
from engines.position import Position


async def test_the_pause_that_a_routed_step_asks_for_comes_before_the_next_step(monkeypatch):
    seen, ended = [], asyncio.Event()

    class Steps:
        async def begin(self, conversation_id, engine):
            return Position(conversation_id, "turn", step="tools", is_routed=True)

        async def step(self, position, engine):
            seen.append("step")
            if len(seen) == 1:
                return replace(position, delay=30)
            ended.set()
            return Position(position.conversation_id, delay=None)

    async def wait(self, position):
        seen.append(position.delay)
        return position

    monkeypatch.setattr(_Scheduler, "_wait", wait)
    scheduler = _Scheduler(Steps())
    scheduler.holding.set()
    scheduler.nudge("conversation")
    await ended.wait()
    await scheduler.tasks.wait()

    assert seen == ["step", 30, "step"]
