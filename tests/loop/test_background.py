"""The helper for background work."""

import asyncio
from contextvars import ContextVar

from engines import background
from engines.ports import StoreUnavailable


async def test_a_failing_loop_backs_off_logs_once_and_shows_as_down_until_it_works(monkeypatch, caplog):
    outcomes, pauses, health = [*[StoreUnavailable()] * 6, KeyError(), None, 7], [], []
    stop = asyncio.Event()

    async def work():
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    async def wait(event, seconds):
        pauses.append(seconds)
        health.append(background.health()["chore"])
        if not outcomes:
            stop.set()

    monkeypatch.setattr(background, "_wait", wait)
    await background.repeat("chore", work, 0.1, stop=stop)

    limits = [0.25, 0.5, 1, 2, 2, 2, 2]
    assert all(limit / 2 <= pause <= limit for pause, limit in zip(pauses, limits, strict=False))
    assert len(set(pauses[3:7])) == 4 and pauses[7:] == [0.1, 7]
    assert health == [*[False] * 7, True, True] and "chore" not in background.health()
    warned = [(each.message, bool(each.exc_info)) for each in caplog.records if each.levelname != "INFO"]
    assert warned == [("chore cannot reach the database.", False), ("chore failed.", True)]


async def test_a_wake_cuts_the_pause_short_once():
    wake, runs, tasks = asyncio.Event(), asyncio.Queue(), background.Tasks()
    tasks.start("chore", background.repeat("chore", lambda: runs.put("ran"), 3600, wake=wake))
    await runs.get()

    wake.set()

    await runs.get()
    await tasks.cancel()
    assert runs.empty() and not wake.is_set()


async def test_a_task_has_no_context_of_its_starter_and_its_failure_ends_no_other(caplog):
    request, tasks = ContextVar("request", default=None), background.Tasks()
    request.set("ada's")

    async def fail():
        raise KeyError(request.get())

    other, failing = tasks.start("other", asyncio.sleep(0.01, "done")), tasks.start("chore", fail())
    await tasks.wait()

    assert (other.result(), failing.exception().args) == ("done", (None,))
    assert caplog.messages == ["chore failed."]
