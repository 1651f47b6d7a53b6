"""Tells an engine again of whatever is overdue, and sees a change of engine through."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from engines import clock
from engines.engine import AgentGraphLike
from engines.ports import StoreUnavailable
from orchestrator.settings.core import CoreSettings
from orchestrator.store import upkeep
from orchestrator.store.database import Database

log = logging.getLogger(__name__)

SWEEP_SECONDS = 0.25
BATCH = 50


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
    ) -> None:
        self._database = database
        self._engine = engine
        self._build_engine = build_engine
        self._settings = settings
        self._draining: _Draining | None = None

    async def adopt(self) -> None:
        while True:
            # It updates many rows, so it can also lose a deadlock to another process's sweep.
            with suppress(StoreUnavailable):
                if adopted := await self._database.write(upkeep.adopt, self._engine.name):
                    log.info("The %s engine adopts %d open conversations.", self._engine.name, adopted)
                return
            await asyncio.sleep(SWEEP_SECONDS)

    async def run(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            while not stop.is_set():
                # While nothing is overdue, there is no point in looking much more often than the grace.
                pause = max(SWEEP_SECONDS, self._engine.sweep_grace / 2)
                with suppress(StoreUnavailable):
                    if await self._sweep(self._engine, group) or self._draining:
                        pause = SWEEP_SECONDS
                    # Its lock keeps out the processes that still, or again, accept turns for it.
                    if self._draining and not self._draining.engine.needs_server:
                        await self._sweep(self._draining.engine, group)
                    await self._retire()
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await stop.wait()
            if self._draining:
                self._draining.stop.set()

    async def _sweep(self, engine: AgentGraphLike, group: asyncio.TaskGroup) -> bool:
        cutoff, ours = clock.now() - engine.sweep_grace, engine is self._engine
        overdue = await self._database.read(upkeep.overdue, engine.name, cutoff, BATCH, adopting=ours)
        if not overdue or not await engine.reachable():
            return False
        await self._database.write(upkeep.claim, [*overdue], engine.name, cutoff)
        for conversation_id, began_on in overdue.items():
            self._engine_named(began_on or engine.name, group).invoke(conversation_id)
        return True

    def _engine_named(self, name: str, group: asyncio.TaskGroup) -> AgentGraphLike:
        if name == self._engine.name:
            return self._engine
        if self._draining is None:
            log.info("Keeping the %s engine up until its turns in flight have finished.", name)
            self._draining = _Draining(self._build_engine(name))
            group.create_task(self._draining.engine.run(self._draining.stop))
        return self._draining.engine

    async def _retire(self) -> None:
        if (draining := self._draining) is None:
            return
        left = await self._database.read(upkeep.in_flight, draining.engine.name)
        if not left:
            log.info("The %s engine has drained.", draining.engine.name)
            draining.stop.set()
            self._draining = None
        elif await draining.engine.reachable() or not draining.engine.needs_server:
            draining.reached_at = time.monotonic()
        elif time.monotonic() - draining.reached_at > self._settings.agent_handover_seconds:
            log.warning("The %s engine is gone. Taking over its %d turns.", draining.engine.name, len(left))
            for conversation_id in left.values():
                await self._database.write(upkeep.take_over, conversation_id, self._engine.name)
                self._engine.invoke(conversation_id)


async def enforce_retention(database: Database, seconds: float) -> None:
    while await database.write(upkeep.erase_abandoned, clock.now() - seconds, BATCH) == BATCH:
        pass
