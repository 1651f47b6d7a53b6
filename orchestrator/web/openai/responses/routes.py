"""`/v1/responses`."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.values import Caller
from orchestrator.conversations.following import ReasoningText, ReplyText, TurnEnded
from orchestrator.errors import NotFound, RequestError
from orchestrator.store.intake import Accepted
from orchestrator.store.records import TurnRecord
from orchestrator.store.responses import StoredResponse
from orchestrator.web.context import ApiContext, request_info, session_of
from orchestrator.web.openai.chat.routes import json_response, whole_reply
from orchestrator.web.openai.models import agent_named
from orchestrator.web.openai.responses import background
from orchestrator.web.openai.responses.events import EventEncoder
from orchestrator.web.openai.responses.intake import ResponseIntake, find
from orchestrator.web.openai.responses.reply import internal_id, response_of, unfinished
from orchestrator.web.openai.responses.request import ResponseRequest
from orchestrator.web.sse import event_stream

CANCEL_TIMEOUT_SECONDS = 10


def router(api: ApiContext, recorder: background.Recorder) -> APIRouter:
    routes = APIRouter(tags=["openai"])
    conversations = api.conversations

    async def known(caller: Caller, response_id: str) -> tuple[TurnRecord, StoredResponse]:
        if found := await conversations.database.read(find, caller, internal_id("resp", response_id, "turn")):
            return found
        raise NotFound("There is no such response.")

    @routes.post("/v1/responses")
    async def create_response(request: Request) -> Response:
        """Run a turn. With `background`, this answers as soon as the turn is recorded."""
        caller = await api.caller(request)
        body, sent = await api.body(request, ResponseRequest)
        if body.text and body.text.format:
            await body.text.format.check("text.format.schema")
        catalog, session_id = api.catalog.current, session_of(request, "x-session-id")
        intake = ResponseIntake(conversations.intake, catalog, body, agent_named(catalog, caller, body.model))
        info = request_info(request, caller, session_id, sent, has_record=True)
        accepted = await conversations.submit(
            Submission(caller, session_id, UserMessage(None), info),
            following=bool(body.stream or not body.background),
            accept=intake.accept,
        )
        # The missed replies are stored with the response, so that it reads the same every time.
        accepted = replace(accepted, unseen_replies=False, queued_behind=False)
        turn_id, stored = accepted.turn_id, intake.stored
        if body.stream and body.background:
            if not accepted.repeated:
                recorder.start(api, accepted)
            return event_stream(background.replay(api, turn_id, EventEncoder(turn_id, stored)))
        if body.stream:
            return event_stream(_stream(api, request, accepted, EventEncoder(turn_id, stored)))
        if not body.background:
            return json_response(response_of((await whole_reply(api, request, accepted)).record, stored))
        if accepted.repeated:
            return json_response(response_of(await conversations.turn(caller, turn_id), stored))
        return json_response(unfinished(turn_id, stored, "queued"))

    @routes.get("/v1/responses/{response_id}")
    async def read_response(
        request: Request,
        response_id: str,
        stream: bool = False,
        starting_after: Annotated[int, Query(ge=-1)] = -1,
    ) -> Response:
        """With `stream`, the events of a background response whose numbers are above `starting_after`."""
        record, stored = await known(await api.caller(request), response_id)
        if not stream:
            return json_response(response_of(record, stored))
        if not stored.echo["background"]:
            raise RequestError("stream: only a background response can be streamed again.", param="stream")
        return event_stream(
            background.replay(api, record.id, EventEncoder(record.id, stored, starting_after))
        )

    @routes.post("/v1/responses/{response_id}/cancel")
    async def cancel_response(request: Request, response_id: str) -> Response:
        """Stop its turn, or call off what that left waiting."""
        caller = await api.caller(request)
        record, stored = await known(caller, response_id)
        await conversations.cancel(caller, record.id)
        # Clients expect the answer to say `cancelled`, which is true once the saga is undone.
        ours = Accepted(record.id, record.conversation_id, record.session_id, repeated=True)
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(CANCEL_TIMEOUT_SECONDS),
                aclosing(api.follower.follow(ours, tokens=False)) as updates,
            ):
                [record] = [update.record async for update in updates if isinstance(update, TurnEnded)]
        return json_response(response_of(record, stored))

    return routes


async def _stream(
    api: ApiContext, request: Request, accepted: Accepted, events: EventEncoder
) -> AsyncIterator[bytes]:
    yield events.opening()
    keepalive, kept_at = api.settings.agent_keepalive_seconds, time.monotonic()
    try:
        async with aclosing(api.follower.follow(accepted)) as updates:
            async for update in updates:
                match update:
                    case ReplyText(pieces):
                        yield events.text(pieces)
                    case ReasoningText(text):
                        yield events.reasoning(text)
                    case TurnEnded(record, ending):
                        if not await request.is_disconnected():
                            api.follower.seen(update)
                        yield events.closing(record, ending)
                    # Not for `Quiet` alone: a status line has no event here, and yet puts that off.
                    case _ if time.monotonic() - kept_at >= keepalive / 2:
                        kept_at = time.monotonic()
                        yield events.keep_alive()
    except NotFound as error:
        yield events.error(error)
