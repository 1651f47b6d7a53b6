"""The small values that everything else is made of. Times are Unix seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Content = str | list[Json]
"""Plain text, or OpenAI's content parts."""

CONTENT_REFUSED = "content_refused"
CONTEXT_TOO_LONG = "context_too_long"
MODEL_REJECTED = "model_rejected"
NOT_CONFIGURED = "model_not_configured"
OUT_OF_QUOTA = "model_out_of_quota"
COST_DIGITS = 10


def storable(text: str) -> str:
    """Replace half a surrogate pair, which JSON can spell and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


@dataclass(frozen=True, slots=True)
class Caller:
    """Who a turn acts as. It holds no token, so it is as good a day later."""

    subject: str
    roles: tuple[str, ...] = ()
    sender: str | None = None
    """The verified person behind a token that many share, such as a webhook gateway's."""

    def is_same_person(self, other: "Caller") -> bool:
        return (self.subject, self.sender) == (other.subject, other.sender)

    def has_any(self, roles: tuple[str, ...]) -> bool:
        return any(role in self.roles for role in roles)


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str
    """The arguments as the model wrote them: JSON, which may not parse."""


@dataclass(frozen=True, slots=True)
class FileRef:
    """A stored file. Only the store has its content."""

    id: str
    name: str
    media_type: str
    size: int


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a call ended."""

    text: str
    code: str | None = None
    """A short name for the failure, or None on success."""
    continuation: str | None = None
    """The tool's token for its next call in this conversation: "" clears it, None leaves it."""
    files: tuple[FileRef, ...] = field(default=(), kw_only=True)
    """The files that the call returned."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", storable(self.text))

    @property
    def ok(self) -> bool:
        return self.code is None

    def __str__(self) -> str:
        return self.text if self.ok else f"Error ({self.code}): {self.text}"


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The input tokens that were read from the provider's cache."""
    cache_write_tokens: int = 0
    """The input tokens that were written to that cache."""
    reasoning_tokens: int = 0
    """The output tokens that were spent on reasoning."""
    cost: float | None = None
    """The cost in US dollars of the calls whose price is known. None if there was no such call."""

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            round(sum(costs), COST_DIGITS) if costs else None,
        )


@dataclass(frozen=True, slots=True)
class ModelUsage:
    """What one agent has spent on one model."""

    model: str
    agent: str | None
    """The agent, or None for the orchestrator itself."""
    usage: Usage


@dataclass(frozen=True, slots=True)
class ProviderState:
    """What a model needs back with its reply, such as signed reasoning. No other model is given it."""

    model: str
    """The model's identity, which tells one provider's model, at one address, from all others."""
    data: str = ""
    """The state as JSON, which only the provider's adapter reads."""
    restart: bool = False
    """Whether the model had refused the state of the earlier replies, which is then no longer sent."""


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: Content = ""
    calls: tuple[Call, ...] = ()
    call_id: str | None = None
    """The call that a tool message answers."""
    late: Call | None = None
    """The call whose earlier "waiting" result a tool message replaces."""
    skill: str | None = None
    """The skill that a tool message's call loaded."""
    revealed: tuple[str, ...] = ()
    """The catalog entries that a tool message's search added to the selection."""
    refusal: bool = False
    """Whether the model declined to read the tool results just before this assistant message."""
    reasoning: str = ""
    """The model's reasoning for an assistant message, as far as the provider shows it."""
    state: ProviderState | None = None
    offered: tuple[str, ...] = ()
    """The tools that the model was shown for an assistant message, unless they were the same as before."""
    task: str | None = field(default=None, compare=False)
    """The id by which clients know it: that of a tool message's task, or of a steering message's turn."""
    code: str | None = field(default=None, compare=False)
    """The failure that a tool message reports."""
    files: tuple[FileRef, ...] = ()
    """The files that a tool message's call returned. Attachments are parts of the content."""
    from_person: bool = False
    """Whether a person who had taken over wrote this assistant message."""

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part["text"] for part in self.content if part.get("type") == "text")


def chat_form(message: Message) -> Json:
    """A message as chat completions has it."""
    form: Json = {"role": message.role, "content": message.content}
    if message.role == "tool":
        form["tool_call_id"] = message.call_id
    if message.calls:
        form["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
    return form


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A function as the model sees it."""

    name: str
    description: str
    parameters: Json


@dataclass(frozen=True, slots=True)
class ModelInfo:
    name: str = ""
    """The name in the catalog, or empty for the model that the settings describe."""
    context_tokens: int | None = None


Chain = tuple[ModelInfo, ...]
"""A model, and then its fallbacks."""


@dataclass(frozen=True, slots=True)
class ModelChoices:
    default: Chain = (ModelInfo(),)
    summary: Chain = ()
    agents: Mapping[str, Chain] = field(default_factory=dict)
    """The chains of the agents that name a model of their own."""


@dataclass(frozen=True, slots=True)
class SentPrompt:
    """One request to a provider: a prompt as it was fitted to that model. It holds no credential."""

    model: str
    provider: str
    provider_model: str | None
    messages: tuple[Message, ...]
    tools: tuple[str, ...]
    """Each tool as JSON, in the form of chat completions."""
    options: Json
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Prompt:
    messages: tuple[Message, ...]
    """The messages have at most one system message, first. Every call is followed by its result."""
    tools: tuple[ToolSpec, ...] = ()
    options: Json = field(default_factory=dict)
    """Chat-completions parameters by their wire names: `temperature`, `tool_choice`, `response_format`…"""
    model: str = ""
    """The `ModelInfo.name` of the model to ask."""
    agent: str | None = None
    """The agent that asks, for the accounts."""
    cache_key: str = ""
    """A key that prompts share if they are likely to begin alike. Empty if this one is not worth caching."""
    may_be_empty: bool = False
    """Whether a reply with no text and no call is an answer. If not, it is a failure."""
    sent: list[SentPrompt] = field(default_factory=list, compare=False, repr=False)
    """The `Model` adds each request that it makes for this prompt, answered or not."""
    conversation_id: str = field(default="", compare=False)
    """The conversation whose files the messages refer to."""
    frame: str = field(default="", compare=False)
    """The frame that asks, which tells two calls to one agent apart."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    usage: Usage = Usage()
    truncated: bool = False
    """Whether the model stopped at its token limit."""
    reasoning: str = ""
    state: ProviderState | None = None
    model: str = ""
    """The name under which the model that answered is reported."""
    fault: str = ""
    """How an answer breaks the `response_format` that was asked for."""


class ModelError(Exception):
    """A model call failed. `detail` is shown to the user, so it never holds a key."""

    def __init__(self, code: str, detail: str, *, retryable: bool, retry_after: float | None = None) -> None:
        super().__init__(code)
        self.code = code
        self.detail = detail
        self.retryable = retryable
        self.retry_after = retry_after
        self.billed: Reply | None = None
        """The usage of a reply that came, and was of no use."""
        self.origin = ""
        """The server that failed, and its status."""

    @property
    def for_log(self) -> str:
        # Never the detail: a server may quote the prompt, and the log holds no content.
        return f"{self.code} ({self.origin})" if self.origin else self.code
