"""One request and its answer, over a connection of their own."""

from dataclasses import dataclass

import aiohttp

from engines.loop.files import IMAGES, PDF
from orchestrator.files import File, named
from orchestrator.http_client import cause_of, read_up_to, session_for
from orchestrator.runners.openapi.request import Request

CONNECT_SECONDS = 30
_BEFORE_SENDING = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
_TELLING_HEADERS = ("Location", "Retry-After")


class NotSent(Exception):
    """No connection was made, so the request had no effect."""


class NoAnswer(Exception):
    """The connection broke with the request under way. It may have taken effect."""


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    status_line: str
    """The status in words, with the headers that say what to do next."""
    text: str | None
    """The body, or None if it is past the limit."""
    file: File | None = None
    """The body, if it is not text."""


async def send(request: Request, max_bytes: int) -> Answer:
    # With no session to share, no caller gets another's cookie, and no write meets a connection gone stale.
    async with session_for(request.url, aiohttp.ClientTimeout(connect=CONNECT_SECONDS)) as session:
        response = await session.request(
            request.method,
            request.url,
            headers=request.headers,
            data=request.body,
            skip_auto_headers=("Content-Type",),
            allow_redirects=False,
            middlewares=(_once,),
        )
        async with response:
            told = (
                f"{name}: {response.headers[name]}" for name in _TELLING_HEADERS if name in response.headers
            )
            line = ", ".join([f"HTTP {response.status} {response.reason or ''}".rstrip(), *told])
            try:
                body = await read_up_to(response, max_bytes)
            except (aiohttp.ClientError, OSError):
                raise NoAnswer(f"its answer, {line}, broke off") from None
            if body is None or "\0" not in (text := _as_text(body, response)):
                return Answer(response.status, line, None if body is None else text)
            note = f"[{len(body):,} bytes of {response.content_type}, which is not text.]"
            return Answer(response.status, line, note, _as_file(bytes(body), response))


async def _once(request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Replace aiohttp's errors, on some of which it would send a PUT or a DELETE a second time."""
    try:
        return await handler(request)
    except _BEFORE_SENDING as error:
        raise NotSent(cause_of(error)) from None
    except (aiohttp.ClientError, OSError):
        raise NoAnswer("the connection ended with no answer that could be read") from None


def _as_text(body: bytearray, response: aiohttp.ClientResponse) -> str:
    """The body as text, which holds a NUL if it is not text."""
    if response.content_type in (*IMAGES, PDF):
        return "\0"
    try:
        return body.decode(response.charset or "utf-8-sig")
    except (ValueError, LookupError):
        is_text = response.content_type.startswith("text/") or response.content_type.endswith(("json", "xml"))
        return body.decode(errors="replace") if is_text else "\0"


def _as_file(body: bytes, response: aiohttp.ClientResponse) -> File:
    name = response.content_disposition and response.content_disposition.filename
    return File(name, body, response.content_type) if name else named("answer", body, response.content_type)
