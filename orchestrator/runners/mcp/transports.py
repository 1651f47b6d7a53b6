"""The SDK's two transports, with a limit on what is read and a callback for a server's end."""

import asyncio
import logging
import os
import re
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TextIO

import anyio
import httpx2
from anyio.streams.text import TextReceiveStream
from mcp.client import stdio
from mcp.client.oauth import Challenge
from mcp.client.streamable_http import streamable_http_client

from orchestrator.http_client import retry_after
from orchestrator.runners.capped import cap
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.mcp import McpServer, errors
from orchestrator.runners.mcp.variables import ServerAuth
from orchestrator.runners.processes.command_line import basic_environment, program_line

log = logging.getLogger(__name__)

MAX_LINE_CHARS = 64 * 1024 * 1024
_NOTIFICATION = re.compile(rb'\{\s*("jsonrpc":\s*"2.0",\s*)?"method":\s*"notifications/')
_STATUSES: dict[int, type[errors.McpError]] = {
    403: errors.Unreachable,
    429: errors.RateLimited,
    # A proxy's words for a server that died, perhaps in mid-call.
    **dict.fromkeys((502, 503, 504), errors.ConnectionLost),
}


class RequestAborted(httpx2.RequestError):
    """A wrapper that carries an `McpError` through the SDK, which then fails only the one request."""

    def __init__(self, error: errors.McpError, request: httpx2.Request | None = None) -> None:
        super().__init__(str(error), request=request)
        self.cause = error


@asynccontextmanager
async def over_http(
    url: str, auth: ServerAuth, tls: ssl.SSLContext, max_bytes: int, timeout: float, _on_end: object
) -> AsyncIterator[Any]:
    async def limit(request: httpx2.Request) -> None:
        # Nobody awaits a notification, and the SDK sends nothing else until it has been taken.
        if request.method == "POST" and _NOTIFICATION.match(request.content):
            request.extensions["timeout"] = httpx2.Timeout(timeout).as_dict()
        if request.method == "DELETE" and auth.session.keep:
            raise RequestAborted(errors.Hiccup("its session still has a task"), request)
        if auth.session.id and auth.session.handshake:
            request.headers["Mcp-Session-Id"] = auth.session.id

    async def inspect(response: httpx2.Response) -> None:
        if challenge := Challenge.from_response(response, url):
            refusal = errors.NeedsScopes if challenge.insufficient_scope else errors.Unauthorized
            said = f"it answered HTTP {response.status_code}"
            raise RequestAborted(refusal(said, challenge.params), response.request)
        if fault := _STATUSES.get(response.status_code):
            wait = retry_after(response.headers.get("Retry-After", ""))
            asked = f", and asked for a pause of {wait:.0f} s" if wait else ""
            raise RequestAborted(
                fault(f"it answered HTTP {response.status_code}{asked}", wait), response.request
            )
        if response.headers.get("Content-Encoding", "identity") != "identity":
            raise RequestAborted(errors.ConnectionLost("it compressed an answer, which it was asked not to"))
        auth.session.id = response.headers.get("Mcp-Session-Id", auth.session.id)
        cap(response, max_bytes, lambda why: RequestAborted(errors.ResponseTooLarge(why)))

    async with (
        httpx2.AsyncClient(
            # Uncompressed, so that the limit on what is read also limits memory.
            headers={**auth.values, "Accept-Encoding": "identity"},
            verify=tls,
            timeout=httpx2.Timeout(None, connect=timeout),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"request": [limit], "response": [inspect]},
        ) as http,
        streamable_http_client(
            url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


class _CappedLines(TextReceiveStream):
    """A server's output, which breaks off at a line that is too long."""

    _line = 0

    async def receive(self) -> str:
        text = await super().receive()
        _, newline, rest = text.rpartition("\n")
        self._line = len(rest) + (0 if newline else self._line)
        if self._line > MAX_LINE_CHARS:
            log.warning(
                "An MCP server wrote a line of more than %d characters, and is stopped.", MAX_LINE_CHARS
            )
            raise anyio.BrokenResourceError
        return text


# The SDK would hold a line of any length, and has no setting for it.
vars(stdio)["TextReceiveStream"] = _CappedLines


@asynccontextmanager
async def over_stdio(
    server: McpServer, auth: ServerAuth, mask: Callable[[str], str], on_end: Callable[[], None]
) -> AsyncIterator[Any]:
    assert server.folder is not None
    env = basic_environment() | dict(auth.values)
    try:
        program, *arguments = program_line(server.command, server.folder.absolute(), env["PATH"])
    except LaunchRefused as error:
        raise errors.Misconfigured(str(error).rstrip(".")) from None
    command = stdio.StdioServerParameters(command=program, args=arguments, env=env, cwd=server.folder)
    sender, receiver = anyio.create_memory_object_stream[Any]()

    async def relay(messages: Any) -> None:
        with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in messages:
                await sender.send(message)
        on_end()

    async with (
        _error_log(server.name, mask, keep=not auth.personal) as stderr,
        stdio.stdio_client(command, stderr) as (read, write),
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(relay, read)
        yield receiver, write
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def _error_log(name: str, mask: Callable[[str], str], *, keep: bool) -> AsyncIterator[TextIO]:
    """Log what the server prints, unless it holds a caller's credential, which it could print."""
    if not keep:
        with open(os.devnull, "w") as nowhere:
            yield nowhere
        return
    ours, theirs = os.pipe()
    lines = asyncio.StreamReader()

    async def copy() -> None:
        while not lines.at_eof():
            with suppress(ValueError):  # A line too long for the buffer is dropped.
                if line := (await lines.readline()).decode(errors="replace").rstrip():
                    log.info("MCP server %s: %s", name, mask(line))

    with open(theirs, "w") as stderr, open(ours, "rb") as source:
        loop = asyncio.get_running_loop()
        pipe, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), source)
        copying = asyncio.create_task(copy())
        try:
            yield stderr
        finally:
            stderr.close()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([copying], timeout=0.5)  # Its last words say why it ended.
            copying.cancel()
            pipe.close()
