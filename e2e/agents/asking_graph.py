"""A graph that asks two questions."""

from langgraph.func import entrypoint
from langgraph.types import interrupt


@entrypoint()
def graph(given):
    city = interrupt("Which city?")
    return f"{interrupt('How many nights?')} nights in {city}"
