"""Resumes a call once all the accounts that it waits for are linked.

This asks what is so, not what has just happened. So it does not matter whether the link or the wait was
committed first, by which process, or whether that process then died.
"""

from sqlalchemy import Connection, case, delete, exists, insert, select
from sqlalchemy.sql import func

from engines.loop.turn import Turn
from engines.loop.values import Caller
from engines.loop.waits import Closing, Wait, WaitKind
from orchestrator.accounts.owners import person_of
from orchestrator.accounts.providers import GITHUB
from orchestrator.accounts.vault import Vault, is_proof, people_of
from orchestrator.conversations.service import Conversations
from orchestrator.store import waits
from orchestrator.store.account_tables import awaited_links, credentials
from orchestrator.store.database import Database
from orchestrator.store.journal import Journal
from orchestrator.store.polling import PollTimer

_github, _awaited = credentials.alias("github"), awaited_links.alias("awaited")
_PROVED = (
    select(_github.c.principal)
    .where(_github.c.owner == _awaited.c.person, _github.c.provider == GITHUB, is_proof(_github))
    .correlate(_awaited)
    .scalar_subquery()
)
# A sender's principal is the one that the wait names. A subject's can change while it waits.
_PRINCIPAL = case((_awaited.c.person.contains("/"), _awaited.c.owner), else_=_PROVED)
_WILL_DO = (credentials.c.provider == _awaited.c.provider) & credentials.c.wanted_scopes.is_(None)
_OWN = credentials.c.owner == func.coalesce(_awaited.c.person, _awaited.c.owner)
_SHARED = credentials.c.owner.in_(people_of(_PRINCIPAL).correlate(_awaited))
_LINKED = exists().where(_WILL_DO, _OWN) | exists().where(_WILL_DO, _SHARED)
_ANY = select(awaited_links.c.wait_id).limit(1)
_READY = select(_awaited.c.wait_id).group_by(_awaited.c.wait_id).having(func.count().filter(~_LINKED) == 0)
UNLINKED = select(_awaited.c.wait_id, _awaited.c.provider).where(~_LINKED)
"""Each open wait, with each provider for which our own store has no account."""


class AwaitedLinks(Journal):
    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def turn_committed(self, connection: Connection, turn: Turn) -> None:
        if turn.writes.ending is None:
            return
        rows = [
            {
                "wait_id": wait.id,
                "provider": link.provider,
                # A link to be made at the gateway has its name there, but one in our store will do too.
                "owner": link.owner if link.provider in self._vault.shared else person_of(wait.owner),
                "person": person_of(wait.owner) if link.provider in self._vault.shared else None,
            }
            for wait, _ in turn.progress.waits
            for link in wait.links
        ]
        if rows:
            connection.execute(insert(awaited_links), rows)
            self._vault.awaited_timer.expect()

    def wait_closed(
        self, connection: Connection, conversation_id: str, wait: Wait, closing: Closing, by: Caller | None
    ) -> None:
        if wait.kind is WaitKind.LINK:
            connection.execute(delete(awaited_links).where(awaited_links.c.wait_id == wait.id))


class Resumer:
    def __init__(self, database: Database, conversations: Conversations, timer: PollTimer) -> None:
        self._database = database
        self._conversations = conversations
        self._timer = timer

    async def poll(self) -> None:
        """Resume the waits that are ready, and sleep. This is one round of a background loop."""
        if await self._database.read(lambda connection: connection.scalar(_ANY)):
            self._timer.expect()
            await self.resume_ready()
        await self._timer.sleep()

    async def resume_ready(self) -> None:
        for ready in await self._database.read(_ready):
            # By nobody, so the turn runs as the wait's owner, with the roles that they had.
            await self._conversations.close_wait(ready, Closing.LINKED)


def _ready(connection: Connection) -> list[waits.StoredWait]:
    found = (waits.get(connection, wait_id) for wait_id in connection.execute(_READY).scalars().all())
    return sorted(filter(None, found), key=lambda each: each.created_at)
