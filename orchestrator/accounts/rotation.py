"""Seals everything anew under the current key, while the service runs."""

from dataclasses import dataclass

from sqlalchemy import Connection, Table, select, tuple_, update

from orchestrator.accounts.keyring import Keyring, Unreadable
from orchestrator.store.account_tables import credentials, link_flows, oauth_clients, run_secrets
from orchestrator.store.database import Database

BATCH = 200


@dataclass
class Rotated:
    resealed: int = 0
    unreadable: int = 0


async def rotate(database: Database, keyring: Keyring) -> Rotated:
    """Re-encrypt everything, after replacing a generated key. It is safe to repeat."""
    if keyring.generates:
        keyring.generate()
    rotated = Rotated()
    for table in (credentials, link_flows, oauth_clients, run_secrets):
        after: tuple[str, ...] | None = ("",) * len(table.primary_key)
        while after:
            after, resealed, unreadable = await database.write(_reseal, keyring, table, after)
            rotated.resealed += resealed
            rotated.unreadable += unreadable
    if not rotated.unreadable:
        keyring.forget_old_files()
    return rotated


def _reseal(
    connection: Connection, keyring: Keyring, table: Table, after: tuple[str, ...]
) -> tuple[tuple[str, ...] | None, int, int]:
    """Re-encrypt one batch of rows. Each value is sealed for its table's name and its row's key."""
    key = list(table.primary_key)
    stale = ~table.c.sealed.startswith(keyring.current_prefix()), tuple_(*key) > after
    rows = connection.execute(select(table.c.sealed, *key).where(*stale).order_by(*key).limit(BATCH)).all()
    resealed = unreadable = 0
    for old, *names in rows:
        try:
            new = keyring.seal(keyring.open(old, table.name, *names), table.name, *names)
        except Unreadable:
            unreadable += 1
            continue
        # Unless the service has written a newer value in the meantime.
        same = tuple_(*key) == tuple(names), table.c.sealed == old
        resealed += connection.execute(update(table).where(*same).values(sealed=new)).rowcount
    return tuple(rows[-1][1:]) if rows else None, resealed, unreadable
