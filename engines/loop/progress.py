"""How far a turn has got, as it is stored between its steps."""

from dataclasses import dataclass, field
from typing import Literal

from engines.loop.prompts import PromptRecord
from engines.loop.tasks import Frame, ModelState, RequestOptions, ResumePoint, Task
from engines.loop.values import FileRef, ModelUsage, Outcome, Usage
from engines.loop.waits import Wait


@dataclass(frozen=True, slots=True)
class Milestone:
    kind: Literal["tool_started", "tool_finished"]
    tool: str
    run_id: str
    error: str | None = None


@dataclass(slots=True)
class Undo:
    recalled: bool = False
    tasks: list[Task] = field(default_factory=list)
    undoes: dict[str, str] = field(default_factory=dict)
    """The tool that each task undoes."""
    report: list[str] = field(default_factory=list)
    frame: str | None = None
    """The frame in which a call with `onFailure: compensate` failed, and which goes on afterwards."""


@dataclass(frozen=True, slots=True)
class Repair:
    """An answer that is not the JSON that the client asked for."""

    answer: str
    fault: str


@dataclass(frozen=True, slots=True)
class Quote:
    """The part of a reply that is a run's own result, which the run may have streamed already."""

    run_id: str
    start: int
    end: int


@dataclass(slots=True)
class TurnState(ModelState):
    """All that is stored of a turn between its steps."""

    frames: list[Frame] = field(default_factory=list)
    """The frames that have begun and not ended. Each comes after the one that has its task."""
    setup: RequestOptions = RequestOptions()
    fresh_setup: bool = False
    """Whether the client sent its options with this very turn."""
    direct: bool = False
    """Whether a route named the call, so that its result is the reply."""
    model_calls: int = 0
    summarised: bool = False
    said: str = ""
    truncated: bool = False
    usage: Usage = Usage()
    milestones: list[Milestone] = field(default_factory=list)
    waits: list[tuple[Wait, ResumePoint]] = field(default_factory=list)
    """The waits to open when the turn ends, together with the reply that announces them."""
    parked: dict[str, ResumePoint] = field(default_factory=dict)
    """The runs that will outlive the turn."""
    undo: Undo | None = None
    notes: list[str] = field(default_factory=list)
    """What the user is told in our words, whatever the model says."""
    failure: Outcome | None = None
    retract: bool = False
    """Whether the turn's messages leave the transcript at its end."""
    reasoning: str = ""
    model: str = ""
    """The model that last replied in the top frame."""
    spent: list[ModelUsage] = field(default_factory=list)
    """The usage by model and agent."""
    repair: Repair | None = None
    prompts: list[PromptRecord] = field(default_factory=list)
    """What each model call was sent. Like the milestones, these outlast the turn."""
    replying_agent: str | None = None
    """The agent with a thread of its own whose run last succeeded."""
    timeouts: dict[str, float] = field(default_factory=dict)
    """The seconds that each of `waits` lasts once it is announced, by id. A wake-up has a fixed time."""
    files: list[FileRef] = field(default_factory=list)
    """The files that its calls have returned."""
    has_attached: bool = False
    """Whether the attachments that came with an answer to a wait are in the transcript."""
    steered_by: tuple[str, ...] = ()
    """The ids of the steering messages that it has read. They end with it, and the list outlasts it."""
    budget_from: int = 0
    """The model calls that it had made when it last read one. Only later ones count against its budget."""
    has_siblings: bool = False
    """Whether one of its rounds has had several sub-agents."""
    cause: str = ""
    """What operators are told of `failure`, if that is more than its user is."""
    quotes: list[Quote] = field(default_factory=list)
    """Where `said` holds the results of calls with `returnDirect`."""
    tree: list[Frame] = field(default_factory=list)
    """Where the store puts `frames` while they are not a stack. The loop never sees it filled."""
