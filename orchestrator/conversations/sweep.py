"""Tells an engine again of whatever is overdue, and sees a change of engine through."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from engines import background, clock
from engines.engine import AgentGraphLike
from engines.loop.runs import Run
from orchestrator.settings.core import CoreSettings
from orchestrator.store import erasures, maintenance, runs, schedules, workflow_runs
from orchestrator.store.database import Database

log = logging.getLogger(__name__)

SWEEP_SECONDS = 0.25
IDLE_SECONDS = 1
"""The pause while nothing is overdue. Four looks a second would be most of an idle process's CPU."""
BATCH = 50
WORKFLOWS_SECONDS = 5
"""The longest that this process takes to notice a tool's workflow that another has left open."""
SCHEDULES_SECONDS = 15
"""How often to look for a firing whose deadline a process of release 0.1.0 has overwritten."""


@dataclass
class _Draining:
    """The engine that AGENT_ENGINE no longer names, kept up for the turns that it began."""

    engine: AgentGraphLike
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    reached_at: float = field(default_factory=time.monotonic)


class Sweep:
    def __init__(
        self,
        database: Database,
        engine: AgentGraphLike,
        build_engine: Callable[[str], AgentGraphLike],
        settings: CoreSettings,
        workflows_open: asyncio.Event | None = None,
    ) -> None:
        self._workflows_open = workflows_open
        self._workflows_due = self._schedules_due = 0.0
        self._database = database
        self._engine = engine
        self._build_engine = build_engine
        self._settings = settings
        self._draining: dict[str, _Draining] = {}
        self._tasks = background.Tasks()

    async def adopt(self) -> None:
        # It updates many rows, so it can lose a deadlock to another process's sweep.
        if adopted := await self._database.write_with_retry(maintenance.adopt, self._engine.name):
            log.info("The %s engine adopts %d open conversations.", self._engine.name, adopted)

    async def run(self, stop: asyncio.Event) -> None:
        await background.repeat("sweep", self._sweep_all, stop=stop, longest_retry=1)
        for draining in self._draining.values():
            draining.stop.set()
        await self._tasks.wait()

    async def _sweep_all(self) -> float:
        if time.monotonic() > self._schedules_due:
            back_off = max(maintenance.TELL_AGAIN_SECONDS)
            if overlooked := await self._database.read(schedules.overlooked, back_off, BATCH):
                await self._database.write(schedules.make_due, overlooked, self._engine.name)
            self._schedules_due = time.monotonic() + (0 if len(overlooked) == BATCH else SCHEDULES_SECONDS)
        busy = await self._sweep(self._engine) or self._draining
        for draining in [*self._draining.values()]:
            # Its lock keeps out the processes that still, or again, accept turns for it.
            if not draining.engine.needs_server:
                await self._sweep(draining.engine)
            await self._retire(draining)
        if self._workflows_open and time.monotonic() > self._workflows_due:
            self._workflows_due = time.monotonic() + WORKFLOWS_SECONDS
            if await self._database.read(workflow_runs.next_check) is not None:
                self._workflows_open.set()
        return SWEEP_SECONDS if busy or self._engine.needs_polling() else IDLE_SECONDS

    async def _sweep(self, engine: AgentGraphLike) -> bool:
        cutoff, ours = clock.now() - engine.sweep_grace, engine is self._engine
        overdue = await self._database.read(maintenance.overdue, engine.name, cutoff, BATCH, adopting=ours)
        if not overdue or not await engine.reachable():
            return False
        await self._database.write(maintenance.claim, [*overdue], engine.name, cutoff)
        for conversation_id, began_on in overdue.items():
            self._engine_named(began_on or engine.name).invoke(conversation_id)
        return True

    def _engine_named(self, name: str) -> AgentGraphLike:
        if name == self._engine.name:
            return self._engine
        if name not in self._draining:
            log.info("Keeping the %s engine up until its turns in flight have finished.", name)
            self._draining[name] = draining = _Draining(self._build_engine(name))
            self._tasks.start(name, draining.engine.run(draining.stop))
        return self._draining[name].engine

    async def _retire(self, draining: _Draining) -> None:
        engine = draining.engine
        left = await self._database.read(maintenance.in_flight, engine.name)
        if not left:
            log.info("The %s engine has drained.", engine.name)
            self._draining.pop(engine.name).stop.set()
        elif await engine.reachable() or not engine.needs_server:
            draining.reached_at = time.monotonic()
        elif time.monotonic() - draining.reached_at > self._settings.agent_handover_seconds:
            log.warning("The %s engine is gone. Taking over its %d turns.", engine.name, len(left))
            for conversation_id in left.values():
                await self._database.write(maintenance.take_over, conversation_id, self._engine.name)
                self._engine.invoke(conversation_id)


async def release_dropped(database: Database, release: Callable[[Run], Awaitable[None]]) -> None:
    """Call off the remote tasks whose questions an edit or an abandonment has dropped."""

    async def release_one(run: Run) -> None:
        await release(run)
        await database.write(runs.set_released, run.id)

    found = await database.read(runs.dropped)
    for start in range(0, len(found), BATCH):
        await asyncio.gather(*map(release_one, found[start : start + BATCH]))


async def enforce_retention(database: Database, seconds: float) -> None:
    while await database.write(erasures.erase_abandoned, clock.now() - seconds, BATCH) == BATCH:
        pass
