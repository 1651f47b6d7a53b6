"""A graph that asks two questions, and then notes its booking in the file that its first message names."""

from pathlib import Path

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


def book(state: MessagesState):
    city = interrupt("Which city?")
    booking = f"{interrupt('How many nights?')} nights in {city}"
    with Path(state["messages"][0].text).open("a") as journal:
        print(booking, file=journal)
    return {"messages": [AIMessage(booking)]}


graph = StateGraph(MessagesState).add_node(book).add_edge(START, "book")
