"""A request to the Responses API. Fields that are not named here are ignored."""

from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, StrictBool, model_validator

from engines import clock
from engines.loop.tasks import RequestOptions
from engines.loop.values import Json
from orchestrator.web.client_tools import MAX_TOOLS, ToolChoice, checked_size
from orchestrator.web.context import ListOf, WithLists
from orchestrator.web.openai.chat.request import (
    MAX_MESSAGES,
    JsonSchema,
    Moderation,
    SteerOrEnqueue,
    Temperature,
    TokenLimit,
    TopP,
    unsupported,
)
from orchestrator.web.openai.responses.items import AdditionalTools, CompactionTrigger, Item, LeftOutItem
from orchestrator.web.openai.responses.tools import ClientTools, Tool, client_tools, echoed

MAX_LABELS = 16
LONGEST_LABEL_KEY = 64
LONGEST_LABEL_VALUE = 512
MAX_NAMED_IN_A_WARNING = 10

Penalty = Annotated[float, Field(ge=-2, le=2)]
Items = Annotated[ListOf[Item], Field(max_length=MAX_MESSAGES)]
Labels = Annotated[
    dict[
        Annotated[str, Field(max_length=LONGEST_LABEL_KEY)],
        Annotated[str, Field(max_length=LONGEST_LABEL_VALUE)],
    ],
    Field(max_length=MAX_LABELS, fail_fast=True),
]


class TextFormat(JsonSchema):
    type: Literal["text", "json_object", "json_schema"]


class TextOptions(BaseModel):
    format: TextFormat | None = None
    verbosity: str | None = None


class Reasoning(BaseModel):
    effort: str | None = None
    summary: str | None = None


class ConversationReference(BaseModel):
    id: str


def _as_items(value: Any) -> Any:
    if isinstance(value, str):
        return [{"role": "user", "content": value}]
    return [] if value is None else value


def _as_reference(value: Any) -> Any:
    return {"id": value} if isinstance(value, str) else value


class CompactRequest(WithLists):
    model: str
    input: Annotated[Items, BeforeValidator(_as_items, json_schema_input_type=str | Items)] = Field([])
    instructions: str | None = None
    previous_response_id: str | None = None

    @classmethod
    def most_members(cls, headers: Mapping[str, str]) -> dict[str, int]:
        return {"input": MAX_MESSAGES}


class ResponseRequest(CompactRequest):
    conversation: Annotated[
        ConversationReference | None,
        BeforeValidator(_as_reference, json_schema_input_type=str | ConversationReference | None),
    ] = None
    stream: StrictBool | None = None
    background: StrictBool | None = None
    store: StrictBool | None = None
    metadata: Labels | None = None
    on_busy: SteerOrEnqueue = "enqueue"
    tools: ListOf[Tool] | None = None
    tool_choice: ToolChoice = None
    parallel_tool_calls: StrictBool | None = None
    text: TextOptions | None = None
    reasoning: Reasoning | None = None
    temperature: Temperature | None = None
    top_p: TopP | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    max_output_tokens: TokenLimit | None = None
    prompt: Annotated[Any, unsupported("Send `instructions`")] = None
    moderation: Moderation = None
    top_logprobs: Annotated[int | None, unsupported("Leave it out", 0)] = None

    @classmethod
    def most_members(cls, headers: Mapping[str, str]) -> dict[str, int]:
        return {"input": MAX_MESSAGES, "tools": MAX_TOOLS}

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.previous_response_id and self.conversation:
            raise ValueError("send `previous_response_id` or `conversation`, not both")
        if self.background and self.store is False:
            raise ValueError("`background` needs `store`")
        if self.conversation and self.compacts:
            raise ValueError("a `conversation` is summarised as it grows, and takes no compaction_trigger")
        return self

    @property
    def compacts(self) -> bool:
        return bool(self.input) and isinstance(self.input[-1], CompactionTrigger)

    def client_tools(self, catalog: Container[str]) -> ClientTools:
        added = [tool for item in self.input if isinstance(item, AdditionalTools) for tool in item.tools]
        return client_tools(self.tools or (), added, self.tool_choice, catalog)

    def warnings(self, tools: ClientTools) -> list[str]:
        items = dict.fromkeys(item.type for item in self.input if isinstance(item, LeftOutItem))
        left_out = {
            "tools: these hosted tools are left out, since this service has none": tools.left_out,
            "input: the model is not shown items of these types": tuple(items),
        }
        return [f"{why}: {', '.join(of[:MAX_NAMED_IN_A_WARNING])}." for why, of in left_out.items() if of]

    def setup(self, instructions: str, tools: ClientTools) -> RequestOptions:
        options = {
            "temperature": self.temperature,
            "top_p": self.top_p,
            "presence_penalty": self.presence_penalty,
            "frequency_penalty": self.frequency_penalty,
            "max_completion_tokens": self.max_output_tokens,
            "parallel_tool_calls": self.parallel_tool_calls,
            "reasoning_effort": self.reasoning.effort if self.reasoning else None,
            "verbosity": self.text.verbosity if self.text else None,
            "response_format": _response_format(self.text.format) if self.text and self.text.format else None,
        }
        given = {name: value for name, value in options.items() if value is not None}
        instructions = "\n\n".join(filter(None, (self.instructions, instructions)))
        metadata, streamed = self.metadata or {}, bool(self.stream or self.background)
        setup = RequestOptions(instructions, given | tools.options, tools.specs, None, metadata, streamed)
        return checked_size(setup)

    def echo(self) -> Json:
        """The members of the response that its request settles."""
        text = self.text.model_dump(exclude_none=True, by_alias=True, exclude_unset=True) if self.text else {}
        return {
            "created_at": int(clock.now()),
            "model": self.model,
            "instructions": self.instructions,
            "previous_response_id": self.previous_response_id,
            "conversation": {"id": self.conversation.id} if self.conversation else None,
            "background": bool(self.background),
            "store": self.store is not False,
            "metadata": self.metadata or {},
            "tools": echoed(self.tools or ()),
            "tool_choice": self.tool_choice or "auto",
            "parallel_tool_calls": self.parallel_tool_calls is not False,
            "text": {"format": {"type": "text"}} | text,
            "reasoning": self.reasoning.model_dump() if self.reasoning else None,
            "temperature": self.temperature,
            "top_p": self.top_p,
            "presence_penalty": self.presence_penalty,
            "frequency_penalty": self.frequency_penalty,
            "max_output_tokens": self.max_output_tokens,
        }


def _response_format(wanted: TextFormat) -> Json | None:
    if wanted.type == "json_schema":
        schema = wanted.model_dump(exclude={"type"}, exclude_none=True, by_alias=True)
        return {"type": "json_schema", "json_schema": schema}
    return None if wanted.type == "text" else {"type": wanted.type}
