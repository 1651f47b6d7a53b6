"""The routes to an agent that stays resident after its answer. They serve its conversation's owner only."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from engines.loop.runs import Run
from orchestrator.conversations.run_reports import RunReports
from orchestrator.errors import NotFound
from orchestrator.runners.remote.tunnel import Tunnel
from orchestrator.web.context import ApiContext
from orchestrator.web.sse import event_stream, frame

Session = Annotated[str, Query(alias="sessionId", min_length=1)]


class Liveness(BaseModel):
    live: bool
    agentRunId: str | None = None


class Forwarded(BaseModel):
    method: str = Field(pattern=r"^[A-Za-z]+$")
    # The agent appends it to its server's address, so anything else could name another host.
    path: str = Field(pattern=r"^/([^/\\\s]\S*)?$")
    body: Any = None


class Answered(BaseModel):
    status: int
    body: Any = None


def router(api: ApiContext, reports: RunReports, tunnel: Tunnel | None) -> APIRouter:
    """`tunnel` is None without a broker, and then no run is live."""
    routes = APIRouter(tags=["runs"])

    async def latest(request: Request, session_id: str) -> Run | None:
        caller, catalog = await api.caller(request), api.catalog.current
        run = await reports.latest(caller.subject, session_id, "agent")
        # Webhook senders share a subject, and the agent holds the credentials of the one who launched it.
        if run is None or caller.sender not in (None, run.caller.sender):
            return None
        # The tunnel gives the agent new work, so it takes the role that launching the agent would today.
        entry = catalog.entries.get(run.name)
        return run if entry and catalog.admits(entry, caller.roles) else None

    async def reach(request: Request, session_id: str, run_id: str) -> tuple[Tunnel, Run]:
        run = await latest(request, session_id)
        if tunnel is None or run is None or run.id != run_id:
            raise NotFound("That is not this session's latest agent run.")
        return tunnel, run

    @routes.get("/sessions/live", response_model_exclude_none=True)
    async def live(request: Request, session_id: Session) -> Liveness:
        """Whether the session's latest agent run answers on its tunnel."""
        run = await latest(request, session_id)
        if tunnel and run and await tunnel.is_live(run):
            return Liveness(live=True, agentRunId=run.id)
        return Liveness(live=False)

    @routes.get("/agent-runs/{run_id}/events")
    async def events(request: Request, run_id: str, session_id: Session) -> Response:
        """The events of the agent's own server, from now on. The last is `session_ended`."""
        return event_stream(_frames(*await reach(request, session_id, run_id)))

    @routes.post("/agent-runs/{run_id}/opencode", response_model_exclude_none=True)
    async def forward(request: Request, run_id: str, session_id: Session) -> Answered:
        """Have the agent put `{method, path, body?}` to its own server. 502 if it does not answer."""
        through, run = await reach(request, session_id, run_id)
        asked, _ = await api.body(request, Forwarded)
        status, body = await through.request(run, asked.method, asked.path, asked.body)
        return Answered(status=status, body=body)

    return routes


async def _frames(tunnel: Tunnel, run: Run) -> AsyncIterator[bytes]:
    async with aclosing(tunnel.events(run)) as events:
        async for kind, value in events:
            if kind == "quiet":
                yield b": keep-alive\n\n"
            else:
                yield frame(value) if kind == "event" else frame({"reason": value}, kind)
