"""Keeps a credential usable.

Many providers revoke a whole grant when a refresh token is spent twice. So one process takes a lease on the
row and refreshes, and the others wait for its result. After a failure, all of them back off from that row.
"""

import asyncio
import math
from dataclasses import replace

from engines import background, clock
from engines.loop.values import Caller
from orchestrator.accounts import oauth
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.providers import AccountProvider
from orchestrator.accounts.vault import AccountToken, Credential, Vault
from orchestrator.store.database import Database

MARGIN_SECONDS = 60
LEASE_SECONDS = 3 * oauth.TIMEOUT_SECONDS
WAIT_SECONDS = 0.1
SHORT_PAUSE_SECONDS = 2
"""A call waits out a back-off that is no longer than this."""

# The second is GitHub's word for the first.
_GRANT_IS_GONE = ("invalid_grant", "bad_refresh_token")


class Refresher:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault
        self._under_way: dict[int, asyncio.Task[bool | ProviderError]] = {}
        self._tasks = background.Tasks()

    async def usable(self, caller: Caller, credential: Credential, *, refused: bool = False) -> bool:
        """Refresh a credential if due or `refused`. False if it has lapsed.

        Raises `Unreadable` and `ProviderError`.
        """
        token, provider = self._vault.token(credential), self._vault.providers.get(credential.provider)
        if provider is None or (refused and not token.refresh):
            return False
        if token.audience != provider.audience:
            return await self._give_up(caller, credential, "server_changed")
        if refused:
            token = replace(token, expires_at=clock.now())
        if token.expires_at is None or token.expires_at > clock.now() + MARGIN_SECONDS:
            return True
        if not (token.refresh and provider.flows):
            still_valid = token.expires_at > clock.now()
            return still_valid or await self._give_up(caller, credential, "no_refresh_token")
        version = credential.version
        if version not in self._under_way:
            task = self._tasks.start("token_refresh", self._refresh(caller, provider, credential, token))
            self._under_way[version] = task
            task.add_done_callback(lambda _: self._under_way.pop(version))
        # A cancelled turn must not abandon a refresh token that has just been spent.
        if isinstance(result := await asyncio.shield(self._under_way[version]), ProviderError):
            raise result
        return result

    async def finish(self) -> None:
        """Wait for the refreshes under way, so that a shutdown loses no new token."""
        await self._tasks.wait()

    async def _refresh(
        self, caller: Caller, provider: AccountProvider, credential: Credential, token: AccountToken
    ) -> bool | ProviderError:
        assert token.refresh and token.expires_at
        give_up_at, first = clock.now() + LEASE_SECONDS + SHORT_PAUSE_SECONDS, None
        while not await self._database.write(self._vault.lease, credential, LEASE_SECONDS):
            latest = await self._database.read(self._vault.get, credential.link)
            if latest is None or latest.version != credential.version:
                return latest is not None
            first, now = first or latest, clock.now()
            pause = max(latest.retry_at - now, 0)
            if pause and token.expires_at > now:
                return True
            if pause > SHORT_PAUSE_SECONDS or latest.failures > first.failures or now > give_up_at:
                cause = f"it can be asked again in {math.ceil(pause)} s"
                return token.expires_at > now or ProviderError(provider, cause=cause)
            await asyncio.sleep(WAIT_SECONDS)
        try:
            renewed = await oauth.refresh(provider, token)
        except ProviderError as error:
            if error.refusal in _GRANT_IS_GONE:
                return await self._give_up(caller, credential, "refresh_refused")
            pause = oauth.backoff(credential.failures, error.retry_after)
            await self._database.write(self._vault.postpone, credential, pause)
            return token.expires_at > clock.now() or error
        # The only copy of the new refresh token is in memory.
        await self._database.write_with_retry(self._vault.renew, credential, renewed)
        return True

    async def _give_up(self, caller: Caller, credential: Credential, why: str) -> bool:
        """Discard a credential. True only if the account was linked anew in the meantime."""
        await self._database.write(self._vault.discard, caller, credential, why)
        return await self._database.read(self._vault.get, credential.link) is not None
