"""The catalog as the viewer's roles show it."""

from fastapi import APIRouter, Request, Response

from orchestrator.web.pages.site import Site

LISTED = 200


def router(site: Site) -> APIRouter:
    routes = APIRouter()

    @routes.get("/catalog")
    async def show(request: Request, q: str = "") -> Response:
        viewer, catalog = await site.viewer(request), site.door.catalog.current
        visible, words = catalog.visible(viewer.caller.roles), q.casefold().split()
        found = [
            entry
            for entry in visible
            if all(word in f"{entry.name} {entry.description}".casefold() for word in words)
        ]
        return await site.page(
            "catalog.html",
            viewer,
            q=q,
            found=found[:LISTED],
            count=len(found),
            names={entry.name for entry in visible},
        )

    return routes
