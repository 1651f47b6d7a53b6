"""Two launchers on one database, as two workers are: a run is saved or held in one, and found in both."""

import asyncio
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import Double, Text, insert

from engines import clock
from engines.loop.runs import RunState
from engines.loop.saga import STOPPED
from engines.loop.values import Outcome
from engines.ports import Superseded
from orchestrator.conversations.run_reports import RunReports
from orchestrator.runners import resumable
from orchestrator.runners.saved_run import HOLD_SECONDS, MAX_STATE_CHARS
from orchestrator.store import runs, tables
from orchestrator.store.codec import RUN
from orchestrator.store.database import Database, parse_url
from orchestrator.store.journal import Journal
from orchestrator.store.schema import migrate


class Worker(resumable.ResumableLauncher):
    def __init__(self, context, work):
        super().__init__("toy", context)
        self.work, self.cancelled, self.found = work, [], None

    async def _run(self, tool, permit, run, saved):
        return await self.work(saved)

    async def _cancel(self, tool, permit, run, state):
        self.cancelled.append(state)
        return self.found


class Fleet:
    def __init__(self, bench, database):
        self.database, self.reports = database, RunReports(database, Journal(), lambda _: None)
        self.context = replace(bench.context(), database=database, reports=self.reports)
        self.permit, self.run = bench.call(python="json:dumps")
        bench.current.entries["tool"] = self.permit.entry
        self.workers = []

    def claim(self, connection):
        for table, known in (
            (tables.conversations, {"id": "conversation"}),
            (tables.runs, {"id": self.run.id, "conversation_id": "conversation", "body": RUN.dump(self.run)}),
        ):
            required = (column for column in table.columns if not column.nullable)
            row = {each.name: {Text: "x", Double: 0.0}.get(type(each.type), 0) for each in required}
            connection.execute(insert(table), row | known)

    def two(self, work):
        self.workers = [Worker(self.context, work), Worker(self.context, work)]
        return self.workers

    async def stored(self):
        return await self.reports.get(self.run.id)

    async def answer(self, worker, text):
        update = (await self.database.read(runs.updates, [self.run.id]))[self.run.id]
        await worker.answer(self.run, update.requests[-1], Outcome(text))
        return update.requests[-1].text


@pytest.fixture
async def fleet(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(resumable, "POLL_SECONDS", 0.01)
    with closing(Database(parse_url(f"sqlite:///{tmp_path}/store"))) as database:
        fleet = Fleet(bench, database)
        await database.write(migrate)
        await database.write(fleet.claim)
        yield fleet
        for worker in fleet.workers:
            await worker._tasks.cancel()


async def holding(saved):
    return Outcome(f"{await saved.ask('Who has token-0123456789?')} {await saved.ask('Who?')}")


async def test_a_held_run_takes_its_answers_from_another_process(fleet):
    here, there = fleet.two(holding)

    assert await here.launch(fleet.permit, fleet.run) is RunState.ELSEWHERE
    assert here._live[fleet.run.id].timer.cancelled()
    assert await fleet.answer(there, "Ada") == "Who has ***?"
    assert await there.attach(await fleet.stored()) is RunState.ELSEWHERE
    assert await fleet.answer(there, "Lovelace") == "Who?"
    assert await there.attach(await fleet.stored()) == Outcome("Ada Lovelace")
    await here._tasks.wait()
    assert (here._live, here._saved, here._holding) == ({}, {}, {})


async def test_a_held_run_whose_process_is_gone_has_an_unknown_outcome(fleet, monkeypatch):
    here, there = fleet.two(holding)
    await here.launch(fleet.permit, fleet.run)
    await here._tasks.cancel()
    await fleet.answer(there, "Ada")
    monkeypatch.setattr(clock, "offset", HOLD_SECONDS + 1)

    assert await there.attach(await fleet.stored()) is RunState.UNKNOWN


async def test_a_held_run_ends_when_another_process_ends_it(fleet):
    here, _ = fleet.two(holding)
    await here.launch(fleet.permit, fleet.run)
    work = here._live[fleet.run.id].work

    await fleet.reports.finish(fleet.run.id, STOPPED)
    await here._tasks.wait()

    assert work.cancelled() and here._live == {}


async def test_of_two_launches_with_one_answer_only_one_acts(fleet):
    acted = []

    async def work(saved):
        if (answer := saved.answer) is None:
            return await saved.suspend("Pay?", {"job": 1})
        await saved.save(None)
        acted.append(answer)
        return Outcome("Paid.")

    here, there = fleet.two(work)
    assert (
        await here.launch(fleet.permit, fleet.run) is RunState.ELSEWHERE and here._live == here._saved == {}
    )
    await fleet.answer(there, "yes")
    run = await fleet.stored()
    assert await there.attach(run) is RunState.SUSPENDED

    ended = await asyncio.gather(
        *(each.launch(fleet.permit, run) for each in fleet.workers), return_exceptions=True
    )

    assert acted == ["yes"] and {type(each) for each in ended} == {Outcome, Superseded}
    assert await Worker(fleet.context, work).attach(run) is RunState.UNKNOWN


@pytest.mark.parametrize("found", [None, Outcome("Done.")])
async def test_a_stop_in_any_process_calls_the_work_off_once_and_keeps_a_success(fleet, found):
    here, there = fleet.two(lambda saved: saved.suspend("Pay?", {"job": 1}))
    await here.launch(fleet.permit, fleet.run)
    there.found = found

    await there.stop(fleet.run)
    await here.release(fleet.run)

    assert (there.cancelled, here.cancelled) == ([{"job": 1}], []) and (await fleet.stored()).outcome == found


async def test_a_state_that_is_too_long_ends_the_run(fleet):
    here, _ = fleet.two(lambda saved: saved.suspend("Pay?", {"job": "x" * MAX_STATE_CHARS}))

    assert (await here.launch(fleet.permit, fleet.run)).code == "output_too_large"
    assert (await fleet.stored()).checkpoint is None
