"""An idle polling loop sleeps, and still finds its rows."""

import asyncio

import pytest

from orchestrator.store import polling
from orchestrator.store.polling import PollTimer


async def test_it_sleeps_until_any_thread_expects_a_row_and_then_polls_often(monkeypatch):
    monkeypatch.setattr(polling, "IDLE_SECONDS", 3600)
    timer = PollTimer(0.01)
    idle = asyncio.create_task(timer.sleep())
    assert not (await asyncio.wait([idle], timeout=0.1))[0]

    await asyncio.to_thread(timer.expect, 3600)

    async with asyncio.timeout(30):
        await idle
        await timer.sleep()


async def test_it_slows_down_again_but_never_stops(monkeypatch):
    monkeypatch.setattr(polling, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(polling, "IDLE_SECONDS", 0.3)
    timer = PollTimer(0.01)
    timer.expect()

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(timer.sleep(), 0.1)
    await asyncio.wait_for(timer.sleep(), 30)
