"""The operators' overview: how the service has been doing, and what has waited longest."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from orchestrator.audit.overview import Overview
from orchestrator.web.pages.context import CurrentViewer, PageContext
from orchestrator.web.pages.plots import Plot, Values, plot
from orchestrator.wording import in_dollars

MAX_DAYS = 90


def router(pages: PageContext) -> APIRouter:
    routes = APIRouter()

    @routes.get("/overview")
    async def show(viewer: CurrentViewer, days: Annotated[int, Query(ge=1, le=MAX_DAYS)] = 30) -> Response:
        found = await pages.api.audit.overview(viewer.caller, days)
        return await pages.page(
            "overview.html", viewer, overview=found, plots=_plots(found), seconds=_seconds
        )

    return routes


def _plots(overview: Overview) -> dict[str, Plot]:
    dates, tallies = [day.date for day in overview.days], [day.tally for day in overview.days]
    latency: dict[str, Values] = {
        "median": [each.latency(50) for each in tallies],
        "95th percentile": [each.latency(95) for each in tallies],
    }
    whole = "{:,.0f}".format
    return {
        "Turns": plot(dates, {"turns": [each.turns for each in tallies]}, whole, 1),
        "Failures": plot(dates, {"failures": [each.failed for each in tallies]}, whole, 1),
        "Latency": plot(dates, latency, _seconds, 0.001),
        "Cost": plot(dates, {"cost": [day.cost for day in overview.days]}, in_dollars, 0.0001),
    }


def _seconds(value: float) -> str:
    """A time with no more figures than are known of it."""
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:,.1f}".removesuffix(".0") + " s"
