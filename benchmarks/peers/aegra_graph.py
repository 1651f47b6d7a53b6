"""The graph that Aegra serves, and that we serve in the measure `graph`. Each adds its own checkpointer."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from orders import look_up_order

graph = create_agent(ChatOpenAI(model="scripted"), [look_up_order])
