"""How long four sub-agents take, beside one alone, wherever each spends its time."""

import time

from benchmarks.field import ENGINES, Field
from benchmarks.results import Results
from e2e.harness.catalog import agent
from e2e.harness.replies import Call, Reply
from e2e.harness.stack import Stack

SECONDS = 3
HELPER = agent("helper", agentPrompt="You help.", toolRefs=["count", "count-python"])


def _thinks(seconds: float) -> Reply:
    return Reply("Done.", delay=seconds)


def _works(seconds: float, after: float = 0, tool: str = "count") -> Reply:
    return Reply(calls=[Call(tool, seconds=seconds)], delay=after)


THINKER, WORKER = [_thinks(SECONDS)], [_works(SECONDS), _thinks(0)]
UNEVEN = [
    THINKER,
    WORKER,
    [_works(1, after=2), _thinks(0)],
    [*[_works(0.5, tool="count-python")] * 2, _thinks(2)],
]
CASES = {
    "in the model": ([THINKER] * 4, []),
    "in a tool": ([WORKER] * 4, []),
    "uneven, beside a tool of 3 s": (UNEVEN, _works(SECONDS).calls),
}


async def sub_agents(field: Field, results: Results) -> None:
    for engine in ENGINES:
        with field.scripted(engine, [HELPER]) as stack:
            _turn(stack, [[_works(0), _works(0, tool="count-python"), _thinks(0)]], [])
            alone = _turn(stack, [THINKER], [])
            results.note("One sub-agent of 3 s, s", engine, alone)
            for name, (scripts, own) in CASES.items():
                seconds = _turn(stack, scripts, own)
                results.note(f"Four sub-agents of 3 s, {name}, s", engine, seconds)
                results.hold(engine, f"Four sub-agents of 3 s, {name}, to one", seconds / alone, "<", 1.25)


def _turn(stack: Stack, scripts: list[list[Reply]], own: list[Call]) -> float:
    helpers = [Call("helper", input=str(stack.model.script(*replies))) for replies in scripts]
    top, began = stack.model.script([*helpers, *own], "All done."), time.perf_counter()
    stack.customer.chat(f"Go. {top}")
    seconds = time.perf_counter() - began
    if (answers := top.requests[-1].results) != ["Done."] * len(helpers) + ["count ran"] * len(own):
        raise AssertionError(f"The sub-agents answered {answers}")
    return seconds
