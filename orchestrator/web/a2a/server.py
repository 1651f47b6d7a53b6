"""Puts the SDK's JSON-RPC dispatcher behind our limits."""

import logging
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, cast

from a2a.server.context import ServerCallContext
from a2a.server.jsonrpc_models import JSONParseError
from a2a.server.request_handlers.response_helpers import agent_card_to_dict, build_error_response
from a2a.server.routes.common import ServerCallContextBuilder
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils.constants import VERSION_HEADER
from fastapi import Request, Response
from fastapi.responses import JSONResponse
from pydantic_core import from_json
from sse_starlette import EventSourceResponse

from engines.loop.values import Caller
from orchestrator.errors import RequestError, TooLarge
from orchestrator.web.a2a.card import card_of
from orchestrator.web.a2a.errors import without_own_code
from orchestrator.web.a2a.handler import Handler
from orchestrator.web.context import ApiContext, read_body
from orchestrator.web.errors import as_request_error
from orchestrator.web.outline import check_body, outline_of
from orchestrator.web.sse import OpenStreams, frame

MAX_VALUES = 20_000
"""Fewer than other bodies may have, since protobuf reads JSON in Python, a value at a time."""
MAX_PARTS = 1000
_LONGEST_CAUSE = 300
_BASE64 = {
    ("raw",): re.compile(r"[\w+/\s-]*+[=\s]*", re.ASCII),
    ("file", "bytes"): re.compile(r"[A-Za-z0-9+/\s]*+[=\s]*", re.ASCII),
}
"""Where a part has its bytes in 1.0 and in 0.3, and their alphabet. The SDK would skip other characters."""
_SUBSCRIPTIONS = ("SubscribeToTask", "tasks/resubscribe")

# These log each bad request with a traceback that quotes it. The handler logs the failures that are ours.
for _name in ("a2a.server.routes", "a2a.compat.v0_3.jsonrpc_adapter", "a2a.utils.version_validator"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Server:
    def __init__(self, api: ApiContext) -> None:
        self._api = api
        self._subscriptions = OpenStreams()

    def card(self, request: Request) -> Response:
        return JSONResponse(agent_card_to_dict(card_of(self._api, request)))

    async def answer(self, request: Request, caller: Caller) -> Response:
        body = None
        try:
            text = (await read_body(request)).removeprefix(b"\xef\xbb\xbf")
            if outline_of(text, MAX_VALUES) is None:
                raise TooLarge(f"The body has more JSON values than the limit of {MAX_VALUES:,}.")
            check_body(text, {})
            try:
                body = from_json(text, allow_inf_nan=False)
            except ValueError as error:
                unreadable = JSONParseError(message=f"Invalid JSON: {error}.")
                return JSONResponse(build_error_response(None, unreadable))
            del text
            if isinstance(parts := _at(body, "params", "message", "parts"), list):
                _check_parts(parts)
            return await self._dispatch(_ParsedRequest(request, body), caller)
        except RequestError as error:
            refusal, given = as_request_error(error), _at(body, "id")
            request_id = given if type(given) in (str, int) else None
            answer = build_error_response(request_id, without_own_code(refusal))
            return JSONResponse(answer, refusal.status, refusal.headers)

    async def _dispatch(self, request: "_ParsedRequest", caller: Caller) -> Response:
        context, method = _Context(), _at(request.parsed, "method")
        dispatcher = JsonRpcDispatcher(Handler(self._api, request, caller), context, enable_v0_3_compat=True)
        response = await dispatcher.handle_requests(request)
        if refusal := getattr(request.state, "refusal", None):
            raise refusal
        if not isinstance(response, EventSourceResponse):
            return response if context.is_built else _with_its_cause(response)
        response.ping_interval = self._api.settings.agent_keepalive_seconds
        events = cast(AsyncGenerator[dict[str, str]], response.body_iterator)
        response.body_iterator = frames = _frames(events, ends_at_a_wait=method not in _SUBSCRIPTIONS)
        if method in _SUBSCRIPTIONS:
            response.body_iterator = self._subscriptions.admit((caller.subject, caller.sender), frames)
        return response


class _ParsedRequest(Request):
    def __init__(self, request: Request, parsed: object) -> None:
        super().__init__(request.scope, request.receive)
        self.parsed = parsed

    async def json(self) -> Any:
        return self.parsed


class _Context(ServerCallContextBuilder):
    """Shows the SDK the one header that it needs, and so no token."""

    is_built = False
    """Whether the SDK has found the request well-formed."""

    def build(self, request: Request) -> ServerCallContext:
        self.is_built = True
        version = request.headers.get(VERSION_HEADER, "")[:_LONGEST_CAUSE]
        return ServerCallContext(state={"headers": {VERSION_HEADER: version}})


def _check_parts(parts: list[object]) -> None:
    if len(parts) > MAX_PARTS:
        raise RequestError(f"parts: there are {len(parts):,}; the limit is {MAX_PARTS:,}.")
    for number, part in enumerate(parts):
        for path, alphabet in _BASE64.items():
            if isinstance(data := _at(part, *path), str) and not alphabet.fullmatch(data):
                raise RequestError(f"parts[{number}].{'.'.join(path)}: it is not base64.")


async def _frames(events: AsyncGenerator[dict[str, str]], ends_at_a_wait: bool) -> AsyncGenerator[bytes]:
    async with aclosing(events):
        async for event in events:
            data = from_json(event["data"])
            # In 0.3, `final` marks a stream's last event. The SDK sets it only for a task that is over.
            if ends_at_a_wait and _at(data, "result", "kind") == "status-update":
                data["result"]["final"] = data["result"]["status"]["state"] != "working"
            yield frame(data, event.get("event"))


def _with_its_cause(response: Response) -> Response:
    """The SDK's refusal of a malformed request. Its cause is of any length, and where no client shows it."""
    answer = from_json(bytes(response.body))
    error = answer["error"]
    details = error.pop("data", None)
    if cause := _at(details[0], "metadata", "parseError") if isinstance(details, list) else details:
        error["message"] += f": {cause[:_LONGEST_CAUSE]}"
    return JSONResponse(answer)


def _at(value: object, *keys: str) -> Any:
    """The member of some JSON at this path, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
