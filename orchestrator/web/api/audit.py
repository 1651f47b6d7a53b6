"""`/audit` and `/usage`, and with them the other routes for oversight."""

from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette.types import Receive, Scope, Send

from engines import clock
from engines.loop.cron import zone_named
from engines.ports import StoreUnavailable
from orchestrator.audit.search import AuditReader
from orchestrator.audit.service import AuditEntry
from orchestrator.conversations.views import TotalUsageView
from orchestrator.web.api import prompts
from orchestrator.web.context import ApiContext, CurrentCaller

# PostgreSQL can compare no text that holds a NUL.
Name = Annotated[str | None, Field(pattern=r"^[^\x00]*$")]
MAX_SEARCH_CHARS = 256
Words = Annotated[Name, Field(max_length=MAX_SEARCH_CHARS)]


def _zone(name: str) -> str:
    try:
        return zone_named(name).key
    except ValueError:
        raise ValueError("There is no such zone. Write one such as Europe/Paris") from None


class Paged(BaseModel):
    # A misspelt filter must not pass for one that matched everything.
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(100, ge=1, le=1000)


class AuditFilters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    q: Words = Field(None, description="Any id, a tool, a person, or words in an approval's arguments.")
    person: Words = Field(None, description="A subject or a sender, or part of a name or an e-mail address.")
    action: Name = None
    outcome: Name = None
    name: Name = None
    subject: Name = None
    actor: Name = None
    conversation_id: Name = None
    turn_id: Name = None
    since: datetime | None = None
    until: datetime | None = None
    first_day: date | None = None
    last_day: date | None = None
    time_zone: Annotated[str, AfterValidator(_zone)] | None = Field(
        None, description="The days' zone, if not UTC."
    )

    def filters(self) -> dict[str, Any]:
        """The store's filters, in which the days are times. Of two limits, the narrower holds."""
        given = self.model_dump(exclude={"limit", "first_day", "last_day", "time_zone"})
        zone = zone_named(self.time_zone) if self.time_zone else UTC
        # Where the clocks go back at midnight, a day's last hour comes twice.
        ends = (
            ("since", self.first_day, time.min, max),
            ("until", self.last_day, time.max.replace(fold=1), min),
        )
        for name, day, hour, narrower in ends:
            limits = filter(None, (given[name], datetime.combine(day, hour, zone) if day else None))
            given[name] = narrower((each.replace(tzinfo=each.tzinfo or UTC) for each in limits), default=None)
        return given


class AuditQuery(AuditFilters, Paged):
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


class CsvFile(StreamingResponse):
    media_type = "text/csv"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The store has logged it. The server breaks off a response that is left unfinished.
        with suppress(StoreUnavailable):
            await super().__call__(scope, receive, send)


async def exported(reader: AuditReader, query: AuditFilters) -> CsvFile:
    name = f"audit-{clock.as_datetime():%Y%m%dT%H%M%SZ}.csv"
    headers = {"content-disposition": f'attachment; filename="{name}"', "cache-control": "no-store"}
    return CsvFile(await reader.export(query.filters()), headers=headers)


def router(api: ApiContext) -> APIRouter:
    routes = APIRouter(tags=["oversight"])

    @routes.get("/audit")
    async def read_audit_log(caller: CurrentCaller, query: Annotated[AuditQuery, Query()]) -> AuditPage:
        """The audit log, newest first, for operators. A time without a zone is in UTC."""
        found = await api.audit.reader(caller).page(query.limit, query.filters())
        return AuditPage(data=found.entries, has_more=found.has_more)

    @routes.get("/audit.csv", response_class=CsvFile)
    async def export_audit_log(caller: CurrentCaller, query: Annotated[AuditFilters, Query()]) -> CsvFile:
        """Every entry that the filters select, as CSV. The export is itself recorded."""
        return await exported(api.audit.reader(caller), query)

    @routes.get("/usage")
    async def read_usage(caller: CurrentCaller, query: Annotated[UsageQuery, Query()]) -> UsagePage:
        """Tokens and cost by UTC day and subject, oldest first. Only an operator sees others'."""
        limit, subject = query.limit, query.subject
        found = await api.audit.daily_usage(caller, subject, query.since, query.until, query.after, limit + 1)
        page = [DayOfUse.of(row.total, row.models, day=row.day, subject=row.subject) for row in found[:limit]]
        return UsagePage(data=page, has_more=len(found) > limit)

    routes.include_router(prompts.router(api))
    return routes
