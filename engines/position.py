"""All that an engine knows of a conversation: ids and small values, never content."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Position:
    conversation_id: str
    turn_id: str | None = None
    """The turn in flight."""
    revision: int = 0
    delay: float | None = 0
    """Seconds until the next step, unless nudged first. None: this engine has nothing more to do."""
    ended_turn: bool = False
