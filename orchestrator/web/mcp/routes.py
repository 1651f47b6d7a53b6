"""`/mcp`, and the metadata by which a client finds the OpenID provider."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from yarl import URL

from orchestrator.catalog.snapshot import catalog_for
from orchestrator.errors import Forbidden, NotFound, Unauthenticated
from orchestrator.settings.clients import ClientSettings
from orchestrator.web.context import (
    JSON_RPC_ANSWER,
    JSON_RPC_BODY,
    TURN_HEADERS,
    ApiContext,
    CurrentCaller,
    header_docs,
    read_body,
)
from orchestrator.web.lazy import Lazy
from orchestrator.web.outline import check_body

PATH = "/mcp"
METADATA = "/.well-known/oauth-protected-resource"
_HEADERS = TURN_HEADERS | {"Prefer": "`wait=N`: the seconds after which a call says that it is unfinished."}


class ProtectedResource(BaseModel):
    resource: str
    authorization_servers: list[str]
    scopes_supported: tuple[str, ...] | None
    bearer_methods_supported: tuple[str, ...] = ("header",)


class _ChallengingRoute(APIRoute):
    """A route whose 401 says where the metadata is."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def challenging(request: Request) -> Response:
            try:
                return await handle(request)
            except Unauthenticated as refusal:
                refusal.headers["www-authenticate"] = _challenge(request)
                raise

        return challenging


def router(api: ApiContext) -> APIRouter:
    routes = APIRouter(tags=["mcp"], route_class=_ChallengingRoute)
    public_url = api.settings.public_url
    origins = {str(URL(public_url).origin()).lower(), *ClientSettings.load().cors_origins}
    exchange: Lazy[Callable[..., Response]] = Lazy(
        "orchestrator.web.mcp.server", lambda sdk: partial(sdk.Exchange, sdk.Shared(api))
    )

    @routes.post(PATH, responses=JSON_RPC_ANSWER, openapi_extra=JSON_RPC_BODY | header_docs(_HEADERS))
    async def mcp(request: Request, caller: CurrentCaller) -> Response:
        """MCP over Streamable HTTP: the caller's tools, and the agent."""
        if (origin := request.headers.get("origin")) is not None and origin not in origins:
            raise Forbidden("This Origin is neither that of AGENT_PUBLIC_URL nor in AGENT_CORS_ORIGINS.")
        body = await read_body(request)
        check_body(body, {})
        catalog = await catalog_for(api.catalog, caller)
        return (await exchange.get())(request, caller, catalog, body)

    @routes.get(METADATA, response_model_exclude_none=True)
    @routes.get(METADATA + PATH, response_model_exclude_none=True)
    async def protected_resource() -> ProtectedResource:
        """The provider whose tokens `/mcp` takes (RFC 9728)."""
        if (oidc := api.identity.oidc) is None:
            raise NotFound(
                "This service has no OpenID provider. Send one of its static tokens as the bearer."
            )
        return ProtectedResource(
            resource=public_url + PATH,
            authorization_servers=[oidc.issuer],
            scopes_supported=oidc.scopes or None,
        )

    return routes


def _challenge(request: Request) -> str:
    api: ApiContext = request.app.state.api
    fields = {"error": "invalid_token" if "authorization" in request.headers else ""}
    if oidc := api.identity.oidc:
        metadata = URL(api.settings.public_url + METADATA + PATH)
        fields |= {"resource_metadata": str(metadata), "scope": " ".join(oidc.scopes)}
    given = ", ".join(f'{name}="{text}"' for name, text in fields.items() if text)
    return f"Bearer {given}".strip()
