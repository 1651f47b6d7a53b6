"""Keeps a browser's tokens. The store has them encrypted, and only the browser's cookie has the key."""

import asyncio
import base64
import hmac
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from cryptography.fernet import Fernet

from engines import clock
from engines.loop.values import Caller
from orchestrator.errors import Unauthenticated
from orchestrator.identity.resolver import IssuerUnavailable, Resolver
from orchestrator.keys import digest_of
from orchestrator.store import sign_ins
from orchestrator.store.codec import Codec
from orchestrator.store.database import Database

RENEWAL_SECONDS = 30
SHORT_PAUSE_SECONDS = 2
"""A request waits out a back-off that is no longer than this."""


@dataclass(frozen=True, slots=True, repr=False)
class Tokens:
    bearer: str
    refresh: str | None = None
    renew_at: float | None = None
    failures: int = 0
    """The renewals that have failed in a row. The next is not tried before `retry_at`."""
    retry_at: float = 0


_TOKENS = Codec[Tokens](Tokens)


def new_secret() -> str:
    return secrets.token_urlsafe(32)


@dataclass(frozen=True)
class SignIns:
    _database: Database
    identity: Resolver
    seconds: float
    renew: Callable[[Tokens], Awaitable[Tokens]] | None

    async def open(self, tokens: Tokens) -> str:
        """Sign a browser in, and give the secret for its cookie."""
        caller, secret = await self._resolve(tokens), new_secret()
        await self._database.write(
            sign_ins.add, digest_of(secret), caller.subject, _seal(secret, tokens), clock.now() + self.seconds
        )
        return secret

    async def close(self, secret: str) -> None:
        await self._database.write(sign_ins.remove, digest_of(secret))

    async def caller(self, secret: str) -> Caller:
        digest, first = digest_of(secret), None
        give_up_at = clock.now() + RENEWAL_SECONDS + SHORT_PAUSE_SECONDS
        while sealed := await self._database.read(sign_ins.sealed, digest):
            tokens, now = _TOKENS.load(_cipher(secret).decrypt(sealed).decode()), clock.now()
            first = first or tokens
            # Tokens that were renewed during this request will do, however soon they are due again.
            if tokens.renew_at is None or tokens.renew_at > now or tokens.renew_at != first.renew_at:
                return await self._resolve(tokens)
            pause = tokens.retry_at - now
            if pause > SHORT_PAUSE_SECONDS or tokens.failures > first.failures or now > give_up_at:
                raise IssuerUnavailable(pause)
            # An issuer that sees a refresh token twice takes it for stolen.
            if pause <= 0 and await self._database.write(
                sign_ins.claim_renewal, digest, sealed, RENEWAL_SECONDS
            ):
                # Shielded, because a closed tab must not lose a refresh token that has been replaced.
                await asyncio.shield(self._renew(secret, tokens))
                continue
            await asyncio.sleep(0.1)
        raise Unauthenticated("Your sign-in has ended.")

    async def _renew(self, secret: str, tokens: Tokens) -> None:
        try:
            if self.renew is None:
                raise Unauthenticated("Your sign-in has ended.")
            tokens = await self.renew(tokens)
        except Unauthenticated:
            await self.close(secret)
            raise
        finally:
            await self._database.write_with_retry(
                sign_ins.end_renewal, digest_of(secret), _seal(secret, tokens)
            )

    async def _resolve(self, tokens: Tokens) -> Caller:
        return await self.identity.resolve({"authorization": f"Bearer {tokens.bearer}"})


def _cipher(secret: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hmac.digest(secret.encode(), b"tokens", "sha256")))


def _seal(secret: str, tokens: Tokens) -> str:
    return _cipher(secret).encrypt(_TOKENS.dump(tokens).encode()).decode()
