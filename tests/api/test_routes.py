"""No route can forget to authenticate, and none goes round the services."""

import ast
import re

import httpx
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from orchestrator.web.context import authenticate
from orchestrator.web.pages.context import signed_in
from scripts.servers import ROOT

OPEN = {
    "GET /healthz",
    "GET /readyz",
    "GET /metrics",
    "GET /openapi.json",
    "GET /.well-known/agent-card.json",
    "GET /.well-known/oauth-protected-resource",
    "GET /.well-known/oauth-protected-resource/mcp",
    "POST /callback/{run_id}",
    "GET /connections/callback",
    "GET /connections/callback/{issuer_hash}",
    "GET /connections/client-metadata.json",
    "GET /",
    "GET /sessions",
    "ANY /sessions/static",
    "GET /sessions/sign-in",
    "POST /sessions/sign-in",
    "POST /sessions/sign-out",
    "GET /sessions/oidc/start",
    "GET /sessions/oidc/callback",
    "GET /sessions/files/{file_id}",  # It takes a sign-in or a token, and asks for them itself.
    "GET /sessions/files/{file_id}/{signature}",
    "GET /sessions/shared/{secret}",
    "GET /sessions/shared/{secret}/events",
}


def routes_of(app, prefix=""):
    """Each route's name, mounted apps included, and whether its first dependency authenticates."""
    for route in iter_route_contexts(app.routes):
        if isinstance(mounted := getattr(route, "_base_app", None), FastAPI):
            yield from routes_of(mounted, prefix + route.path)
            continue
        first = route.dependant.dependencies[:1] if hasattr(route, "dependant") else []
        for method in (route.methods or {"ANY"}) - {"HEAD"}:
            yield (
                f"{method} {prefix}{route.path}",
                [each.call for each in first] in ([authenticate], [signed_in]),
            )


def open_routes(app):
    return {name for name, authenticated in routes_of(app) if not authenticated}


async def test_every_route_is_authenticated_or_listed_as_open(app):
    assert open_routes(app) == OPEN


async def test_a_route_that_is_added_without_authentication_is_found(app):
    [pages] = [
        route._base_app
        for route in app.routes
        if getattr(route, "path", "") == "/sessions" and hasattr(route, "routes")
    ]
    app.get("/forgotten")(lambda: None)
    pages.post("/forgotten")(lambda: None)

    assert open_routes(app) - OPEN == {"GET /forgotten", "POST /sessions/forgotten"}


async def test_every_other_route_refuses_a_stranger_and_the_api_reads_no_body_first(app):
    async def unreadable():
        raise AssertionError("The body was read.")
        yield

    guarded = [name.split() for name, authenticated in routes_of(app) if authenticated]
    assert len(guarded) > 50
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test") as http:
        for method, path in guarded:
            is_page = path.startswith("/sessions/") and path != "/sessions/live"
            url = re.sub(r"\{.+?\}", "x", path)
            answer = await http.request(method, url, content=b"" if is_page else unreadable())

            if not is_page or method == "POST":
                assert answer.status_code == 401, path
            elif path.endswith("/events"):
                assert answer.text.startswith("event: over") and "not signed in" in answer.text, path
            else:
                assert answer.headers["location"].startswith("/sessions/sign-in?"), path


def reaches_past_the_services(source):
    names = {node.attr for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)}
    return names & {"database", "_database", "_connection", "intake", "engine"}


def test_no_route_reaches_the_database_or_the_engine_through_an_attribute():
    assert reaches_past_the_services("api.conversations.database.read(query)")
    paths = (ROOT / "orchestrator/web").rglob("*.py")
    assert [path.name for path in paths if reaches_past_the_services(path.read_text())] == []
