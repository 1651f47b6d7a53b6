"""The three inputs that start a turn."""

from dataclasses import dataclass
from typing import Literal

from engines.loop.tasks import RequestOptions, ResumePoint
from engines.loop.values import Call, Content, Message
from engines.loop.waits import Resolution


@dataclass(frozen=True, slots=True)
class UserMessage:
    """A message. It begins a saga."""

    content: Content | None
    """The message, or None if the history ends in results of client-run tools."""
    setup: RequestOptions = RequestOptions()
    history: tuple[Message, ...] = ()
    """Messages that only the client knew of. They go before this one."""
    keep_through: int | None = None
    """The last turn to keep, by number. What was said after it is forgotten."""
    agent: str | None = None
    """The prompt-only agent that answers in place of the orchestrator."""
    route: Call | None = None
    """A call to make without asking the model."""
    resent: bool = False
    """Whether its client sent the whole history, which the conversation already had."""
    notice: str = ""
    """Our own reply, if the message is not for a model or an agent to act on."""
    compact: bool = False
    """Whether the history is only to be summarised."""
    schedule: str | None = None
    """The schedule that sent it, if one did."""
    time_zone: str = "UTC"
    """That schedule's zone, in which the day may not be the service's."""
    kind: Literal["message"] = "message"


@dataclass(frozen=True, slots=True)
class Resumption:
    """Waits that closed: one, or the client-run tools of one round."""

    resolutions: tuple[Resolution, ...]
    setup: RequestOptions | None = None
    """The client's new options, if it was the one to resume."""
    said: str = ""
    """The chat message that closed the wait, if one did."""
    kind: Literal["resumption"] = "resumption"


@dataclass(frozen=True, slots=True)
class RunEvent:
    """A report from a run that outlived its turn."""

    bookmark: ResumePoint
    kind: Literal["run"] = "run"


Input = UserMessage | Resumption | RunEvent
