"""Retries that nothing marks as such. Until its reply is delivered, the same request is taken for a retry."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from engines.loop.submissions import RequestInfo
from engines.ports import StoreUnavailable
from orchestrator.conversations.service import Conversations
from orchestrator.store import retries
from orchestrator.store.sagas import Saga


class LostReplies:
    def __init__(self, conversations: Conversations) -> None:
        self._database = conversations.database
        self._connected: Counter[str | None] = Counter()

    @contextmanager
    def attempt(self, request: RequestInfo) -> Iterator[RequestInfo]:
        """Surround the serving of a request. One whose twin is still connected is meant as a second."""
        key = request.fingerprint
        self._connected[key] += 1
        try:
            yield replace(request, is_retry=self._connected[key] == 1)
        finally:
            self._connected[key] -= 1
            if not self._connected[key]:
                del self._connected[key]

    async def mark_delivered(self, saga: Saga) -> None:
        """Make the saga's request a new one from now on. The reply must wait for this."""
        with suppress(StoreUnavailable):  # The reply is then given once more.
            await self._database.write(retries.forget, [turn.id for turn in saga.turns])
