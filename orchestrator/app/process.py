"""What a process offers to the code that builds it: settings, clean-up, metrics, checks and loops."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Coroutine
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from prometheus_client import CollectorRegistry

from engines import background
from orchestrator.health import Check
from orchestrator.settings.core import CoreSettings

Role = Literal["serve", "worker", "tool"]


@dataclass(frozen=True)
class Process:
    settings: CoreSettings
    role: Role
    resources: AsyncExitStack
    """These are closed after the engines have drained."""
    registry: CollectorRegistry = field(default_factory=CollectorRegistry)
    checks: dict[str, Check] = field(default_factory=dict)
    """`/readyz` runs these."""
    _loops: dict[str, Callable[[], Coroutine[None, None, None]]] = field(default_factory=dict)

    def repeat(
        self,
        name: str,
        work: Callable[[], Awaitable[float | None]],
        every: float = 0,
        wake: asyncio.Event | None = None,
    ) -> None:
        """Add a background loop. None starts before `start_loops`."""
        self.add_loop(name, partial(background.repeat, name, work, every, wake=wake))

    def add_loop(self, name: str, loop: Callable[[], Coroutine[None, None, None]]) -> None:
        """Add a loop that calls `background.repeat` by itself."""
        self._loops[name] = loop

    def start_loops(self, *, without: Container[str] = ()) -> None:
        tasks = background.Tasks()
        self.resources.push_async_callback(tasks.cancel)
        for name, loop in self._loops.items():
            if name not in without:
                tasks.start(name, loop())
