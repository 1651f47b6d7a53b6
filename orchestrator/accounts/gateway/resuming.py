"""Resumes a call once the gateway has the accounts that it waits for. The gateway tells us of no link."""

import asyncio
from collections import defaultdict

from sqlalchemy import Connection

from engines import background, clock
from engines.loop.waits import Closing
from orchestrator.accounts.gateway.client import GatewayError
from orchestrator.accounts.gateway.links import GatewayLinks
from orchestrator.accounts.resuming import UNLINKED
from orchestrator.conversations.service import Conversations
from orchestrator.store import waits

LONGEST_PAUSE_SECONDS = 30
PAUSE_PER_AGE = 1 / 60
"""Most people link within minutes or never, so an older wait is asked about less often."""
AT_ONCE = 20


class GatewayResumer:
    def __init__(self, gateway: GatewayLinks, conversations: Conversations) -> None:
        self._gateway = gateway
        self._conversations = conversations
        self._due_at: dict[str, float] = {}
        self._failures: dict[str, GatewayError] = {}
        """Why the last question about a wait got no answer."""

    async def poll(self) -> None:
        """Ask about the waits that are due, and sleep. This is one round of a background loop."""
        awaited = await self._gateway.database.read(self._awaited)
        self._due_at = {key: self._due_at.get(key, 0) for key in awaited}
        self._failures = {key: error for key, error in self._failures.items() if key in awaited}
        due = sorted((at, key) for key, at in self._due_at.items() if at <= clock.now())
        await asyncio.gather(*(self._check(key, awaited[key]) for _, key in due[:AT_ONCE]))
        if self._failures:
            raise background.Outage(min(map(str, self._failures.values())))
        await self._gateway.vault.awaited_timer.sleep()

    def _awaited(self, connection: Connection) -> dict[str, list[str]]:
        """The providers of each wait that lacks nothing but what the gateway may have."""
        lacking, providers = defaultdict(list), self._gateway.vault.providers
        for wait_id, name in connection.execute(UNLINKED):
            lacking[wait_id].append(name)
        served = {name for name, provider in providers.items() if provider.at_gateway}
        return {key: names for key, names in lacking.items() if served.issuperset(names)}

    async def _check(self, wait_id: str, names: list[str]) -> None:
        self._due_at[wait_id] = clock.now() + LONGEST_PAUSE_SECONDS
        if (stored := await self._gateway.database.read(waits.get, wait_id)) is None:
            return
        pause = min((clock.now() - stored.created_at) * PAUSE_PER_AGE, LONGEST_PAUSE_SECONDS)
        self._due_at[wait_id] = clock.now() + pause
        self._failures.pop(wait_id, None)
        try:
            for name in names:
                if not (await self._gateway.find(stored.wait.owner, name)).token:
                    return
        except GatewayError as error:
            self._failures[wait_id] = error
        else:
            await self._conversations.close_wait(stored, Closing.LINKED)
