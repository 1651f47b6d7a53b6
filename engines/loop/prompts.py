"""What is kept of a model call's prompt: references, since a copy for each call would grow as a square.

A reference to a text is `INLINE` and the text itself, or else the digest of a `PromptPart`.
"""

from dataclasses import dataclass
from typing import Literal

INLINE = "="

Span = tuple[int, int]
"""The messages of the frame's transcript from one position up to another."""
Clipped = tuple[int, int, str]
"""The message at a position, with so many characters of its text, and then another text."""


@dataclass(frozen=True, slots=True)
class PromptPart:
    text: str
    shared: bool
    """Whether it came from the catalog. Any other part belongs to its conversation, and is erased with it."""


@dataclass(frozen=True, slots=True)
class PromptRecord:
    at: float
    purpose: Literal["reply", "summary"]
    frame: str
    agent: str | None
    model: str
    provider: str
    provider_model: str | None
    error: str | None
    instructions: tuple[str, ...]
    """References to the pieces of the system message."""
    messages: tuple[Span | Clipped | str, ...]
    """The other messages. One that is not in the transcript is a reference to its JSON."""
    tools: str
    """A reference to a JSON list of references, one for each tool."""
    options: str
    resent: tuple[int, int]
    """`Memory.resent` and `Memory.resent_until`, which say what the transcript's positions meant."""
    chars: int
    """The length of all the messages' texts, by which a reader knows that it has found the right ones."""
