"""`temporalio-langgraph`: a workflow for each turn, whose model and tool nodes are activities."""

import operator
import os
from datetime import timedelta
from typing import Annotated, TypedDict
from uuid import uuid4

from langchain_core.messages import convert_to_openai_messages
from langchain_openai import ChatOpenAI
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, StateGraph
from orders import look_up_order
from pydantic_core import from_json
from route import serve
from temporalio import workflow
from temporalio.client import Client
from temporalio.contrib.workflow_streams import WorkflowStream, WorkflowStreamClient
from temporalio.langgraph import LangGraphPlugin, graph
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

QUEUE = "temporalio-langgraph"
model = ChatOpenAI(model="scripted").bind_tools([look_up_order])


class State(TypedDict):
    messages: Annotated[list[dict], operator.add]
    stream: bool


async def think(state: State) -> dict:
    if not state["stream"]:
        return {"messages": [convert_to_openai_messages(await model.ainvoke(state["messages"]))]}
    write, reply = get_stream_writer(), None
    async for chunk in model.astream(state["messages"]):
        reply = reply + chunk if reply else chunk
        if chunk.content:
            write({"text": chunk.content})
    if not reply.tool_calls:
        write({"done": True})
    return {"messages": [convert_to_openai_messages(reply)]}


async def act(state: State) -> dict:
    [call] = state["messages"][-1]["tool_calls"]
    result = await look_up_order(**from_json(call["function"]["arguments"]))
    return {"messages": [{"role": "tool", "tool_call_id": call["id"], "content": result}]}


async def after_thinking(state: State) -> str:
    return "act" if state["messages"][-1].get("tool_calls") else END


@workflow.defn
class Turn:
    def __init__(self) -> None:
        self.stream, self.read = WorkflowStream(), False

    @workflow.run
    async def run(self, message: str, stream: bool) -> str:
        given = {"messages": [{"role": "user", "content": message}], "stream": stream}
        state = await graph("agent").compile().ainvoke(given)
        # The stream is served by the workflow, so it has to outlast its reader.
        await workflow.wait_condition(lambda: self.read or not stream)
        return state["messages"][-1]["content"]

    @workflow.signal
    def was_read(self) -> None:
        self.read = True


async def main() -> None:
    agent = StateGraph(State)
    agent.add_node("think", think, metadata={"execute_in": "activity"})
    agent.add_node("act", act, metadata={"execute_in": "activity"})
    agent.add_edge(START, "think").add_edge("act", "think").add_conditional_edges("think", after_thinking)
    options = {"start_to_close_timeout": timedelta(minutes=2)}
    plugin = LangGraphPlugin(
        graphs={"agent": agent}, default_activity_options=options, streaming_topic="text"
    )
    client = await Client.connect(os.environ["TEMPORAL_ADDRESS"])

    async def whole(message: str) -> str:
        return await client.execute_workflow(
            Turn.run, args=[message, False], id=uuid4().hex, task_queue=QUEUE
        )

    async def pieces(message: str):
        handle = await client.start_workflow(Turn.run, args=[message, True], id=uuid4().hex, task_queue=QUEUE)
        async for item in WorkflowStreamClient.create(client, handle.id).topic("text", type=dict).subscribe():
            if item.data.get("done"):
                break
            yield item.data["text"]
        await handle.signal(Turn.was_read)

    runner = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules(__name__))
    async with Worker(client, task_queue=QUEUE, workflows=[Turn], plugins=[plugin], workflow_runner=runner):
        await serve(whole, pieces)
