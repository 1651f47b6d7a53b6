"""`/a2a` and the agent card. The SDK is loaded by the first request to either."""

from typing import TYPE_CHECKING

from fastapi import APIRouter, Request, Response

from orchestrator.web.context import ANY_OBJECT, JSON_RPC_ANSWER, JSON_RPC_BODY, ApiContext, CurrentCaller
from orchestrator.web.lazy import Lazy

if TYPE_CHECKING:
    from orchestrator.web.a2a.server import Server


def router(api: ApiContext) -> APIRouter:
    routes = APIRouter(tags=["a2a"])
    server: Lazy[Server] = Lazy("orchestrator.web.a2a.server", lambda module: module.Server(api), "a2a")

    @routes.get("/.well-known/agent-card.json", responses={200: {"content": ANY_OBJECT}})
    async def agent_card(request: Request) -> Response:
        """The public agent card, which names nothing in the catalog."""
        return (await server.get()).card(request)

    @routes.post("/a2a", responses=JSON_RPC_ANSWER, openapi_extra=JSON_RPC_BODY)
    async def a2a(caller: CurrentCaller, request: Request) -> Response:
        """A2A's JSON-RPC methods, of version 1.0 or 0.3."""
        return await (await server.get()).answer(request, caller)

    return routes
