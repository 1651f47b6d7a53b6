"""The worker: the conversation workflow, and its one activity."""

import asyncio
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from engines.position import Position
from engines.steps.step import Steps
from engines.temporal.workflow import STEP, ConversationWorkflow

NAME = "temporal"
# Each is a write for the server: one a second from 500 steps is all that a development server can take.
HEARTBEAT_SECONDS = 3
# A history is at most a few hundred small events, so an evicted workflow replays quickly.
CACHED_WORKFLOWS = 300


def build_worker(
    client: Client, steps: Steps, task_queue: str, concurrency: int, drain_seconds: float
) -> Worker:
    @activity.defn(name=STEP)
    async def step(position: Position) -> Position:
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def beat() -> None:
            nonlocal timer
            activity.heartbeat()
            timer = loop.call_later(HEARTBEAT_SECONDS, beat)

        timer = loop.call_later(HEARTBEAT_SECONDS, beat)
        try:
            if position.turn_id is None:
                position = await steps.begin(position.conversation_id, NAME)
            return await steps.advance(position, NAME) if position.turn_id else position
        finally:
            timer.cancel()

    return Worker(
        client,
        task_queue=task_queue,
        workflows=[ConversationWorkflow],
        activities=[step],
        # A sandbox is built anew for each workflow that starts or wakes. The replay test runs in one.
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_cached_workflows=CACHED_WORKFLOWS,
        max_concurrent_activities=concurrency,
        # These two bound how long a dead worker's conversations wait for another.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        max_heartbeat_throttle_interval=timedelta(seconds=1),
        graceful_shutdown_timeout=timedelta(seconds=drain_seconds),
    )
