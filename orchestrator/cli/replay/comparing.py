"""What counts as a difference: calls are compared strictly, and wording loosely."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass

from engines.loop.values import Call
from orchestrator.cli.replay.recorded import arguments_of

# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\w")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_NEGATED = re.compile(
    r"(?:\b(?:not|never|cannot|unable|no longer)|n['\u2019]t)\b[\s*_]*"
    r"(?:(?:a|an|the|to|be|been|being|yet|able|have|currently)\s+)*(\w+)"
)
"""An English negation, and the word that it applies to."""


@dataclass(frozen=True, slots=True)
class Difference:
    what: str
    recorded: str | None = None
    now: str | None = None


def are_alike(first: Call, second: Call, ignored: Collection[str]) -> bool:
    """Whether two calls do the same. The order of keys and the spelling of numbers do not count."""
    return first.name == second.name and _meaning(first, ignored) == _meaning(second, ignored)


def spelt(call: Call) -> str:
    arguments = arguments_of(call)
    return f"{call.name} {json.dumps(arguments, ensure_ascii=False, sort_keys=True)}"


def reply_difference(recorded: str, now: str, least: float) -> Difference | None:
    """How two replies differ by more than their wording, if they do."""
    if not least:
        return None
    before, after = _numbers(recorded), _numbers(now)
    if before - after and after - before:
        gone, new = (", ".join(sorted(each)) for each in (before - after, after - before))
        return Difference(f"The reply has {new} where it had {gone}.", recorded, now)
    for one, other, verb in ((now, recorded, "now denies"), (recorded, now, "no longer denies")):
        if words := _denied(one) & _words(other) - _denied(other):
            return Difference(f'The reply {verb} "{min(words)}".', recorded, now)
    if (share := similarity(recorded, now)) < least:
        return Difference(f"The reply shares only {share:.0%} of its words.", recorded, now)
    return None


def similarity(first: str, second: str) -> float:
    """The share of two texts' distinct words that are in both."""
    one, other = _words(first), _words(second)
    return 2 * len(one & other) / (len(one) + len(other)) if one or other else 1


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _denied(text: str) -> set[str]:
    return set(_NEGATED.findall(text.casefold()))


def _numbers(text: str) -> set[str]:
    """The numbers in a text, such that 1,200.00 and 1200 are one."""
    plain = (re.sub(r",(?=\d{3}\b)", "", number) for number in _NUMBER.findall(text))
    return {re.sub(r"\.0+$", "", number) for number in plain}


def _meaning(call: Call, ignored: Collection[str]) -> object:
    arguments = arguments_of(call)
    if isinstance(arguments, str):
        return arguments
    return _typed({name: value for name, value in arguments.items() if name not in ignored})


def _typed(value: object) -> object:
    """A value in which true is not 1, as it is to Python."""
    if isinstance(value, dict):
        return {name: _typed(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_typed(each) for each in value]
    return (bool, value) if isinstance(value, bool) else value
