"""From a request's headers to a caller, or a 401."""

import hashlib
from collections.abc import Mapping
from typing import Protocol

from engines.loop.values import Caller
from orchestrator.errors import Unauthenticated


class Resolver(Protocol):
    async def resolve(self, headers: Mapping[str, str]) -> Caller:
        """Header names are in lower case. Raises `Unauthenticated`."""


class StaticResolver:
    def __init__(self, identities: Mapping[str, Caller]) -> None:
        # Looked up by digest, so that the time a look-up takes says nothing of a token.
        self._callers = {_digest(token): caller for token, caller in identities.items()}

    async def resolve(self, headers: Mapping[str, str]) -> Caller:
        if (caller := self._callers.get(_digest(bearer_token(headers)))) is None:
            raise Unauthenticated("The bearer token is not known.")
        return caller


def bearer_token(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("Send a token in the header `Authorization: Bearer <token>`.")
    return token.strip()


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
