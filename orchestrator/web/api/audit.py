"""`/audit` and `/usage`, and with them the other routes for oversight."""

from datetime import date, datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from orchestrator.audit.service import AuditEntry
from orchestrator.conversations.views import TotalUsageView
from orchestrator.web.api import prompts
from orchestrator.web.context import ApiContext, CurrentCaller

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

    @routes.get("/audit")
    async def read_audit_log(caller: CurrentCaller, query: Annotated[AuditQuery, Query()]) -> AuditPage:
        """The audit log, newest first, for operators. A time without a zone is in UTC."""
        found = await api.audit.entries(caller, query.limit + 1, **query.model_dump(exclude={"limit"}))
        return AuditPage(data=found[: query.limit], has_more=len(found) > query.limit)

    @routes.get("/usage")
    async def read_usage(caller: CurrentCaller, query: Annotated[UsageQuery, Query()]) -> UsagePage:
        """Tokens and cost by UTC day and subject, oldest first. Only an operator sees others'."""
        limit, subject = query.limit, query.subject
        found = await api.audit.daily_usage(caller, subject, query.since, query.until, query.after, limit + 1)
        page = [DayOfUse.of(row.total, row.models, day=row.day, subject=row.subject) for row in found[:limit]]
        return UsagePage(data=page, has_more=len(found) > limit)

    routes.include_router(prompts.router(api))
    return routes
