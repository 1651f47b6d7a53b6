"""The worker: the conversation workflow, and an activity for each kind of step."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from importlib.metadata import version

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from engines.position import STEP_KINDS, Position
from engines.steps.step import Steps
from engines.temporal.settings import TemporalSettings
from engines.temporal.workflow import BEGIN, UNNAMED_STEP, Begun, ConversationWorkflow

NAME = "temporal"
# Each is a write for the server: one a second from 500 steps is all that a development server can take.
HEARTBEAT_SECONDS = 3
# A history is at most a few hundred small events, so an evicted workflow replays quickly.
CACHED_WORKFLOWS = 300


# A failed step has been logged where it failed, with its turn. The SDK would add a traceback, as it
# would for each step that an outage cancels, which is run again.
_EXPECTED = (ApplicationError, asyncio.CancelledError)
logging.getLogger("temporalio.activity").addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], _EXPECTED))
)


def build_worker(client: Client, steps: Steps, settings: TemporalSettings, searchable: bool) -> Worker:
    running: set[bytes] = set()

    @activity.defn(name=BEGIN)
    async def begin(conversation_id: str) -> Begun:
        # A turn that began here would look as if it ran, while it waited for a worker.
        if activity.info().is_local and len(running) >= settings.agent_worker_concurrency:
            return Begun(Position(conversation_id), busy=True)
        return Begun(await steps.begin(conversation_id, NAME), searchable)

    def named(kind: str) -> Callable[[Position], Awaitable[Position]]:
        @activity.defn(name=kind)
        async def step(position: Position) -> Position:
            if activity.info().attempt > 1:  # The attempt before may have moved the turn on.
                position = replace(position, revision=0)
            with _counted_and_beating(running):
                position = await steps.advance(position, NAME, settings.agent_merge_steps_seconds)
            if position.error:
                raise ApplicationError(position.error, position, type=position.error, non_retryable=True)
            return position

        return step

    @activity.defn(name=UNNAMED_STEP)
    async def unnamed(position: Position) -> Position:
        with _counted_and_beating(running):
            if position.turn_id is None:
                position = await steps.begin(position.conversation_id, NAME)
            return await steps.advance(position, NAME, 0) if position.turn_id else position

    return Worker(
        client,
        task_queue=settings.task_queue,
        workflows=[ConversationWorkflow],
        activities=[begin, *map(named, STEP_KINDS), unnamed],
        # Or the SDK hashes every loaded module for one, which holds up the start and the first turn.
        build_id=f"agent-orchestrator-{version('agent-orchestrator')}",
        # A sandbox is built anew for each workflow that starts or wakes. The replay test runs in one.
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_cached_workflows=CACHED_WORKFLOWS,
        max_concurrent_activities=settings.agent_worker_concurrency,
        # These two bound how long a dead worker's conversations wait for another.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        max_heartbeat_throttle_interval=timedelta(seconds=1),
        graceful_shutdown_timeout=timedelta(seconds=settings.agent_drain_seconds),
    )


@contextmanager
def _counted_and_beating(running: set[bytes]) -> Iterator[None]:
    timer: asyncio.TimerHandle

    def beat() -> None:
        nonlocal timer
        activity.heartbeat()
        timer = loop.call_later(HEARTBEAT_SECONDS, beat)

    loop = asyncio.get_running_loop()
    timer = loop.call_later(HEARTBEAT_SECONDS, beat)
    running.add(token := activity.info().task_token)
    try:
        yield
    finally:
        running.remove(token)
        timer.cancel()
