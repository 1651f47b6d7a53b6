"""The pages as an app of their own, so that their headers and error pages cost the API nothing."""

from collections.abc import Iterable
from contextlib import suppress

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from engines.ports import StoreUnavailable
from orchestrator.telemetry.requests import NO_TELEMETRY
from orchestrator.web.errors import HANDLED, as_refusal
from orchestrator.web.pages.site import PREFIX, Site

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    # A share link's secret is in its address.
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "x-robots-tag": "noindex",
}


def mount(app: FastAPI, site: Site, routers: Iterable[APIRouter]) -> None:
    pages = FastAPI(openapi_url=None, redirect_slashes=False, telemetry=NO_TELEMETRY)
    for router in routers:
        pages.include_router(router)
    pages.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    _show_errors(pages, site)

    async def to_the_pages(request: Request) -> Response:
        return site.redirect("/")

    for path in ("/", PREFIX):
        app.add_route(path, to_the_pages, include_in_schema=False)
    app.mount(PREFIX, _with_headers(pages))


def _show_errors(pages: FastAPI, site: Site) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        refusal = as_refusal(error)
        if refusal.status == 401 and request.method == "GET":
            here = request.scope["raw_path"].decode("latin-1").removeprefix(PREFIX)
            query = request.scope["query_string"].decode("latin-1")
            return site.redirect("/sign-in", next=f"{here}?{query}" if query else here)
        viewer, to_decide = getattr(request.state, "viewer", None), ""
        if viewer and refusal.status < 500:
            with suppress(StoreUnavailable):
                to_decide = await site.to_decide(viewer)
        unsent = getattr(request.state, "unsent", None)
        response = await site.page(
            "error.html", viewer, refusal.status, error=refusal, unsent=unsent, to_decide=to_decide
        )
        response.headers.update(refusal.headers)
        return response

    for kind in HANDLED:
        pages.add_exception_handler(kind, handle)


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def add_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                # Static files are checked against their tag, so that a release's pages get its script.
                headers["cache-control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        await app(scope, receive, add_headers)

    return guarded
