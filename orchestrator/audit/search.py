"""Searches and exports the audit log for operators, and records that they did."""

import asyncio
import csv
import io
import json
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from engines.loop.values import Caller, Json
from engines.loop.waits import Wait
from orchestrator.store import audit, audit_search, people
from orchestrator.store.audit import AuditEntry
from orchestrator.store.audit_search import EntryLocation, Search
from orchestrator.store.database import Database
from orchestrator.store.people import Person

EXPORT_BATCH = 1000
COLUMNS = (
    *("id", "at", "action", "outcome", "name"),
    *("subject", "subject_name", "subject_email", "sender"),
    *("actor", "actor_name", "actor_email", "actor_sender"),
    *("conversation_id", "turn_id", "detail"),
)
# Where a spreadsheet would see a formula begin. In many countries, it starts a cell at any semicolon.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
# It would round a long subject, and take 1-2 for a date. A real apostrophe is doubled.
_NOT_TEXT = re.compile(r"\d[\d\s.,:/%eE+-]*\Z|(?i:true|false)\Z|'")


@dataclass(frozen=True, slots=True)
class AuditResults:
    entries: list[AuditEntry]
    has_more: bool
    approvals: dict[str, Wait]
    """The approvals among them that were found by their arguments, by run id."""


@dataclass(frozen=True)
class AuditReader:
    """The log, as one operator reads it."""

    _database: Database
    _operator: Caller

    async def page(self, limit: int, filters: dict[str, Any]) -> AuditResults:
        search, entries = await self._database.read(audit_search.plan, **filters), list[AuditEntry]()
        async for batch in self._batches(search, limit + 1):
            entries += batch
            if len(entries) > limit:
                break
        run_ids = {each.detail.get("run_id") for each in entries[:limit]}
        approvals = {key: wait for key, wait in search.approvals.items() if key in run_ids}
        if search.reads_arguments:
            # Even finding nothing tells the operator something of what people asked for.
            await self._record("searched", {"wait_ids": [wait.id for wait in approvals.values()]})
        return AuditResults(entries[:limit], len(entries) > limit, approvals)

    async def places(self, entries: Sequence[AuditEntry]) -> dict[int, EntryLocation]:
        return await self._database.read(audit_search.places, entries)

    async def export(self, filters: dict[str, Any]) -> AsyncIterator[bytes]:
        """Record an export, and give its CSV. A refusal is raised here, before the first byte."""
        search = await self._database.read(audit_search.plan, **filters)
        given = {name: value for name, value in filters.items() if value is not None}
        times = {name: value.isoformat() for name, value in given.items() if isinstance(value, datetime)}
        # What was typed may be someone's name, which would outlive their erasure here.
        await self._record("exported", {"filters": sorted(given), **times})
        return self._lines(search)

    async def _lines(self, search: Search) -> AsyncIterator[bytes]:
        # Without the mark, Excel does not read UTF-8.
        yield "\ufeff".encode() + _csv([COLUMNS])
        async for batch in self._batches(search, EXPORT_BATCH):
            subjects = {who for each in batch for who in (each.subject, each.actor) if who}
            names = await self._database.read(people.names, subjects)
            yield await asyncio.to_thread(_csv, (_row(each, names) for each in batch))

    async def _batches(self, search: Search, size: int) -> AsyncIterator[list[AuditEntry]]:
        before = search.ids.stop
        while before > search.ids.start:
            batch, before = await self._database.read(audit_search.stretch, search, before, size)
            if batch:
                yield batch
            # Not sooner, since most pages are full by now.
            if search.times and len(batch) < size:
                search = await self._database.read(audit_search.narrowed, search)
                before = min(before, search.ids.stop)

    async def _record(self, outcome: str, detail: Json) -> None:
        who = self._operator
        await self._database.write(audit.record, "audit", outcome, who, by=who, detail=detail)


def _row(entry: AuditEntry, names: dict[str, Person]) -> list[object]:
    owner, actor = names.get(entry.subject, Person()), names.get(entry.actor or "", Person())
    texts = (
        *(entry.action, entry.outcome, entry.name),
        *(entry.subject, owner.name, owner.email, entry.sender),
        *(entry.actor, actor.name, actor.email, entry.actor_sender),
        *(entry.conversation_id, entry.turn_id, json.dumps(entry.detail, ensure_ascii=False)),
    )
    return [entry.id, f"{entry.at:%Y-%m-%dT%H:%M:%S.%fZ}", *(as_text(each) if each else "" for each in texts)]


def as_text(cell: str) -> str:
    """A cell that a spreadsheet will neither run nor convert."""
    return "'" * bool(_NOT_TEXT.match(cell)) + _FORMULA.sub("'", cell)


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")
