"""A turn as a response: the object, its items and their ids."""

import re
from typing import Any, Literal, cast

from typing_extensions import TypedDict

from engines.loop.turn import CANCELLED, Ending
from engines.loop.waits import Wait
from orchestrator.conversations.values import StoredResponse, TurnRecord
from orchestrator.conversations.views import pending_tool_calls
from orchestrator.web.errors import REFUSALS

Status = Literal["queued", "in_progress", "completed", "incomplete", "failed", "cancelled"]
ErrorCode = Literal["server_error", "invalid_prompt"]
_DIGITS = re.compile("[0-9a-f]{32}")


class OutputText(TypedDict):
    type: Literal["output_text"]
    text: str
    annotations: list[Any]
    logprobs: list[Any]


class OutputMessage(TypedDict):
    type: Literal["message"]
    id: str
    role: Literal["assistant"]
    status: Literal["in_progress", "completed", "incomplete"]
    content: list[OutputText]


class OutputCall(TypedDict):
    type: Literal["function_call"]
    id: str
    call_id: str
    name: str
    arguments: str
    status: Literal["in_progress", "completed"]


class SummaryText(TypedDict):
    type: Literal["summary_text"]
    text: str


class OutputReasoning(TypedDict):
    type: Literal["reasoning"]
    id: str
    summary: list[SummaryText]


OutputItem = OutputReasoning | OutputMessage | OutputCall


class ResponseUsage(TypedDict):
    input_tokens: int
    output_tokens: int
    total_tokens: int
    input_tokens_details: dict[str, int]
    output_tokens_details: dict[str, int]


class ResponseError(TypedDict):
    code: ErrorCode
    message: str


class ResponseObject(TypedDict):
    id: str
    object: Literal["response"]
    status: Status
    output: list[OutputItem]
    error: ResponseError | None
    incomplete_details: dict[Literal["reason"], str] | None
    usage: ResponseUsage | None
    completed_at: int | None
    created_at: int
    model: str
    instructions: str | None
    previous_response_id: str | None
    conversation: dict[Literal["id"], str] | None
    background: bool
    store: bool
    metadata: dict[str, str]
    tools: list[dict[str, Any]]
    tool_choice: str | dict[str, Any]
    parallel_tool_calls: bool
    text: dict[str, Any]
    temperature: float | None
    top_p: float | None
    max_output_tokens: int | None


def public_id(prefix: str, internal_id: str) -> str:
    """The id that a client sees. A call has its wait's digits, and all else has its turn's."""
    return f"{prefix}_{internal_id.partition('-')[2]}"


def internal_id(prefix: str, given: str, kind: str) -> str | None:
    digits = given.removeprefix(f"{prefix}_")
    return f"{kind}-{digits}" if digits != given and _DIGITS.fullmatch(digits) else None


def unfinished(turn_id: str, stored: StoredResponse, status: Status) -> ResponseObject:
    state = {"id": public_id("resp", turn_id), "object": "response", "status": status, "output": []}
    pending = dict.fromkeys(("error", "incomplete_details", "usage", "completed_at"))
    return cast(ResponseObject, state | pending | stored.echo)


def response_of(record: TurnRecord, stored: StoredResponse) -> ResponseObject:
    response = unfinished(record.id, stored, "queued" if record.is_queued else "in_progress")
    if (ending := record.ending) is None:
        return response
    usage = ending.usage
    response["usage"] = {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
    response["output"] = output_of(record.id, ending, stored.missed)
    if ending.failure and ending.failure.code == CANCELLED:
        response["status"] = "cancelled"
    elif ending.failure:
        code: ErrorCode = "invalid_prompt" if ending.failure.code in REFUSALS else "server_error"
        response["status"] = "failed"
        response["error"] = {"code": code, "message": str(ending.error)}
    elif ending.truncated:
        response["status"], response["incomplete_details"] = "incomplete", {"reason": "max_output_tokens"}
    else:
        response["status"], response["completed_at"] = "completed", int(record.finished_at or 0)
    return response


def output_of(turn_id: str, ending: Ending, missed: str) -> list[OutputItem]:
    reasoning = [reasoning_of(turn_id, ending.reasoning)] if ending.reasoning else []
    message = [message_of(turn_id, ending, missed)] if missed or ending.result else []
    return [*reasoning, *message, *calls_of(ending.announced)]


def reasoning_of(turn_id: str, text: str) -> OutputReasoning:
    return {
        "type": "reasoning",
        "id": public_id("rs", turn_id),
        "summary": [{"type": "summary_text", "text": text}],
    }


def message_of(turn_id: str, ending: Ending, missed: str) -> OutputMessage:
    return {
        "type": "message",
        "id": public_id("msg", turn_id),
        "role": "assistant",
        "status": "incomplete" if ending.failure or ending.truncated else "completed",
        "content": [text_part(missed + ending.result)],
    }


def text_part(text: str) -> OutputText:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def calls_of(waits: tuple[Wait, ...]) -> list[OutputCall]:
    return [
        {
            "type": "function_call",
            "id": public_id("fc", call.id),
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
            "status": "completed",
        }
        for call in pending_tool_calls(waits)
    ]
