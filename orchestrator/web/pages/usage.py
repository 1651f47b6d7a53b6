"""What the viewer has spent on models. An operator sees what everyone has."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Response

from engines import clock
from orchestrator.web.pages.context import CurrentViewer, PageContext

SUBJECTS = 50


def router(pages: PageContext) -> APIRouter:
    routes = APIRouter()

    @routes.get("/usage")
    async def show(viewer: CurrentViewer, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Response:
        since = clock.as_datetime().date() - timedelta(days - 1)
        report = await pages.api.audit.usage_report(viewer.caller, since, SUBJECTS)
        return await pages.page("usage.html", viewer, days=days, report=report, most=SUBJECTS)

    return routes
