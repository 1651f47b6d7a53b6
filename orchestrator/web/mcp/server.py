"""Hands one request to the SDK. Its server lasts only as long as the request, so it can hold no session."""

from contextlib import suppress

from fastapi import Request, Response
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic_core import from_json
from starlette.types import Message, Receive, Scope, Send

from engines.loop.values import Caller, Json
from orchestrator.catalog.snapshot import Catalog
from orchestrator.web.mcp import resources
from orchestrator.web.mcp.calls import CallHandler, Shared
from orchestrator.web.mcp.tools import Toolbox


class Exchange(Response):
    def __init__(
        self, shared: Shared, request: Request, caller: Caller, catalog: Catalog, body: bytes
    ) -> None:
        super().__init__()
        api, toolbox, message = shared.api, Toolbox(catalog, caller), _parse(body)
        match message:  # The SDK would look for the call only among this request's.
            case {"method": "notifications/cancelled", "params": {"requestId": str() | int() as request_id}}:
                shared.give_up(caller, request_id)

        async def list_tools(
            _: ServerRequestContext, params: types.PaginatedRequestParams | None
        ) -> types.ListToolsResult:
            return toolbox.page(params.cursor if params else None)

        async def call_tool(
            context: ServerRequestContext, params: types.CallToolRequestParams
        ) -> types.CallToolResult | types.InputRequiredResult:
            return await CallHandler(shared, request, caller, toolbox, context).handle(params)

        async def list_resources(*_: object) -> types.ListResourcesResult:
            return types.ListResourcesResult(resources=[])  # Only a result's link leads to one.

        async def list_resource_templates(*_: object) -> types.ListResourceTemplatesResult:
            return types.ListResourceTemplatesResult(resource_templates=[])

        async def read_resource(
            _: ServerRequestContext, params: types.ReadResourceRequestParams
        ) -> types.ReadResourceResult:
            return await resources.read(api.conversations.files, caller, params.uri)

        server = Server(
            request.app.title,
            version=request.app.version,
            instructions=toolbox.instructions,
            get_tool_input_schema=toolbox.schema_of,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
            on_list_resources=list_resources,
            on_list_resource_templates=list_resource_templates,
            on_read_resource=read_resource,
        )
        server.middleware.clear()  # Its spans would repeat ours, and hold text that the client chose.
        self._manager = StreamableHTTPSessionManager(
            server,
            # Only a call has progress to stream, and clients limit an event's size.
            json_response=message.get("method") != "tools/call",
            stateless=True,
            max_request_body_size=api.settings.agent_max_body_bytes,
        )
        self._unread: list[Message] = [{"type": "http.request", "body": body}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_again() -> Message:
            return self._unread.pop() if self._unread else await receive()

        async with self._manager.run():
            await self._manager.handle_request(scope, receive_again, send)


def _parse(body: bytes) -> Json:
    with suppress(ValueError):  # The SDK will say so.
        if isinstance(message := from_json(body), dict):
            return message
    return {}
