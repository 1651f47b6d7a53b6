"""The person behind a webhook, from the assertion that the gateway signs."""

import base64
import hmac
import logging
from dataclasses import dataclass, field

from pydantic import BaseModel, Field, ValidationError

from engines import clock
from engines.loop.values import Caller

log = logging.getLogger(__name__)

# An assertion lives 300 s; the rest is for a gateway whose clock runs ahead.
MAX_LIFETIME_SECONDS = 360


class _Claims(BaseModel):
    login: str = Field(pattern=r"^[!-~]{1,255}$")
    exp: float = Field(strict=True)


@dataclass(frozen=True)
class Senders:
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
            raise ValueError(f"the caller lacks the role {self.gateway_role}")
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
