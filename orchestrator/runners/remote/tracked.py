"""What we know of a remote run beyond its `Run`. Times are Unix seconds."""

from dataclasses import dataclass, field
from enum import StrEnum


class RunKind(StrEnum):
    AGENT = "agent"
    AGENT_TOOL = "agent_tool"
    """An agent behind a Tool's `agentRef`. It may not ask, and it keeps state as a tool does."""
    JOB = "job"


@dataclass(frozen=True, slots=True)
class TrackedRun:
    run_id: str
    kind: RunKind
    timeout: int
    place: str | None = None
    """The disk that holds the run, if it is a local process."""
    callback_key: str | None = field(default=None, repr=False)
    """The key of a run that reports by HTTP. Nothing on NATS then speaks for it."""
    launched_at: float | None = None
    """When the run was created. Once this is set, it is never created again."""
    heard_at: float | None = None
    excused_at: float | None = None
    """When the run was last waiting for us, which does not count as silence."""
    asked_seq: int = -1
    """The number of its latest question."""
    concluded: bool = False
    """Whether it gave its own outcome, and so needs no stopping."""
    ended: str | None = None
    """The reason in its `session_ended`."""
    stop_at: float | None = None
    """When it is to be deleted, if it has been told to stop."""
    closed_at: float | None = None


@dataclass(frozen=True, slots=True)
class PendingAnswer:
    run_id: str
    seq: int
    """The number of the message that it answers."""
    is_prompt: bool
    data: bytes = field(repr=False)
