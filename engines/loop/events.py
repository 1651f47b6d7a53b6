"""What travels on the bus, under a turn's id. Any of it may be lost; the store has the answer."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class TextDelta:
    offset: int
    """The place of `text` in the turn's reply, by which a listener tells a retry from new text."""
    text: str
    kind: Literal["token"] = "token"


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
    """A piece of what the provider shows of the model's reasoning, placed as a token is."""

    offset: int
    text: str
    kind: Literal["reasoning"] = "reasoning"


@dataclass(frozen=True, slots=True)
class StatusLine:
    text: str
    kind: Literal["progress"] = "progress"


@dataclass(frozen=True, slots=True)
class Narration:
    """A piece of an agent's answer, while it is being written."""

    run_id: str
    text: str
    kind: Literal["narration"] = "narration"
    begins_message: bool = False


@dataclass(frozen=True, slots=True)
class TurnChanged:
    """The turn's record is worth reading again."""

    finished: bool = False
    cancelled: bool = False
    kind: Literal["changed"] = "changed"
    taken_over: bool = False


Event = TextDelta | ReasoningDelta | StatusLine | Narration | TurnChanged

RETRYING = StatusLine("The model did not answer; trying again")
