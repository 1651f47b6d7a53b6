"""A caller's accounts at the gateway, under the keys that its own orchestrator gives them.

github                   the subject
claude, claude-remote    the principal, `github:<login>`, or the subject if it was linked without one

The exception is a sender's new GitHub link. Under the subject it would serve every sender, so it is kept
under their principal.
"""

import logging
import secrets
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from engines import clock
from engines.loop.values import Caller
from orchestrator.accounts.flows import Flow
from orchestrator.accounts.gateway.client import GatewayClient, GatewayError, Token
from orchestrator.accounts.owners import PRINCIPAL, principal_of
from orchestrator.accounts.providers import CLAUDE_REMOTE, GITHUB, FlowKind
from orchestrator.accounts.vault import Vault, audit_removal
from orchestrator.store.database import Database

log = logging.getLogger(__name__)

WRITE_BACK_URL = "CLAUDE_CREDENTIALS_WRITEBACK_URL"
WRITE_BACK_TOKEN = "CLAUDE_CREDENTIALS_WRITEBACK_TOKEN"
WRITE_BACK_MARGIN_SECONDS = 900
LONGEST_FLOW_SECONDS = 24 * 3600


@dataclass(frozen=True, slots=True)
class GatewayAccount:
    provider: str
    key: str
    """Where it is kept or, if it has no token, where a new link belongs."""
    token: str | None = field(default=None, repr=False)
    login: str | None = None
    """The GitHub login of the account, or else of its principal."""


@dataclass(frozen=True)
class GatewayLinks:
    """Every method raises `GatewayError` unless the gateway has said what is so. Nothing is cached."""

    client: GatewayClient
    database: Database
    vault: Vault
    gateway_role: str
    run_seconds: int

    async def find(self, caller: Caller, provider: str) -> GatewayAccount:
        if provider == GITHUB:
            return await self._github(caller)
        if caller.sender:
            return await self._at(provider, principal_of(caller.sender), caller.sender)
        # Whoever linked GitHub under a shared subject must not lend it their other accounts.
        if self.gateway_role in caller.roles:
            return await self._at(provider, _key_of(caller))
        return await self._of_user(caller, provider)

    async def start(self, caller: Caller, provider: str, kind: FlowKind) -> Flow:
        if provider == GITHUB:
            key = principal_of(caller.sender) if caller.sender else _key_of(caller)
        else:
            key = (await self.find(caller, provider)).key
        started = await self.client.start(provider, key, kind)
        until = clock.now() + min(started.expires_in, LONGEST_FLOW_SECONDS)
        flow = Flow(secrets.token_hex(16), caller, provider, kind, until, started.url, started.device_code)
        interval = (started.interval or 1) if kind == "device" else None
        return replace(flow, user_code=started.user_code, interval=interval, gateway_key=key)

    async def poll(self, flow: Flow) -> str:
        """A device flow's status: `pending`, `complete`, or the OAuth code of its failure."""
        assert flow.gateway_key
        status, sender = await self.client.poll(flow.gateway_key, flow.secret), flow.caller.sender
        if status == "complete" and sender and await self._senders_own(sender) is None:
            return "wrong_account"
        return {"expired": "expired_token", "denied": "access_denied"}.get(status, status)

    async def discard(self, caller: Caller, account: GatewayAccount, why: str | None) -> None:
        """Delete a Claude account, and the one that it hid. `why` is None if its owner unlinks it."""
        is_user = not (caller.sender or self.gateway_role in caller.roles)
        for key in dict.fromkeys([_key_of(caller), account.key] if is_user else [account.key]):
            await self.client.invalidate(account.provider, key)
        await self.database.write(audit_removal, caller, account.provider, why)

    async def write_back(self, account: GatewayAccount) -> dict[str, str]:
        """The variables with which a run stores a login that it has refreshed, which spends the old one."""
        if account.provider != CLAUDE_REMOTE:
            return {}
        try:
            grant = await self.client.write_back(account.key, self.run_seconds + WRITE_BACK_MARGIN_SECONDS)
        except GatewayError as error:
            log.warning("A run cannot save the Claude login that it refreshes. %s", error)
            return {}
        return {WRITE_BACK_URL: grant.url, WRITE_BACK_TOKEN: grant.token}

    async def _github(self, caller: Caller) -> GatewayAccount:
        if not caller.sender:
            return await self._at(GITHUB, _key_of(caller))
        key = principal_of(caller.sender)
        if own := await self._senders_own(caller.sender):
            return GatewayAccount(GITHUB, key, own.value, own.login)
        shared = await self._at(GITHUB, _key_of(caller))
        return shared if shared.token else GatewayAccount(GITHUB, key)

    async def _senders_own(self, sender: str) -> Token | None:
        """A sender's GitHub token, unless it has another's login: anyone can follow a public prompt."""
        token = await self.client.token(GITHUB, principal_of(sender))
        return token if token and (token.login or sender).lower() == sender.lower() else None

    async def _of_user(self, caller: Caller, provider: str) -> GatewayAccount:
        try:
            login = (await self._at(GITHUB, _key_of(caller))).login
        except GatewayError:
            # Without the principal, an account can still be found, but none can be called unlinked.
            if (own := await self._at(provider, _key_of(caller))).token:
                return own
            raise
        key = principal_of(login) if login else await self.database.read(self.vault.principal, caller)
        if key is None:
            return await self._at(provider, _key_of(caller))
        if (shared := await self._at(provider, key, login)).token:
            return shared
        if not (own := await self._at(provider, _key_of(caller), login)).token:
            # Another look-up may have moved it since the first.
            return await self._at(provider, key, login)
        # So that their webhooks find it too. An older gateway cannot move one.
        with suppress(GatewayError):
            if login and await self.client.move(provider, _key_of(caller), key):
                return replace(own, key=key)
        return own

    async def _at(self, provider: str, key: str, login: str | None = None) -> GatewayAccount:
        if (token := await self.client.token(provider, key)) is None:
            return GatewayAccount(provider, key)
        return GatewayAccount(provider, key, token.value, token.login or login)


def _key_of(caller: Caller) -> str:
    """The subject, escaped if it is spelt like a principal, whose accounts it would otherwise get."""
    return quote(caller.subject) if caller.subject.startswith((PRINCIPAL, "github%")) else caller.subject
