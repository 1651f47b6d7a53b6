"""`/ag-ui`. Its SDK is loaded at the first request."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from orchestrator.web.agents import MODEL
from orchestrator.web.context import ANY_OBJECT, ApiContext, CurrentCaller
from orchestrator.web.lazy import Lazy
from orchestrator.web.sse import EventStream

_BODY = {
    "description": "AG-UI's `RunAgentInput`. `threadId` is the session id.",
    "required": True,
    "content": ANY_OBJECT,
}
AgentName = Annotated[str, Query(description="The agent that answers. `GET /v1/models` lists them.")]


def router(api: ApiContext) -> APIRouter:
    routes = APIRouter(tags=["ag-ui"])
    endpoint = Lazy("orchestrator.web.ag_ui.run", lambda module: module.Endpoint(api))

    @routes.post("/ag-ui", response_class=EventStream, openapi_extra={"requestBody": _BODY})
    async def run_agent(request: Request, caller: CurrentCaller, agent: AgentName = MODEL) -> Response:
        """Run the agent, and stream its text, calls and interrupts as AG-UI events."""
        return EventStream(await (await endpoint.get()).start(request, caller, agent))

    return routes
