"""Reads the audit log and the usage counts for those who may, and records what operators do."""

from dataclasses import dataclass, field
from datetime import date

from engines.loop.values import Caller, Json
from orchestrator.audit import overview
from orchestrator.audit.search import AuditReader
from orchestrator.errors import Forbidden
from orchestrator.store import audit, usage
from orchestrator.store.audit import AuditEntry
from orchestrator.store.database import Database
from orchestrator.store.overview import Tally

__all__ = ["Audit", "AuditEntry"]


@dataclass(frozen=True)
class Audit:
    _database: Database
    _role: str
    _tallies: dict[date, Tally] = field(default_factory=dict)

    async def record(
        self,
        action: str,
        outcome: str,
        subject: str,
        by: Caller,
        key: str | None = None,
        turn_id: str | None = None,
        detail: Json | None = None,
    ) -> None:
        """Record what an operator did to a subject's data, or to the conversation with the id `key`."""
        owner = Caller(subject)
        await self._database.write(
            audit.record, action, outcome, owner, by=by, conversation_id=key, turn_id=turn_id, detail=detail
        )

    def reader(self, caller: Caller) -> AuditReader:
        self._require_operator(caller, "read the audit log")
        return AuditReader(self._database, caller)

    async def overview(self, caller: Caller, days: int) -> overview.Overview:
        self._require_operator(caller, "see the overview")
        return await overview.gather(self._database, days, self._tallies)

    async def daily_usage(
        self, caller: Caller, subject: str | None, since: date, until: date, after: str | None, limit: int
    ) -> list[usage.DailyUsage]:
        """A page of usage. `after` is `<day>/<subject>` of the last row of the page before."""
        day, _, name = (after or "").partition("/")
        subject, start = self._visible(caller, subject), (day, name) if day else None
        return await self._database.read(usage.days, subject, since, until, start, limit)

    async def usage_report(self, caller: Caller, since: date, max_subjects: int) -> usage.UsageReport:
        return await self._database.read(usage.report, self._visible(caller, None), since, max_subjects)

    def _require_operator(self, caller: Caller, deed: str) -> None:
        if self._role not in caller.roles:
            raise Forbidden(f"Only a caller with the role {self._role} may {deed}.")

    def _visible(self, caller: Caller, subject: str | None) -> str | None:
        if self._role in caller.roles:
            return subject
        if subject not in (None, caller.subject):
            raise Forbidden(f"Only a caller with the role {self._role} may read another subject's usage.")
        return caller.subject
