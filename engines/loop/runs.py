"""A run is one launch of a tool or pod agent."""

import hashlib
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

from engines.loop.gate import Link
from engines.loop.values import Caller, FileRef, Json, Message, Outcome, Usage

OUTCOME_UNKNOWN = "outcome_unknown"


def derive_id(prefix: str, *parts: object) -> str:
    """An id that is the same on every attempt, as hard to guess as its parts, and a valid Kubernetes name."""
    return f"{prefix}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:32]}"


class LeftBy(Enum):
    """What last wrote to an agent's thread."""

    NOTHING = "nothing"
    FINISHED_RUN = "finished_run"
    UNFINISHED_RUN = "unfinished_run"
    """An earlier run that failed or was stopped, and may have left a call without a result."""
    KILLED_LAUNCH = "killed_launch"
    SUSPENDED_LAUNCH = "suspended_launch"


@dataclass(frozen=True, slots=True)
class Lease:
    """One launch's sole right to write to a thread."""

    holder: str
    left_by: LeftBy

    @property
    def is_first(self) -> bool:
        """Whether this is the run's first launch."""
        return self.left_by not in (LeftBy.KILLED_LAUNCH, LeftBy.SUSPENDED_LAUNCH)


@dataclass(frozen=True, slots=True)
class ThreadInput:
    """What a run gives to an agent that keeps a thread of its own."""

    agent: str
    thread: str
    """The thread's id. Under a new one, the agent forgets what it had heard in this conversation."""
    messages: dict[str, Message]
    """The messages to add, by ids that are the same if a later run gives them again."""
    is_reply: bool = False
    """Whether its result is the turn's reply."""
    streams: bool = False
    """Whether someone is to see the agent's text while it is written."""
    lease: Lease | None = None
    """The lease that the run's claim took for its first launch, if it took one. It is never stored."""


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """What a run has saved, so that another launch can go on with its work in another system."""

    revision: str = ""
    """A random value that each save changes, so that only one of two launches can go on."""
    state: Json | None = None
    """The runner's own. Without it, a run whose process has ended cannot go on."""
    questions: int = 0
    """How many questions the run has asked."""
    is_asking: bool = False
    answer: str | None = None
    """The answer to the question that was asked with this save."""
    held_until: float = 0
    """Until when a process is known to hold the run open."""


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
    thread: ThreadInput | None = None
    checkpoint: Checkpoint | None = None
    files: tuple[FileRef, ...] = ()
    """The conversation's files when it began, which it may read."""
    is_compensation: bool = False
    """Whether it undoes another run. An undoing cannot wait, so it may ask nothing."""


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
    ASKING = "asking"
    """The run is in this process, and waits for answers. If none can come soon, it must be suspended."""
    SUSPENDED = "suspended"
    """The run has saved its work, and goes on from there when it is launched again."""


@dataclass(frozen=True, slots=True)
class AgentRequest:
    """Something that a running agent said, and that needs an answer."""

    run_id: str
    seq: int
    kind: Literal["question", "tool_call"]
    text: str
    """The question, or the tool's input."""
    tool: str = ""
    call_id: str = ""
    deadline: float | None = None
    """When the run's time is up, whether or not it has had its answer."""
    arguments: Json | None = None
    """The arguments of a call, from an agent that is not limited to one string."""
    is_approval: bool = False
    """Whether the question is whether it may make a call itself. 0.1.0 could not read a third kind."""
    approver_roles: tuple[str, ...] = ()
    approval_timeout: float | None = None
    edit_schema: Json | None = None
    """The schema of the arguments of a call that it makes itself, if an approver may change them."""


@dataclass(frozen=True, slots=True)
class Activity:
    """Something that an agent did by itself during a run. It is reported when it has ended."""

    id: str
    parent: str | None
    kind: Literal["node", "tool", "model"]
    name: str
    started_at: float
    ended_at: float
    error: str | None = None
    paused: bool = False
    input: str = ""
    output: str = ""
    usage: Usage | None = None
    provider: str = ""


@dataclass(frozen=True, slots=True)
class Report(Outcome):
    """A run's outcome, with what it has yet to store. For a turn's only run, the turn's commit does that."""

    holder: str = ""
    activity: tuple[Activity, ...] = ()
    last_step: tuple[Json, ...] = ()
    """What its last step saved, as rows that only the store reads."""
