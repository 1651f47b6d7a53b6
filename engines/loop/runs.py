"""A run is one launch of a tool or pod agent."""

import hashlib
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

from engines.loop.gate import Link
from engines.loop.values import Caller, Json, Outcome

OUTCOME_UNKNOWN = "outcome_unknown"


def derive_id(prefix: str, *parts: object) -> str:
    """An id that is the same on every attempt, as hard to guess as its parts, and a valid Kubernetes name."""
    return f"{prefix}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:32]}"


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    conversation_id: str
    turn_id: str
    saga_id: str
    caller: Caller
    name: str
    arguments: Json
    launcher: str
    place: str
    """The disk that the launching process used, so that another host knows that it cannot see the run."""
    started_at: float
    session_id: str = ""
    plain: bool = False
    """Whether the entry has no `parameters`, and so takes `arguments["input"]`."""
    links: tuple[Link, ...] = ()
    continuation: str | None = None
    idempotent: bool = False
    compensated_by: str | None = None
    outcome: Outcome | None = None
    finished_at: float | None = None
    launches: int = 1
    """How often it has been started, counted before each start."""
    metadata: Json = field(default_factory=dict)
    """The `metadata` of the request that led to it."""


class RunState(Enum):
    """What a launcher says of a run when it has no outcome to give."""

    ELSEWHERE = "elsewhere"
    """The run is under way outside this process. Its outcome will be written to the store."""
    UNCONFIRMED = "unconfirmed"
    """The run was handed to a system that did not answer. Only asking again will tell."""
    NOT_STARTED = "not_started"
    """The run provably never began, so it is safe to launch."""
    UNKNOWN = "unknown"
    """The run may have begun, and no outcome will come."""


@dataclass(frozen=True, slots=True)
class AgentRequest:
    """Something that a running pod agent said, and that needs an answer."""

    run_id: str
    seq: int
    kind: Literal["question", "tool_call"]
    text: str
    """The question, or the tool's input."""
    tool: str = ""
    call_id: str = ""
    deadline: float | None = None
    """When the run's time is up, whether or not it has had its answer."""
