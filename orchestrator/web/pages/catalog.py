"""The catalog as the viewer's roles show it."""

from fastapi import APIRouter, Response

from orchestrator.catalog.snapshot import catalog_for
from orchestrator.web.pages.context import CurrentViewer, PageContext

LISTED = 200


def router(pages: PageContext) -> APIRouter:
    routes = APIRouter()

    @routes.get("/catalog")
    async def show(viewer: CurrentViewer, q: str = "") -> Response:
        catalog = await catalog_for(pages.api.catalog, viewer.caller)
        visible, words = catalog.visible(viewer.caller.roles), q.casefold().split()
        found = [
            entry
            for entry in visible
            if all(word in f"{entry.name} {entry.description}".casefold() for word in words)
        ]
        return await pages.page(
            "catalog.html",
            viewer,
            q=q,
            found=found[:LISTED],
            count=len(found),
            names={entry.name for entry in visible},
        )

    return routes
