"""A chat-completions request. Fields that are not named here are ignored."""

import asyncio
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    StrictBool,
    model_validator,
)
from pydantic_core import to_json

from engines.loop.values import Call, Content, Json, Message
from orchestrator.catalog.schemas import foreign_schema_error
from orchestrator.errors import RequestError
from orchestrator.web.client_tools import MAX_TOOLS, ClientTool, Metadata, ToolChoice
from orchestrator.web.context import DictOf, ListOf, WithLists
from orchestrator.web.openai.chat import open_webui
from orchestrator.web.outline import outline_of

MAX_MESSAGES = 10_000
MAX_SCHEMA_BYTES = 200_000
MAX_SCHEMA_VALUES = 10_000
PART_TYPES = ("text", "refusal", "image_url", "input_audio", "file")
_NEEDED = {"image_url": ("url",), "input_audio": ("data", "format")}
T = TypeVar("T")
PassedOn = Annotated[T | None, "passed on"]
"""A field that is passed on to the model as it is."""
SteerOrEnqueue = Annotated[
    Literal["enqueue", "steer"], BeforeValidator(lambda value: value if value == "steer" else "enqueue")
]
"""Any other value is ignored, as it was by release 0.1.0."""


def unsupported(remedy: str, *harmless: object) -> AfterValidator:
    """A validator that refuses a field which would change the answer, and so cannot just be ignored."""

    def check(value: Any) -> Any:
        if value is not None and value not in harmless:
            raise ValueError(f"this is not supported. {remedy}")
        return value

    return AfterValidator(check)


def simplified(parts: list[Json]) -> Content:
    """The parts as plain text, where that says the same: not every model server takes parts."""
    return "\n".join([part["text"] for part in parts]) if all(p["type"] == "text" for p in parts) else parts


def _content(value: Any) -> Content:
    if value is None or isinstance(value, str):
        return value or ""
    if not isinstance(value, list):
        raise ValueError("should be text or a list of parts")
    return simplified([_part(part) for part in value])


def _part(part: Any) -> Json:
    match part:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "image_url", "image_url": str(url)}:
            return {"type": "image_url", "image_url": {"url": url}}
        case {"type": "image_url" | "input_audio" | "file" as kind} if isinstance(part.get(kind), dict):
            return attachment(kind, part[kind])
    raise ValueError(f"each part needs a field named by its `type`, which is one of {', '.join(PART_TYPES)}")


def attachment(kind: str, fields: Json) -> Json:
    """A part that is not text. A broken one would stay in its session, and fail the later turns too."""
    for name in ("url", "detail", "data", "format", "file_data", "file_id", "filename"):
        is_needed = name in _NEEDED.get(kind, ())
        if not isinstance(fields.get(name), str if is_needed else str | None):
            raise ValueError(f"an attachment's `{name}` should be text")
    return {"type": kind, kind: fields}


class CalledFunction(BaseModel):
    name: str
    arguments: str = "{}"


class ToolCall(BaseModel):
    id: str
    function: CalledFunction


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[Content, PlainValidator(_content, json_schema_input_type=Content | None)] = ""
    tool_calls: ListOf[ToolCall] | None = None
    tool_call_id: str | None = None

    def message(self) -> Message:
        if self.role == "tool":
            return Message("tool", self.content, call_id=self.tool_call_id)
        if self.role == "assistant" and self.tool_calls:
            calls = (Call(each.id, each.function.name, each.function.arguments) for each in self.tool_calls)
            return Message("assistant", self.content, tuple(calls))
        return Message("system" if self.role == "developer" else self.role, self.content)


class JsonSchema(BaseModel):
    name: str = "answer"
    description: str | None = None
    shape: dict[str, Any] | None = Field(None, alias="schema")
    strict: bool | None = None

    async def check(self, param: str) -> None:
        """Refuse a broken schema before any tool runs, since the reply is held to it."""
        if len(text := to_json(self.shape)) > MAX_SCHEMA_BYTES:
            raise RequestError(f"{param}: it is larger than {MAX_SCHEMA_BYTES:,} bytes.", param=param)
        if outline_of(text, MAX_SCHEMA_VALUES) is None:
            raise RequestError(f"{param}: it has more than {MAX_SCHEMA_VALUES:,} JSON values.", param=param)
        if self.shape and (mistake := await asyncio.to_thread(foreign_schema_error, self.shape)):
            raise RequestError(f"{param}: it {mistake}", param=param)


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None

    @model_validator(mode="after")
    def _has_its_schema(self) -> Self:
        if self.type == "json_schema" and self.json_schema is None:
            raise ValueError("`json_schema` is missing")
        return self


class StreamOptions(BaseModel):
    include_usage: StrictBool | None = None


Temperature = Annotated[float, Field(ge=0, le=2)]
TopP = Annotated[float, Field(ge=0, le=1)]
Penalty = Annotated[float, Field(ge=-2, le=2)]
TokenLimit = Annotated[int, Field(ge=1, lt=2**63)]
Moderation = Annotated[Any, unsupported("Nothing would be scored or blocked")]


class ChatRequest(WithLists):
    model: str
    messages: ListOf[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: StrictBool | None = None
    stream_options: StreamOptions | None = None
    tools: ListOf[ClientTool] | None = None
    tool_choice: ToolChoice = None
    metadata: Metadata = None
    on_busy: SteerOrEnqueue = "enqueue"
    parallel_tool_calls: PassedOn[StrictBool] = None
    response_format: PassedOn[ResponseFormat] = None
    temperature: PassedOn[Temperature] = None
    top_p: PassedOn[TopP] = None
    presence_penalty: PassedOn[Penalty] = None
    frequency_penalty: PassedOn[Penalty] = None
    max_tokens: PassedOn[TokenLimit] = None
    max_completion_tokens: PassedOn[TokenLimit] = None
    stop: PassedOn[str | ListOf[str]] = None
    seed: PassedOn[int] = None
    logit_bias: PassedOn[DictOf[Annotated[int, Field(ge=-100, le=100)]]] = None
    reasoning_effort: PassedOn[str] = None
    verbosity: PassedOn[str] = None
    n: Annotated[int | None, unsupported("A turn can have effects, so it is run once", 1)] = None
    logprobs: Annotated[bool | None, unsupported("Leave it out", False)] = None
    audio: Annotated[Any, unsupported("Replies are text")] = None
    moderation: Moderation = None
    functions: Annotated[Any, unsupported("Send `tools`", [])] = None
    web_search_options: Annotated[Any, unsupported("Add a search tool to the catalog")] = None

    @classmethod
    def most_members(cls, headers: Mapping[str, str]) -> dict[str, int]:
        # Open WebUI's tools are counted later, without those that it sends unasked.
        return {"messages": MAX_MESSAGES} | ({} if open_webui.is_sender(headers) else {"tools": MAX_TOOLS})

    def options(self) -> Json:
        given = {
            name for name in self.model_fields_set if "passed on" in ChatRequest.model_fields[name].metadata
        }
        return self.model_dump(include=given, exclude_none=True, by_alias=True) if given else {}
