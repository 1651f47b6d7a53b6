"""Takes up the credentials that 0.1.0 wrote, also beside us in a rolling deploy.

That release kept a shared account under a principal's name, even if only a pasted token had given the name.
Each such account goes back to whoever linked it, and is shared again only if their principal is proved.
"""

from contextlib import suppress

from sqlalchemy import Connection, select, tuple_

from engines.loop.gate import Link
from engines.loop.values import Caller
from orchestrator.accounts.keyring import Unreadable
from orchestrator.accounts.owners import PRINCIPAL, person_of, principal_of
from orchestrator.accounts.providers import GITHUB
from orchestrator.accounts.vault import Credential, Vault, credentials_where
from orchestrator.store.account_tables import credentials
from orchestrator.store.audit_tables import audit
from orchestrator.store.database import Database, take_time

BATCH = 50
AUDITED_WITHIN_SECONDS = 60


async def upgrade_credentials(database: Database, vault: Vault) -> None:
    after = ("", "")
    while batch := await database.read(_next_batch, after):
        await database.write(_upgrade, vault, batch)
        after = batch[-1].owner, batch[-1].provider


def _next_batch(connection: Connection, after: tuple[str, str]) -> list[Credential]:
    key = credentials.c.owner, credentials.c.provider
    old = select(credentials).where(credentials.c.principal.is_(None), tuple_(*key) > after)
    return credentials_where(connection, old.order_by(*key).limit(BATCH))


def _upgrade(connection: Connection, vault: Vault, batch: list[Credential]) -> None:
    for credential in batch:
        # It is tried again, by when the operator may have added its key.
        with suppress(Unreadable):
            if credential.owner.startswith(PRINCIPAL) and (owner := _linker(connection, vault, credential)):
                vault.move(connection, credential, owner)
            else:
                vault.record_principal(connection, credential)


def _linker(connection: Connection, vault: Vault, credential: Credential) -> str | None:
    """The name of whoever linked an account: its subject, or a sender behind that subject.

    If nothing says which, it stays under a principal's name, and `Vault` decides by the caller's role.
    """
    # A gateway can have millions of entries in the audit log, and a time-out here would stop every start.
    take_time(connection)
    subject, login, at = credential.subject, credential.owner.removeprefix(PRINCIPAL), credential.linked_at
    entries = select(audit.c.sender).where(audit.c.subject == subject).limit(1)
    by_sender = audit.c.sender == login
    the_link = entries.where(
        audit.c.action == "link",
        audit.c.outcome == "linked",
        audit.c.name == credential.provider,
        audit.c.at.between(at, at + AUDITED_WITHIN_SECONDS),
        by_sender | audit.c.sender.is_(None),
    )
    if entry := connection.execute(the_link.order_by(audit.c.at)).first():
        return person_of(Caller(subject, sender=entry.sender))
    # That entry has been pruned.
    person = person_of(Caller(subject))
    github = vault.get(connection, Link(GITHUB, person))
    if github and github.login and principal_of(github.login) == credential.owner:
        # With a pasted token, a gateway's account cannot be told from its sender's. No login has a space.
        return person if vault.token(github).granted else f"{PRINCIPAL} {person}"
    has_called = connection.execute(entries.where(by_sender)).first()
    return person_of(Caller(subject, sender=login)) if has_called else None
