"""The findings that checks report, and their levels."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from enum import StrEnum
from functools import partial


class Level(StrEnum):
    OK = "ok"
    NOTE = "-"
    """A fact, or something that is not in use."""
    WARNING = "warning"
    """The service works, but less well than it could, or than was meant."""
    FAULT = "fault"
    """The service would not start, or turns would fail or wait."""


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    text: str
    remedy: str = ""
    topic: str = ""
    """The heading that it is shown under. By default, that of its check."""


Findings = AsyncIterator[Finding]

ok = partial(Finding, Level.OK)
note = partial(Finding, Level.NOTE)
warning = partial(Finding, Level.WARNING)
fault = partial(Finding, Level.FAULT)
