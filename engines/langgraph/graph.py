"""One turn as a graph: step, perhaps pause, step again, until the turn is over."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import TypedDict

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from engines.position import Position


class State(TypedDict):
    # One channel of plain values: each channel costs a write, and a class name would tie checkpoints to it.
    position: dict[str, object]


TurnGraph = CompiledStateGraph[State, None, State, State]


def state_of(position: Position) -> State:
    return {"position": asdict(position)}


def position_of(state: State) -> Position:
    # After a rollback, a checkpoint can hold a later release's fields.
    known = {name: value for name, value in state["position"].items() if name in Position.__match_args__}
    return Position(**known)  # type: ignore[arg-type]


def build_graph(
    take_step: Callable[[Position], Awaitable[Position]],
    wait: Callable[[Position], Awaitable[None]],
    checkpointer: BaseCheckpointSaver[str],
) -> TurnGraph:
    async def step(state: State) -> State:
        return state_of(await take_step(position_of(state)))

    async def pause(state: State) -> None:
        await wait(position_of(state))

    async def after_step(state: State) -> str:
        position = position_of(state)
        return END if position.turn_id is None else "pause" if position.delay else "step"

    graph = StateGraph(State)
    graph.add_node("step", step)
    graph.add_node("pause", pause)
    graph.add_edge(START, "step")
    graph.add_conditional_edges("step", after_step, ["step", "pause", END])
    graph.add_edge("pause", "step")
    return graph.compile(checkpointer=checkpointer)
