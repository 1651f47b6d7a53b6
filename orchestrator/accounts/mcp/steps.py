"""What `accounts.oauth` does for a configured provider, for an MCP server.

A flow and a token each carry the endpoints and the client that they began with. So a code or a refresh token
goes only to its issuer, whatever the server's metadata says by then.
"""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from urllib.parse import quote, urlencode

from mcp.client import oauth as sdk
from pydantic import BaseModel

from engines import clock
from orchestrator.accounts.mcp.clients import Registrations
from orchestrator.accounts.mcp.providers import Providers
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.providers import AccountProvider
from orchestrator.accounts.vault import AccountToken
from orchestrator.errors import RequestError
from orchestrator.runners.mcp import McpServer
from orchestrator.runners.mcp.errors import OAuthFailure
from orchestrator.runners.mcp.oauth import MAX_SCOPE_CHARS, STEPS, context_for, plan_for, step
from orchestrator.settings.accounts import CALLBACK_PATH

log = logging.getLogger(__name__)

MAX_URL_CHARS = 8000


class _Begun(BaseModel):
    url: str
    """The MCP server's URL when the flow began."""
    pending: sdk.PendingAuthorization


@dataclass(frozen=True)
class ServerSteps:
    providers: Providers
    provider: AccountProvider
    server: McpServer

    async def authorization(
        self, held: AccountToken | None, more_scopes: Sequence[str], seconds: float
    ) -> tuple[str, str, str]:
        """The URL for the user, its `state`, and the secret that `exchange` takes."""
        async with self._context() as context:
            context = replace(context, tokens=_tokens(held), additional_scopes=more_scopes)
            plan = await plan_for(context, self.server)
            registrations = Registrations(self.providers.database, self.providers.keyring)
            pending = await plan.start(plan.client or await registrations.client_for(plan))
            if len(pending.url) > MAX_URL_CHARS:
                raise OAuthFailure(
                    f"its authorization URL is longer than {MAX_URL_CHARS:,} characters", "url"
                )
        pending = pending.model_copy(update={"expires_at": clock.now() + seconds})
        return pending.url, pending.state, _Begun(url=context.server_url, pending=pending).model_dump_json()

    async def exchange(self, secret: str, code: str, issuer_hash: str, iss: str | None) -> AccountToken:
        begun = _Begun.model_validate_json(secret)
        if begun.url != self.server.url:
            raise RequestError("The server has moved since this link was made.", code="server_changed")
        query = {"state": begun.pending.state, "code": code} | ({} if iss is None else {"iss": iss})
        callback = f"{self.providers.public_url}{CALLBACK_PATH}/{quote(issuer_hash)}?{urlencode(query)}"
        async with self._context() as context, step():
            return self._token(await STEPS.finish_authorization(context, begun.pending, callback))

    async def refresh(self, token: AccountToken) -> AccountToken:
        tokens = _tokens(token)
        assert tokens
        async with self._context() as context, step():
            return self._token(await STEPS.refresh(context, tokens))

    async def revoke(self, token: AccountToken) -> None:
        if tokens := _tokens(token):
            async with self._context() as context, step():
                await STEPS.revoke(context, tokens)

    def could_add(self, token: AccountToken, scopes: Sequence[str]) -> bool:
        """Whether linking anew could add any of these scopes. A pasted token cannot be widened."""
        if (tokens := _tokens(token)) is None:
            return False
        wider = {*tokens.requested_scopes, *scopes}
        return wider != {*tokens.requested_scopes} and len(" ".join(wider)) <= MAX_SCOPE_CHARS

    def _token(self, tokens: sdk.Tokens) -> AccountToken:
        expires_at = tokens.expires_at and clock.now() + tokens.expires_at - tokens.issued_at
        grant = tokens.model_dump_json(exclude={"extra"})
        return AccountToken(
            tokens.access_token, tokens.refresh_token, expires_at, True, self.server.url, grant
        )

    @asynccontextmanager
    async def _context(self) -> AsyncIterator[sdk.StepContext]:
        try:
            yield await context_for(self.providers.catalog.connector, self.server, self.providers.public_url)
        except OAuthFailure as failure:
            log.warning("OAuth with the MCP server %s failed: %s.", self.server.name, failure)
            raise ProviderError(
                self.provider,
                "invalid_grant" if failure.is_final else None,
                retry_after=failure.retry_after or 0,
                text=str(failure),
            ) from None


def _tokens(token: AccountToken | None) -> sdk.Tokens | None:
    return sdk.Tokens.model_validate_json(token.grant) if token and token.grant else None
