"""The soak's graph. It is copied into the catalog, and does nothing to guard against running twice."""

import json
import time

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


def graph(tools):
    by_name = {tool.name: tool for tool in tools}

    def call(name, order):
        result = by_name[name].invoke({"label": order["label"], "seconds": order["seconds"]})
        time.sleep(order["thinking"])  # so that faults fall between a call and its node's checkpoint
        return result

    def confirm(state):
        order = json.loads(state["messages"][-1].text)
        if order["kind"] == "graph question":
            # The answer runs this node again, and with it the call.
            call("reserve", order)
            if (answer := interrupt("Which order?")) != order["label"]:
                raise ValueError(f"{order['label']} was given the answer {answer!r}")

    def pay(state):
        return {"messages": [("ai", call("pay", json.loads(state["messages"][-1].text)))]}

    return StateGraph(MessagesState).add_sequence([confirm, pay]).add_edge(START, "confirm")
