"""Each answer reaches its own interrupt, whatever the graph's shape, and wherever its process is killed."""

from itertools import count

import pytest

from engines.loop import interruptions
from engines.ports import Superseded
from orchestrator.store import graph_threads
from orchestrator.testing import Harness
from tests.catalog.manifest_samples import saved, tool
from tests.graphs.projects import graph

SHAPES = {
    **dict.fromkeys(["one_node", "pydantic_state", "dataclass_state", "appended", "functional"], "a b"),
    **dict.fromkeys(["sent", "to_parent", "in_a_tool", "parallel_subgraphs", "remembering_subgraph"], "a b"),
    "subgraph": "a b",
    "forgetful_subgraph": "b",
    "reviewed": "pay pay",
    "inner_breakpoints": "a tell",
    "after": "tell",
    "last_breakpoint": "",
    "long_subgraph": "",
    "beside_a_call": "a count",
    "before_a_call": "a count",
}
"""What each graph waits for."""


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    graphs = [graph(name, graph=f"tests.graphs.shapes:{name}", toolRefs=["count"]) for name in SHAPES]
    saved(folder, *graphs, tool(command=["false"], approval="always"))
    with Harness(folder) as harness:
        harness.stub("count", lambda call: call.arguments["input"])
        yield harness


def converse(harness, name, session):
    """Answer and approve to the end. Gives the reply or the error, and what was waited for."""
    turn, waits, met = harness.say("Go.", agent=name, session=session), [], []
    while (waits := [*waits, *turn.waits]) and len(met) < 10:
        wait = waits.pop(0)
        if wait.kind == "approval":
            turn = harness.approve(wait)
        else:
            turn = harness.say(wait.text.upper(), agent=name, session=session)
        met.append(wait.call.name if wait.kind == "approval" else wait.text)
    return turn.error or " ".join(sorted(turn.reply.split())), " ".join(sorted(met))


def kill_at(monkeypatch, *writes):
    """Have the launch that makes one of these writes make no more, as if its process had ended there."""
    fence, numbers, dead = graph_threads.fence, count(1), set()

    def dying(connection, run, holder, /, **changes):
        if holder in dead or next(numbers) in writes:
            dead.add(holder)
            raise Superseded
        fence(connection, run, holder, **changes)

    monkeypatch.setattr(graph_threads, "fence", dying)
    return dead


@pytest.mark.parametrize("name", SHAPES)
def test_a_graph_runs_to_its_end(harness, name):
    assert converse(harness, name, name) == ("a=A b=B", SHAPES[name])


@pytest.mark.parametrize("name", ["subgraph", "inner_breakpoints"])
@pytest.mark.parametrize("write", range(1, 6))
def test_a_kill_at_a_write_changes_nothing(harness, monkeypatch, name, write):
    dead = kill_at(monkeypatch, write, write + 6)

    assert converse(harness, name, f"{name}-{write}") == ("a=A b=B", SHAPES[name]) and dead


def test_kills_count_only_until_a_node_ends_even_in_a_subgraph(harness, monkeypatch):
    dead = kill_at(monkeypatch, *range(4, 1000, 4))
    assert converse(harness, "long_subgraph", "long") == ("a=A b=B", "")
    assert len(dead) > interruptions.MAX_LAUNCHES

    dead = kill_at(monkeypatch, *range(1000))
    assert converse(harness, "long_subgraph", "doomed")[0].startswith("tool_crashed")
    assert len(dead) == interruptions.MAX_LAUNCHES
