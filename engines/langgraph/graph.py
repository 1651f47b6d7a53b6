"""One turn as a graph. It has no checkpointer: the store is its memory, and it can be entered at any step."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypedDict

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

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
    async def visit(node: str, state: State) -> Command[str]:
        # Or users' own LangChain code would take itself for a part of this graph, with its config.
        var_child_runnable_config.set(None)
        position = await (wait if node == "wait" else take_step)(state["position"])
        return Command(update={"position": position}, goto=_next_node(node, position))

    graph = StateGraph(State)
    for node, targets in EDGES.items():
        graph.add_node(node, partial(visit, node), destinations=(*targets, END))
    graph.add_conditional_edges(START, _first_node, [*STEP_KINDS])
    return graph.compile(name="turn")


async def _first_node(state: State) -> str | None:
    return state["position"].step


def _next_node(node: str, position: Position) -> str:
    wanted = "wait" if position.delay and node != "wait" else position.step
    return wanted if position.turn_id and wanted in EDGES[node] else END
