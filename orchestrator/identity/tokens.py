"""Verifies a JWT, and says in our own words what is wrong with a bad one."""

from typing import Any

import jwt

from engines import clock
from engines.loop.values import Json
from orchestrator.errors import Unauthenticated

CLOCK_SKEW_SECONDS = 60
_FAULTS: dict[type[jwt.PyJWTError], str] = {
    jwt.ExpiredSignatureError: "has expired",
    jwt.ImmatureSignatureError: "is not valid yet",
    jwt.InvalidAudienceError: "is for another audience",
    jwt.InvalidIssuerError: "is from another issuer",
    jwt.InvalidAlgorithmError: "is not signed with an accepted algorithm",
}


class BadSignature(Unauthenticated):
    """The signature does not match this key. Another key may yet fit."""


def verified(what: str, token: str, key: jwt.PyJWK | str, algorithm: str, **expected: Any) -> Json:
    """The claims of a valid token. `expected` may name its `issuer` and `audience`."""
    try:
        claims = jwt.decode(
            token, key, [algorithm], {"require": ["exp"]}, leeway=CLOCK_SKEW_SECONDS, **expected
        )
        # The leeway is for an issuer whose clock runs ahead of ours. It does not lengthen a token's life.
        if int(claims["exp"]) <= clock.now():
            raise jwt.ExpiredSignatureError
    except jwt.InvalidSignatureError:
        raise BadSignature(f"{what} has a wrong signature.") from None
    except jwt.MissingRequiredClaimError as error:
        raise Unauthenticated(f"{what} has no `{error.claim}`.") from None
    except jwt.PyJWTError as error:
        raise Unauthenticated(f"{what} {_FAULTS.get(type(error), 'is not a well-formed JWT')}.") from None
    return claims
