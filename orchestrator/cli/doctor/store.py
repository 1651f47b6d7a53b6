"""Checks the store, its schema and its keys, and reports what each engine has in flight."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, func, select, text

from engines import clock
from orchestrator.accounts.keyring import Keyring, Unreadable
from orchestrator.app.accounts import keyring_for
from orchestrator.cli.doctor.findings import Finding, Findings, fault, note, ok, warning
from orchestrator.settings.accounts import AccountSettings
from orchestrator.settings.core import CoreSettings
from orchestrator.store.account_tables import credentials
from orchestrator.store.database import Database, database_url
from orchestrator.store.graphs.tables import checkpoints, items
from orchestrator.store.introspection import explained, name_of
from orchestrator.store.schema import known_revisions, revision_of
from orchestrator.store.stats import StoreStats, read_stats
from orchestrator.wording import counted

REMEDY = "Check that the database is up, and AGENT_DATABASE_URL."
_KEY_ID_CHARS = 12
ENGINES_TOPIC = "engines"
UNCLAIMED_SECONDS = 30
_note = partial(note, topic=ENGINES_TOPIC)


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
        if graphs := await database.read(report_graphs):
            yield graphs
        keyring = keyring_for(core, AccountSettings.load())
        for finding in await database.read(lambda connection: [*_check_keys(connection, keyring)]):
            yield finding


def _is_read_only(connection: Connection) -> bool:
    return bool(connection.scalar(text("SHOW transaction_read_only")) == "on")


def report_graphs(connection: Connection) -> Finding | None:
    """Say how much users' graphs keep, if they keep anything."""
    distinct = select(checkpoints.c.conversation_id, checkpoints.c.agent).distinct().subquery()
    threads, kept = (
        connection.scalar(select(func.count()).select_from(each)) or 0 for each in (distinct, items)
    )
    if not (threads or kept):
        return None
    return note(f"Graphs keep {counted(threads, 'thread')}, and {counted(kept, 'item')} in their store.")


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


def report_work(core: CoreSettings, stats: StoreStats) -> Iterator[Finding]:
    for engine in ("langgraph", "temporal"):
        turns = counted(stats.in_flight.get(engine, 0), "turn")
        conversations = counted(stats.conversations.get(engine, 0), "open conversation")
        yield _note(f"{engine} has {turns} in flight, and {conversations}.")
    kinds = ", ".join(f"{kind}: {number}" for kind, number in sorted(stats.waits.items()))
    waits = counted(sum(stats.waits.values()), "open wait") + (f" ({kinds})" if kinds else "")
    queued, runs = counted(stats.queued, "queued turn"), counted(stats.runs, "unfinished run")
    yield _note(f"The store has {queued}, {runs} and {waits}.")
    if stats.unclaimed_since and (waited := clock.now() - stats.unclaimed_since) > UNCLAIMED_SECONDS:
        needs = "a worker, Temporal and `serve` are" if core.agent_engine == "temporal" else "`serve` is"
        stuck = f"A turn has waited {waited:.0f} s for an engine to begin it."
        yield warning(stuck, f"Check that {needs} running.", ENGINES_TOPIC)
    if core.uses_temporal or "temporal" in (*stats.in_flight, *stats.conversations):
        yield _can_temporal_go(core, stats)


def _can_temporal_go(core: CoreSettings, stats: StoreStats) -> Finding:
    if core.agent_engine == "temporal":
        return _note("Temporal must stay on: AGENT_ENGINE is temporal.")
    if left := stats.in_flight.get("temporal"):
        return _note(
            f"Temporal must stay on for its {counted(left, 'turn')} in flight. If it is gone, langgraph "
            f"takes over after {core.agent_handover_seconds:g} s."
        )
    # Other conversations that still name Temporal are resting, and langgraph adopts each when it is due.
    if stats.latest_engine == "temporal":
        return _note(
            "Temporal must stay on: the latest turn went to it. Restart every `serve` with "
            "AGENT_ENGINE=langgraph. If that is done, this clears with the next turn."
        )
    return ok("Temporal can be turned off once every `serve` is on langgraph.", topic=ENGINES_TOPIC)
