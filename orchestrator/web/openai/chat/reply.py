"""A chat completion, whole and in chunks."""

from typing import Literal, NotRequired

from pydantic_core import to_json
from typing_extensions import TypedDict

from engines import clock
from engines.loop.turn import Ending
from engines.loop.values import Json
from orchestrator.conversations.views import pending_tool_calls
from orchestrator.web.openai.chat.request import ChatRequest
from orchestrator.web.sse import frame

FinishReason = Literal["stop", "length", "tool_calls"]
DONE = b"data: [DONE]\n\n"


class ChatFunctionCall(TypedDict):
    name: str
    arguments: str


class ChatToolCall(TypedDict):
    id: str
    type: Literal["function"]
    function: ChatFunctionCall


class ChatReply(TypedDict):
    role: Literal["assistant"]
    content: str | None
    refusal: None
    annotations: list[Json]
    reasoning_content: NotRequired[str]
    tool_calls: NotRequired[list[ChatToolCall]]


class ChatChoice(TypedDict):
    index: int
    message: ChatReply
    logprobs: None
    finish_reason: FinishReason


class ChatUsage(TypedDict):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: dict[str, int]
    completion_tokens_details: dict[str, int]


class ChatCompletion(TypedDict):
    id: str
    object: Literal["chat.completion"]
    created: int
    model: str
    choices: list[ChatChoice]
    usage: ChatUsage
    awaits_person: NotRequired[bool]


def completion(key: str, model: str, ending: Ending, missed: str = "") -> ChatCompletion:
    message: ChatReply = {
        "role": "assistant",
        "content": missed + ending.result,
        "refusal": None,
        "annotations": [],
    }
    if ending.reasoning:
        message["reasoning_content"] = ending.reasoning
    if calls := _calls(ending):
        message["content"] = message["content"] or None
        message["tool_calls"] = calls
    whole: ChatCompletion = {
        "id": f"chatcmpl-{key}",
        "object": "chat.completion",
        "created": int(clock.now()),
        "model": model,
        "choices": [
            {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(ending, calls)}
        ],
        "usage": _usage(ending),
    }
    if ending.awaits_person:
        whole["awaits_person"] = True
    return whole


class ChunkEncoder:
    """The frames of one stream. All but a token's own text is encoded once."""

    def __init__(self, key: str, request: ChatRequest) -> None:
        self._with_usage = bool(request.stream_options and request.stream_options.include_usage)
        self._head = {
            "id": f"chatcmpl-{key}",
            "object": "chat.completion.chunk",
            "created": int(clock.now()),
            "model": request.model,
        }
        self._before, _, self._after = self._chunk({"content": ""}).rpartition(b'""')
        self._status = ""

    def opening(self) -> bytes:
        return self._chunk({"role": "assistant", "content": ""})

    def text(self, pieces: list[str]) -> bytes:
        before, after = self._before, self._after
        return b"".join([before + to_json(piece, ensure_ascii=True) + after for piece in pieces])

    def reasoning(self, text: str) -> bytes:
        return self._chunk({"reasoning_content": text})

    def keep_alive(self) -> bytes:
        """An empty chunk. LangChain gives up on a stream that has only comments."""
        return self._chunk({})

    def status(self, text: str, done: bool = False) -> bytes:
        """A status line, which Open WebUI shows. On an empty delta it harms no other client."""
        self._status = text
        return self.event({"type": "status", "data": {"description": text, "done": done}})

    def event(self, event: Json) -> bytes:
        return self._chunk({}, event=event)

    def failure(self, error: Json) -> bytes:
        return self._last_status() + frame(error)

    def closing(self, ending: Ending) -> bytes:
        calls = _calls(ending)
        frames = [self._chunk({"tool_calls": [{"index": index, **call}]}) for index, call in enumerate(calls)]
        more = {"awaits_person": True} if ending.awaits_person else {}
        frames += [self._last_status(), self._chunk({}, _finish_reason(ending, calls), **more)]
        if self._with_usage:
            frames.append(frame({**self._head, "choices": [], "usage": _usage(ending)}))
        return b"".join([*frames, DONE])

    def _last_status(self) -> bytes:
        return self.status(self._status, done=True) if self._status else b""

    def _chunk(self, delta: Json, finish_reason: FinishReason | None = None, **more: object) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return frame({**self._head, "choices": [choice], **more})


def _calls(ending: Ending) -> list[ChatToolCall]:
    return [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in pending_tool_calls(ending.announced)
    ]


def _finish_reason(ending: Ending, calls: list[ChatToolCall]) -> FinishReason:
    return "tool_calls" if calls else "length" if ending.truncated else "stop"


def _usage(ending: Ending) -> ChatUsage:
    usage = ending.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
