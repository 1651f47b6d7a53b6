"""What a test writes into a script, and what it is told. All of it is public surface."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from engines.loop.values import Caller
from orchestrator.files import File

__all__ = ["Call", "Caller", "Prompt", "Run", "Turn", "Wait"]


@dataclass(init=False)
class Call:
    """A call to a tool, skill or agent: `Call("refund", order_id="A-1", amount=80)`."""

    name: str
    arguments: dict[str, Any]

    def __init__(self, name: str, /, **arguments: Any) -> None:
        self.name, self.arguments = name, arguments

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.arguments.items())
        return f"Call({', '.join([repr(self.name), *given])})"


@dataclass(frozen=True, kw_only=True)
class Run:
    """A call that the gate let through, and that was launched or answered by a stub."""

    name: str
    arguments: dict[str, Any]
    caller: Caller
    result: str
    """What the tool answered, or the text of its failure."""
    error: str | None
    """The failure's code, such as `tool_failed`."""


@dataclass(frozen=True, kw_only=True)
class Wait:
    """A pause that ended a turn."""

    id: str
    kind: Literal["approval", "question", "link", "client_tool"]
    call: Call
    text: str
    """The question, or the instructions for linking an account."""
    approver_roles: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Turn:
    """A turn that has ended."""

    reply: str
    error: str | None
    """Why the turn failed, as `code: cause`."""
    calls: list[Call]
    """The calls that were first asked for in this turn, in order, whether or not they ran."""
    waits: list[Wait]
    """The waits that it opened."""
    tokens: int
    cost: float | None
    """What its model calls cost in US dollars, if a price is known."""
    files: list[File] = field(default_factory=list)
    """The files that its calls returned."""


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """What the model was shown in one call."""

    agent: str | None
    """The agent that asked, or None for the orchestrator itself."""
    instructions: str
    messages: list[dict[str, Any]]
    """The chat-completions messages that follow the instructions."""
    tools: list[str]

    @property
    def text(self) -> str:
        """The instructions and every message, for a test of whether something was shown at all."""
        contents = (message["content"] for message in self.messages)
        texts = [each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in contents]
        calls = [
            call["function"]["arguments"] for each in self.messages for call in each.get("tool_calls", ())
        ]
        return "\n".join([self.instructions, *texts, *calls])
