"""Pydantic AI on Temporal: a workflow for each turn, and a Workflow Stream only when tokens are wanted."""

import os
from uuid import uuid4

from orders import look_up_order
from pydantic_ai import Agent
from pydantic_ai.durable_exec.temporal import (
    AgentEventStream,
    PydanticAIPlugin,
    PydanticAIWorkflow,
    TemporalDurability,
)
from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from route import serve
from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

MODEL, QUEUE = "openai-chat:scripted", "pydantic-ai"
streams = TemporalDurability(event_stream_topic="events")
plain = Agent(MODEL, name="plain", tools=[look_up_order], capabilities=[TemporalDurability()])
streaming = Agent(MODEL, name="streaming", tools=[look_up_order], capabilities=[streams])


@workflow.defn
class Whole(PydanticAIWorkflow):
    __pydantic_ai_agents__ = (plain,)

    @workflow.run
    async def run(self, message: str) -> str:
        return (await plain.run(message)).output


@workflow.defn
class Streamed(PydanticAIWorkflow):
    __pydantic_ai_agents__ = (streaming,)

    @workflow.init
    def __init__(self, message: str) -> None:
        self.events = AgentEventStream()

    @workflow.run
    async def run(self, message: str) -> str:
        async with self.events:
            return (await streaming.run(message)).output


async def main() -> None:
    client = await Client.connect(os.environ["TEMPORAL_ADDRESS"], plugins=[PydanticAIPlugin()])

    async def whole(message: str) -> str:
        return await client.execute_workflow(Whole.run, message, id=uuid4().hex, task_queue=QUEUE)

    async def pieces(message: str):
        handle = await client.start_workflow(Streamed.run, message, id=uuid4().hex, task_queue=QUEUE)
        async for event in streams.stream_agent_events(client, handle):
            match event:
                case PartStartEvent(part=TextPart(text)) | PartDeltaEvent(delta=TextPartDelta(text)):
                    yield text

    # Passed through, so that the sandbox does not build the agents again for each workflow.
    runner = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules(__name__))
    async with Worker(client, task_queue=QUEUE, workflows=[Whole, Streamed], workflow_runner=runner):
        await serve(whole, pieces)
