"""For the authors of `python` tools: what a tool may know about the run that called it."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bridge.errors import ToolError

__all__ = ["ToolError", "ToolRun", "current_run", "running"]


@dataclass(frozen=True, slots=True)
class ToolRun:
    id: str
    """The run's id. It is the same on every attempt, so it serves as an idempotency key."""
    subject: str
    """The user for whom the tool acts. It is verified, unlike anything in the arguments."""
    roles: tuple[str, ...]
    data_dir: Path
    """A folder that all tools share, kept across restarts."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The caller's linked credentials, by the name of their environment variable."""
    session_id: str = ""
    """The conversation's session id. The client chooses it, so it is unique only together with `subject`."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """The `metadata` of the request. The client wrote it, so it proves nothing."""
    progress: Callable[[str], None] = field(default=lambda text: None, repr=False, compare=False)
    """A function that shows the user a status line. It returns at once, in any thread."""


running: ContextVar[ToolRun] = ContextVar("running")
"""The current run, which the launcher sets, or a tool's own unit test."""


def current_run() -> ToolRun:
    try:
        return running.get()
    except LookupError:
        raise RuntimeError(
            "current_run() works only while a tool is being called. Try one with `orchestrator tool run`."
        ) from None
