"""`/v1/responses`."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from functools import lru_cache
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.values import Caller
from orchestrator.conversations.following import (
    CallEnded,
    CallRunning,
    CallStarted,
    ReasoningText,
    ReplyText,
    TurnEnded,
    Update,
)
from orchestrator.conversations.response_streams import ResponseStreams
from orchestrator.conversations.responses import Responses
from orchestrator.conversations.values import Accepted, StoredResponse
from orchestrator.errors import NotFound, RequestError
from orchestrator.web.agents import agent_named
from orchestrator.web.context import (
    TURN_HEADERS,
    ApiContext,
    CurrentCaller,
    JsonBody,
    header_docs,
    request_info,
    session_of,
)
from orchestrator.web.errors import failure_of
from orchestrator.web.openai.chat.routes import json_response
from orchestrator.web.openai.responses.conversations import PAGE_SIZE, ItemPage, PageSize, page_of
from orchestrator.web.openai.responses.events import EventEncoder
from orchestrator.web.openai.responses.ids import internal_id
from orchestrator.web.openai.responses.intake import Intake
from orchestrator.web.openai.responses.items import CompactionTrigger, kept_beside_a_summary
from orchestrator.web.openai.responses.objects import CompactedResponse, DeletedResponse, ResponseObject
from orchestrator.web.openai.responses.reply import response_of, unfinished
from orchestrator.web.openai.responses.request import CompactRequest, ResponseRequest
from orchestrator.web.sse import OR_EVENTS, EventStream

log = logging.getLogger(__name__)

CANCEL_TIMEOUT_SECONDS = 10
ACTIVITY = "X-Agent-Activity"
_HEADERS = TURN_HEADERS | {ACTIVITY: "With `items`, the output has the service's own calls and approvals."}


def router(api: ApiContext, responses: Responses) -> APIRouter:
    routes, streams = APIRouter(prefix="/v1/responses", tags=["openai"]), responses.streams

    async def begin(
        request: Request, caller: Caller, body: ResponseRequest
    ) -> tuple[Accepted, StoredResponse]:
        catalog, session_id = api.catalog.current, session_of(request)
        info = request_info(request, caller, session_id, has_record=True)
        del request.state.body
        agent, tools = agent_named(catalog, caller, body.model), body.client_tools(catalog.entries)
        echo = body.echo() | ({"warnings": warnings} if (warnings := body.warnings(tools)) else {})
        for warning in warnings:
            _log_once(warning)
        draft = StoredResponse(
            echo, shows_calls=_shows_calls(request), tools=tools.forms, compacts=body.compacts
        )
        envelope = Submission(caller, session_id, UserMessage(None), info, body.on_busy)
        begun = await Intake(body, envelope, agent, tools).begin(api, responses, draft)
        body.input.clear()  # the turn has its own copy, and can last for minutes
        return begun

    async def whole(request: Request, accepted: Accepted, stored: StoredResponse) -> ResponseObject:
        """Wait for a response to end, and raise its failure if it has one."""
        record = await responses.read((await api.follower.result(accepted, request)).record, stored)
        if record.ending and (failure := failure_of(record.turn, record.ending)):
            raise failure
        return response_of(record)

    @routes.post("", response_model=ResponseObject, responses=OR_EVENTS, openapi_extra=header_docs(_HEADERS))
    async def create_response(
        request: Request, caller: CurrentCaller, body: JsonBody[ResponseRequest]
    ) -> Response:
        """Run a turn. With `background`, this answers as soon as the turn is recorded."""
        if body.text and body.text.format:
            await body.text.format.check("text.format.schema")
        accepted, stored = await begin(request, caller, body)
        turn_id = accepted.turn_id
        if body.stream:
            updates = (
                streams.replay(turn_id, stored)
                if body.background
                else streams.follow(accepted, stored, request)
            )
            return EventStream(_frames(api, streams, updates, EventEncoder(turn_id, stored)))
        if not body.background:
            return json_response(await whole(request, accepted, stored))
        if accepted.repeated:
            turn = await api.conversations.turn(caller, turn_id)
            return json_response(response_of(await responses.read(turn, stored)))
        return json_response(unfinished(turn_id, stored, "queued"))

    @routes.post("/compact", response_model=CompactedResponse)
    async def compact_history(
        request: Request, caller: CurrentCaller, body: JsonBody[CompactRequest]
    ) -> Response:
        """Summarise a history. The output takes its place in the next request's input."""
        kept = kept_beside_a_summary(body.input)
        body.input.append(CompactionTrigger(type="compaction_trigger"))
        asked = ResponseRequest.model_construct(**dict(body))
        response = await whole(request, *await begin(request, caller, asked))
        same = {"id": response["id"], "created_at": response["created_at"], "usage": response["usage"]}
        return json_response(same | {"object": "response.compaction", "output": [*kept, *response["output"]]})

    @routes.get("/{response_id}", response_model=ResponseObject, responses=OR_EVENTS)
    async def read_response(
        caller: CurrentCaller,
        response_id: str,
        stream: bool = False,
        starting_after: Annotated[int, Query(ge=-1)] = -1,
    ) -> Response:
        """A response or, with `stream`, a background response's events numbered above `starting_after`."""
        turn, stored = await responses.get(caller, _turn_of(response_id))
        if not stream:
            return json_response(response_of(await responses.read(turn, stored)))
        if not stored.echo["background"]:
            raise RequestError("stream: only a background response can be streamed again.", param="stream")
        events = EventEncoder(turn.id, stored, starting_after)
        return EventStream(_frames(api, streams, streams.replay(turn.id, stored), events))

    @routes.get("/{response_id}/input_items")
    async def list_input_items(
        caller: CurrentCaller,
        response_id: str,
        after: str | None = None,
        limit: PageSize = PAGE_SIZE,
        order: Literal["asc", "desc"] = "desc",
    ) -> ItemPage:
        """The items that the response's request brought."""
        return page_of(*await responses.inputs(caller, _turn_of(response_id), after, order == "desc", limit))

    @routes.delete("/{response_id}")
    async def delete_response(caller: CurrentCaller, response_id: str) -> DeletedResponse:
        """Delete a response. A conversation that was made for responses is erased with the last of them."""
        await responses.delete(caller, _turn_of(response_id))
        return {"id": response_id, "object": "response.deleted", "deleted": True}

    @routes.post("/{response_id}/cancel", response_model=ResponseObject)
    async def cancel_response(caller: CurrentCaller, response_id: str) -> Response:
        """Stop a response's turn, or call off what that left waiting."""
        turn, stored = await responses.get(caller, _turn_of(response_id))
        for turn_id in (*stored.earlier, turn.id):
            await api.conversations.cancel(caller, turn_id)
        # Clients expect the answer to say `cancelled`, which is true once the saga is undone.
        with suppress(TimeoutError):
            async with asyncio.timeout(CANCEL_TIMEOUT_SECONDS):
                turn = (await api.follower.result(Accepted.earlier(turn))).record
        return json_response(response_of(await responses.read(turn, stored)))

    return routes


def _turn_of(response_id: str) -> str | None:
    return internal_id("resp", response_id, "turn")


def _shows_calls(request: Request) -> bool:
    if (wanted := request.headers.get(ACTIVITY, "").lower()) not in ("", "items"):
        raise RequestError(f'{ACTIVITY}: write "items", or leave the header out.')
    return bool(wanted)


@lru_cache(256)
def _log_once(warning: str) -> None:
    """A coding client sends the same tools with every request."""
    log.warning("A request to /v1/responses was given this warning: %s", warning)


async def _frames(
    api: ApiContext, streams: ResponseStreams, updates: AsyncGenerator[Update], events: EventEncoder
) -> AsyncIterator[bytes]:
    yield events.opening()
    keepalive, kept_at = api.settings.agent_keepalive_seconds, time.monotonic()
    try:
        async with aclosing(updates):
            async for update in updates:
                match update:
                    case ReplyText(pieces):
                        yield events.text(pieces)
                    case ReasoningText(text):
                        yield events.reasoning(text)
                    case CallStarted(call) | CallRunning(call) | CallEnded(call):
                        yield events.call(call)
                    case TurnEnded(record, ending):
                        last = events.closing(record, ending)
                        await streams.keep_order(record.id, events.stored, events.item_ids)
                        yield last
                    # Not for `KeepAlive` alone: a status line has no event here, and yet puts that off.
                    case _ if time.monotonic() - kept_at >= keepalive / 2:
                        kept_at = time.monotonic()
                        yield events.keep_alive()
    except NotFound as error:
        yield events.error(error)
