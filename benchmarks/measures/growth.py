"""How a turn's time grows with the conversation, the catalog and the message."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from itertools import islice, product
from statistics import median

from benchmarks.contenders import Ours, new_ask
from benchmarks.field import ENGINES, LOOK_UP, Field
from benchmarks.results import Results
from benchmarks.sampling import in_lanes, interleaved
from e2e.harness.catalog import tool

ROUNDS = 60
VERBS = "create close list export approve archive assign audit merge renew"
AREAS = "billing payroll shipping warehouse support sales legal travel fleet retail"
THINGS = "order invoice ticket contract report account budget schedule claim quote"


async def growth(field: Field, results: Results) -> None:
    for engine in ENGINES:
        with ExitStack() as running:
            ten, thousand = (field.ours(running, engine, _other_tools(count - 1)) for count in (10, 1000))
            await _compare(results, engine, 1.5, {"10 tools": ten.turn, "1,000 tools": thousand.turn})
            await _long_conversation(ten, results)
            await _large_messages(ten, results)


async def _long_conversation(ours: Ours, results: Results) -> None:
    for _ in range(4):
        await in_lanes(lambda number: ours.turn(session=f"young-{number}"), ROUNDS)
    await in_lanes(lambda _: ours.turn(session="old"), 499, lanes=1)
    young = iter(range(ROUNDS))
    takers = {
        "Turn 5": lambda: ours.turn(session=f"young-{next(young)}"),
        "Turns 500 to 559": lambda: ours.turn(session="old"),
    }
    await _compare(results, ours.name, 1.2, takers)


async def _large_messages(ours: Ours, results: Results) -> None:
    takers = {
        "A 15 KB message": lambda: ours.turn(new_ask(padding=15_000)),
        "A 150 KB message": lambda: ours.turn(new_ask(padding=150_000)),
    }
    await _compare(results, ours.name, 10, takers)


async def _compare(
    results: Results, engine: str, limit: float, takers: dict[str, Callable[[], Awaitable[float]]]
) -> None:
    medians = {name: median(samples) * 1000 for name, samples in (await interleaved(takers, ROUNDS)).items()}
    for name, value in medians.items():
        results.note(f"{name}, ms", engine, value)
    small, large = medians
    results.hold(
        engine, f"{large}, to {small[0].lower()}{small[1:]}", medians[large] / medians[small], "≤", limit
    )


def _other_tools(count: int) -> list[dict]:
    return [
        tool(
            f"{verb}-{area}-{thing}",
            **LOOK_UP["spec"] | {"description": f"{verb.title()} one {area} {thing}."},
        )
        for verb, area, thing in islice(product(VERBS.split(), AREAS.split(), THINGS.split()), count)
    ]
