"""An MCP host: the official SDK's client, connected to `/mcp` as a user."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from e2e.harness.stack import PLAIN_HTTP
from e2e.harness.users import User


@asynccontextmanager
async def connect(user: User, headers: dict[str, str] | None = None, **options):
    """The options are those of the SDK's `Client`."""
    headers = {"Authorization": f"Bearer {user.token}", **(headers or {})}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=90, **PLAIN_HTTP) as http,
        Client(streamable_http_client(f"{user.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


def call_tool(user: User, name: str, arguments: dict, session_id: str | None = None, **options):
    """One call, from a test that is not async. It returns once its turn has ended."""

    async def call():
        headers = {"Prefer": "wait=80"} | ({"X-Session-Id": session_id} if session_id else {})
        async with connect(user, headers, validate_tool_results=False, **options) as client:
            return await client.call_tool(name, arguments)

    return asyncio.run(call())


def ask_agent(user: User, message: str, session_id: str | None = None) -> types.CallToolResult:
    return call_tool(user, "ask_agent", {"message": message}, session_id)


def text_of(result: types.CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if block.type == "text")


def state_of(result: types.CallToolResult) -> dict:
    """The call's `id`, `status`, `session_id` and `waits`."""
    return result.meta["agent-orchestrator/call"]


class Person:
    """An `elicitation_callback` that gives these responses in turn: a form's content, or an action."""

    def __init__(self, *responses: dict | str):
        self.responses = list(responses)
        self.asked = []

    async def __call__(self, context, params):
        self.asked.append(params)
        if isinstance(response := self.responses.pop(0), str):
            return types.ElicitResult(action=response)
        return types.ElicitResult(action="accept", content=response)
