"""The measures that peers take part in. Each turn starts a new conversation."""

import asyncio
from dataclasses import replace
from functools import partial
from statistics import median

from benchmarks.contenders import Contender, new_ask
from benchmarks.field import AEGRA, BARE, ENGINES, RIVALS, Field
from benchmarks.results import Results
from benchmarks.sampling import in_lanes, interleaved, percentile

LATENCY, RATE = "Median latency, ms", "Turns a second, 16 at once"
FIRST_TOKEN, TOKEN_CPU = "Delay added before the first token, ms", "CPU per streamed token, µs"
GRAPH = "The same graph: median latency"
TOKENS, PACE = 200, 0.005


async def latency(field: Field, results: Results) -> None:
    takers = {each.name: each.turn for each in field.everyone}
    await interleaved(takers, 15)
    for name, samples in (await interleaved(takers, 100)).items():
        results.note(LATENCY, name, median(samples) * 1000)
        results.note("p95 latency, ms", name, percentile(samples, 0.95) * 1000)
    _compare(results, LATENCY, "langgraph", (BARE,), "≤", 1.0)
    _compare(results, LATENCY, "langgraph", (AEGRA,), "≤", 0.5)
    _compare(results, LATENCY, "temporal", RIVALS["temporal"], "≤", 0.6)


async def throughput(field: Field, results: Results) -> None:
    async def burst(contender: Contender) -> float:
        rate = await in_lanes(lambda _: contender.turn(), 128)
        await asyncio.sleep(1)
        return rate

    bursts = await interleaved({each.name: partial(burst, each) for each in field.everyone}, 4)
    for name, (_warming, *rates) in bursts.items():
        results.note(RATE, name, median(rates))
    _compare(results, RATE, "langgraph", (BARE,), "≥", 1.0)
    _compare(results, RATE, "temporal", RIVALS["temporal"], "≥", 1.5)


async def streaming(field: Field, results: Results) -> None:
    async def stream(contender: Contender, words: int) -> tuple[float, float]:
        before = contender.cpu_seconds()
        first, _ = await contender.stream(new_ask(words=words, pace=PACE))
        await asyncio.sleep(0.1)
        return first, contender.cpu_seconds() - before

    async def pair(contender: Contender) -> tuple[float, float]:
        """A turn's own cost is in both streams, so the difference is that of the tokens."""
        (_, short), (first, long) = await stream(contender, 1), await stream(contender, 1 + TOKENS)
        return first, (long - short) / TOKENS

    pairs = await interleaved({each.name: partial(pair, each) for each in field.everyone}, 10)
    floor = median(first for first, _ in pairs.pop(field.direct.name)[1:])
    results.note(FIRST_TOKEN, field.direct.name, 0)
    results.note(TOKEN_CPU, field.direct.name, 0)
    for name, (_warming, *samples) in pairs.items():
        results.note(FIRST_TOKEN, name, (median(first for first, _ in samples) - floor) * 1000)
        results.note(TOKEN_CPU, name, median(cpu for _, cpu in samples) * 1e6)
    for engine, rivals in RIVALS.items():
        _compare(results, FIRST_TOKEN, engine, rivals, "<", 1.0)
        _compare(results, TOKEN_CPU, engine, rivals, "<", 1.0)


async def graph(field: Field, results: Results) -> None:
    """Aegra's own graph, served by Aegra and by us: on our default store, and on its PostgreSQL server."""

    async def streamed(contender: Contender) -> float:
        return (await contender.stream(new_ask()))[1]

    on_postgres, aegra = field.our_graph("langgraph", postgres=True), field.peer(AEGRA)
    contenders = [*map(field.our_graph, ENGINES), on_postgres, aegra]
    contenders.append(replace(aegra, name=f"{AEGRA}, sync", durability="sync"))
    for how, take in (("", Contender.turn), (" when streamed", streamed)):
        takers = {each.name: partial(take, each) for each in contenders}
        await interleaved(takers, 15)
        for name, samples in (await interleaved(takers, 100)).items():
            results.note(f"{GRAPH}{how}, ms", name, median(samples) * 1000)
            results.note(f"The same graph: p95 latency{how}, ms", name, percentile(samples, 0.95) * 1000)
        for name in ("langgraph", on_postgres.name):
            _compare(results, f"{GRAPH}{how}, ms", name, (AEGRA,), "≤", 0.7)


def _compare(
    results: Results, measure: str, engine: str, rivals: tuple[str, ...], sign: str, limit: float
) -> None:
    """With the best of the rivals, if they all ran."""
    row = results.figures[measure]
    if all(rival in row for rival in rivals):
        best = (max if sign == "≥" else min)(rivals, key=row.get)
        results.hold(engine, f"{measure.partition(',')[0]}, to {best}", row[engine] / row[best], sign, limit)
