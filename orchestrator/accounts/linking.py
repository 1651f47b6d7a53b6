"""Takes an OAuth flow from its start to a stored credential.

An authorization URL can be sent to someone else, who would then grant their account to whoever started the
flow. So a callback links at once only if it is known to come from that same person. Otherwise the token is
held, and the browser is shown a code that the person must send back in an authenticated request.
"""

import asyncio
import hmac
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from engines import clock
from engines.loop.values import Caller
from orchestrator.accounts import oauth
from orchestrator.accounts.flows import Flow, Flows, flow_id
from orchestrator.accounts.gateway.client import GatewayError
from orchestrator.accounts.gateway.links import GatewayLinks
from orchestrator.accounts.keyring import NO_KEY, Unreadable
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.providers import GITHUB, AccountProvider, FlowKind
from orchestrator.accounts.vault import AccountToken, Vault
from orchestrator.errors import Forbidden, RequestError
from orchestrator.settings.accounts import CALLBACK_PATH
from orchestrator.store import audit
from orchestrator.store.database import Database
from orchestrator.store.polling import PollTimer

PAGE = "/sessions/accounts"
AUTHORIZE_SECONDS = 24 * 3600
CONFIRM_SECONDS = 600
FAILURE_SHOWN_SECONDS = 3600
MIN_REUSE_SECONDS = 60
DISCOVERED_REUSE_SECONDS = 60
"""After this, an MCP server's flow is begun anew, since its metadata or our client there may have changed."""
POLLS_AT_ONCE = 50
POLL_LEASE_SECONDS = 2 * oauth.TIMEOUT_SECONDS + 5
SLOW_DOWN_SECONDS = 5

_STALE = "This link has expired or has been used. Ask for a new one."


@dataclass(frozen=True, slots=True)
class CallbackResult:
    flow: Flow
    confirmation: str | None = None
    """The code that the user must bring back, or None if the account is linked."""


class Linking:
    def __init__(
        self, database: Database, vault: Vault, public_url: str, gateway: GatewayLinks | None = None
    ) -> None:
        self._database = database
        self._gateway = gateway
        self._vault = vault
        self.flows = Flows(vault.keyring)
        self._redirect_uri = public_url + CALLBACK_PATH
        self._timer = PollTimer(1)

    async def start(
        self, caller: Caller, provider: AccountProvider, kind: FlowKind, *, sign_in: str | None = None
    ) -> Flow:
        if not self._vault.keyring.can_seal:
            raise RequestError(NO_KEY, code="misconfigured", status=503)
        name, now = provider.name, clock.now()
        from_page = sign_in is not None and kind == "authcode"
        if not from_page and (
            known := await self._database.read(self.flows.latest, caller, name, kind, MIN_REUSE_SECONDS)
        ):
            age = now + AUTHORIZE_SECONDS - known.expires_at
            if not provider.discovered or age < DISCOVERED_REUSE_SECONDS:
                return known
        if self._gateway and provider.links_at_gateway:
            flow = await self._gateway.start(caller, name, kind)
            if kind != "device":
                return (
                    flow  # The gateway finishes it alone. We cannot tell when it is spent, so none is reused.
                )
        elif kind == "device":
            code = await oauth.ask_device_code(provider)
            key, until = secrets.token_hex(16), now + min(code.expires_in, AUTHORIZE_SECONDS)
            flow = Flow(key, caller, name, kind, until, code.url, code.device_code)
            flow = replace(flow, user_code=code.user_code, interval=code.interval or 1)
        else:
            url, state, verifier = await self._authorization(caller, provider)
            flow = Flow(flow_id(state), caller, name, kind, now + AUTHORIZE_SECONDS, url, verifier)
            if from_page:
                flow = replace(flow, stage="browser", cookie=secrets.token_urlsafe(32))
        flow = replace(flow, sign_in=sign_in)
        await self._database.write(self.flows.add, flow)
        self._timer.expect()
        return flow

    async def _authorization(self, caller: Caller, provider: AccountProvider) -> tuple[str, str, str]:
        if not provider.discovered:
            return await oauth.authorization(provider, self._redirect_uri)
        held, wanted = None, ""
        if credential := (await self._database.read(self._vault.find, caller, provider.name))[1]:
            with suppress(Unreadable):
                if (token := self._vault.token(credential)).audience == provider.audience:
                    held, wanted = token, credential.wanted_scopes or ""
        steps = await provider.discovered.steps(provider)
        return await steps.authorization(held, wanted.split(), AUTHORIZE_SECONDS)

    async def handle_callback(
        self, state: str, code: str, error: str, cookie: str, issuer_hash: str = "", iss: str | None = None
    ) -> CallbackResult:
        """`issuer_hash` ends the redirect URI of an MCP server's flow, and `iss` is that of RFC 9207."""
        flow = await self._database.write(self.flows.claim_callback, flow_id(state))
        if flow is None or (provider := self._vault.providers.get(flow.provider)) is None:
            raise RequestError(_STALE)
        try:
            if error or not code:
                cause = oauth.error_code(error)
                raise RequestError(f"{provider.name} did not grant access ({cause}).", code=cause)
            if provider.discovered:
                steps = await provider.discovered.steps(provider)
                token = await steps.exchange(flow.secret, code, issuer_hash, iss)
            elif issuer_hash:
                raise RequestError("This code is from another provider.", code="wrong_issuer")
            else:
                token = await oauth.exchange(provider, code, flow.secret, self._redirect_uri)
            login = await verified_login(flow.caller, provider, token)
        except RequestError as failure:
            await self._database.write(self._fail, flow, failure.code)
            raise
        granted = replace(flow, token=token, login=login)
        same_browser = (
            flow.sign_in and flow.cookie and hmac.compare_digest(flow_id(flow.cookie), flow_id(cookie))
        )
        same_sender = provider.name == GITHUB and flow.caller.sender and login
        if same_browser or same_sender:
            result = CallbackResult(granted)
            done = await self._database.write(self._finish, granted, "authcode")
        else:
            result = CallbackResult(granted, f"link-{secrets.token_hex(10)}")
            done = await self._database.write(self._hold, result)
        if not done:
            raise RequestError(_STALE)
        return result

    def confirm(self, connection: Connection, caller: Caller, code: str) -> str | None:
        """The provider that is now linked, if the code is of a flow that this very person started."""
        flow = self.flows.get(connection, flow_id(code.strip().lower()), "held")
        if flow and flow.caller.is_same_person(caller) and self._finish(connection, flow, "authcode"):
            return flow.provider
        return None

    async def poll_device_flows(self) -> None:
        """Poll the device flows that are due, and sleep. This is one round of a background loop."""
        if (due_at := await self._database.read(self.flows.next_poll_at)) is not None:
            if due_at <= clock.now():
                due = await self._database.write(self.flows.claim_polls, POLLS_AT_ONCE, POLL_LEASE_SECONDS)
                await asyncio.gather(*map(self._poll, due))
            self._timer.expect()
        await self._timer.sleep()

    async def _poll(self, flow: Flow) -> None:
        provider, interval = self._vault.providers.get(flow.provider), flow.interval or 1
        if self._gateway and flow.gateway_key:
            await self._poll_gateway(self._gateway, flow)
            return
        if provider is None or flow.gateway_key:
            await self._database.write(self.flows.remove, flow)
            return
        try:
            # A device code yields its token once, so that is kept even if the login cannot be had yet.
            flow = replace(flow, token=flow.token or await oauth.poll(provider, flow.secret))
            assert flow.token
            login = await verified_login(flow.caller, provider, flow.token)
        except ProviderError as error:
            if error.refusal not in (None, "authorization_pending"):
                await self._database.write(self._fail, flow, error.refusal)
                return
            if error.cause == "slow_down":
                interval += SLOW_DOWN_SECONDS
            elif error.refusal is None:
                interval = max(interval, min(interval * 2, oauth.MAX_BACKOFF_SECONDS))
            pause = max(interval, error.retry_after)
            if clock.now() + pause >= flow.expires_at:  # No poll would be left to find that out.
                await self._database.write(self._fail, flow, "expired_token")
            else:
                await self._database.write(self.flows.poll_later, replace(flow, interval=interval), pause)
        except RequestError as error:
            await self._database.write(self._fail, flow, error.code)
        else:
            await self._database.write(self._finish, replace(flow, login=login), "device")

    async def _poll_gateway(self, gateway: GatewayLinks, flow: Flow) -> None:
        pause = flow.interval or 1
        try:
            status = await gateway.poll(flow)
        except GatewayError:
            status, pause = "pending", pause + SLOW_DOWN_SECONDS
        if status == "complete":
            await self._database.write(self._vault.note_linked, flow.caller, flow.provider, "device")
        elif status != "pending":
            await self._database.write(self._fail, flow, status)
        elif clock.now() + pause >= flow.expires_at:
            await self._database.write(self._fail, flow, "expired_token")
        else:
            await self._database.write(self.flows.poll_later, flow, pause)

    def _fail(self, connection: Connection, flow: Flow, cause: str | None) -> None:
        if self.flows.remove(connection, flow):
            detail = {"cause": cause}
            audit.record(connection, "link", "failed", flow.caller, name=flow.provider, detail=detail)
            failed = Flow(flow.id, flow.caller, flow.provider, "failed", clock.now() + FAILURE_SHOWN_SECONDS)
            self.flows.add(connection, replace(failed, sign_in=flow.sign_in, failure=cause))

    def _hold(self, connection: Connection, result: CallbackResult) -> bool:
        assert result.confirmation
        if under_way := self.flows.remove(connection, result.flow):
            key, until = flow_id(result.confirmation), clock.now() + CONFIRM_SECONDS
            self.flows.add(connection, replace(result.flow, id=key, stage="held", expires_at=until))
        return under_way

    def _finish(self, connection: Connection, flow: Flow, how: FlowKind) -> bool:
        assert flow.token
        if under_way := self.flows.remove(connection, flow) and flow.provider in self._vault.providers:
            self._vault.store(connection, flow.caller, flow.provider, flow.token, flow.login, how)
        return under_way


async def verified_login(caller: Caller, provider: AccountProvider, token: AccountToken) -> str | None:
    """The token's login, which must be the sender's: anyone can read a prompt in a public reply."""
    login = await oauth.login_of(provider, token)
    if provider.name == GITHUB and caller.sender and login and login.lower() != caller.sender.lower():
        raise Forbidden(
            f"This link is for {caller.sender}, and the account is {login}'s.", code="wrong_account"
        )
    return login
