"""A response's turns as OpenAI's object and its items."""

import json
from collections.abc import Iterable
from typing import cast

from engines.loop.turn import CANCELLED, Ending
from engines.loop.values import FileRef, Json, Usage
from engines.loop.waits import Wait, WaitKind
from orchestrator.conversations.calls import ToolCall
from orchestrator.conversations.response_records import ResponseRecord
from orchestrator.conversations.values import StoredResponse
from orchestrator.web.errors import REFUSALS
from orchestrator.web.openai.responses.ids import call_item_id, public_id
from orchestrator.web.openai.responses.objects import (
    ErrorCode,
    OutputApprovalRequest,
    OutputCall,
    OutputCompaction,
    OutputCustomCall,
    OutputItem,
    OutputMcpCall,
    OutputMessage,
    OutputReasoning,
    OutputText,
    ResponseObject,
    ResponseUsage,
    Status,
)
from orchestrator.web.openai.responses.tools import SERVER_LABEL, custom_input

_UNLESS_GIVEN = {
    "temperature": 1,
    "top_p": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "top_logprobs": 0,
    "truncation": "disabled",
    "service_tier": "default",
    **dict.fromkeys(("reasoning", "max_tool_calls", "safety_identifier", "prompt_cache_key")),
}
"""Open Responses requires these members, and takes no null for a number."""


def unfinished(turn_id: str, stored: StoredResponse, status: Status) -> ResponseObject:
    state = {"id": public_id("resp", turn_id), "object": "response", "status": status, "output": []}
    pending = dict.fromkeys(("error", "incomplete_details", "usage", "completed_at"))
    defaults = {name: value for name, value in _UNLESS_GIVEN.items() if stored.echo.get(name) is None}
    return cast(ResponseObject, state | pending | stored.echo | defaults)


def response_of(record: ResponseRecord) -> ResponseObject:
    turn, stored = record.turn, record.stored
    response = unfinished(turn.id, stored, "queued" if turn.is_queued and not record.calls else "in_progress")
    response["output"] = output_of(record)
    if (ending := record.ending) is None:
        return response
    response["usage"] = usage_of(ending.usage)
    if ending.awaits_person:
        response["awaits_person"] = True
    if ending.failure and ending.failure.code == CANCELLED:
        response["status"] = "cancelled"
    elif ending.failure:
        code: ErrorCode = "invalid_prompt" if ending.failure.code in REFUSALS else "server_error"
        response["status"] = "failed"
        response["error"] = {"code": code, "message": str(ending.error)}
    elif ending.truncated:
        response["status"], response["incomplete_details"] = "incomplete", {"reason": "max_output_tokens"}
    else:
        response["status"], response["completed_at"] = "completed", int(turn.finished_at or 0)
    return response


def usage_of(usage: Usage) -> ResponseUsage:
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }


def output_of(record: ResponseRecord) -> list[OutputItem]:
    turn_id, stored, ending = record.turn.id, record.stored, record.ending
    calls = [mcp_call_of(turn_id, stored, call, ending) for call in shown_calls(record.calls, ending)]
    if ending is None:
        return [*calls]
    reasoning = [reasoning_of(turn_id, ending.reasoning)] if ending.reasoning else []
    has_text = (stored.missed or ending.result) and not stored.compacts
    message = [message_of(turn_id, ending, stored.missed)] if has_text else []
    output: list[OutputItem] = [*reasoning, *calls, *message, *last_items(turn_id, stored, ending)]
    places = {item_id: place for place, item_id in enumerate(stored.order)}
    return sorted(output, key=lambda item: places.get(item["id"], len(places)))


def last_items(turn_id: str, stored: StoredResponse, ending: Ending) -> list[OutputItem]:
    """The items that exist only once the turn has ended: what it waits for, or its summary."""
    if stored.compacts:
        return [] if ending.failure else [compaction_of(turn_id)]
    approvals = [wait for wait in ending.announced if wait.kind is WaitKind.APPROVAL and stored.shows_calls]
    clients = [wait for wait in ending.announced if wait.kind is WaitKind.CLIENT_TOOL]
    return [
        *map(approval_request_of, approvals),
        *(client_call_of(wait, stored.tools.get(wait.tool, {})) for wait in clients),
    ]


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
        "content": [text_part(missed + ending.result, ending.files)],
    }


def text_part(text: str, files: Iterable[FileRef] = ()) -> OutputText:
    cited = [
        {"type": "file_citation", "file_id": file.id, "filename": file.name, "index": len(text)}
        for file in files
    ]
    return {"type": "output_text", "text": text, "annotations": cited, "logprobs": []}


def compaction_of(turn_id: str) -> OutputCompaction:
    """A summary, as a reference to it. Nothing is encrypted, since nothing leaves the store."""
    key = public_id("cmp", turn_id)
    return {"type": "compaction", "id": key, "encrypted_content": key}


def client_call_of(wait: Wait, form: Json) -> OutputCall | OutputCustomCall:
    """The call of a client's tool. `form` says what that is, unless it is a plain function."""
    call = {"call_id": wait.id, "name": wait.tool, "status": "completed"} | form
    if form.get("type") == "custom":
        own = {"type": "custom_tool_call", "id": public_id("ctc", wait.id)}
        return cast(OutputCustomCall, call | own | {"input": custom_input(wait.arguments)})
    own = {"type": "function_call", "id": public_id("fc", wait.id)}
    return cast(OutputCall, call | own | {"arguments": json.dumps(wait.arguments, ensure_ascii=False)})


def approval_request_of(wait: Wait) -> OutputApprovalRequest:
    return {
        "type": "mcp_approval_request",
        "id": public_id("mcpr", wait.id),
        "server_label": SERVER_LABEL,
        "name": wait.tool,
        "arguments": json.dumps(wait.arguments, ensure_ascii=False),
    }


def shown_calls(calls: Iterable[ToolCall], ending: Ending | None) -> list[ToolCall]:
    """The calls that the gate has ruled on. One that waits there is shown once it goes on."""
    if ending is None:
        return [call for call in calls if call.outcome or call.running]
    held = {wait.task_id for wait in ending.announced if wait.kind in (WaitKind.APPROVAL, WaitKind.LINK)}
    return [call for call in calls if call.outcome or call.id not in held]


def mcp_call_of(turn_id: str, stored: StoredResponse, call: ToolCall, ending: Ending | None) -> OutputMcpCall:
    approval, outcome = stored.approvals.get(call.id), call.outcome
    item: OutputMcpCall = {
        "type": "mcp_call",
        "id": call_item_id(turn_id, call.id),
        "server_label": SERVER_LABEL,
        "name": call.name,
        "arguments": call.arguments,
        "approval_request_id": public_id("mcpr", approval) if approval else None,
        "status": "incomplete" if ending else "in_progress",
        "output": None,
        "error": None,
    }
    if outcome and outcome.ok:
        item["status"], item["output"] = "completed", outcome.text
    elif outcome:
        content = [{"type": "text", "text": str(outcome)}]
        item["status"], item["error"] = "failed", {"type": "mcp_tool_execution_error", "content": content}
    return item
