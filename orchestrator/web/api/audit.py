"""`/audit` and `/usage`."""

from dataclasses import asdict
from datetime import UTC, date, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from engines.loop.values import Json, Usage
from orchestrator.conversations.views import TotalUsageView
from orchestrator.errors import Forbidden
from orchestrator.store import audit, usage
from orchestrator.web.context import ApiContext

# PostgreSQL can compare no text that holds a NUL.
Name = Annotated[str | None, Field(pattern=r"^[^\x00]*$")]


class Paged(BaseModel):
    # A misspelt filter must not pass for one that matched everything.
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(100, ge=1, le=1000)


class AuditQuery(Paged):
    action: Name = None
    outcome: Name = None
    name: Name = None
    subject: Name = None
    actor: Name = None
    conversation_id: Name = None
    turn_id: Name = None
    since: datetime | None = None
    until: datetime | None = None
    after: int | None = Field(None, ge=0, lt=2**63, description="The last id of the page before.")


class AuditEntry(BaseModel):
    id: int
    at: datetime
    action: str
    outcome: str
    name: str | None
    subject: str
    sender: str | None
    actor: str | None
    actor_sender: str | None
    conversation_id: str | None
    turn_id: str | None
    detail: Json


class AuditPage(BaseModel):
    data: list[AuditEntry]
    has_more: bool


class UsageQuery(Paged):
    subject: Name = None
    since: date = date.min
    until: date = date.max
    after: str | None = Field(
        None, pattern=r"^\d{4}-\d\d-\d\d/[^\x00]+$", description="`<day>/<subject>` of the last row before."
    )


class DayOfUse(TotalUsageView):
    day: date
    subject: str


class UsagePage(BaseModel):
    data: list[DayOfUse]
    has_more: bool


def router(api: ApiContext) -> APIRouter:
    routes = APIRouter(tags=["oversight"])
    database, operator = api.conversations.database, api.settings.agent_operator_role

    @routes.get("/audit")
    async def read_audit_log(request: Request, query: Annotated[AuditQuery, Query()]) -> AuditPage:
        """For operators. Newest first; a time without a zone is in UTC."""
        if operator not in (await api.caller(request)).roles:
            raise Forbidden(f"Only a caller with the role {operator} may read the audit log.")
        names = query.model_dump(exclude={"since", "until", "after", "limit"})
        wanted = audit.Filter(**names, since=_seconds(query.since), until=_seconds(query.until))
        found = await database.read(audit.entries, wanted, query.after, query.limit + 1)
        page = [AuditEntry(**asdict(entry)) for entry in found[: query.limit]]
        return AuditPage(data=page, has_more=len(found) > query.limit)

    @routes.get("/usage")
    async def read_usage(request: Request, query: Annotated[UsageQuery, Query()]) -> UsagePage:
        """Tokens and cost by UTC day and subject, oldest first. Only an operator sees others'."""
        caller, subject = await api.caller(request), query.subject
        if operator not in caller.roles:
            if subject not in (None, caller.subject):
                raise Forbidden(f"Only a caller with the role {operator} may read another subject's usage.")
            subject = caller.subject
        day, _, name = (query.after or "").partition("/")
        after = (day, name) if day else None
        found = await database.read(usage.days, subject, query.since, query.until, after, query.limit + 1)
        page = [
            DayOfUse.of(
                sum((m.usage for m in row.models), Usage()), row.models, day=row.day, subject=row.subject
            )
            for row in found[: query.limit]
        ]
        return UsagePage(data=page, has_more=len(found) > query.limit)

    return routes


def _seconds(moment: datetime | None) -> float | None:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None
