"""What loading has to say about a manifest."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from enum import StrEnum


class Severity(StrEnum):
    MISTAKE = "mistake"
    """A mistake refuses a whole folder. From a cluster, only its entry is left out."""
    BROKEN = "broken"
    """The code or document that an entry names is at fault. Only that entry is left out."""
    NOTICE = "notice"
    """A notice says that something is unsupported or probably not meant. The catalog loads."""


class BrokenEntry(Exception):
    """An entry's code or document cannot be used. The message gives the file, the cause and the remedy."""


@dataclass(frozen=True, slots=True)
class Problem:
    place: str
    """The file and line, or the resource in the cluster."""
    entry: str
    """The kind and name, such as `Tool "issue-credit"`, or "" if the problem is the file's."""
    message: str
    """The cause, then the remedy."""
    severity: Severity = Severity.MISTAKE

    def __str__(self) -> str:
        return ": ".join(part for part in (self.place, self.entry, self.message) if part)


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "", cutoff: float = 0.7) -> str:
    by_lowercase = {name.lower(): name for name in known}
    close = get_close_matches(word.lower()[:100], by_lowercase, n=1, cutoff=cutoff)
    return f'Did you mean "{by_lowercase[close[0]]}"?' if close else otherwise


def exactly_one(**fields: object) -> Iterator[str]:
    given = [name for name, value in fields.items() if value]
    if not given:
        yield f"It has nothing to run. Give it one of {', '.join(fields)}."
    elif len(given) > 1:
        yield f"It has {' and '.join(given)}. Keep one."


def refused_from_cluster(field: str, instead: str = "an image") -> str:
    """The message for a field that runs code. Whoever may write a resource must not get at our keys."""
    return f"{field} runs beside the service's keys, so it is refused from a cluster. Use {instead}."
