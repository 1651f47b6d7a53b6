"""Records who authenticates, behind the request's back, and gives the pages their names."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from engines import background, clock
from engines.loop.values import Caller, Json
from engines.ports import StoreUnavailable
from orchestrator.store import people
from orchestrator.store.database import Database
from orchestrator.store.people import STATIC, Identity, Person, Sighting

__all__ = ["STATIC", "Identity", "People", "Person", "person_in"]

MAX_CHARS = 255
MAX_REMEMBERED = 10_000
WRITE_SECONDS = 60
"""How long a sighting that tells nothing new may wait to be written with others."""
ABSENCE_SECONDS = 3600
"""After this long, that someone is back is news."""
BATCH = 50


def person_in(claims: Json) -> Person:
    """The name and e-mail address among a token's claims."""
    name, given, family, login, email = (
        _text(claims.get(each))
        for each in ("name", "given_name", "family_name", "preferred_username", "email")
    )
    # Entra ID has the address in `preferred_username`, and Keycloak a login.
    name = name or _text(f"{given} {family}") or ("" if "@" in login else login)
    return Person(name, email or (login if "@" in login else ""))


def _text(claim: object) -> str:
    words = claim[:MAX_CHARS].split() if isinstance(claim, str) else ()
    return "".join(filter(str.isprintable, " ".join(words)))


class People:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._latest: dict[tuple[str, str | None, str], Sighting] = {}
        """Each person's last sighting with each kind of token, the oldest first."""
        self._unwritten: dict[Identity, float] = {}
        self._news: set[Identity] = set()
        self._wake = asyncio.Event()
        self._writing = asyncio.Lock()
        self._tasks = background.Tasks()
        self._writer: asyncio.Task[None] | None = None

    def saw(self, identity: Identity) -> None:
        """Note a sighting. News, such as a change of roles, is written at once. This never waits or fails."""
        if len(self._unwritten) >= MAX_REMEMBERED and identity not in self._unwritten:
            return
        key, now = (identity.caller.subject, identity.caller.sender, identity.source), clock.now()
        known, at = self._latest.pop(key, (None, 0.0))
        self._latest[key], self._unwritten[identity] = (identity, now), now
        if len(self._latest) > MAX_REMEMBERED:
            del self._latest[next(iter(self._latest))]
        if known != identity or now - at > ABSENCE_SECONDS or len(self._unwritten) > MAX_REMEMBERED / 2:
            self._news.add(identity)
            self._wake.set()
        if self._writer is None or self._writer.done():
            self._writer = self._tasks.start("people", self._keep_writing())

    async def confirm(self, caller: Caller) -> None:
        """Write the sighting of a request that is under way, and is about to rely on the record."""
        theirs = (each for each in reversed(self._latest.values()) if each[0].caller == caller)
        # They are here now, so this counts even just after their erasure.
        await self._database.write(people.record, [*islice(theirs, 1)], skew=0)

    async def flush(self) -> None:
        await self._write(self._unwritten)

    async def close(self) -> None:
        await self._tasks.cancel()
        with suppress(StoreUnavailable, TimeoutError):
            await asyncio.wait_for(self.flush(), 1)

    async def names(self, subjects: Iterable[str]) -> dict[str, Person]:
        return await self._database.read(people.names, set(subjects))

    async def _keep_writing(self) -> None:
        """Write until nothing is left, so that an idle process has no timer."""
        all_at = time.monotonic() + WRITE_SECONDS
        while self._unwritten:
            await background.sleep(all_at - time.monotonic(), self._wake)
            if is_due := time.monotonic() >= all_at:
                all_at = time.monotonic() + WRITE_SECONDS
            # The store has logged it. What is left is tried again with the next news, or in a minute.
            with suppress(StoreUnavailable):
                await self._write(self._unwritten if is_due else self._news)

    async def _write(self, these: Iterable[Identity]) -> None:
        async with self._writing:
            seen = [(each, self._unwritten[each]) for each in these]
            for start in range(0, len(seen), BATCH):
                await self._database.write(people.record, batch := seen[start : start + BATCH])
                for identity, at in batch:
                    if self._unwritten[identity] == at:
                        del self._unwritten[identity]
                        self._news.discard(identity)
