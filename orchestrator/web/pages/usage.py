"""What the viewer has spent on models. An operator sees what everyone has."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from engines import clock
from orchestrator.store import usage
from orchestrator.web.pages.context import PageContext

SUBJECTS = 50


def router(pages: PageContext) -> APIRouter:
    routes = APIRouter()

    @routes.get("/usage")
    async def show(request: Request, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Response:
        viewer = await pages.viewer(request)
        subject = None if viewer.is_operator else viewer.caller.subject
        since = clock.as_datetime().date() - timedelta(days - 1)
        report = await pages.database.read(usage.report, subject, since, SUBJECTS)
        return await pages.page("usage.html", viewer, days=days, report=report, most=SUBJECTS)

    return routes
