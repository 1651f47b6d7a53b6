"""What of a graph's work is in the store at each moment, and how many commits that takes."""

import asyncio
import operator
from contextlib import asynccontextmanager
from typing import Annotated, TypedDict

import pytest
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from sqlalchemy import func, select

from e2e.harness.waiting import eventually
from engines.loop.runs import Report
from orchestrator.store import graph_threads, runs
from orchestrator.store.graphs.serializer import load
from orchestrator.store.graphs.tables import checkpoints
from orchestrator.testing import Harness
from tests.catalog.manifest_samples import saved
from tests.graphs.projects import graph

HERE = {}


class State(TypedDict, total=False):
    messages: list
    log: Annotated[list, operator.add]


def read(query):
    with HERE["database"].engine.connect() as connection:
        return connection.scalars(query).all()


def is_stored(word):
    bodies = read(select(checkpoints.c.body).where(checkpoints.c.task_id.is_not(None)))
    return [word] in map(load, bodies)


def gives(word, *, after=None, beside=None):
    def node(state):
        assert after is None or is_stored(after)
        if beside:
            eventually(lambda: is_stored(beside), f"the result of {beside}", 10)
        HERE["ran"].append(word)
        return {"log": [word]}

    return node


def built(edges, deferred=(), **nodes):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node, defer=name in deferred)
    for edge in edges.split():
        source, target = edge.split(">")
        builder.add_edge(source or START, target)
    return builder


def with_a_task(state):
    task(lambda: ["task"])().result()
    return gives("b", beside="task")(state)


def leaving_a_task(state):
    task(gives("task", beside="b"))({})
    return {"log": ["b"]}


chain = built(">a a>b b>c", a=gives("a"), b=gives("b", after="a"), c=gives("c", after="b"))
branches = built(">a a>b a>c", a=gives("a"), b=gives("b"), c=gives("c", beside="b"))
deferred = built(">a a>b", ["b"], a=gives("a"), b=gives("b", after="a"))
tasks = built(">a a>b", a=gives("a"), b=with_a_task)
sent = built(">a", a=gives("a"), b=gives("b", after="a"), c=gives("c", beside="b"))
sent.add_conditional_edges("a", lambda state: [Send("b", {}), Send("c", {})])
outlived = built(">a a>b b>c", a=gives("a"), b=leaving_a_task, c=lambda state: {"log": [*HERE["ran"]]})


@asynccontextmanager
async def slow_to_close():
    yield built(">b", b=gives("b")).compile()
    await asyncio.to_thread(gives("closed", beside="b"), {})


SHAPES = ("chain", "branches", "deferred", "tasks", "sent", "slow_to_close")


@pytest.fixture
def harness(tmp_path):
    saved(tmp_path, *(graph(name, graph=f"{__name__}:{name}") for name in (*SHAPES, "outlived")))
    with Harness(tmp_path) as harness:
        HERE.update(database=harness._sandbox.services.database, ran=[])
        yield harness


@pytest.mark.parametrize("shape", SHAPES)
def test_a_result_is_stored_before_the_next_node_and_while_those_beside_it_run(harness, shape):
    turn = harness.say("Go.", agent=shape)

    assert turn.error is None and "b" in turn.reply


def test_a_result_is_stored_while_a_task_that_its_node_left_goes_on(harness):
    assert harness.say("Go.", agent="outlived").reply == '["a","b","a","task"]'


def test_the_last_node_is_stored_with_the_reply_and_older_checkpoints_go_afterwards(harness, monkeypatch):
    fence, writes = graph_threads.fence, []

    def counted(connection, run, holder, /, **changes):
        writes.append(("settled" in changes, [*HERE["ran"]]))
        fence(connection, run, holder, **changes)

    monkeypatch.setattr(graph_threads, "fence", counted)
    harness.say("Go.", agent="chain")

    assert writes == [(False, ["a"]), (False, ["a", "b"]), (True, ["a", "b", "c"])]
    eventually(lambda: read(select(func.count()).select_from(checkpoints)) == [1], "the pruning")
    assert harness.say("Again.", agent="chain").reply == '["a","b","c","a","b","c"]'


def test_a_launch_that_has_lost_its_thread_stores_neither_its_last_node_nor_its_reply(harness, monkeypatch):
    save, lost = runs.save, []

    def after_a_takeover(connection, turn):
        for run, outcome in turn.writes.outcomes:
            if isinstance(outcome, Report) and not lost:
                lost.append(graph_threads.take(connection, run))
        save(connection, turn)

    monkeypatch.setattr(runs, "save", after_a_takeover)

    assert harness.say("Go.", agent="chain").reply == '["a","b","c"]'
    assert HERE["ran"] == ["a", "b", "c", "c"]
