"""The pages as an app of their own, so that their headers and error pages cost the API nothing."""

from contextlib import suppress

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.routing import Mount
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from engines.ports import StoreUnavailable
from orchestrator.errors import RequestError
from orchestrator.telemetry.requests import NO_TELEMETRY
from orchestrator.web.errors import HANDLED, as_request_error
from orchestrator.web.pages.context import PREFIX, PageContext, signed_in
from orchestrator.web.pages.renderer import last_frame
from orchestrator.web.sse import EventStream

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


def mount(app: FastAPI, pages: PageContext, routers: list[APIRouter], open_routers: list[APIRouter]) -> None:
    pages_app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry=NO_TELEMETRY)
    pages_app.state.api, pages_app.state.pages = pages.api, pages
    for router in routers:
        pages_app.include_router(router, dependencies=[Depends(signed_in)])
    for router in open_routers:
        pages_app.include_router(router)
    pages_app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for kind in HANDLED:
        pages_app.add_exception_handler(kind, _show_error)

    async def to_the_pages(request: Request) -> Response:
        return pages.redirect("/")

    for path in ("/", PREFIX):
        app.add_route(path, to_the_pages, include_in_schema=False)
    app.routes.append(Mount(PREFIX, pages_app, middleware=[Middleware(_with_headers)]))


async def _show_error(request: Request, error: Exception) -> Response:
    pages: PageContext = request.app.state.pages
    is_stream = getattr(request.scope.get("route"), "response_class", None) is EventStream
    if is_stream and isinstance(error, RequestError | StoreUnavailable):
        return Response(last_frame(error), media_type=EventStream.media_type)
    refusal = as_request_error(error)
    if refusal.status == 401 and request.method == "GET":
        here = request.scope["raw_path"].decode("latin-1").removeprefix(PREFIX)
        query = request.scope["query_string"].decode("latin-1")
        return pages.redirect("/sign-in", next=f"{here}?{query}" if query else here)
    viewer, approval_count = getattr(request.state, "viewer", None), ""
    if viewer and refusal.status < 500:
        with suppress(StoreUnavailable):
            approval_count = await pages.approval_count(viewer)
    unsent = getattr(request.state, "unsent", None)
    response = await pages.page(
        "error.html", viewer, refusal.status, error=refusal, unsent=unsent, approval_count=approval_count
    )
    response.headers.update(refusal.headers)
    return response


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def add_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():  # A download has a stricter policy of its own.
                    headers.setdefault(name, value)
                # Static files are checked against their tag, so that a release's pages get its script.
                headers["cache-control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        await app(scope, receive, add_headers)

    return guarded
