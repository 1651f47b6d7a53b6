"""`/invoke`: submit a turn, then read, follow or cancel it."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Header, Request, Response
from pydantic import BaseModel, Field, model_validator

from engines.loop.arguments import call_with
from engines.loop.events import StatusLine
from engines.loop.inputs import UserMessage
from engines.loop.model_calls import MAX_CALLS
from engines.loop.submissions import OnBusy, Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Content, Json
from engines.loop.waits import WAIT_ID
from orchestrator.catalog.snapshot import catalog_for
from orchestrator.conversations.files import MAX_ATTACHMENTS
from orchestrator.conversations.following import KeepAlive, ReasoningText, ReplyText, TurnEnded, TurnUpdated
from orchestrator.conversations.resends import Resends
from orchestrator.conversations.values import Accepted
from orchestrator.conversations.views import TurnView
from orchestrator.errors import Forbidden, NotFound, RequestError
from orchestrator.web.client_tools import (
    MAX_TOOLS,
    ClientTool,
    Metadata,
    ToolChoice,
    checked_size,
    select_tools,
)
from orchestrator.web.context import (
    TURN_HEADERS,
    ApiContext,
    CurrentCaller,
    DictOf,
    JsonBody,
    ListOf,
    SessionId,
    WithLists,
    header_docs,
    request_info,
    session_of,
)
from orchestrator.web.sse import KEEP_ALIVE, EventStream, frame


class Attachment(BaseModel):
    """An uploaded file by its id, or a file's name and its content, as base64 or a data URL."""

    file_id: str | None = None
    filename: str | None = None
    file_data: str | None = None

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if bool(self.file_id) == bool(self.file_data):
            raise ValueError("give either `file_id` or `file_data`")
        return self


class Invocation(WithLists):
    request: str = ""
    files: ListOf[Attachment] | None = None
    session_id: SessionId | None = None
    event: dict[str, Any] | None = None
    metadata: Metadata = None
    on_busy: OnBusy = "enqueue"
    identity_link_flow: Literal["device", "authcode"] | None = None
    tools: ListOf[ClientTool] | None = None
    tool_choice: ToolChoice = None
    tool_results: DictOf[str] | None = Field(
        None, max_length=MAX_CALLS, description="By the ids in `pendingToolCalls`."
    )

    @classmethod
    def most_members(cls, headers: Mapping[str, str]) -> dict[str, int]:
        return {"tools": MAX_TOOLS, "files": MAX_ATTACHMENTS}


class Receipt(BaseModel):
    id: str
    status: Literal["pending", "succeeded", "failed"]
    session_id: str


def router(api: ApiContext, *, gateway_resends: bool = False) -> APIRouter:
    """With `gateway_resends`, a gateway sends a request again once the account that it needed is linked."""
    routes = APIRouter(tags=["turns"])
    conversations, resends = api.conversations, Resends(api.conversations)

    def may_resend(caller: Caller) -> bool:
        return gateway_resends and api.settings.agent_gateway_role in caller.roles

    @routes.post("/invoke", status_code=202, openapi_extra=header_docs(TURN_HEADERS))
    async def invoke(
        request: Request, caller: CurrentCaller, body: JsonBody[Invocation], response: Response
    ) -> Receipt:
        """Record a turn. Once this has answered, the turn will run, whatever happens to this process."""
        session_id = body.session_id or session_of(request)
        submission = Submission(
            caller,
            session_id,
            await _message_of(api, caller, body),
            request_info(request, caller, session_id, has_record=True),
            body.on_busy,
            is_event=body.event is not None,
            sees_every_turn=True,
            tool_results=_results(body),
        )
        accepted = await (resends if may_resend(caller) else conversations).submit(submission)
        key = accepted.turn_id
        response.headers["location"] = f"/invoke/{key}"
        status = TurnView.of(await conversations.turn(caller, key)).status if accepted.repeated else "pending"
        return Receipt(id=key, status=status, session_id=accepted.session_id)

    @routes.get("/invoke/{turn_id}", response_model_exclude_none=True)
    async def read(caller: CurrentCaller, turn_id: str) -> TurnView:
        if may_resend(caller):
            return await resends.view(caller, turn_id)
        return TurnView.of(await conversations.turn(caller, turn_id))

    @routes.post("/invoke/{turn_id}/cancel", response_model_exclude_none=True)
    async def cancel(caller: CurrentCaller, turn_id: str) -> TurnView:
        """Stop a turn, or call off what it left waiting. Gives the turn that undoes its work."""
        return TurnView.of(await conversations.turn(caller, await conversations.cancel(caller, turn_id)))

    @routes.get("/invoke/{turn_id}/events", response_class=EventStream)
    async def events(
        request: Request, caller: CurrentCaller, turn_id: str, last_event_id: Annotated[int, Header(ge=0)] = 0
    ) -> Response:
        """Stream milestones, tokens, reasoning and progress. The last event, `done`, holds the record."""
        record = await conversations.turn(caller, turn_id)
        return EventStream(_events(api, request, Accepted.earlier(record), last_event_id))

    return routes


async def _message_of(api: ApiContext, caller: Caller, body: Invocation) -> UserMessage:
    catalog, role = api.catalog.current, api.settings.agent_gateway_role
    functions = [tool.function for tool in body.tools or ()]
    tools, choice = select_tools(functions, body.tool_choice, catalog.entries)
    setup = checked_size(
        RequestOptions(
            options=choice,
            client_tools=tools,
            link_flow=body.identity_link_flow,
            metadata=body.metadata or {},
            decides_in_words=body.event is None,
        )
    )
    if body.event is not None:
        if role not in caller.roles:
            raise Forbidden(
                f"Only a caller with the role {role} may send `event`. If this caller is a gateway, "
                f'add its subject, "{caller.subject}", to AGENT_GATEWAY_SUBJECTS.'
            )
        if route := catalog.route(body.event):
            arguments = (await catalog_for(api.catalog, caller)).route_arguments(route, body.event)
            call = call_with("call-route", route.target, arguments)
            return UserMessage(_with_files(route.render(body.event), body), setup, route=call)
    if not (body.request.strip() or body.files):
        if body.tool_results:
            return UserMessage(None, setup)
        raise RequestError("request: it is missing or blank. Say what the agent should do.", param="request")
    return UserMessage(_with_files(body.request, body), setup)


def _with_files(text: str, body: Invocation) -> Content:
    parts: list[Json] = [{"type": "text", "text": text}] if text.strip() else []
    parts += [{"type": "file", "file": each.model_dump(exclude_none=True)} for each in body.files or ()]
    return parts if body.files else text


def _results(body: Invocation) -> dict[str, str]:
    results = body.tool_results or {}
    if not all(map(WAIT_ID.fullmatch, results)):
        raise RequestError("tool_results: its keys are the ids in `pendingToolCalls`.", param="tool_results")
    return results


async def _events(api: ApiContext, request: Request, accepted: Accepted, after: int) -> AsyncIterator[bytes]:
    """A turn's events after the id `after`. Only milestones have ids, since only they are stored."""
    if after < 1:
        after = 1
        yield frame({"id": accepted.turn_id}, "accepted", after)
    try:
        async with aclosing(api.follower.follow(accepted, request, milestones=True)) as updates:
            async for update in updates:
                match update:
                    case ReplyText(pieces):
                        yield b"".join(frame({"text": piece}, "token") for piece in pieces)
                    case ReasoningText(text):
                        yield frame({"text": text}, "reasoning")
                    case StatusLine(text):
                        yield frame({"text": text}, "progress")
                    case KeepAlive():
                        yield KEEP_ALIVE
                    case TurnUpdated(record):
                        for each in record.progress.milestones[after - 1 :]:
                            after += 1
                            data = {"tool": each.tool, "run_id": each.run_id, "error": each.error}
                            yield frame(data, each.kind, after)
                    case TurnEnded(record):
                        view = TurnView.of(record).model_dump(mode="json", exclude_none=True)
                        yield frame(view, "done", len(record.progress.milestones) + 2)
    except NotFound as error:
        yield frame({"error": str(error)}, "error")
