"""Keeps the search index current: in the background, and for a search that is about to read it."""

import asyncio
import time

from orchestrator.store.database import Database
from orchestrator.store.search import indexing

IDLE_SECONDS = 60
BUSY_SECONDS = 5
CATCH_UP_SECONDS = 2
"""How long a search spends on what is behind. Then it answers, and says that it may have missed some."""
PURGE_REST = 200
"""A purge rewrites the whole index, so the next one waits this many times as long as it took."""
_LOCKED_SECONDS = 0.05


class Indexer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._purge_at = self._purge_took = 0.0

    async def catch_up(self, subject: str | None) -> bool:
        """Index what a subject, or anyone, has said so far, and say whether there was time for it all."""
        give_up_at = time.monotonic() + CATCH_UP_SECONDS
        while (await self._index_some(subject))[1]:
            if time.monotonic() > give_up_at:
                return False
        return True

    async def work(self) -> float:
        """Take a step, and give the pause before the next. Turns get at least half of the store's time."""
        began = time.monotonic()
        had_any, has_more = await self._index_some(None)
        has_more |= await self._purge_some()
        if has_more:
            return time.monotonic() - began
        return BUSY_SECONDS if had_any else IDLE_SECONDS

    async def _index_some(self, subject: str | None) -> tuple[bool, bool]:
        """Index a batch, and say whether anything was behind, and whether anything still is."""
        batch, has_more = await self._database.read(indexing.next_batch, subject)
        if not batch:
            return False, False
        await asyncio.to_thread(indexing.split, batch)
        if is_short := not await self._database.write(indexing.store, batch):
            await asyncio.sleep(_LOCKED_SECONDS)
        return True, has_more or is_short

    async def _purge_some(self) -> bool:
        if (began := time.monotonic()) < self._purge_at:
            return False
        if not await self._database.read(indexing.has_erased_words):
            return False
        has_more = await self._database.write(indexing.purge)
        self._purge_took += time.monotonic() - began
        if not has_more:
            self._purge_at, self._purge_took = time.monotonic() + self._purge_took * PURGE_REST, 0
        return has_more
