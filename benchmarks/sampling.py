"""Ways to take samples that are fair to all on a machine whose speed drifts."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

T = TypeVar("T")

SETTLE_SECONDS = 0.03
"""For what a contender does after it has answered, so that the next one does not pay for it."""


async def interleaved(takers: Mapping[str, Callable[[], Awaitable[T]]], rounds: int) -> dict[str, list[T]]:
    """One sample of each in every round, in a new order each time."""
    order, samples = random.Random(0), {name: [] for name in takers}
    for _ in range(rounds):
        for name in order.sample(list(takers), len(takers)):
            samples[name].append(await takers[name]())
            await asyncio.sleep(SETTLE_SECONDS)
    return samples


async def in_lanes(work: Callable[[int], Awaitable[object]], count: int, lanes: int = 16) -> float:
    """Does `work(0)` to `work(count - 1)`, `lanes` at once. Gives how many were done each second."""
    numbers, began = iter(range(count)), time.perf_counter()

    async def lane() -> None:
        for number in numbers:
            await work(number)

    await asyncio.gather(*(lane() for _ in range(lanes)))
    return count / (time.perf_counter() - began)


def percentile(samples: list[float], share: float) -> float:
    return sorted(samples)[min(int(len(samples) * share), len(samples) - 1)]
