"""`/v1/responses`."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from orchestrator.conversations.following import ReasoningText, ReplyText, TurnEnded, Update
from orchestrator.conversations.responses import Responses
from orchestrator.conversations.values import Accepted
from orchestrator.errors import NotFound, RequestError
from orchestrator.web.context import (
    TURN_HEADERS,
    ApiContext,
    CurrentCaller,
    JsonBody,
    header_docs,
    request_info,
    session_of,
)
from orchestrator.web.openai.chat.routes import json_response, whole_reply
from orchestrator.web.openai.models import agent_named
from orchestrator.web.openai.responses.events import EventEncoder
from orchestrator.web.openai.responses.intake import resolve
from orchestrator.web.openai.responses.reply import ResponseObject, internal_id, response_of, unfinished
from orchestrator.web.openai.responses.request import ResponseRequest
from orchestrator.web.sse import OR_EVENTS, EventStream

CANCEL_TIMEOUT_SECONDS = 10


def router(api: ApiContext, responses: Responses) -> APIRouter:
    routes, headers = APIRouter(prefix="/v1/responses", tags=["openai"]), header_docs(TURN_HEADERS)

    @routes.post("", response_model=ResponseObject, responses=OR_EVENTS, openapi_extra=headers)
    async def create_response(
        request: Request, caller: CurrentCaller, body: JsonBody[ResponseRequest]
    ) -> Response:
        """Run a turn. With `background`, this answers as soon as the turn is recorded."""
        if body.text and body.text.format:
            await body.text.format.check("text.format.schema")
        catalog, session_id = api.catalog.current, session_of(request)
        info = request_info(request, caller, session_id, has_record=True)
        del request.state.body
        accepted, stored = await responses.submit(
            Submission(caller, session_id, UserMessage(None), info),
            partial(resolve, body, session_id, agent_named(catalog, caller, body.model), catalog.entries),
            body.echo(),
            following=bool(body.stream or not body.background),
        )
        turn_id = accepted.turn_id
        body.input.clear()  # the turn has its own copy, and can last for minutes
        if body.stream:
            if body.background and not accepted.repeated:
                responses.start_storing_text(accepted)
            updates = responses.replay(turn_id) if body.background else api.follower.follow(accepted, request)
            return EventStream(_frames(api, updates, EventEncoder(turn_id, stored)))
        if not body.background:
            return json_response(response_of((await whole_reply(api, request, accepted)).record, stored))
        if accepted.repeated:
            return json_response(response_of(await api.conversations.turn(caller, turn_id), stored))
        return json_response(unfinished(turn_id, stored, "queued"))

    @routes.get("/{response_id}", response_model=ResponseObject, responses=OR_EVENTS)
    async def read_response(
        caller: CurrentCaller,
        response_id: str,
        stream: bool = False,
        starting_after: Annotated[int, Query(ge=-1)] = -1,
    ) -> Response:
        """A response or, with `stream`, a background response's events numbered above `starting_after`."""
        record, stored = await responses.get(caller, internal_id("resp", response_id, "turn"))
        if not stream:
            return json_response(response_of(record, stored))
        if not stored.echo["background"]:
            raise RequestError("stream: only a background response can be streamed again.", param="stream")
        events = EventEncoder(record.id, stored, starting_after)
        return EventStream(_frames(api, responses.replay(record.id), events))

    @routes.post("/{response_id}/cancel", response_model=ResponseObject)
    async def cancel_response(caller: CurrentCaller, response_id: str) -> Response:
        """Stop a response's turn, or call off what that left waiting."""
        record, stored = await responses.get(caller, internal_id("resp", response_id, "turn"))
        await api.conversations.cancel(caller, record.id)
        # Clients expect the answer to say `cancelled`, which is true once the saga is undone.
        with suppress(TimeoutError):
            async with asyncio.timeout(CANCEL_TIMEOUT_SECONDS):
                record = (await api.follower.result(Accepted.earlier(record))).record
        return json_response(response_of(record, stored))

    return routes


async def _frames(
    api: ApiContext, updates: AsyncGenerator[Update], events: EventEncoder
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
                    case TurnEnded(record, ending):
                        yield events.closing(record, ending)
                    # Not for `KeepAlive` alone: a status line has no event here, and yet puts that off.
                    case _ if time.monotonic() - kept_at >= keepalive / 2:
                        kept_at = time.monotonic()
                        yield events.keep_alive()
    except NotFound as error:
        yield events.error(error)
