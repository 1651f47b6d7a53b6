"""What stands between the SDK and a server, because the SDK refuses a whole answer for one odd part."""

from typing import Any

from engines.loop.values import Json
from orchestrator.runners.mcp.variables import Session

AS_SENT = "agent-orchestrator/as-sent"
"""The key in a result's `_meta` under which it passes the SDK as the server wrote it."""
_EMPTY: dict[str, Json] = {
    "tools/call": {"content": [], "resultType": "complete"},
    "resources/read": {"contents": [], "resultType": "complete", "ttlMs": 0, "cacheScope": "private"},
}


async def keep_as_sent(message: Any, send: Any) -> Any:
    result = await send(message)
    if message.method in _EMPTY:
        return _EMPTY[message.method] | {"_meta": {AS_SENT: result}}
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    listed = [
        tool for tool in result["tools"] if isinstance(tool, dict) and isinstance(tool.get("name"), str)
    ]
    mended = [{"name": tool["name"], "inputSchema": _for_the_sdk(tool)} for tool in listed if tool["name"]]
    return result | {"tools": mended, "_meta": {AS_SENT: listed}}


def _for_the_sdk(tool: Json) -> Json:
    """The part of a tool's schema that the SDK reads, to find the arguments to repeat in headers."""
    match tool:
        case {"inputSchema": {"properties": dict(properties)}}:
            return {
                "type": "object",
                "properties": {k: v for k, v in properties.items() if isinstance(v, dict)},
            }
    return {"type": "object"}


async def join_session(session: Session, message: Any, send: Any) -> Any:
    """Answer the SDK's handshake in the server's place, since the session has had its own."""
    if message.method == "initialize":
        return session.handshake
    return {} if message.method == "notifications/initialized" else await send(message)
