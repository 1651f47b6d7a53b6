"""One turn as a graph. It has no checkpointer: the store is its memory, and it can be entered at any step."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from engines.position import STEP_KINDS, Position

EDGES = {
    "summarize": ("model", "wait"),
    "model": ("tools", "compensate", "wait"),
    "tools": ("model", "compensate", "wait"),
    "compensate": ("model", "wait"),
    "wait": ("model", "tools", "compensate"),
}
"""The usual next nodes. For any other, as after a race for the turn, the graph ends and is entered again."""


class State(TypedDict):
    position: Position


TurnGraph = CompiledStateGraph[State, None, State, State]


def build_graph(
    take_step: Callable[[Position], Awaitable[Position]], wait: Callable[[Position], Awaitable[Position]]
) -> TurnGraph:
    async def step(state: State) -> State:
        return {"position": await take_step(state["position"])}

    async def pause(state: State) -> State:
        return {"position": await wait(state["position"])}

    graph = StateGraph(State)
    for kind in STEP_KINDS:
        graph.add_node(kind, step)
    graph.add_node("wait", pause)
    graph.add_conditional_edges(START, _first_node, [*STEP_KINDS])
    for node, targets in EDGES.items():
        graph.add_conditional_edges(node, partial(_next_node, node), [*targets, END])
    return graph.compile(name="turn")


async def _first_node(state: State) -> str | None:
    return state["position"].step


async def _next_node(node: str, state: State) -> str:
    position = state["position"]
    wanted = "wait" if position.delay and node != "wait" else position.step
    return wanted if position.turn_id and wanted in EDGES[node] else END
