"""What a caller can do with their own accounts, for the API and the pages alike."""

import asyncio
import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from engines import clock
from engines.loop.values import Caller
from engines.loop.waits import Wait
from orchestrator.accounts import oauth
from orchestrator.accounts.flows import Flow
from orchestrator.accounts.gateway.client import GatewayError
from orchestrator.accounts.gateway.links import GatewayLinks
from orchestrator.accounts.keyring import Unreadable
from orchestrator.accounts.linking import CallbackResult, Linking, verified_login
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.providers import GITHUB, AccountProvider, FlowKind, unconfigured
from orchestrator.accounts.refreshing import Refresher
from orchestrator.accounts.resuming import Resumer
from orchestrator.accounts.vault import AccountToken, Credential, Vault, end_flows
from orchestrator.conversations.views import moment
from orchestrator.errors import Conflict, NotFound, RequestError, TooLarge
from orchestrator.runners.headers import is_header_value
from orchestrator.runners.mcp import is_secure
from orchestrator.store import link_waits
from orchestrator.store.database import Database

log = logging.getLogger(__name__)

MAX_TOKEN_BYTES = 32 * 1024
CHECK_SECONDS = 3
_CANNOT_UNLINK = (
    "The gateway keeps this account, and has no way to remove it. Revoke the app's authorization in your "
    "settings at GitHub."
)


class LinkPrompt(BaseModel):
    flow: FlowKind
    url: str
    user_code: str | None = None
    expires_at: datetime
    cookie: str | None = Field(None, exclude=True, repr=False)

    @classmethod
    def of(cls, flow: Flow) -> Self:
        return cls(
            flow="device" if flow.stage == "device" else "authcode",
            url=flow.url,
            user_code=flow.user_code,
            expires_at=moment(flow.expires_at),
            cookie=flow.cookie,
        )


class AccountView(BaseModel):
    # No credential may ever be among the fields of this or of `LinkPrompt`.
    provider: str
    linked: bool | None = Field(description="Left out if the gateway could not say. `error` says why.")
    flows: tuple[FlowKind, ...]
    login: str | None = None
    linked_at: datetime | None = None
    expires_at: datetime | None = None
    expired: bool | None = Field(None, description="Set if its token has expired, and cannot be refreshed.")
    pending: LinkPrompt | None = None
    failure: str | None = Field(None, exclude=True)
    """The code with which its last flow has just failed."""
    needs_scopes: bool = Field(False, exclude=True)
    source: Literal["gateway"] | None = Field(None, description="Set if the gateway keeps the account.")
    error: str | None = None
    links_at_gateway: bool = Field(False, exclude=True)


class Accounts:
    """The accounts service. Every refusal is a `RequestError` whose text is fit to show."""

    def __init__(
        self,
        database: Database,
        vault: Vault,
        linking: Linking,
        resumer: Resumer,
        refresher: Refresher,
        gateway: GatewayLinks | None = None,
    ) -> None:
        self._gateway = gateway
        self.has_gateway = gateway is not None
        self._database = database
        self._vault = vault
        self._linking = linking
        self._resumer = resumer
        self._refresher = refresher

    async def list(self, caller: Caller) -> Sequence[AccountView]:
        """The caller's account at every provider, linked or not, and any at one that has been removed."""

        def views(connection: Connection) -> Sequence[AccountView]:
            providers = self._vault.providers
            names = dict.fromkeys((*providers, *self._vault.unconfigured(connection, caller)))
            every = (providers.get(name) or unconfigured(name) for name in names)
            found = ((one, self._view(connection, caller, one)) for one in every)
            return [view for one, view in found if view.linked or one.admits(caller)]

        own = await self._database.read(views)
        return await asyncio.gather(*(self._or_gateways(caller, view) for view in own))

    async def checked(self, caller: Caller) -> Sequence[AccountView]:
        """As `list`, after a refresh of each token that has run out: only that tells if its grant stands."""

        async def check(view: AccountView) -> AccountView:
            if view.expired or not view.expires_at or view.expires_at.timestamp() > clock.now():
                return view
            _, credential = await self._database.read(self._vault.find, caller, view.provider)
            with suppress(Unreadable, ProviderError, TimeoutError):
                async with asyncio.timeout(CHECK_SECONDS):  # The refresh itself goes on.
                    if credential and await self._refresher.usable(caller, credential):
                        return view
            return view.model_copy(update={"expired": True})

        return await asyncio.gather(*map(check, await self.list(caller)))

    async def waiting(self, caller: Caller, limit: int) -> Sequence[tuple[Wait, str]]:
        """The caller's newest calls that wait for an account, each with its session id."""
        return await self._database.read(link_waits.open_for, caller, limit)

    async def paste(self, caller: Caller, name: str, text: str) -> AccountView:
        provider = self._provider(caller, name)
        token = AccountToken(_pasted(text), audience=provider.audience)
        if provider.audience and not is_secure(provider.audience):
            raise RequestError(f"{name} is not served over https, so no token may be sent there.")
        if provider.audience and not is_header_value(token.value):
            raise RequestError("token: it holds a line break, or is not ASCII.", param="token")
        try:
            login = await verified_login(caller, provider, token)
        except ProviderError as error:
            if error.refusal:
                raise RequestError(f"{name} does not accept this token.", param="token") from None
            raise
        await self._database.write(self._vault.store, caller, name, token, login, "pasted")
        return await self._linked(caller, provider)

    async def start(
        self, caller: Caller, name: str, flow: FlowKind | None = None, *, sign_in: str | None = None
    ) -> LinkPrompt:
        """Start an OAuth flow. One from the pages ends with its `sign_in`, and needs no confirmation."""
        provider = self._provider(caller, name)
        if not (flows := provider.offered_flows) or flow not in (None, *flows):
            ways = ", or ".join([*(f"use the flow {kind}" for kind in flows), "paste a token"])
            raise RequestError(f"{name} has no {flow or 'OAuth'} flow here: {ways}.", param="flow")
        kind = flow or flows[0]
        return LinkPrompt.of(await self._linking.start(caller, provider, kind, sign_in=sign_in))

    async def cancel(self, caller: Caller, name: str) -> None:
        """End the flows that are under way, so that their codes and URLs link nothing."""
        await self._database.write(end_flows, caller, self._provider(caller, name).name)

    async def handle_callback(
        self, state: str, code: str, error: str, cookie: str, issuer_hash: str, iss: str | None
    ) -> CallbackResult:
        result = await self._linking.handle_callback(state, code, error, cookie, issuer_hash, iss)
        await self._resumer.resume_ready()
        return result

    async def confirm(self, caller: Caller, name: str, code: str) -> AccountView:
        self._provider(caller, name)
        if (linked := await self._database.write(self._linking.confirm, caller, code)) is None:
            raise RequestError("This code is wrong, has expired, or is for someone else.", param="code")
        return await self._linked(caller, self._provider(caller, linked))

    async def unlink(self, caller: Caller, name: str) -> AccountView:
        if await self._database.read(self._vault.all_of, caller, name):
            provider = self._vault.providers.get(name) or unconfigured(name)
        else:
            provider = self._provider(caller, name)
        for credential in (forgotten := await self._database.write(self._forget, caller, name)):
            try:
                token = self._vault.token(credential)
                # A pasted token may be in use elsewhere, so only what was granted to us is revoked.
                if (provider.oauth.revocation_url or provider.discovered) and token.granted:
                    await oauth.revoke(provider, token)
            except (ProviderError, Unreadable) as error:
                log.warning("An unlinked token could not be revoked: %s", error)
        if (
            self._gateway
            and provider.at_gateway
            and (account := await self._gateway.find(caller, name)).token
        ):
            if name != GITHUB:
                await self._gateway.discard(caller, account, None)
            elif not forgotten:
                raise Conflict(_CANNOT_UNLINK, code="kept_by_gateway")
        return await self._or_gateways(caller, await self._database.read(self._view, caller, provider))

    async def _or_gateways(self, caller: Caller, view: AccountView) -> AccountView:
        """The view of our own account or, without one, of the gateway's."""
        provider = self._vault.providers.get(view.provider)
        if view.linked or not (self._gateway and provider and provider.at_gateway):
            return view
        try:
            account = await self._gateway.find(caller, view.provider)
        except GatewayError as error:
            return view.model_copy(update={"linked": None, "source": "gateway", "error": str(error)})
        login = account.login if view.provider == GITHUB else None
        found = {"linked": True, "source": "gateway", "login": login}
        return view.model_copy(update=found) if account.token else view

    async def _linked(self, caller: Caller, provider: AccountProvider) -> AccountView:
        await self._resumer.resume_ready()
        return await self._database.read(self._view, caller, provider)

    def _provider(self, caller: Caller, name: str) -> AccountProvider:
        if (provider := self._vault.providers.get(name)) is None or not provider.admits(caller):
            known = (each.name for each in self._vault.providers.values() if each.admits(caller))
            raise NotFound(f"There is no such provider. There are: {', '.join(known)}.")
        return provider

    def _forget(self, connection: Connection, caller: Caller, name: str) -> Sequence[Credential]:
        end_flows(connection, caller, name)
        forgotten = []
        while theirs := self._vault.all_of(connection, caller, name):
            if self._vault.discard(connection, caller, theirs[0], None):
                forgotten += theirs
        return forgotten

    def _view(self, connection: Connection, caller: Caller, provider: AccountProvider) -> AccountView:
        _, credential = self._vault.find(connection, caller, provider.name)
        token = None
        with suppress(Unreadable):
            token = self._vault.token(credential) if credential else None
        if token and provider.audience and token.audience != provider.audience:
            credential = None  # The server has moved.
        view = AccountView(
            provider=provider.name, linked=credential is not None, flows=provider.offered_flows
        )
        view.links_at_gateway = provider.links_at_gateway
        if credential:
            view.login, view.linked_at = credential.login, moment(credential.linked_at)
            view.expires_at = moment(credential.expires_at) if credential.expires_at else None
            view.needs_scopes = bool(credential.wanted_scopes)
            if token and not (token.refresh and provider.flows):
                view.expired = (token.expires_at or math.inf) <= clock.now() or None
        if pending := self._linking.flows.latest(connection, caller, provider.name, "device"):
            view.pending = LinkPrompt.of(pending)
        elif failed := self._linking.flows.latest(connection, caller, provider.name, "failed"):
            view.failure = failed.failure
        return view


def _pasted(text: str) -> str:
    token = text.removeprefix("\ufeff").strip()
    if not token or "\0" in token:
        raise RequestError("token: it is empty, or holds a NUL character.", param="token")
    if len(token.encode(errors="replace")) > MAX_TOKEN_BYTES:
        raise TooLarge(f"token: it is longer than {MAX_TOKEN_BYTES} bytes.", param="token")
    return token
