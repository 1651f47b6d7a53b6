"""A chat-completions request, and the submission that it amounts to."""

from typing import Annotated, Any, Literal

from fastapi import Request
from pydantic import BaseModel, BeforeValidator, Field, StrictBool

from engines.loop.inputs import Said
from engines.loop.tasks import Setup
from engines.loop.values import Caller, Content, Message
from engines.loop.waits import WAIT_ID
from orchestrator.api.door import is_retry, origin_of, session_of
from orchestrator.errors import RequestError
from orchestrator.store.intake import Submission


def _content(value: Any) -> Content:
    if value is None or isinstance(value, str):
        return value or ""
    if not isinstance(value, list):
        raise ValueError("should be text or a list of parts")
    for part in value:
        kind = part.get("type") if isinstance(part, dict) else None
        if not isinstance(kind, str) or not isinstance(part.get(kind), str if kind == "text" else dict):
            raise ValueError("each part needs a `type`, and a field of that name")
    return (
        "\n".join(part["text"] for part in value) if all(part["type"] == "text" for part in value) else value
    )


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[Content, BeforeValidator(_content)] = ""


class StreamOptions(BaseModel):
    include_usage: StrictBool | None = None


class ChatRequest(BaseModel):
    model: str
    messages: list[ChatMessage] = Field(min_length=1)
    stream: StrictBool | None = None
    stream_options: StreamOptions | None = None


def submission_of(request: Request, caller: Caller, body: ChatRequest, sent: bytes) -> Submission:
    spoken = [Message(m.role, m.content) for m in body.messages if m.role == "user" or m.role == "assistant"]
    if not spoken or spoken[-1].role != "user":
        raise RequestError("messages: the last one must be the user's.", param="messages")
    *history, last = spoken
    if isinstance(last.content, str) and not last.content.strip():
        raise RequestError("messages: the user's message is blank.", param="messages")
    instructions = [
        Message("system", m.content).text for m in body.messages if m.role in ("system", "developer")
    ]
    previous = next((message.text for message in reversed(history) if message.role == "assistant"), "")
    session_id = session_of(request, "x-session-id", "x-openwebui-chat-id")
    return Submission(
        caller,
        session_id,
        Said(last.content, Setup("\n\n".join(instructions))),
        origin_of(request, caller, session_id, sent),
        is_retry(request),
        wait_ids=tuple(WAIT_ID.findall(previous)[-100:]),
        followed=() if session_id else tuple(history),
    )
