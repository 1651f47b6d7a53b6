"""A call that its server runs as a task: as in the revision of 2025-11-25, or in the extension of 2026."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from engines.loop.values import Json
from orchestrator.runners.mcp.errors import Rejected
from orchestrator.runners.mcp.questions import CallState, Questions, elicitations

if TYPE_CHECKING:
    from orchestrator.runners.mcp.connection import Connection

POLL_SECONDS = (0.1, 10)
"""The least and the most time between two looks at a task, whatever its server suggests."""
_USUAL_POLL_MS = 1000
_ENDED = ("completed", "failed", "cancelled")


def created_by(result: Json, was_asked_for: bool) -> str | None:
    """The id of the task that a call has become, if it has."""
    match result:
        case {"resultType": "task", "taskId": str(task_id)}:
            return task_id
        case {"task": {"taskId": str(task_id)}} if was_asked_for:
            return task_id
    return None


async def follow(
    connection: "Connection",
    state: CallState,
    questions: Questions,
    save: Callable[[], Awaitable[None]],
    report: Callable[[str], None],
) -> Json:
    """Poll a task, and answer its questions, until it has a result. Raises `Rejected` if it is gone."""
    assert state.task_id
    said = None
    while True:
        if state.requests:
            await questions.settle(state)
            # A server ignores a response that it already has, so a crash here does no harm.
            await connection.about_task("update", state.task_id, inputResponses=state.responses)
            state.answered += state.requests
            state.requests, state.responses = {}, {}
            await save()
        task = await connection.about_task("get", state.task_id)
        status, message = task.get("status"), task.get("statusMessage")
        # Before 2026, a task's questions come in the response to the request for its result.
        if status in _ENDED or (status == "input_required" and not connection.is_modern):
            result = await _result_of(connection, state.task_id, task)
            connection.session.keep = False
            return result
        if message and message != said:
            report(said := str(message))
        if status == "input_required":
            asked = elicitations(task.get("inputRequests"))
            state.requests = {key: params for key, params in asked.items() if key not in state.answered}
        if not state.requests:
            await asyncio.sleep(_pause(task))


async def cancel(connection: "Connection", task_id: str) -> Json | None:
    """Cancel a task, and give its result if it had already completed."""
    with suppress(Rejected):  # It has ended, or cannot be cancelled.
        await connection.about_task("cancel", task_id)
    with suppress(Rejected):  # A server may forget a task as soon as it is cancelled.
        task = await connection.about_task("get", task_id)
        if task.get("status") == "completed":
            return await _result_of(connection, task_id, task)
    return None


async def _result_of(connection: "Connection", task_id: str, task: Json) -> Json:
    result, error, status = task.get("result"), task.get("error"), task.get("status")
    if not connection.is_modern and status != "cancelled":
        try:
            result = await connection.about_task("result", task_id)
        except Rejected as rejected:
            if status == "completed":
                raise
            error = {"message": (status == "failed" and task.get("statusMessage")) or str(rejected)}
    if isinstance(result, dict):
        return result | {"isError": True} if status == "failed" else result
    if status == "completed":
        return {}
    why = error.get("message") if isinstance(error, dict) else None
    ending = "was cancelled" if status == "cancelled" else "failed"
    text = f"The server's task {ending}. {why or task.get('statusMessage') or ''}"
    return {"content": text.strip(), "isError": True}


def _pause(task: Json) -> float:
    asked = task.get("pollIntervalMs", task.get("pollInterval"))
    least, most = POLL_SECONDS
    return max(least, min(most * 1000, asked if isinstance(asked, int | float) else _USUAL_POLL_MS) / 1000)
