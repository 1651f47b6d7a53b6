"""A task is a call on its way to a result; a frame is one agent's share of a turn."""

from dataclasses import dataclass, field
from enum import StrEnum

from engines.loop.gate import CallOrigin
from engines.loop.runs import AgentRequest
from engines.loop.values import Call, Json, Message, Outcome, ToolSpec

TOP = ""
"""The id of the frame that talks to the user."""


class Stage(StrEnum):
    ASKED = "asked"
    SEARCHING = "searching"
    LAUNCHED = "launched"
    DELEGATED = "delegated"
    WAITING = "waiting"
    SETTLED = "settled"


@dataclass(slots=True)
class Task:
    id: str
    """The task's id is also that of the run or frame that it starts."""
    call: Call
    origin: CallOrigin = CallOrigin.MODEL
    stage: Stage = Stage.ASKED
    outcome: Outcome | None = None
    late: bool = False
    """Whether an earlier turn already gave this call a "waiting" result."""
    word: AgentRequest | None = None
    """The pod agent's request, if one asked. The result then goes to it, not into the transcript."""
    agent: str | None = None
    """The pod agent that asked or, once delegated, the sub-agent that will answer."""
    goal: str = ""
    approved: str | None = None
    expired: str | None = None
    link_code: str | None = None
    compensate_on_failure: bool = False
    max_steps: int | None = None
    skill: str | None = None
    revealed: tuple[str, ...] = ()
    original: Json | None = None
    """The arguments that were asked for, if `call` has an approver's in their place."""
    uses: str | None = None
    """The name under which the conversation would keep a thread or a continuation for its run."""
    instance_key: str = ""
    """A compensation's key for its own continuation, which is that of the call that it undoes."""
    return_direct: bool = False
    needs_model: bool = False
    """Whether the model is to read its round's results, even if this one could be the reply."""

    @property
    def is_sub_agent(self) -> bool:
        """Whether the gate has handed it to a sub-agent, at whatever stage it is now."""
        return self.agent is not None and self.word is None

    def settle(self, outcome: Outcome) -> None:
        self.stage = Stage.SETTLED
        self.outcome = outcome


@dataclass(slots=True, kw_only=True)
class ModelState:
    """How one agent's model calls have fared in this turn."""

    attempts: int = 0
    retry_at: float = 0
    context_chars: int | None = None
    unavailable: dict[str, float] = field(default_factory=dict)
    """The models that have failed, each with the time before which it is not to be asked again."""
    interruptions: int = 0
    """How many times in a row its model call was cut short, as by a crash."""
    without_files: bool = False
    """Whether the model has refused a prompt that carried files, so that it is now only told of them."""
    refused_by: str | None = None
    """The model whose refusal is to be remembered, if the prompt without files is answered."""


@dataclass(slots=True)
class Frame:
    id: str = TOP
    agent: str | None = None
    steps_left: int | None = None
    reply: Message | None = None
    """The model's calls. They enter the transcript together with their results, never before."""
    tasks: list[Task] = field(default_factory=list)
    model_state: ModelState | None = None
    """A sub-agent's own. That of the top frame is part of the `TurnState`."""

    def task(self, task_id: str) -> Task | None:
        return next((task for task in self.tasks if task.id == task_id), None)


@dataclass(frozen=True, slots=True)
class RequestOptions:
    """What the client asked of the model. It holds for a message and its resumptions."""

    instructions: str = ""
    options: Json = field(default_factory=dict)
    client_tools: tuple[ToolSpec, ...] = ()
    link_flow: str | None = None
    metadata: Json = field(default_factory=dict)
    """The request's `metadata`, which tools can read and the model cannot."""
    streamed: bool = True
    """False if the client reads the reply only when it is whole."""
    message_id: str = ""
    """The client's own id for the message, if its protocol has one."""
    decides_in_words: bool = True
    """Whether the sender's next message could decide an approval. That of an event's sender could not."""

    @property
    def wants_json(self) -> bool:
        """Whether the reply is to be JSON, so that nothing of ours may go before or after it."""
        return "response_format" in self.options and self.options["response_format"]["type"] != "text"


@dataclass(frozen=True, slots=True)
class ResumePoint:
    """Where a later turn picks up: the frames down to one task, each holding only what leads to it."""

    frames: tuple[Frame, ...]
    setup: RequestOptions
    direct: bool
