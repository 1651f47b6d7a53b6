"""An OpenID provider: its metadata, its keys as they rotate, and the callers that its tokens name."""

import asyncio
import json
import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress

import aiohttp
import jwt
from yarl import URL

from engines.background import Outage
from engines.loop.values import Caller, Json
from orchestrator.errors import RequestError, Unauthenticated
from orchestrator.http_client import cause_of, session_for
from orchestrator.identity.resolver import is_name
from orchestrator.identity.tokens import BadSignature, verified
from orchestrator.settings.identity import IdentitySettings
from orchestrator.store.audit import ERASED

log = logging.getLogger(__name__)

# None of them is symmetric, so a public key can never serve as a shared secret.
ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
# A `sub` like these would own what belongs to an Open WebUI user, a webhook sender or an erased subject.
RESERVED = ("openwebui:", "github:", ERASED)
FETCH_SECONDS = 5
OUTAGE_SECONDS = 86400
"""How long keys are trusted while the provider cannot be asked about them."""
_FETCH_ERRORS = (aiohttp.ClientError, TimeoutError, ValueError, jwt.PyJWTError)


class OidcProvider:
    def __init__(self, settings: IdentitySettings) -> None:
        assert settings.agent_oidc_issuer
        self.issuer = settings.agent_oidc_issuer
        self._settings = settings
        self._metadata: Json | None = None
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = self._tried_at = -math.inf
        self._fetching = asyncio.Lock()

    async def caller(self, token: str) -> Caller:
        return self.caller_of(await self.verify(token, self._settings.agent_oidc_audience))

    async def verify(self, token: str, audience: Sequence[str]) -> Json:
        """The claims of a token for one of these audiences. Raises a `RequestError`: 401, or 503."""
        try:
            header = jwt.get_unverified_header(token)
        except jwt.PyJWTError:
            raise Unauthenticated("The bearer token is not known, and is not a JWT.") from None
        if header.get("alg") not in ALGORITHMS:
            raise Unauthenticated("The token is not signed with an accepted algorithm.")
        with suppress(BadSignature):
            return self._verify(token, header, audience)
        # The provider may have a new key.
        try:
            await self._refresh(unless_within=self._settings.agent_oidc_cooldown_seconds)
        except Outage as outage:
            log.warning("%s", outage)
        try:
            return self._verify(token, header, audience)
        except BadSignature:
            if not self._trusted_keys():
                raise self._unreachable() from None
            raise

    def caller_of(self, claims: Json) -> Caller:
        subject = claims.get("sub")
        if not is_name(subject) or subject.startswith(RESERVED):
            raise Unauthenticated("The token's `sub` is missing, or cannot be a subject.")
        roles = _claim(claims, self._settings.agent_oidc_roles_claim)
        if isinstance(roles, str):
            roles = roles.split()
        return Caller(subject, tuple(filter(is_name, roles)) if isinstance(roles, list) else ())

    async def metadata(self) -> Json:
        """The discovery document. Raises a `RequestError` with 503."""
        try:
            return self._metadata or await self._discover()
        except _FETCH_ERRORS as error:
            log.warning("Cannot discover %s (AGENT_OIDC_ISSUER): %s", self.issuer, cause_of(error))
            raise self._unreachable() from None

    async def keep_fresh(self) -> None:
        await self._refresh(unless_within=self._settings.agent_oidc_refresh_seconds / 2)

    def _verify(self, token: str, header: Json, audience: Sequence[str]) -> Json:
        for key in self._trusted_keys():
            if key.algorithm_name == header["alg"] and header.get("kid") in (None, key.key_id):
                with suppress(BadSignature):
                    return verified(
                        "The token", token, key, key.algorithm_name, issuer=self.issuer, audience=audience
                    )
        raise BadSignature("The token is not signed by any of the provider's keys.")

    def _trusted_keys(self) -> list[jwt.PyJWK]:
        max_age = self._settings.agent_oidc_refresh_seconds + OUTAGE_SECONDS
        return self._keys if time.monotonic() - self._fetched_at < max_age else []

    async def _refresh(self, unless_within: float) -> None:
        async with self._fetching:
            if time.monotonic() - self._tried_at < unless_within:
                return
            try:
                url = self._settings.agent_oidc_jwks_uri or (await self._discover())["jwks_uri"]
                keys = jwt.PyJWKSet.from_dict(await self._get(url)).keys
                self._keys = [key for key in keys if key.public_key_use in (None, "sig")]
                self._fetched_at = self._tried_at = time.monotonic()
            except _FETCH_ERRORS as error:
                self._tried_at = time.monotonic()
                cause = cause_of(error)
                raise Outage(f"Cannot fetch the keys of {self.issuer} (AGENT_OIDC_ISSUER): {cause}") from None

    async def _discover(self) -> Json:
        found = await self._get(f"{self.issuer.rstrip('/')}/.well-known/openid-configuration")
        if found.get("issuer") != self.issuer:
            raise ValueError(f"the provider calls itself {found.get('issuer')!r}")
        if not isinstance(found.get("jwks_uri"), str):
            raise ValueError("its metadata has no jwks_uri")
        self._metadata = found
        return found

    async def _get(self, url: str) -> Json:
        async with (
            session_for(URL(url), aiohttp.ClientTimeout(FETCH_SECONDS)) as http,
            http.get(url, allow_redirects=False) as response,
        ):
            if response.status >= 300:
                raise ValueError(f"status {response.status}")
            found = json.loads(await response.read())
        if not isinstance(found, dict):
            raise ValueError(f"{url} gave no JSON object")
        return found

    def _unreachable(self) -> RequestError:
        return RequestError(
            "The identity provider cannot be reached, so the token cannot be checked. Try again.",
            code="identity_unavailable",
            status=503,
            headers={"retry-after": str(math.ceil(self._settings.agent_oidc_cooldown_seconds))},
        )


def _claim(claims: object, path: str) -> object:
    """The claim at a dotted path. A name may hold dots itself, as in `resource_access.my.app.roles`."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    inner = (_claim(claims[name], path[len(name) + 1 :]) for name in claims if path.startswith(f"{name}."))
    return next((found for found in inner if found is not None), None)
