"""An OpenID provider: its metadata, its keys as they rotate, and the callers that its tokens name."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress

import jwt

from engines.background import Outage
from engines.loop.values import Caller, Json
from orchestrator.errors import Unauthenticated
from orchestrator.identity.documents import Document
from orchestrator.identity.people import Identity, person_in
from orchestrator.identity.resolver import IssuerUnavailable, is_name
from orchestrator.identity.tokens import BadSignature, verified
from orchestrator.settings.identity import IdentitySettings
from orchestrator.store.audit import ERASED

log = logging.getLogger(__name__)

# None of them is symmetric, so a public key can never serve as a shared secret.
ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
# A subject like these would own what belongs to an Open WebUI user, a webhook sender or an erased subject.
RESERVED = ("openwebui:", "github:", ERASED)
MAX_KEYS = 1000
OUTAGE_SECONDS = 86400
"""How long keys are trusted while the provider cannot be asked about them."""


class OidcProvider:
    def __init__(self, settings: IdentitySettings) -> None:
        assert settings.agent_oidc_issuer
        self.issuer = settings.agent_oidc_issuer
        self.scopes = settings.agent_oidc_scopes
        self._settings = settings
        self._metadata: Json | None = None
        self._keys: list[jwt.PyJWK] = []
        self._discovery = Document(settings.agent_oidc_cooldown_seconds)
        self._key_set = Document(settings.agent_oidc_cooldown_seconds)
        self._fetched_at = self._tried_at = -math.inf
        self._outdated = False
        """Whether the last attempt to fetch the keys failed."""
        self._fetching = asyncio.Lock()

    async def identify(self, token: str) -> Identity:
        claims = await self.verify(token, ours := self._settings.agent_oidc_audience)
        named = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
        source = " ".join(["oidc", *sorted(set(ours).intersection(named))])
        return Identity(self.caller_of(claims), source, person_in(claims))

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
            known = [key.key_id for key in self._trusted_keys()]
            # It may be signed by a new key that we have been unable to fetch.
            if not known or (self._outdated and header.get("kid") not in known):
                raise self._unreachable() from None
            raise

    def caller_of(self, claims: Json) -> Caller:
        settings, name = self._settings, self._settings.agent_oidc_subject_claim
        subject = _claim(claims, name)
        if not is_name(subject) or subject.startswith(RESERVED):
            raise Unauthenticated(f"The token's `{name}` is missing, or cannot be a subject.")
        if name == "email" and claims.get("email_verified", True) not in (True, "true"):
            raise Unauthenticated("The token's `email` is not verified, so it cannot be a subject.")
        claimed = _claim(claims, settings.agent_oidc_roles_claim)
        if isinstance(claimed, str):
            claimed = claimed.split()
        roles = tuple(filter(is_name, claimed)) if isinstance(claimed, list) else ()
        more = (settings.agent_oidc_roles_by_subject or {}).get(subject, ())
        return Caller(subject, tuple(dict.fromkeys((*(roles or settings.agent_oidc_default_roles), *more))))

    async def metadata(self) -> Json:
        """The discovery document. Raises `IssuerUnavailable`."""
        if self._metadata:
            return self._metadata
        try:
            async with self._fetching:
                return self._metadata or await self._discover()
        except Outage as cause:
            log.warning("Cannot discover %s (AGENT_OIDC_ISSUER): %s", self.issuer, cause)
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
                self._keys = await self._key_set.fetch(url, _signing_keys)
                self._fetched_at, self._outdated = time.monotonic(), False
            except Outage as cause:
                self._outdated = True
                raise Outage(f"Cannot fetch the keys of {self.issuer} (AGENT_OIDC_ISSUER): {cause}") from None
            finally:
                self._tried_at = time.monotonic()

    async def _discover(self) -> Json:
        url = f"{self.issuer.rstrip('/')}/.well-known/openid-configuration"
        self._metadata = await self._discovery.fetch(url, self._checked_metadata)
        return self._metadata

    def _checked_metadata(self, found: Json) -> Json:
        if found.get("issuer") != self.issuer:
            raise ValueError(f"the provider calls itself {found.get('issuer')!r}")
        if not isinstance(found.get("jwks_uri"), str):
            raise ValueError("its metadata has no jwks_uri")
        return found

    def _unreachable(self) -> IssuerUnavailable:
        cooldown = self._settings.agent_oidc_cooldown_seconds
        return IssuerUnavailable(max(cooldown, self._discovery.pause, self._key_set.pause))


def _signing_keys(found: Json) -> list[jwt.PyJWK]:
    if isinstance(listed := found.get("keys"), list) and len(listed) > MAX_KEYS:
        raise ValueError(f"it lists more than {MAX_KEYS} keys")
    return [key for key in jwt.PyJWKSet.from_dict(found).keys if key.public_key_use in (None, "sig")]


def _claim(claims: object, path: str) -> object:
    """The claim at a dotted path. A name may hold dots itself, as in `resource_access.my.app.roles`."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    inner = (_claim(claims[name], path[len(name) + 1 :]) for name in claims if path.startswith(f"{name}."))
    return next((found for found in inner if found is not None), None)
