"""The steps as an engine is shown them, and the times at which a conversation is looked at."""

import random

import pytest

from engines import clock
from engines.langgraph import engine
from engines.langgraph.graph import build_graph
from engines.loop.values import Call, ModelError, Outcome, Reply
from engines.position import Position
from engines.steps import positions
from orchestrator.store import maintenance, records, runs
from scripts.servers import ROOT
from tests.loop.simulation import ENGINE, World


@pytest.fixture
def world(database):
    world = World(database, random.Random(0))
    world.calm = True
    return world


def script(world, *replies):
    left = list(replies)

    async def reply(*_):
        if isinstance(given := left.pop(0), Exception):
            raise given
        return Reply(calls=(Call("id", given, '{"input": "x"}'),)) if given else Reply("Done.")

    world.reply = reply


async def nodes_of(world, wait=None):
    steps = world.steps()
    await world.say("Go.")
    graph = build_graph(lambda position: steps.step(position, ENGINE), wait)
    start = {"position": await steps.begin(world.conversation_id, ENGINE)}
    return [node async for update in graph.astream(start) for node in update]


async def test_the_graph_visits_a_node_for_each_step(world):
    script(world, "book", "plain", ModelError("model_rejected", "No.", retryable=False))

    assert await nodes_of(world) == ["model", "tools", "model", "tools", "model", "compensate"]


async def test_a_turn_with_one_tool_makes_three_commits_although_it_has_three_nodes(world):
    script(world, "plain", None)
    published = []
    world.publish = lambda _, event: published.append(event.kind)

    assert await nodes_of(world) == ["model", "tools", "model"]
    assert published.count("changed") == 3


def test_the_architecture_page_shows_the_graphs_own_drawing():
    drawing = build_graph(None, None).get_graph().draw_mermaid(with_styles=False)

    assert f"```mermaid\n{drawing}```" in (ROOT / "docs/architecture.md").read_text()


async def test_a_turn_that_waits_for_a_run_is_left_alone_until_the_run_reports(world, monkeypatch):
    script(world, "pod", None)

    async def overdue():
        return [*await world.database.read(maintenance.overdue, ENGINE, clock.now(), 10, adopting=False)]

    async def wait(position):
        assert position.waiting_for == {"run": None} and position.delay > 600
        monkeypatch.setattr(clock, "offset", 600)
        assert await overdue() == []
        assert [*await world.database.read(maintenance.in_flight, ENGINE)] == world.turns
        await world.database.write(runs.report_outcome, world.journal, *world.pods, Outcome("Done."))
        assert await overdue() == [world.conversation_id]
        return position

    assert await nodes_of(world, wait) == ["model", "tools", "wait", "tools", "model"]


async def test_a_report_that_comes_just_before_the_pause_is_not_put_off(world):
    script(world, "pod", None)
    launch = world.launch

    async def launch_and_finish(permit, run):
        await world.database.write(runs.report_outcome, world.journal, run.id, Outcome("Done."))
        return await launch(permit, run)

    async def wait(position):
        assert await world.database.read(maintenance.overdue, ENGINE, clock.now(), 10, adopting=False)
        return position

    world.launch = launch_and_finish
    assert "wait" in await nodes_of(world, wait)


async def test_a_turn_that_waits_long_for_a_run_holds_no_task_and_goes_on_when_nudged(world, monkeypatch):
    script(world, "pod", None)
    monkeypatch.setattr(engine, "LINGER_SECONDS", 0)
    monkeypatch.setattr(engine.LangGraphEngine, "name", ENGINE)
    scheduler = engine._Scheduler(world.steps())
    scheduler.holding.set()
    await world.say("Go.")

    async def in_flight_once_left_alone():
        scheduler.nudge(world.conversation_id)
        await scheduler.tasks.wait(60)
        assert not scheduler._nudges
        return [*await world.database.read(maintenance.in_flight, ENGINE)]

    assert await in_flight_once_left_alone() == world.turns
    await world.database.write(runs.report_outcome, world.journal, *world.pods, Outcome("Done."))
    assert await in_flight_once_left_alone() == []
    assert len(world.launched) == 1


async def test_moving_the_clock_brings_the_silence_deadline(world, monkeypatch):
    script(world, None)
    await nodes_of(world)

    async def status():
        await world.work()
        return (await world.database.read(records.conversation_by_id, world.conversation_id)).status

    assert await status() == "open"
    monkeypatch.setattr(clock, "offset", 1001)
    assert await status() == "abandoned"


@pytest.mark.parametrize("code", ["Ada owes 12", "", "ada@example.org", "x" * 65, "ghp_Abc"])
def test_a_code_that_may_be_content_is_not_shown_to_an_engine(code):
    assert positions.failed(Position("c"), code).error == "tool_error"
