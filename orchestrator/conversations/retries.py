"""Remembers refused requests. An SDK's retry has no id, and could pass for an older request with its body."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from engines import clock
from engines.loop.submissions import HISTORY_PREFIX, RequestInfo
from engines.ports import StoreUnavailable
from orchestrator.errors import RequestError
from orchestrator.store import retries
from orchestrator.store.database import Database

MAX_REMEMBERED = 10_000
_RETRIED = (409, 429)


class Refusals:
    def __init__(self) -> None:
        self._unrecorded: dict[str, float] = {}
        """When the first attempt came, by fingerprint, for those that the store has yet to hear of."""

    @asynccontextmanager
    async def noted(self, database: Database, request: RequestInfo) -> AsyncIterator[None]:
        """Surround an attempt to record a request, so that its retry joins no turn from before it."""
        key, arrived_at = request.fingerprint, clock.now()
        # A history's fingerprint places its turn, and the client that has one never retries.
        if not key or request.request_key or key.startswith(HISTORY_PREFIX):
            yield
            return
        if request.is_retry:
            await self._record(database, key)
            yield
            return
        try:
            yield
        except StoreUnavailable:
            self._remember(key, arrived_at)
            raise
        except RequestError as error:
            if error.status in _RETRIED:
                self._remember(key, arrived_at)
                # At once, since another replica may get the retry.
                with suppress(StoreUnavailable):
                    await self._record(database, key)
            raise

    def _remember(self, key: str, arrived_at: float) -> None:
        self._unrecorded[key] = arrived_at
        if len(self._unrecorded) > MAX_REMEMBERED:
            del self._unrecorded[next(iter(self._unrecorded))]

    async def _record(self, database: Database, key: str) -> None:
        if (arrived_at := self._unrecorded.get(key)) is not None:
            await database.write(retries.forget_before, key, arrived_at)
            self._unrecorded.pop(key, None)
