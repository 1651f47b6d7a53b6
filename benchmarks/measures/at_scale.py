"""Many turns at once, and many conversations at rest."""

import asyncio
import random
import time
from contextlib import ExitStack
from statistics import median

from benchmarks.contenders import Ours, new_ask
from benchmarks.field import ENGINES, Field
from benchmarks.results import Results
from benchmarks.sampling import in_lanes, interleaved, percentile

CROWD, WORDS, PACE = 1000, 60, 1.0
FEW, MANY, WATCH_SECONDS = 100, 10_000, 20
SETTLE_LOOKS, BUSY_PERCENT = 12, 2


async def crowd(field: Field, results: Results) -> None:
    for engine in ENGINES:
        with ExitStack() as running:
            await _crowd(field.ours(running, engine), results)


async def _crowd(ours: Ours, results: Results) -> None:
    await ours.turn()
    asks = [new_ask(words=WORDS, pace=PACE) for _ in range(CROWD)]
    streams = asyncio.gather(*map(ours.stream, asks), return_exceptions=True)
    peak = 0.0
    while not (await asyncio.wait([streams], timeout=0.25))[0]:
        peak = max(peak, ours.mebibytes())
    done = [each for each in streams.result() if not isinstance(each, BaseException)]
    firsts, lasts = [first for first, _ in done], [last for _, last in done]
    results.hold(ours.name, "Of 1,000 streams begun at once, those that completed", len(done), "≥", CROWD)
    results.note("1,000 streams: open together", ours.name, sum(first < min(lasts) for first in firsts))
    results.note("1,000 streams: peak memory, MiB", ours.name, peak)
    results.note("1,000 streams: p99 to the first token, s", ours.name, percentile(firsts, 0.99))
    results.note(
        f"1,000 streams: p99 to the end of a {WORDS * PACE:g} s reply, s", ours.name, percentile(lasts, 0.99)
    )


async def idle(field: Field, results: Results) -> None:
    for engine in ENGINES:
        with ExitStack() as running:
            # A Temporal server each, so that the few do not share the burden of the many.
            few, many = (field.ours(running, engine, own_servers=True) for _ in range(2))
            await _idle(few, many, results)


async def _idle(few: Ours, many: Ours, results: Results) -> None:
    await in_lanes(lambda number: few.turn(session=f"idle-{number}"), FEW)
    await in_lanes(lambda number: many.turn(session=f"idle-{number}"), MANY)
    await _settled(many)
    share_of_few, share = await asyncio.gather(_percent_of_a_core(few), _percent_of_a_core(many))
    results.note("100 idle conversations: memory, MiB", few.name, few.mebibytes())
    results.note("100 idle conversations: CPU, % of a core", few.name, share_of_few)
    results.hold(many.name, "10,000 idle conversations: memory, MiB", many.mebibytes(), "<", 250)
    results.hold(many.name, "10,000 idle conversations: CPU, % of a core", share, "<", 0.5)

    # Each is woken once, so that it has really been idle.
    of_few, of_many = (iter(random.Random(0).sample(range(count), FEW)) for count in (FEW, MANY))
    takers = {
        "a new conversation, among 100": few.turn,
        "a new conversation, among 10,000": many.turn,
        "an idle conversation, among 100": lambda: few.turn(session=f"idle-{next(of_few)}"),
        "an idle conversation, among 10,000": lambda: many.turn(session=f"idle-{next(of_many)}"),
    }
    medians = {name: median(samples) * 1000 for name, samples in (await interleaved(takers, 60)).items()}
    for name, value in medians.items():
        results.note(f"A turn in {name}, ms", many.name, value)
    for kind in ("a new conversation", "an idle conversation"):
        ratio = medians[f"{kind}, among 10,000"] / medians[f"{kind}, among 100"]
        results.hold(many.name, f"A turn in {kind}: among 10,000, to among 100", ratio, "≤", 1.2)


async def _settled(ours: Ours) -> None:
    """We answer at the store's commit, so after a burst Temporal can still be recording the turns' ends."""
    for _ in range(SETTLE_LOOKS):
        if await _percent_of_a_core(ours, 10) < BUSY_PERCENT:
            return


async def _percent_of_a_core(ours: Ours, seconds: float = WATCH_SECONDS) -> float:
    cpu, began = ours.cpu_seconds(), time.monotonic()
    await asyncio.sleep(seconds)
    return 100 * (ours.cpu_seconds() - cpu) / (time.monotonic() - began)
