"""Share links, which show one conversation to whoever has them, until they expire or are revoked."""

from dataclasses import dataclass

from engines.loop.values import Caller
from orchestrator.errors import Forbidden, NotFound, RequestError
from orchestrator.keys import digest_of
from orchestrator.store import shares
from orchestrator.store.database import Database
from orchestrator.store.shares import Share


@dataclass(frozen=True)
class Shares:
    _database: Database
    max_seconds: float
    """The longest life of a link. With 0, sharing is off."""

    async def create(
        self, owner: Caller, conversation_id: str, seconds: float, seed: str
    ) -> tuple[str, Share]:
        """Make a link, unless this secret seed has one that works. Its secret is given, and not stored."""
        if not self.max_seconds:
            raise Forbidden("Sharing is turned off.")
        if not 0 < seconds <= self.max_seconds:
            raise RequestError(f"A link lasts more than 0 seconds, and at most {self.max_seconds:.0f}.")
        return await self._database.write(shares.add, conversation_id, seconds, seed, owner)

    async def get(self, secret: str) -> Share:
        if self.max_seconds and (share := await self._database.read(shares.get, digest_of(secret))):
            return share
        raise NotFound("This link has expired, or was revoked.")

    async def of(self, conversation_id: str) -> list[Share]:
        return await self._database.read(shares.of, conversation_id)

    async def revoke_all(self, owner: Caller, conversation_id: str) -> None:
        await self._database.write(shares.revoke_all, conversation_id, owner)
