"""The schedules that run as the viewer: listing, making and deleting them. An operator can see everyone's."""

import re
import secrets
from calendar import day_name
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Response

from orchestrator.conversations.schedules import Schedules
from orchestrator.errors import NotFound, RequestError
from orchestrator.web.context import check_session_id
from orchestrator.web.pages.context import CurrentViewer, PageContext, PostedForm, Viewer

LISTED = 50
REPEATS = {
    "Every weekday": "{hour} * * 1-5",
    "Every day": "{hour} * * *",
    "Every hour": "* * * *",
    **{f"Every {day}": f"{{hour}} * * {number % 7}" for number, day in enumerate(day_name, 1)},
    "The first of each month": "{hour} 1 * *",
    "The last of each month": "{hour} L * *",
}
"""The form's choices, each with what follows the minute in its cron expression."""
_FIELDS = ("request", "repeat", "time", "cron", "time_zone", "session_id")


def router(pages: PageContext, schedules: Schedules) -> APIRouter:
    routes = APIRouter()

    async def page(
        viewer: Viewer,
        everyones: bool = False,
        after: str = "",
        typed: dict[str, str] | None = None,
        failure: RequestError | None = None,
    ) -> Response:
        await pages.api.people.confirm(viewer.caller)  # This very visit ends a lapse.
        found = await schedules.page(viewer.caller, after, LISTED + 1, everyones=everyones)
        return await pages.page(
            "schedules.html",
            viewer,
            failure.status if failure else 200,
            found=found[:LISTED],
            has_more=len(found) > LISTED,
            everyones=everyones,
            limits=schedules.settings,
            repeats=REPEATS,
            default_zone=schedules.core.agent_time_zone.key,
            typed=dict.fromkeys(_FIELDS, "") | (typed or {}),
            failure=failure,
            nonce=secrets.token_hex(16),
        )

    @routes.get("/schedules")
    async def show(
        viewer: CurrentViewer, everyones: Annotated[bool, Query(alias="all")] = False, after: str = ""
    ) -> Response:
        return await page(viewer, everyones, after)

    @routes.post("/schedules")
    async def create(viewer: CurrentViewer, fields: PostedForm) -> Response:
        zone, request = fields.get("time_zone", "").strip(), fields.get("request", "")
        # A double click sends the same fields, and makes one schedule.
        key = repr(sorted(fields.items())) if "nonce" in fields else None
        await pages.api.people.confirm(viewer.caller)
        try:
            made = await schedules.create(viewer.caller, _cron(fields), zone, request, _session(fields), key)
        except RequestError as error:
            return await page(viewer, typed=fields, failure=error)
        return pages.redirect(f"/schedules#{made.id}")

    @routes.post("/schedules/{schedule_id}/delete")
    async def delete(viewer: CurrentViewer, fields: PostedForm, schedule_id: str) -> Response:
        with suppress(NotFound):  # The second half of a double click.
            await schedules.delete(viewer.caller, schedule_id)
        return pages.redirect("/schedules?all=1" if "all" in fields else "/schedules")

    return routes


def _cron(fields: dict[str, str]) -> str:
    if (rest := REPEATS.get(fields.get("repeat", ""))) is None:
        return fields.get("cron", "")
    if not (time := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", fields.get("time", ""))):
        raise RequestError("time: write it as HH:MM, such as 09:00.")
    return f"{int(time[2])} {rest.format(hour=int(time[1]))}"


def _session(fields: dict[str, str]) -> str | None:
    try:
        return check_session_id(given) if (given := fields.get("session_id", "").strip()) else None
    except ValueError as error:
        raise RequestError(f"session_id: {error}.") from None
