"""One session with one server, through the official SDK, whose errors leave here as `McpError`."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError
from pydantic_core import to_json

from engines.loop.values import Json
from orchestrator.runners.mcp.errors import (
    ConnectionLost,
    Hiccup,
    ListTimeout,
    McpError,
    RateLimited,
    Unreachable,
)
from orchestrator.runners.mcp.transports import RequestAborted
from orchestrator.runners.mcp.variables import HttpSession

MAX_TOOLS = 2000
MAX_LIST_BYTES = 16 * 1024 * 1024
_AS_LISTED = "agent-orchestrator/listed"
_LONGEST_LISTEN_PAUSE = 60
SILENT_TIMEOUTS = 10
"""A server that answers nothing for this many time-outs is no longer taken to be busy."""

# What the SDK logs quotes a server's messages, which can hold a credential.
for _name in ("mcp", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)
logging.getLogger("httpx2").setLevel(logging.WARNING)

Transport = Callable[[Callable[[], None]], AbstractAsyncContextManager[Any]]
"""A function that opens a transport, given what to call when the server ends."""


class Connection:
    def __init__(
        self, timeout: float, on_change: Callable[[], None], session: HttpSession | None = None
    ) -> None:
        """Call `on_change` whenever the tools may have changed, or the server may have gone."""
        self._timeout = timeout
        self._on_change = on_change
        self.session = session or HttpSession()
        self._client: Client | None = None
        self._error: McpError | None = None
        self._settled = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._retired = False
        self.calls = 0
        """The number of calls under way."""
        self.abandoned = 0
        """The number of calls that timed out or were cancelled."""
        self._heard_at = time.monotonic()

    @property
    def usable(self) -> bool:
        return self._client is not None and self._error is None and not self._retired

    @property
    def may_be_busy(self) -> bool:
        """Whether a call could explain its silence. Many servers answer nothing while a tool runs."""
        return bool(self.calls) and time.monotonic() - self._heard_at < SILENT_TIMEOUTS * self._timeout

    async def opened(self) -> None:
        try:
            await asyncio.wait_for(self._settled.wait(), self._timeout)
        except TimeoutError:
            raise Unreachable(f"it did not answer within {self._timeout:g} s") from None
        if self._error:
            error = self._error
            raise error if isinstance(error, Unreachable) else Hiccup(str(error), error.retry_after)

    def retire(self) -> None:
        """Close once no call is under way."""
        self._retired = True
        if not self.calls:
            self.close()

    def close(self) -> None:
        self._retired = True
        self._scope.cancel()

    async def list_tools(self) -> list[Json]:
        """The tools as the server wrote them. Each has a name; nothing else is known to be well formed."""
        tools: list[Json] = []
        cursor, size = None, 0
        try:
            async with asyncio.timeout(self._timeout):
                while True:
                    with _translated():
                        page = await self._open_client().list_tools(cursor=cursor)
                    self._heard_at = time.monotonic()
                    kept = {tool.name for tool in page.tools}
                    listed = [tool for tool in (page.meta or {})[_AS_LISTED] if tool["name"] in kept]
                    tools += listed
                    size += len(to_json(listed))
                    if len(tools) > MAX_TOOLS or size > MAX_LIST_BYTES:
                        raise McpError(
                            f"it lists more than {MAX_TOOLS:,} tools or {MAX_LIST_BYTES >> 20} MiB"
                        )
                    if not page.next_cursor or page.next_cursor == cursor:
                        return tools
                    cursor = page.next_cursor
        except TimeoutError:
            raise ListTimeout(f"it did not list its tools within {self._timeout:g} s") from None

    async def call(self, name: str, arguments: Json) -> tuple[str, bool]:
        """Call a tool, and return its text and whether it failed. A cancel tells the server to stop."""
        self.calls += 1
        try:
            with _translated():
                result = await self._open_client().call_tool(name, arguments)
        except (Unreachable, ConnectionLost) as error:
            if not (isinstance(error, RateLimited) or error.retry_after):
                self._on_change()
            raise
        except asyncio.CancelledError:
            self.abandoned += 1
            raise
        finally:
            self.calls -= 1
            if self._retired:
                self.retire()
        self._heard_at = time.monotonic()
        return _as_text(result), bool(result.is_error)

    def _open_client(self) -> Client:
        if self._error or self._client is None:
            raise Unreachable(str(self._error))
        return self._client

    async def run(self, transport: Transport) -> None:
        """Hold the session until it closes. The SDK's scopes must be left in the task that entered them."""
        try:
            with self._scope, _translated():
                async with Client(
                    transport(lambda: self._end(ConnectionLost("its process ended"))),
                    message_handler=self._on_message,
                    middleware=[_repair_tool_list],
                    validate_tool_results=False,
                ) as self._client:
                    self._settled.set()
                    await self._listen(self._client)
        except McpError as fault:
            self._end(fault)
        finally:
            self._end(ConnectionLost("the connection was closed"))

    def _end(self, fault: McpError) -> None:
        self._error = self._error or fault
        self._settled.set()
        if not self._retired:
            self._on_change()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._on_change()

    async def _listen(self, client: Client) -> None:
        """Subscribe to changes of the tools. Since 2026, a server announces them only to those who ask."""
        tools, pause = client.server_capabilities.tools, 0.5
        while client.protocol_version in MODERN_PROTOCOL_VERSIONS and tools and tools.list_changed:
            acknowledged, began = False, time.monotonic()
            with suppress(Exception):  # The list is also polled.
                async with client.listen(tools_list_changed=True) as changes:
                    acknowledged = True
                    async for _ in changes:
                        self._on_change()
            if not acknowledged:
                break
            self._on_change()
            lasted = time.monotonic() - began > _LONGEST_LISTEN_PAUSE
            pause = 1 if lasted else min(pause * 2, _LONGEST_LISTEN_PAUSE)
            await anyio.sleep(pause)
        await anyio.sleep_forever()


async def _repair_tool_list(message: Any, send: Any) -> Any:
    """Show the SDK a repaired list, since it refuses a whole one for one malformed tool."""
    result = await send(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    listed = [
        tool for tool in result["tools"] if isinstance(tool, dict) and isinstance(tool.get("name"), str)
    ]
    mended = [{"name": tool["name"], "inputSchema": _for_the_sdk(tool)} for tool in listed if tool["name"]]
    return result | {"tools": mended, "_meta": {_AS_LISTED: listed}}


def _for_the_sdk(tool: Json) -> Json:
    """The part of a tool's schema that the SDK reads, to find the arguments to repeat in headers."""
    match tool:
        case {"inputSchema": {"properties": dict(properties)}}:
            return {
                "type": "object",
                "properties": {k: v for k, v in properties.items() if isinstance(v, dict)},
            }
    return {"type": "object"}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _translate(error) from None


def _translate(error: BaseException) -> McpError:
    match error:
        case BaseExceptionGroup():
            return _translate(error.exceptions[0])
        case McpError():
            return error
        case RequestAborted():
            return error.cause
        case ConnectionClosedError(__cause__=httpx2.RequestError() as cause):
            fault = _translate(cause)
            # The SDK resumes a broken answer by a GET. By then the server has the call.
            if isinstance(fault, Unreachable) and cause.request.method == "GET":
                return ConnectionLost(f"its answer broke off and could not be resumed: {fault}")
            return fault
        case httpx2.ConnectError() | httpx2.ConnectTimeout() | httpx2.ProxyError() | OSError():
            return Unreachable(str(error) or type(error).__name__)
        case SessionNotFoundError():
            return Hiccup("it has forgotten the session")
        case ConnectionClosedError() | httpx2.RequestError():
            return ConnectionLost("the connection broke")
        case MCPError():
            return McpError(error.message)
        case ValidationError():  # Its text quotes the answer, cut short where a mask would not match.
            return ConnectionLost("its answer is not valid MCP")
    return ConnectionLost(f"the client failed with {type(error).__name__}")


def _as_text(result: types.CallToolResult) -> str:
    parts = [_part(block) for block in result.content]
    spoken = any(isinstance(block, types.TextContent) for block in result.content)
    if result.structured_content is not None and not spoken:
        parts.insert(0, json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(parts)


def _part(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
        case types.EmbeddedResource():
            return f"[The file {block.resource.uri} is not shown.]"
    return f"[The {block.type} ({block.mime_type}) is not shown.]"
