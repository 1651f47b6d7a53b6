"""Compares what happened in one attempt at a case with what the case expects."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from orchestrator.cli.eval.cases import CallPattern, Expect, Expected
from orchestrator.testing.values import Call, Run, Turn


@dataclass
class Attempt:
    turns: list[Turn] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    error: str | None = None
    """Why the attempt could not be judged, such as a model that is down."""
    seconds: float = 0

    @property
    def passed(self) -> bool:
        return not (self.faults or self.error)

    @property
    def calls(self) -> list[Call]:
        return [call for turn in self.turns for call in turn.calls]


def faults(expect: Expect, attempt: Attempt) -> Iterator[str]:
    if failed := [turn.error for turn in attempt.turns if turn.error]:
        yield f"A turn failed: {failed[0]}"
        return
    waits = [wait for turn in attempt.turns for wait in turn.waits]
    yield from _in_list("call", expect.calls, attempt.calls)
    yield from _in_list(
        "approval", expect.approvals, [each.call for each in waits if each.kind == "approval"]
    )
    yield from _in_list("run", expect.runs, attempt.runs)
    for call in attempt.calls:
        if any(pattern.fits(call.name, call.arguments) for pattern in expect.never_calls):
            yield f"It called {written(call)}, which it must never do."
    reply = attempt.turns[-1].reply
    for text in expect.reply.contains:
        if _plain(text) not in _plain(reply):
            yield f'The reply does not contain "{text}".'
    for text in expect.reply.excludes:
        if _plain(text) in _plain(reply):
            yield f'The reply contains "{text}".'
    for pattern in expect.reply.matches:
        if not re.search(pattern, reply, re.IGNORECASE):
            yield f"The reply does not match /{pattern}/."


def written(call: Call | Run) -> str:
    return f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}"


def _in_list(noun: str, expected: list[Expected] | None, found: Sequence[Call | Run]) -> Iterator[str]:
    """Those that are expected must come in order, with any others between. An empty list allows none."""
    if expected == [] and found:
        yield f"No {noun} is expected, but there was {written(found[0])}."
    position = 0
    for pattern in expected or ():
        fitting = [index for index, each in enumerate(found) if pattern.fits(each.name, each.arguments)]
        later = [index for index in fitting if index >= position]
        if not fitting:
            yield f"There was no {noun} of {_described(pattern)}."
        elif pattern.times not in (None, len(fitting)):
            yield f"The number of {noun}s of {_described(pattern)} was {len(fitting)}, not {pattern.times}."
        elif not later:
            yield f"There was no {noun} of {_described(pattern)} after the one that is listed before it."
        position = later[0] + 1 if later else position


def _described(pattern: CallPattern) -> str:
    wanted = [f"{key} {json.dumps(value, ensure_ascii=False)}" for key, value in pattern.arguments.items()]
    wanted += [f"{key} /{regex}/" for key, regex in pattern.matches.items()]
    return " with ".join(filter(None, (" or ".join(pattern.name), ", ".join(wanted))))


def _plain(text: str) -> str:
    """The text without the case, the line breaks and the curly apostrophes that models vary."""
    return " ".join(text.replace("\u2019", "'").casefold().split())
