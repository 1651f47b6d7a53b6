"""The pages as a client of the OIDC issuer: the authorization code with PKCE, and refreshing."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

import jwt
from authlib.integrations.httpx_client import OAuthError

from engines import clock
from engines.loop.values import Json
from orchestrator.accounts.oauth import TryLater, backoff, oauth_client
from orchestrator.errors import Unauthenticated
from orchestrator.identity.oidc import OidcProvider
from orchestrator.identity.resolver import IssuerUnavailable
from orchestrator.identity.sign_ins import Tokens
from orchestrator.keys import derived
from orchestrator.settings.pages import PageSettings

log = logging.getLogger(__name__)

UNREFRESHED_SECONDS = 3600
"""The longest sign-in without a refresh token, since nothing would tell us of a lost role."""


@dataclass(frozen=True)
class Issuer:
    """The OIDC issuer. State, nonce and verifier derive from one secret, which is kept in a cookie."""

    provider: OidcProvider
    settings: PageSettings
    client_id: str
    redirect_uri: str

    def state(self, secret: str) -> str:
        return derived(secret, "state")

    async def authorization_url(self, secret: str) -> str:
        async with self._client() as (client, metadata):
            url, _ = client.create_authorization_url(
                metadata["authorization_endpoint"],
                self.state(secret),
                derived(secret, "verifier"),
                nonce=derived(secret, "nonce"),
                scope=self.settings.agent_pages_scopes,
                redirect_uri=self.redirect_uri,
            )
        return str(url)

    async def redeem(self, code: str, secret: str) -> Tokens:
        async with self._client() as (client, metadata):
            granted = await client.fetch_token(
                metadata["token_endpoint"],
                grant_type="authorization_code",
                code=code,
                code_verifier=derived(secret, "verifier"),
                redirect_uri=self.redirect_uri,
            )
        claims = await self.provider.verify(granted.get("id_token", ""), [self.client_id])
        if claims.get("nonce") != derived(secret, "nonce"):
            raise Unauthenticated("The identity provider answered another sign-in than this one. Try again.")
        return self._tokens(granted.get(self.settings.agent_pages_token, ""), granted.get("refresh_token"))

    async def renew(self, tokens: Tokens) -> Tokens:
        """New tokens, or the same with a time at which to try again. Raises `Unauthenticated`."""
        if tokens.refresh is None:
            raise Unauthenticated("Your sign-in has ended.")
        try:
            async with self._client() as (client, metadata):
                granted = await client.refresh_token(metadata["token_endpoint"], tokens.refresh)
        except IssuerUnavailable as error:
            pause = backoff(tokens.failures, error.retry_after)
            return replace(tokens, failures=tokens.failures + 1, retry_at=clock.now() + pause)
        # An issuer need not send a new ID token. The old one then serves until it expires.
        bearer = granted.get(self.settings.agent_pages_token, tokens.bearer)
        return self._tokens(bearer, granted["refresh_token"])

    def _tokens(self, bearer: str, refresh: str | None) -> Tokens:
        try:
            # Only to time the renewal: the resolver verifies the token at each use.
            left = float(jwt.decode(bearer, options={"verify_signature": False})["exp"]) - clock.now()
        except (jwt.PyJWTError, KeyError, TypeError, ValueError):
            raise Unauthenticated(
                "The identity provider's token is not a JWT. See AGENT_PAGES_TOKEN."
            ) from None
        if left <= 0:
            raise Unauthenticated("Your sign-in has ended.")
        lasts = min(left / 2, self.settings.agent_pages_renew_seconds) if refresh else UNREFRESHED_SECONDS
        return Tokens(bearer, refresh, clock.now() + lasts)

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[tuple[Any, Json]]:
        metadata, secret = await self.provider.metadata(), self.settings.agent_pages_client_secret
        try:
            async with oauth_client(self.client_id, secret) as client:
                yield client, metadata
        except OAuthError as error:
            raise Unauthenticated(f"The identity provider refused the sign-in ({error.error}).") from None
        except TryLater as error:
            log.warning("%s is busy or down: %s", self.provider.issuer, error)
            raise IssuerUnavailable(error.retry_after) from None
        except Exception as error:
            # Only its kind is logged: the text of an HTTP error can quote a token.
            log.warning("%s gave the pages no usable answer: %s", self.provider.issuer, type(error).__name__)
            raise IssuerUnavailable from None
