"""`/schedules`: make, list and delete the schedules that run as the caller."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from orchestrator.conversations.schedule_views import ScheduleView
from orchestrator.conversations.schedules import Schedules
from orchestrator.web.api.conversations import Limit
from orchestrator.web.context import ApiContext, CurrentCaller, JsonBody, SessionId, header_docs

_HEADERS = {"Idempotency-Key": "A repeat gives the first schedule. With another body, it gets 409."}


class NewSchedule(BaseModel):
    # A misspelt `time_zone` would otherwise fire at the wrong hour, for months.
    model_config = ConfigDict(extra="forbid")

    cron: str = Field(examples=["0 9 * * 1-5"])
    time_zone: str | None = Field(None, description="By default, the service's.")
    request: str
    session_id: SessionId | None = Field(None, description="By default, a conversation of its own.")


class ScheduleList(BaseModel):
    data: list[ScheduleView]
    has_more: bool


class DeletedSchedule(BaseModel):
    id: str
    deleted: bool = True


def router(api: ApiContext, schedules: Schedules) -> APIRouter:
    routes = APIRouter(tags=["schedules"])

    @routes.post("/schedules", status_code=201, openapi_extra=header_docs(_HEADERS))
    async def create_schedule(
        request: Request, caller: CurrentCaller, body: JsonBody[NewSchedule]
    ) -> ScheduleView:
        """Send `request` to a conversation at the times of `cron`, as the caller."""
        await api.people.confirm(caller)  # Or the schedule could find that its maker has not been seen.
        key = request.headers.get("idempotency-key")
        return await schedules.create(caller, body.cron, body.time_zone, body.request, body.session_id, key)

    @routes.get("/schedules")
    async def list_schedules(
        caller: CurrentCaller,
        limit: Limit = 100,
        after: str | None = None,
        everyones: Annotated[bool, Query(alias="all", description="For an operator: everyone's.")] = False,
    ) -> ScheduleList:
        """The schedules that run as the caller, oldest first. `after` is the last id of the page before."""
        await api.people.confirm(caller)
        found = await schedules.page(caller, after, limit + 1, everyones=everyones)
        return ScheduleList(data=found[:limit], has_more=len(found) > limit)

    @routes.delete("/schedules/{schedule_id}")
    async def delete_schedule(caller: CurrentCaller, schedule_id: str) -> DeletedSchedule:
        """End a schedule: one's own or, for an operator, anyone's. A firing that has begun goes on."""
        await schedules.delete(caller, schedule_id)
        return DeletedSchedule(id=schedule_id)

    return routes
