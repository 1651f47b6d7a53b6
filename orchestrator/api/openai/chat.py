"""`/v1/models` and `/v1/chat/completions`."""

import time
from collections.abc import AsyncIterator
from contextlib import aclosing

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

from engines.loop.events import Progress
from engines.loop.turn import Ending
from engines.loop.values import Json
from orchestrator.api.door import Door
from orchestrator.api.errors import failure_of, openai_error
from orchestrator.api.openai.chat_request import ChatRequest, submission_of
from orchestrator.api.sse import event_stream, frame
from orchestrator.conversations.following import Ended, Quiet, Text
from orchestrator.errors import NotFound
from orchestrator.store.intake import Accepted

MODEL = "agent-orchestrator"


def router(door: Door) -> APIRouter:
    routes = APIRouter(tags=["openai"])

    @routes.get("/v1/models")
    async def models(request: Request) -> Json:
        await door.caller(request)
        return {"object": "list", "data": [{"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}]}

    @routes.post("/v1/chat/completions")
    async def complete(request: Request) -> Response:
        caller = await door.caller(request)
        body, sent = await door.body(request, ChatRequest)
        if body.model != MODEL:
            message = f"There is no model {body.model[:100]!r}. GET /v1/models lists those that you may use."
            raise NotFound(message, code="model_not_found", param="model")
        accepted = await door.conversations.submit(submission_of(request, caller, body, sent), following=True)
        head = {"id": f"chatcmpl-{accepted.turn_id}", "created": int(time.time()), "model": body.model}
        if body.stream:
            with_usage = bool(body.stream_options and body.stream_options.include_usage)
            return event_stream(_chunks(door, request, accepted, head, with_usage))
        return Response(to_json(await _whole(door, request, accepted, head)), media_type="application/json")

    return routes


async def _whole(door: Door, request: Request, accepted: Accepted, head: Json) -> Json:
    [ended] = [
        update async for update in door.follower.follow(accepted, tokens=False) if isinstance(update, Ended)
    ]
    if not await request.is_disconnected():
        door.follower.seen(ended)
    if failure := failure_of(ended.record, ended.ending, ended.missed):
        raise failure
    message = {"role": "assistant", "content": ended.missed + ended.ending.result, "refusal": None}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(ended.ending)}
    return head | {"object": "chat.completion", "choices": [choice], "usage": _usage(ended.ending)}


async def _chunks(
    door: Door, request: Request, accepted: Accepted, head: Json, with_usage: bool
) -> AsyncIterator[bytes]:
    head = head | {"object": "chat.completion.chunk"}

    def chunk(delta: Json, finish_reason: str | None = None, **more: object) -> bytes:
        return frame(
            head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}], **more}
        )

    def status(text: str, done: bool) -> bytes:
        return chunk({}, event={"type": "status", "data": {"description": text, "done": done}})

    yield chunk({"role": "assistant", "content": ""})
    showing = ""
    try:
        async with aclosing(door.follower.follow(accepted)) as updates:
            async for update in updates:
                match update:
                    case Text(pieces):
                        yield b"".join([chunk({"content": piece}) for piece in pieces])
                    case Progress(showing):
                        yield status(showing, False)
                    case Quiet():
                        yield chunk({})
                    case Ended(record, ending):
                        if not await request.is_disconnected():
                            door.follower.seen(update)
                        last = status(showing, True) if showing else b""
                        if failure := failure_of(record, ending):
                            yield last + frame(openai_error(failure))
                            return
                        last += chunk({}, _finish_reason(ending))
                        last += frame(head | {"choices": [], "usage": _usage(ending)}) if with_usage else b""
                        yield last + b"data: [DONE]\n\n"
    except NotFound as error:
        yield frame(openai_error(error))


def _finish_reason(ending: Ending) -> str:
    return "length" if ending.truncated else "stop"


def _usage(ending: Ending) -> Json:
    given, made = ending.usage.input_tokens, ending.usage.output_tokens
    return {"prompt_tokens": given, "completion_tokens": made, "total_tokens": given + made}
