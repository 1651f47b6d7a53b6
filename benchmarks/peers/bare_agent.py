"""LangChain's `create_agent`, with a SQLite checkpoint written before each step."""

from uuid import uuid4

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from orders import look_up_order
from route import serve


async def main() -> None:
    async with AsyncSqliteSaver.from_conn_string("checkpoints.sqlite") as saver:
        agent = create_agent(ChatOpenAI(model="scripted"), [look_up_order], checkpointer=saver)

        def turn(message: str):
            return {"messages": [("user", message)]}, {"configurable": {"thread_id": uuid4().hex}}

        async def whole(message: str) -> str:
            return (await agent.ainvoke(*turn(message), durability="sync"))["messages"][-1].content

        async def pieces(message: str):
            async for chunk, about in agent.astream(
                *turn(message), durability="sync", stream_mode="messages"
            ):
                if about["langgraph_node"] == "model" and chunk.content:
                    yield chunk.content

        await serve(whole, pieces)
