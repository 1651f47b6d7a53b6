"""Pruning, forgetting and erasing a thread, checked by what real graphs then remember."""

import operator
import subprocess
import sys
from typing import Annotated, TypedDict

import pytest
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from e2e.harness.waiting import unique
from orchestrator.store import erasures, queue
from orchestrator.store.graphs.threads import forget, prune, thread_id
from orchestrator.store.journal import Journal

HERE = {"configurable": {}}


def extend(state, writes):
    return [*state, *(each for write in writes for each in write)]


class Plain(TypedDict, total=False):
    said: str
    log: Annotated[list, operator.add]
    recalled: list


class Deltas(Plain, total=False):
    often: Annotated[list, DeltaChannel(extend, snapshot_frequency=3)]
    seldom: Annotated[list, DeltaChannel(extend, snapshot_frequency=1000)]
    never: Annotated[list, DeltaChannel(extend)]


def chain_of(state, **nodes):
    builder, previous = StateGraph(state), START
    for name, node in nodes.items():
        builder.add_node(name, node, input_schema=state).add_edge(previous, name)
        previous = name
    return builder


def remembering(state=Plain, first=lambda now: None):
    """A graph that calls a subgraph with a memory of its own, and then one without, which may ask."""

    def note(now):
        return {name: [now["said"]] for name in ("log", "often", "seldom") if name in state.__annotations__}

    def ask(now):
        return {"said": interrupt("Sure?")} if now["said"] == "ask" else {}

    with_memory = chain_of(state, note=note).compile(checkpointer=True)
    without = chain_of(Plain, first=first, ask=ask).compile()

    def recall(now):
        inner = with_memory.invoke({"said": now["said"]})
        return {"recalled": [inner.get(name) for name in ("log", "often", "seldom")]}

    def call(now):
        return {"said": without.invoke({"said": now["said"]})["said"]}

    return chain_of(state, recall=recall, call=call, note=note)


@pytest.mark.parametrize(
    ("service", "state", "durability"),
    [
        ("sqlite", Plain, "sync"),
        ("sqlite", Deltas, "exit"),
        ("postgres", Deltas, "async"),
        ("pgbouncer", Deltas, "sync"),
    ],
    indirect=["service"],
)
def test_a_thread_that_is_pruned_remembers_what_langgraphs_own_saver_does(service, state, durability):
    thread, builder = service.new_thread(), remembering(state)
    reference = builder.compile(checkpointer=InMemorySaver()).with_config(configurable={"thread_id": "1"})
    graph = service.compile(builder, thread)

    for given in ({"said": "0"}, {"said": "ask"}, Command(resume="1"), {"said": "ask"}, {"said": "2"}):
        ours, theirs = (each.invoke(given, durability=durability) for each in (graph, reference))
        assert bool(ours.pop("__interrupt__", None)) == bool(theirs.pop("__interrupt__", None))
        assert ours == theirs
        service.write(prune, thread)

    assert graph.get_state(HERE).values == reference.get_state(HERE).values
    assert graph.get_state(HERE).values["recalled"][0] == ["0", "ask", "ask", "2"]


@pytest.mark.parametrize("state", [Plain, Deltas])
def test_a_pruned_thread_grows_with_its_length_and_not_with_the_square(local, state):
    thread, sizes = local.new_thread(), []
    graph = local.compile(remembering(state), thread)

    for _ in range(8):
        graph.invoke({"said": "x" * 10_000})
        local.write(prune, thread)
        sizes.append(local.size(thread))

    assert sizes[7][1] < 2.5 * sizes[3][1]
    assert state is Deltas or {rows for rows, _ in sizes} == {2}, (
        "the graph's, and the subgraph's with memory"
    )
    assert len(list(graph.get_state_history({"configurable": {"thread_id": thread}}))) <= 2


def test_pruning_at_an_interrupt_keeps_the_subgraph_that_waits(service):
    thread, begun = service.new_thread(), []
    graph = service.compile(remembering(first=lambda now: begun.append(now["said"])), thread)
    graph.invoke({"said": "one"})
    graph.invoke({"said": "ask"})

    service.write(prune, thread)

    assert graph.get_state(HERE, subgraphs=True).tasks[0].interrupts[0].value == "Sure?"
    assert graph.invoke(Command(resume="yes"))["log"] == ["one", "yes"]
    assert begun == ["one", "ask"]


def test_forgetting_empties_that_thread_alone(service):
    thread = service.new_thread()
    neighbour = thread_id(thread.partition("/")[0], "another")
    mine, theirs = service.compile(remembering(), thread), service.compile(remembering(), neighbour)
    mine.invoke({"said": "mine"})
    theirs.invoke({"said": "theirs"})

    service.write(forget, thread)
    service.write(prune, thread)

    assert mine.invoke({"said": "again"})["recalled"][0] == ["again"]
    assert theirs.get_state(HERE).values["log"] == ["theirs"]


def test_retention_and_erasure_delete_threads_and_a_subjects_erasure_its_store(service):
    subject, journal = unique(), Journal()
    old = service.new_thread(subject, status=queue.ABANDONED)
    erased, kept = service.new_thread(subject), service.new_thread()
    stores = service.store(subject), service.store(subject, "a sender"), service.store()
    for thread, store in zip((old, erased, kept), stores, strict=True):
        service.compile(remembering(), thread).invoke({"said": "private"})
        store.put(("notes",), "1", {"text": "private"})

    def finish(connection):
        for erasure in erasures.unfinished(connection, subject=subject):
            erasures.finish(connection, journal, erasure)

    service.write(erasures.erase_abandoned, 1.0, 10)
    assert [service.size(each)[0] > 0 for each in (old, erased, kept)] == [False, True, True]
    service.write(erasures.order, journal, erased.partition("/")[0])
    service.write(finish)
    assert [service.size(each)[0] > 0 for each in (erased, kept)] == [False, True]
    assert all(store.search(()) for store in stores)
    service.write(erasures.order_subject, subject)
    service.write(finish)
    assert [len(store.search(())) for store in stores] == [0, 0, 1]


def test_erasing_copying_and_pruning_do_not_import_langgraph():
    code = (
        "import sys, orchestrator.store.graphs.threads, orchestrator.store.introspection as store\n"
        "assert {'graph_checkpoints', 'graph_items'} <= {table.name for table in store.all_tables()}\n"
        "assert not {'langgraph', 'langchain_core'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
