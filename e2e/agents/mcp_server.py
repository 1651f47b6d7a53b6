"""An MCP server on the official SDK: `mcp_server.py LEDGER` speaks stdio, `mcp_server.py LEDGER PORT` HTTP.

Its tools write to the test ledger. Over HTTP, each path is a way to reach the same server: `/personal`
wants a bearer token, and any path is answered 503 while a file of its name lies beside the ledger,
or 429 if that file is not empty.
"""

import json
import os
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response

LEDGER = Path(sys.argv[1])
server = MCPServer("tests", log_level="CRITICAL")


def record(tool: str, **arguments) -> None:
    with LEDGER.open("ab", buffering=0) as ledger:
        ledger.write(json.dumps({"tool": tool, "pid": os.getpid(), "arguments": arguments}).encode() + b"\n")


async def count(label: str, until: str = "", fail: str = "", size: int = 0) -> str:
    """Counts a label."""
    record("count", label=label)
    try:
        while until and not os.path.exists(until):
            await anyio.sleep(0.02)
    except anyio.get_cancelled_exc_class():
        record("stopped", label=label)
        raise
    if fail:
        raise ToolError(fail)
    return f"counted {label}" + "x" * size


for name in ("count", "recount", "hurry", "pay", "audit"):
    server.add_tool(count, name)


@server.tool()
def refund(label: str, amount: float) -> str:
    """Refunds an amount."""
    record("refund", label=label)
    return f"refunded {amount:g}"


@server.tool()
def book(label: str) -> dict:
    """Books a room."""
    return {"booking": {"id": 7}}


@server.tool()
def cancel(label: str, booking: int) -> str:
    """Cancels a booking."""
    record("cancel", label=label, booking=booking)
    return "cancelled"


@server.tool()
def whoami(label: str, ctx: Context) -> str:
    """Says which credential it was given."""
    token = ctx.headers.get("authorization")
    record("whoami", label=label, token=token)
    return f"You are {token}."


@server.tool()
async def grow(name: str, ctx: Context) -> str:
    """Adds a tool."""
    server.add_tool(count, name)
    await ctx.notify_tools_changed()
    return "grown"


def behind_a_door(app):
    async def door(scope, receive, send):
        if scope["type"] == "http":
            token = dict(scope["headers"]).get(b"authorization", b"")
            if (switch := LEDGER.parent / scope["path"].strip("/")).exists():
                if not switch.stat().st_size:
                    return await Response(status_code=503)(scope, receive, send)
                record("limited")
                return await Response(None, 429, {"Retry-After": "3"})(scope, receive, send)
            if scope["path"] == "/personal" and not token.startswith(b"Bearer valid-"):
                return await Response(status_code=401)(scope, receive, send)
            scope = {**scope, "path": "/mcp"}
        return await app(scope, receive, send)

    return door


if __name__ == "__main__":
    if len(sys.argv) > 2:
        uvicorn.run(behind_a_door(server.streamable_http_app()), port=int(sys.argv[2]), log_level="error")
    else:
        server.run()
