"""Verifies a JWT, and says in our own words what is wrong with a bad one."""

from collections.abc import Sequence

import jwt

from engines import clock
from engines.loop.values import Json
from orchestrator.errors import Unauthenticated

CLOCK_SKEW_SECONDS = 60


class BadSignature(Unauthenticated):
    """Another key may yet fit."""


def verified(
    what: str,
    token: str,
    key: jwt.PyJWK | str,
    algorithm: str,
    *,
    issuer: str | None = None,
    audience: Sequence[str] | None = None,
) -> Json:
    try:
        claims = jwt.decode(
            token,
            key,
            [algorithm],
            options={"require": ["exp"]},
            issuer=issuer,
            audience=audience,
            leeway=CLOCK_SKEW_SECONDS,
        )
        # The leeway is for an issuer whose clock runs ahead of ours. It does not lengthen a token's life.
        if int(claims["exp"]) <= clock.now():
            raise jwt.ExpiredSignatureError
    except jwt.InvalidSignatureError:
        raise BadSignature(f"{what} has a wrong signature.") from None
    except jwt.PyJWTError as error:
        raise Unauthenticated(f"{what} {_fault(error)}.") from None
    return claims


def _fault(error: jwt.PyJWTError) -> str:
    match error:
        case jwt.ExpiredSignatureError():
            return "has expired"
        case jwt.ImmatureSignatureError():
            return "is not valid yet"
        case jwt.InvalidAudienceError():
            return "is for another audience"
        case jwt.InvalidIssuerError():
            return "is from another issuer"
        case jwt.InvalidAlgorithmError():
            return "is not signed with an accepted algorithm"
        case jwt.MissingRequiredClaimError():
            return f"has no `{error.claim}`"
    return "is not a well-formed JWT"
