"""Checks the store, its schema, and whether the keys open its credentials. It changes nothing."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, func, select, text

from orchestrator.accounts.keyring import Keyring, Unreadable
from orchestrator.app.accounts import keyring_for
from orchestrator.cli.doctor.engines import report_work
from orchestrator.cli.doctor.findings import Finding, Findings, fault, note, ok, warning
from orchestrator.settings.accounts import AccountSettings
from orchestrator.settings.core import CoreSettings
from orchestrator.store.account_tables import credentials
from orchestrator.store.database import Database, database_url
from orchestrator.store.introspection import explained, known_revisions, name_of, revision_of
from orchestrator.store.stats import read_stats
from orchestrator.wording import counted

REMEDY = "Check that the database is up, and AGENT_DATABASE_URL."
_KEY_ID_CHARS = 12


async def check_store(core: CoreSettings) -> Findings:
    url, known = database_url(core), known_revisions()
    name, head = name_of(url), known[0]
    if url.drivername == "sqlite" and not Path(url.database or "").exists():
        yield note(f"{name} does not exist yet. `serve` creates it.")
        return
    with explained(f"Cannot use {name}", REMEDY), closing(Database(url)) as database:
        revision = await database.read(revision_of)
        if not database.is_sqlite and await database.read(_is_read_only):
            yield fault(f"{name} is read-only.", "Point AGENT_DATABASE_URL at the primary.")
        elif revision is None:
            yield ok(f"{name} answers, and is empty. `serve` creates the tables.")
        elif revision in known[1:]:
            behind = f"{name} is at revision {revision}, and this release needs {head}."
            yield warning(behind, "Run `orchestrator db migrate`, or start `serve`, which does so.")
        else:
            later = "" if revision == head else ", from a later release"
            yield ok(f"{name} is at revision {revision}{later}.")
        if revision is None or revision in known[1:]:
            return
        for finding in report_work(core, await database.read(read_stats)):
            yield finding
        keyring = keyring_for(core, AccountSettings.load())
        for finding in await database.read(lambda connection: [*_check_keys(connection, keyring)]):
            yield finding


def _is_read_only(connection: Connection) -> bool:
    return bool(connection.scalar(text("SHOW transaction_read_only")) == "on")


def _check_keys(connection: Connection, keyring: Keyring) -> Iterator[Finding]:
    """Try to open one credential for each key that has sealed any."""
    key_id = func.substr(credentials.c.sealed, 1, _KEY_ID_CHARS).label("key_id")
    by_key = connection.execute(select(key_id, func.count()).group_by("key_id")).all()
    lost = 0
    for prefix, number in by_key:
        row = connection.execute(select(credentials).where(key_id == prefix).limit(1)).first()
        try:
            if row:
                keyring.open(row.sealed, credentials.name, row.owner, row.provider)
        except Unreadable:
            lost += number
    if lost:
        remedy = "Set IDENTITY_LINK_ENCRYPTION_KEY to their key, or add it to IDENTITY_LINK_DECRYPTION_KEYS."
        yield fault(f"No key here opens {counted(lost, 'linked account')}.", remedy, "keys")
    elif by_key and not keyring.can_seal:
        remedy = "Set IDENTITY_LINK_ENCRYPTION_KEY to the contents of the data folder's link-encryption key."
        yield fault("Accounts are linked, but there is no key to encrypt with.", remedy, "keys")
