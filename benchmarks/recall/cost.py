"""What 1,000 tools cost a turn, at rest and while they reload: `python -m benchmarks.recall.cost`."""

import tempfile
import time
from itertools import cycle
from pathlib import Path
from statistics import median

import psutil

from benchmarks.recall.samples import descriptions, requests
from e2e.harness.catalog import count_tool
from e2e.harness.services import Servers
from e2e.harness.stack import Stack

ROUNDS = 300
RELOADS = 5
REQUESTS = cycle(text for _, text in requests(tuning=False))


def with_tools(servers: Servers, count: int) -> Stack:
    """One file a tool."""
    stack = Stack(servers, "langgraph")
    (stack.catalog.folder / "standard.yaml").unlink()
    both = [(f"{region}-{name}", text) for region in ("eu", "us") for name, text in descriptions().items()]
    for name, text in both[:count]:
        stack.catalog.write(name, count_tool(name, description=text))
    return stack


def turn(stack: Stack, request: str) -> float:
    began = time.perf_counter()
    stack.customer.chat(request)
    return (time.perf_counter() - began) * 1000


def cpu(stack: Stack) -> float:
    return sum(psutil.Process(stack.api.pid).cpu_times()[:2]) * 1000


def show(label: str, times: list[float], cpu_ms: float | None = None) -> None:
    spent = f"{cpu_ms:.1f}" if cpu_ms else ""
    print(f"| {label} | {median(times):.1f} | {sorted(times)[int(len(times) * 0.99)]:.1f} | {spent} |")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Servers(Path(folder)) as servers,
        with_tools(servers, 10) as small,
        with_tools(servers, 1000) as large,
    ):
        times: dict[Stack, list[float]] = {small: [], large: []}
        for stack in [small, large] * 20:
            turn(stack, "Warm up.")
        before = {stack: cpu(stack) for stack in times}
        for _ in range(ROUNDS):
            request = next(REQUESTS)
            for stack in times:
                times[stack].append(turn(stack, request))
        print("| Catalog | Median, ms | p99, ms | The service's CPU, ms |\n|---|---|---|---|")
        for label, stack in (("10 tools", small), ("1,000 tools", large)):
            show(label, times[stack], (cpu(stack) - before[stack]) / ROUNDS)

        during, began = [], time.perf_counter()
        for number in range(1, RELOADS + 1):
            large.catalog.write("edited", count_tool("edited", description=f"Edit {number}."))
            while large.logs().count("Reloaded the catalog") < number:
                during.append(turn(large, next(REQUESTS)))
        show("1,000 tools, while reloading", during)
        print(f"\nAn edit took effect after {(time.perf_counter() - began) / RELOADS:.1f} s.")


main()
