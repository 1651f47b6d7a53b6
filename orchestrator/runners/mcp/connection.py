"""One session with one server, through the official SDK, whose errors leave here as `McpError`."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from functools import partial
from typing import Any

import anyio
import httpx2
from mcp import Client, Method, types
from mcp.client import advertise
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import RootModel, ValidationError
from pydantic_core import to_json

from engines.loop.values import Json
from orchestrator.runners.mcp.errors import (
    ConnectionLost,
    Hiccup,
    ListTimeout,
    McpError,
    RateLimited,
    Rejected,
    ResponseTooLarge,
    SessionForgotten,
    Unreachable,
)
from orchestrator.runners.mcp.listeners import Listener, Listeners
from orchestrator.runners.mcp.listing import Listed
from orchestrator.runners.mcp.middleware import AS_SENT, join_session, keep_as_sent
from orchestrator.runners.mcp.transports import RequestAborted
from orchestrator.runners.mcp.variables import Session

MAX_TOOLS = 2000
MAX_LIST_BYTES = 16 * 1024 * 1024
_TASKS = "io.modelcontextprotocol/tasks"
_Raw = RootModel[Json]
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
    def __init__(self, timeout: float, on_change: Callable[[], None], session: Session | None = None) -> None:
        """Call `on_change` whenever the tools may have changed, or the server may have gone."""
        self._timeout = timeout
        self._on_change = on_change
        self.session = session or Session()
        self._client: Client | None = None
        self._error: McpError | None = None
        self._settled = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._retired = False
        self.listeners = Listeners()
        self._heard_at = time.monotonic()

    @property
    def usable(self) -> bool:
        return self._client is not None and self._error is None and not self._retired

    @property
    def may_be_busy(self) -> bool:
        """Whether a call could explain its silence. Many servers answer nothing while a tool runs."""
        return bool(self.listeners) and time.monotonic() - self._heard_at < SILENT_TIMEOUTS * self._timeout

    @property
    def is_modern(self) -> bool:
        """Whether the server speaks a revision of 2026 or later, which has no sessions."""
        return self._open_client().protocol_version in MODERN_PROTOCOL_VERSIONS

    @property
    def handshake(self) -> Json:
        """What another connection needs in order to join this session."""
        client = self._open_client()
        return {
            "protocolVersion": client.protocol_version,
            "capabilities": {"resources": {}} if client.server_capabilities.resources else {},
            "serverInfo": {"name": "", "version": ""},
        }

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
        if not self.listeners:
            self.close()

    def close(self) -> None:
        self._retired = True
        self._scope.cancel()

    async def list_tools(self) -> Listed:
        tools: list[Json] = []
        cursor, size = None, 0
        try:
            async with asyncio.timeout(self._timeout):
                while True:
                    with _translated():
                        page = await self._open_client().list_tools(cursor=cursor)
                    self._heard_at = time.monotonic()
                    kept = {tool.name for tool in page.tools}
                    listed = [tool for tool in (page.meta or {})[AS_SENT] if tool["name"] in kept]
                    tools += listed
                    size += len(to_json(listed))
                    if len(tools) > MAX_TOOLS or size > MAX_LIST_BYTES:
                        raise McpError(
                            f"it lists more than {MAX_TOOLS:,} tools or {MAX_LIST_BYTES >> 20} MiB"
                        )
                    if not page.next_cursor or page.next_cursor == cursor:
                        return Listed(tools, self._open_client().instructions or "")
                    cursor = page.next_cursor
        except TimeoutError:
            raise ListTimeout(f"it did not list its tools within {self._timeout:g} s") from None

    @contextmanager
    def serving(self, listener: Listener) -> Iterator[None]:
        """Count a call as under way. The methods below give results as the server wrote them."""
        try:
            with self.listeners.adding(listener):
                yield
        except (asyncio.CancelledError, ConnectionLost, ResponseTooLarge):
            self.listeners.abandoned += 1
            if self.listeners.may_mistake:
                self._on_change()
            raise
        finally:
            if self._retired:
                self.retire()

    async def call_tool(self, name: str, arguments: Json, responses: Json, state: str | None) -> Json:
        """Call a tool, with the answers to what it last asked. A cancel tells the server to stop."""
        answers: Any = {key: types.ElicitResult.model_validate(each) for key, each in responses.items()}
        with self._requesting():
            result = await self._open_client().call_tool(
                name,
                arguments,
                progress_callback=self.listeners.current.on_progress,
                input_responses=answers or None,
                request_state=state,
            )
        return _as_sent(result)

    async def start_task(self, name: str, arguments: Json) -> Json:
        """Call a tool as a task, as the revision of 2025-11-25 has a client ask for one."""
        params = types.CallToolRequestParams(name=name, arguments=arguments, task=types.TaskMetadata())
        with self._requesting():
            request = types.CallToolRequest(params=params)
            return _as_sent(await self._open_client().session.send_request(request, types.CallToolResult))

    async def about_task(self, verb: str, task_id: str, **params: Json) -> Json:
        """Send `tasks/get`, `tasks/result`, `tasks/update` or `tasks/cancel`."""
        with self._requesting():
            method = Method(f"tasks/{verb}", _Raw, _Raw, name_param="taskId" if self.is_modern else None)
            return (await self._open_client().request(method, _Raw({"taskId": task_id, **params}))).root

    async def read_resource(self, uri: str) -> Json:
        with self._requesting():
            client = self._open_client()
            return _as_sent(await client.read_resource(uri)) if client.server_capabilities.resources else {}

    @contextmanager
    def _requesting(self) -> Iterator[None]:
        try:
            with _translated():
                yield
        except (Unreachable, ConnectionLost) as error:
            if not (isinstance(error, RateLimited) or error.retry_after):
                self._on_change()
            raise
        self._heard_at = time.monotonic()

    def _open_client(self) -> Client:
        if self._error or self._client is None:
            raise Unreachable(str(self._error))
        return self._client

    async def run(self, transport: Transport) -> None:
        """Hold the session until it closes. The SDK's scopes must be left in the task that entered them."""
        joins = [partial(join_session, self.session)] if self.session.handshake else []
        try:
            with self._scope, _translated():
                async with Client(
                    transport(lambda: self._end(ConnectionLost("its process ended"))),
                    message_handler=self._on_message,
                    mode="legacy" if joins or self.session.is_required else "auto",
                    elicitation_callback=self._on_elicitation,
                    extensions=[advertise(_TASKS)],
                    middleware=[*joins, keep_as_sent],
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

    async def _on_elicitation(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        response = await self.listeners.ask(params.model_dump(mode="json", by_alias=True, exclude_none=True))
        if self.listeners.may_mistake:
            self._on_change()
        return types.ElicitResult.model_validate(response)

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


def _as_sent(result: types.Result) -> Json:
    sent: Json = (result.meta or {})[AS_SENT]
    return sent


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
            return SessionForgotten("it has forgotten the session")
        case ConnectionClosedError() | httpx2.RequestError():
            return ConnectionLost("the connection broke")
        case MCPError():
            return Rejected(error.message, error.code, error.data)
        case ValidationError():  # Its text quotes the answer, cut short where a mask would not match.
            return ConnectionLost("its answer is not valid MCP")
    return ConnectionLost(f"the client failed with {type(error).__name__}")
