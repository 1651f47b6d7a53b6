"""Graphs as their authors would write them. Copied into a test's catalog, beside `ledger_tools.py`."""

import json
import operator
import os
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, TypedDict

import ledger_tools
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import RetryPolicy, interrupt
from pydantic import BaseModel

from orchestrator.tools import current_run

model = ChatOpenAI(model="gpt-4o-mini", max_retries=0)


def record(name, **arguments):
    return ledger_tools.run(name, "", "", arguments)


def last(state):
    return state["messages"][-1].text


def says(text):
    return {"messages": [AIMessage(str(text))]}


def chain(*nodes, state=MessagesState, **options):
    return StateGraph(state, **options).add_sequence(nodes).add_edge(START, nodes[0].__name__)


@tool
def look(label: str, until: str = "/") -> str:
    """Looks something up."""
    return record("look", label=label, until=until)


@tool
def pay(label: str) -> str:
    """Pays."""
    return record("pay", label=label)


def reviewed_agent(mode):
    review = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode)
    return create_agent(model, [look, pay], middleware=[review], checkpointer=InMemorySaver())


plain = create_agent(model, [look], system_prompt="Be brief.")
batched, per_call = reviewed_agent("batched"), reviewed_agent("per_call")


def with_tools(tools):
    """Uses the catalog's tools."""
    return create_agent(model, [look, *tools])


class Trip(BaseModel):
    city: str
    nights: int


class Booking(MessagesState):
    trip: Trip


def prepare(state):
    record("prepare", label=last(state))


def ask(state):
    city = interrupt("Which city?")
    return {"trip": Trip(city=city, nights=interrupt({"question": "How many nights?"}, response_schema=int))}


def book(state):
    return says(f"{state['trip'].nights + 1} days in {state['trip'].city}")


booking = chain(prepare, ask, book, state=Booking)
nested = StateGraph(Booking).add_node("inner", booking.compile()).add_edge(START, "inner")


class Votes(MessagesState):
    votes: Annotated[list[str], operator.add]


def voter(name):
    return lambda state: {"votes": [f"{name}={interrupt(f'Vote on {name}?')}"]}


parallel = StateGraph(Votes).add_node("count", lambda state: says(" ".join(sorted(state["votes"]))))
for each in "ab":
    parallel.add_node(each, voter(each)).add_edge(START, each).add_edge(each, "count")


@dataclass
class Context:
    greeting: str
    ending: str = "."


async def remember(state, runtime: Runtime[Context]):
    known = await runtime.store.aget(("notes",), "last")
    await runtime.store.aput(("notes",), "last", {"text": last(state)})
    who, context = runtime.server_info.user, runtime.context
    return says(f"{context.greeting} {who.identity}, {known and known.value['text']}{context.ending}")


memory = chain(remember, context_schema=Context)


class Tally(MessagesState):
    turns: Annotated[int, operator.add]


def tally(state):
    heard = [message.text for message in state["messages"] if message.type != "ai"]
    return {"turns": 1, **says(json.dumps([state["turns"] + 1, len(state["messages"]), *heard]))}


counting = chain(tally, state=Tally)


def call_then_work(state, config):
    """A plain function, which calls a catalog tool and then has more to do."""
    given, [catalog_tool] = json.loads(last(state)), config["configurable"]["tools"]
    attempt = record("node", label=given["label"]) and attempts(given["label"])
    result = catalog_tool.invoke(
        {"label": given["label"]} | ({"seconds": attempt / 100} if "vary" in given else {})
    )
    record("after", label=given["label"], until=given.get("until", "/"))
    if attempt == given.get("fail_on"):
        raise ConnectionError("try again")
    return says(result)


def attempts(label):
    with open(ledger_tools.LEDGER) as ledger:
        return sum(label in line and '"node"' in line for line in ledger)


calling = StateGraph(MessagesState).add_node(prepare).add_edge(START, "prepare").add_edge("prepare", "work")
calling.add_node("work", call_then_work, retry_policy=RetryPolicy(initial_interval=0.01, jitter=False))


def call_late(state, config):
    record("before", until=last(state))
    try:
        return says(config["configurable"]["tools"][0].invoke({"label": f"from-{os.getpid()}"}))
    finally:
        record("tried")


late_caller = chain(call_late)


def misbehave(state):
    if last(state) == "raise":
        raise ValueError("no such thing")
    if last(state) == "exit":
        raise SystemExit(3)
    if last(state) == "unsavable":
        return {"trip": object()}
    if last(state).startswith("{"):
        record("misbehave", **json.loads(last(state)))
    return says("fine")


faulty = chain(misbehave, state=Booking)
stepwise = chain(prepare, tally, state=Tally).compile(interrupt_before=["tally"])


class Words(TypedDict):
    text: str


def shout(state):
    return {"text": state["text"].upper()}


@asynccontextmanager
async def no_messages(config):
    yield chain(shout, state=Words)


@task
def draft(text):
    return record("draft", label=text)


@entrypoint()
def functional(given):
    text = draft(given["messages"][-1].text).result()
    return f"{text}: {interrupt('Send it?')}"


def speaker(name):
    async def speak(state):
        return {"messages": [await model.ainvoke(json.loads(state["votes"][0])[name])]}

    return speak


chorus = StateGraph(Votes).add_node("ask", lambda state: {"votes": [json.dumps(interrupt("Say what?"))]})
chorus.add_edge(START, "ask")
for each in "ab":
    retrying = RetryPolicy(initial_interval=0.01, retry_on=Exception)
    chorus.add_node(each, speaker(each), retry_policy=retrying).add_edge("ask", each)


def report(state, runtime):
    while not os.path.exists(last(state)):
        current_run().progress("From the run")
        runtime.stream_writer("From the writer")
        time.sleep(0.05)
    return says(json.dumps([current_run().session_id, current_run().metadata]))


reporting = chain(report)


def signed(state):
    secret = current_run().secrets["KEY"]
    interrupt(f"Use {secret}?") if last(state) == "ask" else None
    return says(f"{len(secret)} characters")


secretive = chain(signed)
