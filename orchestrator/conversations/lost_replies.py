"""Retries that nothing marks as such. Until its reply is delivered, the same request is taken for a retry."""

import asyncio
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
        self._connected: dict[str | None, list[asyncio.Event]] = {}

    @contextmanager
    def attempt(self, request: RequestInfo, given_up: asyncio.Event) -> Iterator[RequestInfo]:
        """Surround the serving of a request. One whose twin's reply is still awaited is meant as a second."""
        twins = self._connected.setdefault(request.fingerprint, [])
        is_retry = all(each.is_set() for each in twins)
        twins.append(given_up)
        try:
            yield replace(request, is_retry=is_retry)
        finally:
            twins.remove(given_up)
            if not twins:
                del self._connected[request.fingerprint]

    async def mark_delivered(self, saga: Saga) -> None:
        """Make the saga's request a new one from now on. The reply must wait for this."""
        with suppress(StoreUnavailable):  # The reply is then given once more.
            await self._database.write(retries.forget, [turn.id for turn in saga.turns])
