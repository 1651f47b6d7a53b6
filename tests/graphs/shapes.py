"""Graphs of many shapes. Each ends by saying which answer went to which of its interrupts."""

import operator
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel


class Caller(BaseChatModel):
    """Makes its rounds of calls, and then repeats their results."""

    rounds: list[list[tuple[str, dict]]]

    @property
    def _llm_type(self):
        return "fake"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *more, **options):
        since = messages[max(at for at, each in enumerate(messages) if each.type == "human") :]
        if rounds := self.rounds[sum(each.type == "ai" for each in since) :]:
            calls = [{"name": n, "args": a, "id": f"{len(messages)}-{a}"} for n, a in rounds[0]]
            reply = AIMessage("", tool_calls=calls)
        else:
            reply = AIMessage(" ".join(each.text.strip() for each in since if each.type == "tool"))
        return ChatResult(generations=[ChatGeneration(message=reply)])


class State(MessagesState):
    heard: Annotated[list[str], operator.add]


def ask(name):
    return f"{name}={interrupt(name)}"


def asking(name):
    return lambda state: {"heard": [ask(name)]}


def says(*words):
    return {"messages": [AIMessage(" ".join(sorted(set(words))))]}


def tell(state):
    return says(*(state["heard"] if isinstance(state, dict) else state.heard))


def chain(state=State, **nodes):
    return StateGraph(state).add_sequence([*nodes.items()]).add_edge(START, next(iter(nodes)))


def side_by_side(**nodes):
    graph = StateGraph(State).add_node(tell)
    for name, node in nodes.items():
        graph.add_node(name, node).add_edge(START, name)
    return graph.add_edge([*nodes], "tell")


class Model(BaseModel):
    messages: Annotated[list[AnyMessage], add_messages]
    heard: Annotated[list[str], operator.add] = []


@dataclass
class Data:
    messages: Annotated[list, add_messages]
    heard: Annotated[list[str], operator.add] = field(default_factory=list)


class Appended(TypedDict):
    messages: Annotated[list, operator.add]
    heard: Annotated[list[str], operator.add]


steps = {"a": asking("a"), "b": asking("b"), "tell": tell}
one_node = chain(both=lambda state: says(ask("a"), ask("b")))
pydantic_state, dataclass_state, appended = (chain(state, **steps) for state in (Model, Data, Appended))
parallel = side_by_side(a=asking("a"), b=asking("b"))
parallel_subgraphs = side_by_side(a=chain(x=asking("a")).compile(), b=chain(x=asking("b")).compile())
subgraph = chain(inner=one_node.compile())
remembering_subgraph = chain(inner=one_node.compile(checkpointer=True))
forgetful = chain(a=lambda _: {"heard": ["a=A"]}).compile(checkpointer=False)
forgetful_subgraph = chain(a=forgetful, b=asking("b"), tell=tell)
sent = StateGraph(State).add_node("each", lambda name: {"heard": [ask(name)]}).add_node(tell)
sent.add_conditional_edges(START, lambda _: [Send("each", name) for name in "ab"]).add_edge("each", "tell")
leaving = chain(a=lambda _: Command(graph=Command.PARENT, goto="b", update={"heard": [ask("a")]})).compile()
to_parent = chain(inner=leaving).add_node("b", asking("b")).add_node(tell).add_edge("b", "tell")
asked = task(ask)


@entrypoint()
def functional(given):
    return f"{asked('a').result()} {asked('b').result()}"


def consult(name: str) -> str:
    """Runs a graph inside a tool."""
    return chain(x=asking(name)).compile().invoke({"messages": []})["heard"][0]


def pay(name: str) -> str:
    """Needs an approval."""
    return f"{name}={name.upper()}"


in_a_tool = create_agent(Caller(rounds=[[("consult", {"name": name}) for name in "ab"]]), [consult])
reviewed = create_agent(
    Caller(rounds=[[("pay", {"name": name})] for name in "ab"]),
    [pay],
    middleware=[HumanInTheLoopMiddleware({"pay": True})],
)
breakpoints = chain(a=lambda _: {"heard": ["a=A"]}, b=lambda _: {"heard": ["b=B"]}, tell=tell).compile(
    interrupt_before=["a", "tell"]
)
last_breakpoint = chain(both=lambda _: says("a=A b=B")).compile(interrupt_after="*")
after = chain(a=lambda _: {"heard": ["a=A", "b=B"]}, tell=tell).compile(interrupt_after=["a"])
inner_breakpoints = chain(inner=breakpoints)


def calling(state, config):
    return {"heard": [config["configurable"]["tools"][0].invoke({"input": "b=B"}).strip()]}


beside_a_call = side_by_side(a=asking("a"), b=calling)
before_a_call = chain(both=lambda state, config: says(ask("a"), *calling(state, config)["heard"]))
idle = {f"idle-{number}": lambda _: {} for number in range(10)}
long_subgraph = chain(inner=chain(**idle, both=lambda _: says("a=A b=B")).compile())
