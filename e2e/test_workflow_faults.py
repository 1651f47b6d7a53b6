"""The workflow launcher and its watcher, with a real store, Temporal server and worker, but no turn."""

import asyncio
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
from sqlalchemy import URL, delete, insert

from e2e.harness.proxy import Proxy
from e2e.harness.waiting import unique
from e2e.harness.workflow_worker import ShippingWorker
from engines import background, clock
from engines.loop.gate import Effect, Permit
from engines.loop.runs import Run, RunState
from engines.loop.saga import may_have_taken_effect
from engines.loop.values import Outcome
from orchestrator.conversations.run_reports import RunReports
from orchestrator.conversations.sweep import Sweep
from orchestrator.runners.contract import RunnerContext
from orchestrator.runners.temporal import WorkflowTool, client, launcher, watcher
from orchestrator.settings.tools import ToolSettings
from orchestrator.store import tables, workflow_runs
from orchestrator.store.codec import RUN
from orchestrator.store.database import Database, parse_url
from orchestrator.store.schema import migrate
from tests.loop.simulation import CALLER, World

DAY = 86400


@pytest.fixture(scope="module")
def worker(servers):
    with ShippingWorker(servers.temporal.address) as worker:
        yield worker


class Rig:
    """Plays the step. Each `replica` is what another process would build on the same store."""

    def __init__(self, database, worker, folder):
        self.database, self.worker, self.folder = database, worker, folder
        self.world = World(database, random.Random(0))
        self.reports = RunReports(database, self.world.journal, lambda _: None)
        self.tasks, self.lines = background.Tasks(), []

    def replica(self, watching=True):
        def repeat(name, work, every):
            if watching:
                self.tasks.start(name, background.repeat(name, work, every))

        reports = RunReports(self.database, self.world.journal, lambda _: None)
        reports.workflows_open.set()
        given = ToolSettings(), self.folder, self.database, self, self, None, repeat, None, reports
        return WorkflowTool.build_launcher(RunnerContext(*given))

    async def mask(self, run, text):
        return text

    def publish(self, turn_id, event):
        self.lines.append(event.text)

    async def claim(self, spec=None, **arguments):
        tool = WorkflowTool(name="ship", **self.worker.tool("ship", **spec or {})["spec"])
        arguments["label"] = run_id = unique("run")
        where = {"id": run_id, "conversation_id": self.world.conversation_id, "turn_id": self.world.turns[0]}
        where |= {"saga_id": "saga", "launcher": "temporal", "started_at": clock.now()}
        run = Run(**where, caller=CALLER, name="ship", arguments=arguments, place="")
        await self.execute(insert(tables.runs).values(**where, body=RUN.dump(run)))
        return Permit(Effect.RUN, "ship", arguments, tool), run

    async def begin(self, ours, spec=None, **arguments):
        permit, run = await self.claim(spec, **arguments)
        if isinstance(found := await ours.launch(permit, run), Outcome):
            await self.reports.finish(run.id, found)
            await ours.release(run)
        return run

    async def execute(self, statement):
        await self.database.write(lambda connection: connection.execute(statement).close())

    async def outcome(self, run):
        async def stored():
            return (await self.reports.get(run.id)).outcome

        return await until(stored)

    async def has_run(self, run):
        await asyncio.to_thread(self.worker.id_of, run.id)

    async def reaches(self, run, status):
        async def reached():
            return await asyncio.to_thread(self.worker.status, run.id) == status

        await until(reached)

    async def is_idle(self):
        return await self.database.read(workflow_runs.next_check) is None


async def until(check):
    async with asyncio.timeout(60):
        while not (found := await check()):
            await asyncio.sleep(0.05)
    return found


@pytest.fixture
async def rig(request, servers, worker, tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPORAL_ADDRESS", servers.temporal.address)
    monkeypatch.setattr(launcher, "QUICK_SECONDS", 0.05)
    monkeypatch.setattr(watcher, "LIST_SECONDS", 0.2)
    url = URL.create("sqlite", database=str(tmp_path / "store.sqlite"))
    database = Database(parse_url(servers.postgres.create_database()) if hasattr(request, "param") else url)
    await database.write(migrate)
    rig = Rig(database, worker, tmp_path)
    await rig.world.say("Ship it.")
    yield rig
    await rig.tasks.cancel()
    database.close()


@pytest.fixture
def proxy(rig, servers, monkeypatch):
    with Proxy(servers.temporal.port) as proxy:
        monkeypatch.setenv("TEMPORAL_ADDRESS", f"127.0.0.1:{proxy.port}")
        yield proxy


@pytest.mark.parametrize("rig", ["postgres"], indirect=True)
async def test_results_of_any_shape_and_failures_reach_the_store_from_either_replica(rig):
    ours = rig.replica(watching=False)
    cases = [
        ({"result": "é\0"}, Outcome("é\0")),
        ({"result": None}, Outcome("")),
        ({"result": False}, Outcome("false")),
        ({"result": [10**30, 0.5]}, Outcome(f"[{10**30},0.5]")),
        ({"result": {"to": "Zoë"}}, Outcome('{"to": "Zoë"}')),
        (
            {"result": "x" * 50_001},
            Outcome("x" * 50_000 + "\n[Cut: only the first 50000 of 50001 characters.]"),
        ),
        (
            {"bytes": True},
            Outcome("[The workflow completed. Its result is binary/plain, and only JSON can be shown.]"),
        ),
        ({"again": True, "result": "at last"}, Outcome("at last")),
        ({"fail": "None left."}, Outcome("OutOfStock: None left.", "tool_failed")),
        ({"jam": "No labels."}, Outcome("The activity record failed: OSError: No labels.", "tool_failed")),
    ]
    runs = [await rig.begin(ours, **arguments) for arguments, _ in cases]
    rig.replica()
    rig.replica()

    assert [await rig.outcome(run) for run in runs] == [outcome for _, outcome in cases]
    await until(rig.is_idle)


async def test_a_start_whose_answer_was_lost_is_not_repeated_even_after_the_workflow_has_closed(
    rig, monkeypatch
):
    start, ours = client.WorkflowClient.start, rig.replica(watching=False)
    permit, run = await rig.claim()

    async def unanswered(*arguments):
        await start(*arguments)
        raise background.Outage("It does not answer.")

    with monkeypatch.context() as patch:
        patch.setattr(client.WorkflowClient, "start", unanswered)
        assert await ours.launch(permit, run) is RunState.UNCONFIRMED
    await rig.reaches(run, "COMPLETED")
    first = rig.worker.call(run.id, "describe").run_id

    await ours.launch(permit, run)
    rig.replica()

    assert await rig.outcome(run) == Outcome("shipped")
    assert rig.worker.call(run.id, "describe").run_id == first
    await until(rig.is_idle)
    assert await ours.launch(permit, run) == Outcome("shipped")
    assert rig.worker.labels()[run.id] == 1


async def test_a_start_that_never_arrived_may_be_sent_again_but_not_once_temporal_could_have_forgotten(
    rig, monkeypatch
):
    async def lost(*_):
        raise background.Outage("It does not answer.")

    ours, (permit, run) = rig.replica(watching=False), await rig.claim()
    monkeypatch.setattr(client.WorkflowClient, "start", lost)
    assert await ours.launch(permit, run) is RunState.UNCONFIRMED
    assert await ours.attach(run) is RunState.NOT_STARTED

    monkeypatch.setattr(clock, "offset", 3600)
    assert (await ours.attach(run)).code == "outcome_unknown"


async def test_a_run_that_was_stopped_first_never_starts(rig):
    ours, (permit, run) = rig.replica(), await rig.claim()

    await ours.stop(run)

    assert await ours.launch(permit, run) is RunState.NOT_STARTED
    assert await (await ours._workflows.client()).outcome(run.id) is RunState.NOT_STARTED


async def test_one_that_completed_unnoticed_before_its_cancel_counts_as_done(rig):
    ours = rig.replica(watching=False)
    run = await rig.begin(ours, wait=True)
    rig.worker.call(run.id, "signal", "release")
    await rig.reaches(run, "COMPLETED")

    await ours.stop(run)

    assert await ours.attach(run) == Outcome("shipped")


async def test_after_days_a_result_comes_by_the_one_query_and_later_the_default_time_out(rig, monkeypatch):
    ours = rig.replica()
    ends, lasts = [await rig.begin(ours, wait=True) for _ in range(2)]
    await rig.has_run(ends)
    await rig.has_run(lasts)
    monkeypatch.setattr(watcher, "LAG_SECONDS", 30 * DAY)  # Temporal's clock stays behind.

    async def resting():
        return await rig.database.read(workflow_runs.next_check) > clock.now() + 200

    monkeypatch.setattr(clock, "offset", 29 * DAY)
    await until(resting)
    rig.worker.call(ends.id, "signal", "release")
    assert await rig.outcome(ends) == Outcome("shipped")
    assert await ours.attach(lasts) is RunState.ELSEWHERE

    monkeypatch.setattr(clock, "offset", 30 * DAY)
    assert (await rig.outcome(lasts)).code == "timeout"
    await rig.reaches(lasts, "CANCELED")


async def test_a_cancel_a_time_out_and_an_erasure_during_an_outage_arrive_after_it(rig, proxy, monkeypatch):
    ours = rig.replica()
    specs = None, {"timeoutSeconds": 100}, None
    runs = cancelled, late, erased = [await rig.begin(ours, spec, wait=True, again=True) for spec in specs]

    with proxy.black_hole(), monkeypatch.context() as patch:
        patch.setattr(client, "CALL_SECONDS", 0.2)
        await ours.stop(cancelled)
        await rig.execute(delete(tables.runs).where(tables.runs.c.id == erased.id))
        monkeypatch.setattr(clock, "offset", 100)
        assert (await rig.outcome(late)).code == "timeout"
        await rig.tasks.cancel()
    assert {rig.worker.call(run.id, "describe").status.name for run in runs} <= {
        "RUNNING",
        "CONTINUED_AS_NEW",
    }

    monkeypatch.setattr(clock, "offset", 200)
    rig.replica()
    for run in runs:
        await rig.reaches(run, "CANCELED")


async def test_the_sweep_wakes_the_watcher_only_if_another_process_has_left_a_workflow_open(rig):
    async def wakes():
        engine = SimpleNamespace(name="other", sweep_grace=60, needs_polling=lambda: False)
        await Sweep(rig.database, engine, None, None, woken := asyncio.Event())._sweep_all()
        return woken.is_set()

    assert not await wakes()
    await rig.begin(rig.replica(watching=False), wait=True)
    assert await wakes()


async def test_a_workflow_that_is_stopped_in_temporal_may_have_taken_effect(rig):
    ours = rig.replica()
    terminated, cancelled = [await rig.begin(ours, wait=True) for _ in range(2)]

    rig.worker.call(terminated.id, "terminate", reason="Wrong address.")
    rig.worker.call(cancelled.id, "cancel")

    outcomes = await rig.outcome(terminated), await rig.outcome(cancelled)
    assert all(each.code == "workflow_stopped" and may_have_taken_effect(each) for each in outcomes)
    assert "Wrong address." in outcomes[0].text and "was cancelled" in outcomes[1].text


async def test_a_workflow_that_no_worker_can_take_ends_and_says_why(rig, monkeypatch):
    ours = rig.replica()
    unserved = await rig.begin(ours, {"task_queue": "nobody-polls-this"})
    misspelt, healthy = await rig.begin(ours, {"workflow": "Shipp"}), await rig.begin(ours, wait=True)
    assert 'Waiting for a worker on the task queue "nobody-polls-this"' in rig.lines
    await rig.has_run(healthy)

    monkeypatch.setattr(clock, "offset", 300)

    assert 'No worker polls the task queue "nobody-polls-this"' in (await rig.outcome(unserved)).text
    assert "Shipp is not registered" in (await rig.outcome(misspelt)).text
    assert (await rig.outcome(unserved)).code == "no_worker"
    assert [rig.worker.status(run.id) for run in (unserved, healthy)] == ["TERMINATED", "RUNNING"]


async def test_a_server_that_is_down_is_waited_for_and_then_nothing_has_run(rig, proxy, monkeypatch):
    monkeypatch.setattr(client, "CALL_SECONDS", 0.2)
    ours, (permit, run) = rig.replica(), await rig.claim()

    with proxy.black_hole():
        assert await ours.launch(permit, run) is RunState.UNCONFIRMED
        assert await ours.attach(run) is RunState.NOT_STARTED
        failed = await ours.launch(permit, replace(run, started_at=run.started_at - 300))

    assert failed.code == "launch_failed" and "TEMPORAL_ADDRESS" in failed.text


async def test_arguments_too_large_for_temporal_and_our_own_task_queue_are_refused(rig):
    ours = rig.replica()

    large = await rig.outcome(await rig.begin(ours, text="x" * 2_200_000))
    own = await rig.outcome(await rig.begin(ours, {"task_queue": "agent-orchestrator"}))

    assert large.code == own.code == "launch_failed"
    assert "size" in large.text and "own TASK_QUEUE" in own.text
