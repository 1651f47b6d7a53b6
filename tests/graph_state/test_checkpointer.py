"""The checkpointer, under LangGraph's conformance suite and real graphs."""

import asyncio
import operator
import threading
from contextlib import closing
from typing import Annotated, Any, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from engines.ports import StoreUnavailable
from orchestrator.store.graphs import access, checkpointer, threads
from orchestrator.store.graphs.errors import UnsavableState


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    other: Any


def graph_of(state=State, **nodes):
    """A graph whose nodes all run in its one step."""
    builder = StateGraph(state)
    for name, node in nodes.items():
        builder.add_node(name, node, input_schema=state).add_edge(START, name)
    return builder


def at(thread, **more):
    return {"configurable": {"thread_id": thread, "checkpoint_ns": "", **more}}


@pytest.mark.parametrize("service", ["sqlite", "postgres", "pgbouncer"], indirect=True)
async def test_it_passes_langgraphs_conformance_suite(service):
    @checkpointer_test(name="ours")
    async def ours():
        yield service.saver(service.new_thread())

    results = (await validate(ours)).results

    assert [failure for result in results.values() for failure in result.failures] == []
    passed = {name for name, result in results.items() if result.passed}
    assert passed == {"put", "put_writes", "get_tuple", "list", "delete_thread"}


class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@pytest.mark.parametrize("service", ["sqlite", "postgres", "pgbouncer"], indirect=True)
async def test_an_agent_waits_for_approval_and_goes_on_with_another_saver(service):
    thread, refunded = service.new_thread(), []

    def refund(amount: int) -> str:
        """Refund an order."""
        refunded.append(amount)
        return "done"

    def agent(reply):
        approval = [HumanInTheLoopMiddleware({"refund": True})]
        saver = service.saver(thread)
        return create_agent(Model(messages=iter([reply])), [refund], middleware=approval, checkpointer=saver)

    call = AIMessage("", tool_calls=[{"name": "refund", "args": {"amount": 5}, "id": "1"}])
    paused = await agent(call).ainvoke({"messages": ["Refund me"]}, at(thread))
    assert paused["__interrupt__"] and refunded == []

    second = agent(AIMessage("Refunded."))
    done = await second.ainvoke(Command(resume={"decisions": [{"type": "approve"}]}), at(thread))

    assert [each.content for each in done["messages"]] == ["Refund me", "", "done", "Refunded."]
    assert refunded == [5]


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_parallel_interrupts_are_answered_one_by_one_and_a_finished_node_does_not_run_again(
    local, durability
):
    thread, ran = local.new_thread(), []
    inner = graph_of(ask=lambda state: {"log": [interrupt("inner?") + interrupt("again?")]}).compile()
    builder = graph_of(
        a=lambda state: {"log": [interrupt("outer?")]},
        b=inner,
        c=lambda state: ran.append(1) or {"log": ["c"]},
    )

    def go(given):
        return local.compile(builder, thread).invoke(given, durability=durability)

    asked = {each.value: each.id for each in go({"log": []})["__interrupt__"]}
    go(Command(resume={asked["outer?"]: "a"}))
    (last,) = go(Command(resume={asked["inner?"]: "b1"}))["__interrupt__"]

    assert last.value == "again?"
    assert go(Command(resume={last.id: "b2"})) == {"log": ["a", "b1b2", "c"]}
    assert ran == [1]


def test_a_thread_id_of_the_graphs_own_stays_inside_the_conversation(service):
    builder = graph_of(a=lambda state: {"log": ["x"]})
    mine, theirs = (builder.compile(checkpointer=service.saver(service.new_thread())) for _ in range(2))

    mine.invoke({"log": ["secret"]}, at("1"))

    assert theirs.invoke({"log": []}, at("1")) == {"log": ["x"]}
    assert len(list(theirs.checkpointer.list(None))) == 3
    theirs.checkpointer.delete_thread("1")
    assert mine.get_state(at("1")).values == {"log": ["secret", "x"]}


def test_the_newest_checkpoint_is_the_last_stored_whatever_its_workers_clock_said(service):
    saver = service.saver(thread := service.new_thread())
    slow, fast = empty_checkpoint(), empty_checkpoint()

    saver.put(saver.put(at(thread), fast, {}, {}), slow, {}, {})

    assert slow["id"] < fast["id"] and saver.get(at(thread))["id"] == slow["id"]


async def test_a_guards_error_comes_out_unchanged_and_nothing_is_written(service):
    thread, other, fenced = service.new_thread(), service.new_thread(), LookupError("fenced")

    def guard(connection):
        threads.append(connection, other, [{"thread_id": "", "namespace": "", "checkpoint_id": ""}])
        raise fenced

    graph = service.compile(graph_of(a=lambda state: {"log": ["x"]}), thread, guard=guard)
    for attempt in (graph.ainvoke({"log": []}), asyncio.to_thread(graph.invoke, {"log": []})):
        with pytest.raises(LookupError) as error:
            await attempt
        assert error.value is fenced
    assert service.size(thread) == service.size(other) == (0, 0)


async def test_writes_that_wait_together_share_a_transaction_and_its_fate(service):
    thread, entered, go, guarded = service.new_thread(), threading.Event(), threading.Event(), []

    def guard(connection):
        guarded.append(1)
        entered.set()
        go.wait(60)

    saver, checkpoint = service.saver(thread, guard), empty_checkpoint()
    first = asyncio.create_task(saver.aput(at(thread), checkpoint, {}, {}))
    await asyncio.to_thread(entered.wait, 60)
    config = at(thread, checkpoint_id=checkpoint["id"])
    others = [asyncio.create_task(saver.aput_writes(config, [("log", name)], name)) for name in "ab"]
    await asyncio.sleep(0)
    first.cancel()
    go.set()
    await asyncio.gather(*others)

    assert len(guarded) == 1
    assert saver.get_tuple(at(thread)).pending_writes == [("a", "log", "a"), ("b", "log", "b")]


def test_a_blocking_call_on_the_services_own_loop_is_refused_and_the_async_one_works(local):
    saver = local.saver(thread := local.new_thread())

    async def on_the_loop():
        with pytest.raises(RuntimeError, match="async form"):
            saver.put(at(thread), empty_checkpoint(), {}, {})
        return await saver.aget_tuple(at(thread))

    assert local.run(on_the_loop()) is None


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
async def test_no_caller_waits_for_a_service_that_has_stopped(local, monkeypatch):
    monkeypatch.setattr(access, "LOOK_SECONDS", 0.01)
    with closing(asyncio.new_event_loop()) as loop:
        saver = checkpointer.Checkpointer(local.database, loop, "a/b", print)
        with pytest.raises(StoreUnavailable, match="stopped"):
            saver.get_tuple(at("a/b"))
        with pytest.raises(StoreUnavailable, match="stopped"):
            await saver.aget_tuple(at("a/b"))
    with pytest.raises(StoreUnavailable, match="stopped"):
        saver.put(at("a/b"), empty_checkpoint(), {}, {})


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
async def test_state_that_cannot_be_saved_is_named(local, durability):
    graph = local.compile(graph_of(a=lambda state: {"other": {"in": [threading.Lock()]}}), local.new_thread())

    with pytest.raises(UnsavableState, match="The channel 'other' holds a value of type lock"):
        await graph.ainvoke({"log": []}, durability=durability)


def test_a_transcript_channel_is_refused_by_name(local):
    class Chat(TypedDict):
        messages: Annotated[list, TranscriptChannel(list)]

    graph = local.compile(graph_of(Chat, a=lambda state: {"messages": ["hello"]}), local.new_thread())

    with pytest.raises(UnsavableState, match=r"'messages' .*Transcript"):
        graph.invoke({"messages": ["hi"]})


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_state_past_the_limit_is_refused_and_the_largest_channel_named(local, monkeypatch, durability):
    monkeypatch.setattr(checkpointer, "MAX_CHECKPOINT_BYTES", 5000)
    thread = local.new_thread()
    graph = local.compile(graph_of(a=lambda state: {"log": ["x"], "other": "x" * 5000}), thread)

    with pytest.raises(UnsavableState, match=r"at most 5,000\. The largest channel is 'other'"):
        graph.invoke({"log": []}, durability=durability)
    assert local.size(thread)[1] < 5000
