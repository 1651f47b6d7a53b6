"""For the authors of `python` tools: what a tool may know about the run that called it, and return."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bridge.errors import ToolError
from orchestrator.files import File

__all__ = ["Attachment", "File", "ToolError", "ToolRun", "current_run", "running"]


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file of the conversation: one that the user attached, or that a tool returned."""

    id: str
    name: str
    media_type: str
    size: int
    read: Callable[[], bytes] = field(repr=False, compare=False)
    """A function that gives the content. It raises `ToolError` if the file has been deleted."""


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
    files: tuple[Attachment, ...] = ()
    """The conversation's files, oldest first."""

    def file(self, name: str) -> Attachment:
        """The newest file with this name or id. If there is none, the `ToolError` lists those there are."""
        if found := next((each for each in reversed(self.files) if name in (each.name, each.id)), None):
            return found
        names = ", ".join(dict.fromkeys(each.name for each in self.files))
        raise ToolError(f"The conversation has no file {name!r}. It has {names or 'no files'}.")


running: ContextVar[ToolRun] = ContextVar("running")
"""The current run, which the launcher sets, or a tool's own unit test."""


def current_run() -> ToolRun:
    try:
        return running.get()
    except LookupError:
        raise RuntimeError(
            "current_run() works only while a tool is being called. Try one with `orchestrator tool run`."
        ) from None
