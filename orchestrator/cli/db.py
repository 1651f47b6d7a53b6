"""The commands that maintain the store: `orchestrator db migrate`, `backup` and `copy`, and `rotate-key`."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.errors import OrchestratorError, SetupError
from orchestrator.wording import counted


def migrate() -> None:
    """Bring the store up to this release's schema. Safe while serving; `serve` also does it at start."""
    import asyncio
    from contextlib import closing

    from orchestrator.settings.core import CoreSettings
    from orchestrator.store import schema
    from orchestrator.store.database import Database, database_url
    from orchestrator.store.introspection import explained, name_of

    url, known = database_url(CoreSettings.load()), schema.known_revisions()
    with (
        explained(f"Cannot migrate {name_of(url)}", "Check AGENT_DATABASE_URL and AGENT_DATA_DIR."),
        closing(Database(url)) as database,
    ):
        before = asyncio.run(database.read(schema.revision_of))
        asyncio.run(schema.upgrade(database))
        if before is not None and before not in known[1:]:
            whose = "this release's" if before == known[0] else "a later release's, which this one can use"
            typer.echo(f"{name_of(url)} is at revision {before}, {whose}. Nothing to do.")
            return
    typer.echo(f"Migrated {name_of(url)} from {before or 'empty'} to revision {known[0]}.")


def backup(file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that does not exist.")]) -> None:
    """Write a snapshot of the SQLite store, and any generated keys. Safe while serving."""
    from orchestrator.settings.accounts import AccountSettings
    from orchestrator.settings.core import CoreSettings
    from orchestrator.store.backup import back_up
    from orchestrator.store.database import database_url
    from orchestrator.store.introspection import name_of

    settings, accounts = CoreSettings.load(), AccountSettings.load()
    url = database_url(settings)
    if url.drivername != "sqlite":
        raise SetupError(
            f"The store is {name_of(url)}, and this command backs up only SQLite. Use your provider's "
            'backups, or: pg_dump --format=custom --file=FILE "$AGENT_DATABASE_URL"\n'
            "Keep IDENTITY_LINK_ENCRYPTION_KEY too. To restore, stop the service and pg_restore into an "
            "empty database."
        )
    keys = back_up(url, settings.agent_data_dir, file)
    typer.echo(f"Backed up {name_of(url)} to {file} ({file.stat().st_size:,} bytes).")
    if keys:
        typer.echo(f"The generated keys are in {keys}. A restore needs them; keep them apart from the file.")
    if accounts.identity_link_encryption_key:
        typer.echo("A restore also needs IDENTITY_LINK_ENCRYPTION_KEY, which is not in the backup.")


def copy(
    target: Annotated[str, typer.Argument(metavar="URL", help="postgresql://… of an empty database.")],
) -> None:
    """Copy the whole SQLite store to PostgreSQL. Stop the service first."""
    from orchestrator.settings.accounts import AccountSettings
    from orchestrator.settings.core import CoreSettings
    from orchestrator.store.copying import copy_store
    from orchestrator.store.database import database_url, parse_url
    from orchestrator.store.introspection import name_of

    settings, accounts = CoreSettings.load(), AccountSettings.load()
    source = database_url(settings)
    if source.drivername != "sqlite":
        raise SetupError(
            "AGENT_DATABASE_URL names PostgreSQL, but it must name the SQLite store to copy from. Unset it "
            "for this command. To copy from PostgreSQL, use pg_dump."
        )
    if not target.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise SetupError("The target is not PostgreSQL. Write postgresql://user:password@host/name.")
    url = parse_url(target, "The target")
    rows = copy_store(source, url)
    typer.echo(
        f"Copied {counted(rows['conversations'], 'conversation')} to {name_of(url)}: "
        f"{counted(sum(rows.values()), 'row')} in {len(rows)} tables. The SQLite store is unchanged.\n"
        "Set AGENT_DATABASE_URL to the target, and start the service."
    )
    generated = sorted(settings.agent_data_dir.glob("link-encryption-*.key"), key=lambda f: f.stat().st_mtime)
    if generated and not accounts.identity_link_encryption_key:
        typer.echo(
            "No key is generated with PostgreSQL, so also set IDENTITY_LINK_ENCRYPTION_KEY to the contents "
            f"of {generated[-1]}. Linked accounts are encrypted with it."
        )


def rotate_key() -> None:
    """Encrypt every linked credential anew, under the current key. A generated key is replaced first."""
    import asyncio

    from orchestrator.app.accounts import rotate_key

    rotated = asyncio.run(rotate_key())
    typer.echo(f"Values encrypted anew: {rotated.resealed}.")
    if rotated.unreadable:
        raise OrchestratorError(
            f"Values that could not be read: {rotated.unreadable}. Add the key that encrypted them to "
            "IDENTITY_LINK_DECRYPTION_KEYS, and run this again."
        )
    typer.echo("No other key is needed any more.")
