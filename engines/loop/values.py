"""The small values that everything else is made of. Times are Unix seconds."""

from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Content = str | list[Json]
"""Plain text, or OpenAI's content parts."""

CONTENT_REFUSED = "content_refused"
CONTEXT_TOO_LONG = "context_too_long"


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
    """JSON as the model wrote it, which may not parse."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a call ended."""

    text: str
    code: str | None = None
    """None on success; otherwise a short name for the failure."""
    continuation: str | None = None
    """The tool's token for its next call in this conversation: "" clears it, None leaves it."""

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

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: Content = ""
    calls: tuple[Call, ...] = ()
    call_id: str | None = None
    """On a tool message: the call that it answers."""
    late: Call | None = None
    """On a tool message: it replaces the "waiting" result that this call was given earlier."""
    skill: str | None = None
    """On a tool message: the skill that the call loaded."""
    revealed: tuple[str, ...] = ()
    """On a tool message: the catalog entries that a search brought into the offer."""
    refusal: bool = False
    """On an assistant message: the model declined to read the tool results just before it."""

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part["text"] for part in self.content if part.get("type") == "text")


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A function as the model sees it."""

    name: str
    description: str
    parameters: Json


@dataclass(frozen=True, slots=True)
class Prompt:
    messages: tuple[Message, ...]
    """At most one system message, first. Every call is followed by its result."""
    tools: tuple[ToolSpec, ...] = ()
    options: Json = field(default_factory=dict)
    """Chat-completions parameters by their wire names: `temperature`, `tool_choice`, `response_format`…"""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    usage: Usage = Usage()
    truncated: bool = False
    """The model stopped at its token limit."""


class ModelError(Exception):
    """A model call failed. `detail` is shown to the user, so it never holds a key."""

    def __init__(self, code: str, detail: str, *, retryable: bool, retry_after: float | None = None) -> None:
        super().__init__(code)
        self.code = code
        self.detail = detail
        self.retryable = retryable
        self.retry_after = retry_after
