"""Resolves a request's headers to a caller, or refuses it with 401."""

import base64
import hmac
import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeGuard

from pydantic import BaseModel, Field, ValidationError

from engines import clock
from engines.loop.values import Caller
from orchestrator.errors import RequestError, Unauthenticated
from orchestrator.identity.people import STATIC, Identity
from orchestrator.keys import digest_of

if TYPE_CHECKING:
    from orchestrator.identity.oidc import OidcProvider
    from orchestrator.identity.open_webui import OpenWebUiUsers

log = logging.getLogger(__name__)

MAX_NAME_CHARS = 255
# An assertion lives 300 s; the rest is for a gateway whose clock runs ahead.
MAX_LIFETIME_SECONDS = 360
OPEN_WEBUI = "openwebui"
_SENDER_HEADER = "x-gateway-user-assertion"


class IssuerUnavailable(RequestError):
    """The issuer is busy or down, which says nothing of whether a token is good."""

    status = 503
    code = "identity_unavailable"

    def __init__(self, retry_after: float = 0) -> None:
        seconds = max(math.ceil(retry_after), 1)
        text = f"The identity provider is busy or cannot be reached. Try again in {seconds} s."
        super().__init__(text, headers={"retry-after": str(seconds)})
        self.retry_after = retry_after


class _Claims(BaseModel):
    login: str = Field(pattern=r"^[!-~]{1,255}$")
    exp: float = Field(strict=True)


@dataclass(frozen=True)
class Senders:
    """Finds the person behind a webhook, from the assertion that the gateway signs."""

    secret: str = field(repr=False)
    gateway_role: str

    def sender(self, bearer: Caller, assertion: str) -> str | None:
        """The login that an assertion names, or None if the assertion is bad."""
        try:
            return self._login(bearer, assertion)
        except ValueError as error:
            log.warning("x-gateway-user-assertion is ignored: %s.", error)
            return None

    def _login(self, bearer: Caller, assertion: str) -> str:
        # Or whoever saw an assertion could use the sender's accounts with a token of their own.
        if self.gateway_role not in bearer.roles:
            raise ValueError(
                f"the caller lacks the role {self.gateway_role}, and is not in AGENT_GATEWAY_SUBJECTS"
            )
        payload, _, signature = assertion.encode().partition(b".")
        expected = base64.urlsafe_b64encode(hmac.digest(self.secret.encode(), payload, "sha256"))
        if not hmac.compare_digest(signature, expected.rstrip(b"=")):
            raise ValueError("its signature is wrong")
        try:
            claims = _Claims.model_validate_json(base64.urlsafe_b64decode(payload + b"=="))
        except ValidationError:
            raise ValueError("it lacks a `login` or an `exp`") from None
        if not 0 < claims.exp - clock.now() <= MAX_LIFETIME_SECONDS:
            raise ValueError("it has expired, or would live longer than 300 s")
        return claims.login.lower()


@dataclass(frozen=True)
class Gateways:
    """The subjects that have the gateway's role, whatever their tokens say."""

    subjects: frozenset[str] = frozenset()
    role: str = ""

    def with_role(self, caller: Caller) -> Caller:
        is_due = caller.subject in self.subjects and self.role not in caller.roles
        return replace(caller, roles=(*caller.roles, self.role)) if is_due else caller


class Resolver:
    def __init__(
        self,
        static: Mapping[str, Caller],
        oidc: "OidcProvider | None" = None,
        open_webui: "OpenWebUiUsers | None" = None,
        senders: Senders | None = None,
        gateways: Gateways | None = None,
    ) -> None:
        self._gateways = gateways or Gateways()
        static = {token: self._gateways.with_role(caller) for token, caller in static.items()}
        self._static_gateways = self._gateways.subjects & {caller.subject for caller in static.values()}
        # Looked up by digest, so that the time a look-up takes says nothing of a token.
        self._static = {digest_of(token): Identity(caller, STATIC) for token, caller in static.items()}
        self.static_callers = frozenset(static.values())
        self.oidc = oidc
        self._open_webui = open_webui
        self._senders = senders
        self.on_seen: Callable[[Identity], None] = lambda _: None
        """Told of each request that authenticates."""

    async def resolve(self, headers: Mapping[str, str]) -> Caller:
        """The caller, from lower-case headers. Raises `Unauthenticated`, or a 503 if the provider is down."""
        found = await self._identify(headers)
        if self._senders and found.source != OPEN_WEBUI and (assertion := headers.get(_SENDER_HEADER)):
            sender = self._senders.sender(found.caller, assertion)
            found = replace(found, caller=replace(found.caller, sender=sender))
        self.on_seen(found)
        return found.caller

    async def recheck(self, headers: Mapping[str, str]) -> Caller:
        """Resolve an open stream's token again. Its sender's assertion lasts minutes, and was checked."""
        return (await self._identify(headers)).caller

    async def _identify(self, headers: Mapping[str, str]) -> Identity:
        bearer = await self._bearer(bearer_token(headers))
        return self._forwarded_user(bearer.caller, headers.get("x-openwebui-user-jwt")) or bearer

    async def _bearer(self, token: str) -> Identity:
        known = self._static.get(digest_of(token))
        try:
            if self.oidc:
                return self._from_issuer(await self.oidc.identify(token))
        except RequestError:
            if known is None:
                raise
        if known is None:
            raise Unauthenticated("The bearer token is not known.")
        return known

    def _from_issuer(self, found: Identity) -> Identity:
        # Or a user who got that name at the issuer would have the gateway's conversations and accounts.
        if found.caller.subject in self._static_gateways:
            raise Unauthenticated("The token's subject is a gateway's, which has a static token.")
        return replace(found, caller=self._gateways.with_role(found.caller))

    def _forwarded_user(self, bearer: Caller, token: str | None) -> Identity | None:
        """The Open WebUI user, if any. An unverified one is refused, since all of them share the bearer."""
        users = self._open_webui
        if users and bearer.subject == users.bearer:
            if not token:
                raise Unauthenticated(
                    "This token is Open WebUI's, and needs X-OpenWebUI-User-Jwt beside it. Set "
                    "ENABLE_FORWARD_USER_INFO_HEADERS and FORWARD_USER_INFO_HEADER_JWT_SECRET in Open WebUI."
                )
            return users.identify(token)
        if token is None:
            return None
        raise Unauthenticated(
            "X-OpenWebUI-User-Jwt counts only beside the token of AGENT_OPENWEBUI_SUBJECT."
            if users
            else "X-OpenWebUI-User-Jwt cannot be checked until AGENT_OPENWEBUI_USER_JWT_SECRET is set."
        )


def bearer_token(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("Send a token in the header `Authorization: Bearer <token>`.")
    return token.strip()


def is_name(claim: object) -> TypeGuard[str]:
    """Whether a token's claim can be stored and shown as a subject or a role."""
    return isinstance(claim, str) and 0 < len(claim) <= MAX_NAME_CHARS and claim.isprintable()
