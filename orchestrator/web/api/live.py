"""The routes to an agent that stays resident after its answer. They serve its conversation's owner only."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field

from engines.loop.runs import Run
from engines.loop.values import Caller
from engines.ports import StoreUnavailable
from orchestrator.conversations.run_reports import RunReports
from orchestrator.errors import Forbidden, NotFound, RequestError
from orchestrator.runners.remote.tunnel import Tunnel
from orchestrator.web.context import ApiContext, CurrentCaller, JsonBody
from orchestrator.web.sse import KEEP_ALIVE, EventStream, OpenStreams, frame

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
    """The routes. `tunnel` is None without a broker, and then no run is live."""
    routes = APIRouter(tags=["runs"])
    streams = OpenStreams()

    def may_reach(caller: Caller, run: Run) -> bool:
        catalog = api.catalog.current
        # Webhook senders share a subject, and the agent holds the credentials of the one who launched it.
        if caller.sender not in (None, run.caller.sender):
            return False
        # The tunnel gives the agent new work, so it takes the role that launching the agent would today.
        entry = catalog.entries.get(run.name)
        return entry is not None and catalog.admits(entry, caller.roles)

    async def latest(caller: CurrentCaller, session_id: Session) -> Run | None:
        run = await reports.latest(caller.subject, session_id, "agent")
        return run if run and may_reach(caller, run) else None

    async def tunnel_to(run_id: str, run: Annotated[Run | None, Depends(latest)]) -> tuple[Tunnel, Run]:
        if tunnel is None or run is None or run.id != run_id:
            raise NotFound("That is not this session's latest agent run.")
        return tunnel, run

    @routes.get("/sessions/live", response_model_exclude_none=True)
    async def live(run: Annotated[Run | None, Depends(latest)]) -> Liveness:
        """Whether the session's latest agent run answers on its tunnel."""
        if tunnel and run and await tunnel.is_live(run):
            return Liveness(live=True, agentRunId=run.id)
        return Liveness(live=False)

    @routes.get("/agent-runs/{run_id}/events", response_class=EventStream)
    async def events(
        request: Request, caller: CurrentCaller, target: Annotated[tuple[Tunnel, Run], Depends(tunnel_to)]
    ) -> Response:
        """The events of the agent's own server, from now on. The last is `session_ended`, or `error`."""
        channel, run = target

        async def recheck() -> None:
            if not may_reach(await api.identity.recheck(request.headers), run):
                raise Forbidden("Your roles no longer admit this agent.")
            await api.conversations.by_id(run.conversation_id, caller.subject)

        return EventStream(streams.admit((caller.subject, caller.sender), _frames(channel, run, recheck)))

    @routes.post("/agent-runs/{run_id}/opencode", response_model_exclude_none=True)
    async def forward(
        target: Annotated[tuple[Tunnel, Run], Depends(tunnel_to)], sent: JsonBody[Forwarded]
    ) -> Answered:
        """Have the agent put `{method, path, body?}` to its own server. 502 if it does not answer."""
        channel, run = target
        status, body = await channel.request(run, sent.method, sent.path, sent.body)
        return Answered(status=status, body=body)

    return routes


async def _frames(tunnel: Tunnel, run: Run, recheck: Callable[[], Awaitable[None]]) -> AsyncGenerator[bytes]:
    try:
        async with aclosing(tunnel.events(run)) as events:
            async for kind, value in events:
                await recheck()
                if kind == "quiet":
                    yield KEEP_ALIVE
                else:
                    yield frame(value) if kind == "event" else frame({"reason": value}, kind)
    except NotFound:
        yield frame({"reason": "gone"}, "session_ended")
    except RequestError as error:
        yield frame({"error": str(error)}, "error")
    except StoreUnavailable:
        yield frame({"error": "The database is unavailable. Connect again."}, "error")
