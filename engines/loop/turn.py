"""A turn in progress.

The functions of this package change a `Turn` in memory and note in `Turn.writes` what must be stored
with it. A step commits both at once, or loses a compare-and-set and starts again from what is stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from engines.loop import failures, files
from engines.loop.gate import GateDecision, GateRequest, Permit
from engines.loop.inputs import Input
from engines.loop.limits import Limits
from engines.loop.memory import Memory
from engines.loop.progress import Quote, TurnState, Undo
from engines.loop.prompts import PromptPart
from engines.loop.runs import Activity, AgentRequest, Run
from engines.loop.schedules import Schedule
from engines.loop.tasks import TOP, Frame, ModelState
from engines.loop.values import Caller, FileRef, Message, ModelChoices, ModelUsage, Outcome, Reply, Usage
from engines.loop.waits import Wait

CANCELLED = "cancelled"


@dataclass(frozen=True, slots=True)
class Ending:
    result: str
    failure: Outcome | None = None
    usage: Usage = Usage()
    announced: tuple[Wait, ...] = ()
    truncated: bool = False
    reasoning: str = ""
    model: str = ""
    spent: tuple[ModelUsage, ...] = ()
    notes: tuple[str, ...] = ()
    """Our own words, where the result is JSON and cannot hold them."""
    files: tuple[FileRef, ...] = ()
    """The files that the turn's calls returned. The result, or else the notes, link to them."""
    awaits_person: bool = False
    """Whether a person has taken over, so that the result is only our notice of that."""
    from_person: bool = False
    """Whether the result is that person's reply."""
    offered: str | None = None
    """The earlier approval that the reply shows again, so that a bare "approve" or "deny" decides it."""
    cause: str = ""
    """What operators are told of `failure`, if that is more than its user is."""
    quotes: tuple[Quote, ...] = ()

    def __post_init__(self) -> None:
        if self.failure and not self.cause:  # Release 0.1.0 stores the cause as the failure's text.
            failure, cause = failures.split(self.failure.code, self.failure.text)
            object.__setattr__(self, "failure", failure)
            object.__setattr__(self, "cause", cause)

    @property
    def error(self) -> str | None:
        if self.failure is None:
            return None
        return CANCELLED if self.failure.code == CANCELLED else f"{self.failure.code}: {self.failure.text}"


@dataclass(slots=True)
class Writes:
    messages: list[tuple[str, int, Message]] = field(default_factory=list)
    """The new messages, each after its frame and position."""
    runs: list[Run] = field(default_factory=list)
    outcomes: list[tuple[Run, Outcome]] = field(default_factory=list)
    ended: list[Run] = field(default_factory=list)
    """The runs whose outcomes the turn has just taken in, wherever those were stored."""
    taken: list[AgentRequest] = field(default_factory=list)
    answered: list[AgentRequest] = field(default_factory=list)
    parked: list[Run] = field(default_factory=list)
    activity: list[tuple[Run, Activity]] = field(default_factory=list)
    decisions: list[tuple[GateRequest, GateDecision]] = field(default_factory=list)
    spent: list[ModelUsage] = field(default_factory=list)
    prompt_parts: dict[str, PromptPart] = field(default_factory=dict)
    scheduled: list[tuple[Schedule, float]] = field(default_factory=list)
    """The new schedules, each with its first time."""
    unscheduled: list[str] = field(default_factory=list)
    """The ids of the schedules and wake-ups that are cancelled."""
    memory: bool = False
    withdraw_saga: bool = False
    person_wanted: str = ""
    """The agent's reason, if it has asked for a person."""
    ending: Ending | None = None


@dataclass(slots=True)
class Turn:
    id: str
    conversation_id: str
    session_id: str
    number: int
    engine: str
    saga_id: str
    caller: Caller
    input: Input
    limits: Limits
    silence_deadline: float
    memory: Memory = field(default_factory=Memory)
    transcripts: dict[str, list[Message]] = field(default_factory=dict)
    """The transcript of each frame. The top frame's lacks the messages that the summary stands for."""
    progress: TurnState = field(default_factory=TurnState)
    cancel_requested: bool = False
    revision: int = 0
    trace: str | None = None
    accepted_at: float = 0
    models: ModelChoices = field(default_factory=ModelChoices)
    """The models to choose from, as the catalog has them at this step."""
    writes: Writes = field(default_factory=Writes)
    claimed: dict[str, tuple[Permit, Run]] = field(default_factory=dict)
    """The runs that this very attempt claimed, and so may launch without looking for them first."""
    open_waits: dict[str, int] = field(default_factory=dict)
    """How many waits of each kind earlier turns have left open. A wake-up counts until its turn begins."""
    link_waits: tuple[Wait, ...] = ()
    """The calls of earlier turns that wait for an account, or have just got it and are queued."""
    awaited: list[tuple[str, Wait]] = field(default_factory=list)
    """The approvals and questions that its caller may close, oldest first, each after the id of its saga."""
    interrupted: bool = False
    """Whether an earlier attempt at its next step may have been cut short."""
    last_steer: int = 0
    """The number of the conversation's newest steering message, as of the last read or commit."""
    considered: int = 0
    """The number of the newest that the turn has read, or found that it cannot."""
    taken_over: bool = False
    """Whether a person took over while it ran. It then ends with its runs, even after a hand-back."""
    focus: Frame | None = None
    """The frame whose move is being made, if it may not be the newest."""

    @property
    def frame(self) -> Frame:
        return self.focus or self.progress.frames[-1]

    @property
    def at_top(self) -> bool:
        return self.focus.id == TOP if self.focus else len(self.progress.frames) == 1

    @property
    def path(self) -> list[Frame]:
        """The frames from the top down to this one."""
        found = [self.frame]
        for frame in reversed(self.progress.frames):
            if found[0].id != TOP and frame.task(found[0].id):
                found.insert(0, frame)
        return found

    @property
    def model_state(self) -> ModelState:
        return self.frame.model_state or self.progress

    @property
    def transcript(self) -> list[Message]:
        return self.transcripts.setdefault(self.frame.id, [])

    @property
    def files(self) -> tuple[FileRef, ...]:
        """The conversation's files that tools can read, oldest first."""
        return tuple(file for _, file in self.memory.files)

    def add_files(self, added: Sequence[FileRef]) -> None:
        if added:
            known = {file: number for number, file in self.memory.files}
            for file in added:  # One that comes again is the newest, and still belongs to its first turn.
                known[file] = known.pop(file, self.number)
                self.memory.refused_files.pop(file.id, None)
            self.memory.files = [(number, file) for file, number in known.items()][-files.MAX_KNOWN :]
            self.writes.memory = True

    def deliver(self, returned: Sequence[FileRef]) -> None:
        """Take in the files that a call returned, for later calls and for the reply."""
        self.add_files(returned)
        self.progress.files = [*dict.fromkeys((*self.progress.files, *returned))]

    def record(self, *messages: Message) -> None:
        self.add_files([file for message in messages for file in files.of_message(message)])
        for message in messages:
            position = len(self.transcript) + (self.memory.start if self.at_top else 0)
            self.writes.messages.append((self.frame.id, position, message))
            self.transcript.append(message)

    def say(self, text: str) -> None:
        self.progress.said = "\n\n".join(filter(None, (self.progress.said, text)))

    def think(self, text: str) -> None:
        self.progress.reasoning = "\n\n".join(filter(None, (self.progress.reasoning, text)))

    def spend(self, reply: Reply) -> None:
        self.add_usage(ModelUsage(reply.model, self.frame.agent, reply.usage))

    def add_usage(self, spent: ModelUsage) -> None:
        self.progress.usage += spent.usage
        self.progress.spent = _with(self.progress.spent, spent)
        self.writes.spent = _with(self.writes.spent, spent)

    def fail(self, code: str, detail: str) -> None:
        self.progress.failure, self.progress.cause = failures.split(code, detail)
        self.progress.undo = self.progress.undo or Undo()


def _with(known: list[ModelUsage], spent: ModelUsage) -> list[ModelUsage]:
    """The totals by model and agent, with this added."""
    totals, key = {(each.model, each.agent): each.usage for each in known}, (spent.model, spent.agent)
    totals[key] = totals.get(key, Usage()) + spent.usage
    return [ModelUsage(*each, usage) for each, usage in totals.items()]
