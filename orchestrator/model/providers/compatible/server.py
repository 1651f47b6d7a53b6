"""HTTP to a chat-completions server: one attempt, with no time-out and no limit on connections."""

import asyncio
import ssl
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import aiohttp
from pydantic_core import from_json
from yarl import URL

from orchestrator.http_client import authorization, proxy_for
from orchestrator.model.endpoints import Endpoint
from orchestrator.model.failures import MalformedResponseError, ModelHTTPError
from orchestrator.model.wire import Lines
from orchestrator.settings.model import OPENAI_URL
from orchestrator.trace_context import trace_headers

DONE: Any = object()
"""The event for the `[DONE]` that closes a stream."""

OLLAMA_PORT = 11434
_MAX_ERROR_BYTES = 1024 * 1024
_MAX_LIST_BYTES = 16 * 1024 * 1024


class ModelServer:
    def __init__(self, endpoint: Endpoint, max_reply_chars: int) -> None:
        given, key = URL(endpoint.base_url or OPENAI_URL), endpoint.api_key or ""
        basic = authorization(given, None).get("Authorization", "").removeprefix("Basic ")
        path = given.path.rstrip("/").removesuffix("/chat/completions")
        base = given.with_user(None).with_path(path)
        proxy = self._proxy = proxy_for(base)

        self._uses_tls = "https" in (base.scheme, proxy and proxy.scheme)
        self.is_ollama = given.port == OLLAMA_PORT
        self.secrets = [key, basic, given.password or given.user or "", (proxy and proxy.password) or ""]
        self.secrets += [value for name, value in given.query.items() if name != "api-version"]
        self._completions = (base / "chat/completions").with_query(given.query)
        self._models = (base / "models").with_query(given.query)
        self.known_name = endpoint.model
        self._max_reply_chars = max_reply_chars
        # Not the session's default headers: aiohttp would show those to a proxy too.
        self._headers = {"Content-Type": "application/json"} | authorization(base if key else given, key)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        tracing = aiohttp.TraceConfig()
        tracing.on_connection_reuseconn.append(_note_reuse)
        # Not aiohttp's own context, which it made when it was imported.
        trust = ssl.create_default_context() if self._uses_tls else True
        return aiohttp.ClientSession(
            trace_configs=[tracing],
            connector=aiohttp.TCPConnector(limit=0, ssl=trust),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._proxy,
        )

    async def close(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    async def model_name(self) -> str:
        if self.known_name is None:
            async with self._session.get(self._models, headers=self._headers, allow_redirects=False) as got:
                await _raise_for_status(got)
                match _parse(await _read(got, _MAX_LIST_BYTES)):
                    case {"data": [{"id": str(name)}, *_]}:
                        self.known_name = name
                    case _:
                        raise ModelHTTPError(404, "it lists no model")
        return self.known_name

    async def complete(self, body: bytes) -> AsyncGenerator[list[Any], None]:
        """The stream's events, as many at a time as have arrived. A plain answer is one event."""
        async with await self._post(body) as response:
            await _raise_for_status(response)
            lines = Lines(self._max_reply_chars)
            if not response.headers.get("Content-Type", "").lower().startswith("text/event-stream"):
                yield [_parse(await _read(response, lines.max_line)), DONE]
                return
            while data := await _next_bytes(response):
                events = _events(lines.feed(data))
                yield events
                if DONE in events:
                    await _drain(response)
                    return
            with suppress(MalformedResponseError):  # Half a line: the missing finish will tell.
                yield _events([lines.unfinished])

    async def _post(self, body: bytes) -> aiohttp.ClientResponse:
        """Send the request, and again if the server closed a kept connection as we reused it."""
        while True:
            connection = {"reused": False}
            try:
                return await self._session.post(
                    self._completions,
                    data=body,
                    headers=self._headers | trace_headers(),
                    allow_redirects=False,
                    trace_request_ctx=connection,
                )
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
                if not connection["reused"]:
                    raise


async def _note_reuse(_: aiohttp.ClientSession, context: SimpleNamespace, __: object) -> None:
    if context.trace_request_ctx:
        context.trace_request_ctx["reused"] = True


def failure_in(answer: Any, status: int | None = None, headers: Any = None) -> ModelHTTPError:
    """The exception for an error object. One inside a stream has no status but that which it states."""
    if isinstance(answer, list) and answer:  # Google's
        answer = answer[0]
    error = (answer.get("error") or answer) if isinstance(answer, dict) else answer
    if not isinstance(error, dict):
        return ModelHTTPError(status or 500, str(error), headers=headers)
    code = error.get("code")
    if status is None:
        stated = int(code) if str(code).isdecimal() and 400 <= int(str(code)) < 600 and code else None
        status = stated or (400 if error.get("type") == "invalid_request_error" else 500)
    message = error.get("message") or error.get("detail") or error
    match error:  # OpenRouter's own message says only that its provider failed.
        case {"metadata": {"raw": str(cause)}}:
            message = f"{message}: {cause}"
    clues = " ".join(str(error.get(name, "")) for name in ("code", "type", "param", "details"))
    return ModelHTTPError(status, str(message), clues, headers)


def _events(lines: list[bytearray]) -> list[Any]:
    events: list[Any] = []
    for payload in (line[5:].strip() for line in lines if line.startswith(b"data:")):
        if payload == b"[DONE]":
            return [*events, DONE]
        if payload:
            events.append(_parse(payload))
    return events


def _parse(data: bytes | bytearray) -> Any:
    try:
        return from_json(data, cache_strings="keys")
    except ValueError:
        raise MalformedResponseError("is not JSON") from None


async def _next_bytes(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.content.readany()
    except aiohttp.ClientPayloadError:  # Whether the reply was whole is judged by what came before.
        return b""


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytearray:
    body = bytearray()
    while data := await _next_bytes(response):
        body += data
        if len(body) > limit:
            raise MalformedResponseError(f"is larger than {limit} bytes")
    return body


async def _raise_for_status(response: aiohttp.ClientResponse) -> None:
    if response.status < 300:
        return
    answer: Any = response.reason
    with suppress(MalformedResponseError):
        body = await _read(response, _MAX_ERROR_BYTES)
        answer = body.decode(errors="replace") or answer
        answer = _parse(body)
    raise failure_in(answer, response.status, response.headers)


async def _drain(response: aiohttp.ClientResponse) -> None:
    """Read the response to its end, which follows `[DONE]` closely, so that the connection is reused."""
    if not response.content.is_eof():
        with suppress(TimeoutError, aiohttp.ClientError):
            async with asyncio.timeout(0.1):
                await response.content.wait_eof()
