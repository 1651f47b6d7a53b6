"""The graph that Aegra serves. Aegra adds its own PostgreSQL checkpointer."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from orders import look_up_order

graph = create_agent(ChatOpenAI(model="scripted"), [look_up_order])
