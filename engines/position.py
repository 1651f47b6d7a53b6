"""A position is all that an engine knows of a conversation: ids, catalog names and times, never content."""

from dataclasses import dataclass, field

STEP_KINDS = ("model", "tools", "summarize", "compensate")


@dataclass(frozen=True)
class Position:
    conversation_id: str
    turn_id: str | None = None
    """The turn in flight."""
    revision: int = 0
    """The turn's revision in the store, or 0 if it has to be read again."""
    delay: float | None = 0
    """The seconds until the next step, unless nudged first. None if the engine has nothing more to do."""
    ended_turn: bool = False
    step: str | None = None
    """The kind of the turn's next step."""
    label: str = ""
    """The model or the tools of that step."""
    error: str | None = None
    """The code with which the last step failed."""
    waiting_for: dict[str, float | None] = field(default_factory=dict)
    """What ends the delay, each with its deadline if it has one."""
    agent: str | None = None
    """The agent that is answering. None is the orchestrator itself."""
    is_routed: bool = False
    """Whether the next step makes a call that the request named, and so is usually the whole turn."""
