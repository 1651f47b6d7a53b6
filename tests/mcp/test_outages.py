"""HTTP servers that limit their rate, stumble or fall silent, and a process that never ends its line."""

import asyncio
import time
from collections import defaultdict

import pytest
from aiohttp import web

from e2e.harness.proxy import Proxy
from orchestrator.runners.mcp import supervisor, transports

ABOUT = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "web", "version": "1"},
}
RESULTS = {
    "initialize": ABOUT,
    "tools/list": {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "counted"}]},
}
SILENCE = "silence"


class Server:
    """A server of the 2025 protocol. It first gives each method the faults that a test has lined up."""

    def __init__(self):
        self.faults = defaultdict(list)
        self.asked = defaultdict(list)

    async def handle(self, request):
        message = await request.json() if request.method == "POST" else {"method": request.method}
        method = message["method"]
        self.asked[method].append(time.monotonic())
        if self.faults[method]:
            if (fault := self.faults[method].pop(0)) == SILENCE:
                await asyncio.Future()
            return web.Response(status=fault[0], headers={"Retry-After": fault[1]} if fault[1:] else {})
        if "id" not in message:
            return web.Response(status=405 if method == "GET" else 202)
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        body = {"result": RESULTS[method]} if method in RESULTS else unknown
        return web.json_response(
            {"jsonrpc": "2.0", "id": message["id"], **body}, headers={"Mcp-Session-Id": "s"}
        )


@pytest.fixture
async def server(rig):
    server, app = Server(), web.Application()
    app.router.add_route("*", "/", server.handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
    await runner.setup()
    rig.cleanup.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    server.port = runner.addresses[0][1]
    server.spec = {"command": None, "url": f"http://127.0.0.1:{server.port}/"}
    return server


def look_again(rig):
    rig.source._supervisors["old"]._stale.set()


@pytest.mark.parametrize("fault", [(429, "1"), (503, "1"), (500,), (404,)])
async def test_tools_outlive_a_failed_listing_and_retry_after_is_honoured(rig, server, fault):
    await rig.start(**server.spec)
    server.faults["tools/list"] = [fault]
    look_again(rig)

    await rig.until(lambda: not rig.names or len(server.asked["tools/list"]) == 3)

    assert rig.names == {"old__count"}
    _, refused, again = server.asked["tools/list"]
    assert again - refused >= len(fault[1:])
    assert (len(server.asked["initialize"]) == 1) == (fault[0] == 429)


async def test_a_rate_limit_never_hides_the_tools_and_a_lasting_failure_does(rig, server):
    await rig.start(refresh=0.01, **server.spec)
    server.faults["tools/list"] = [(429,)] * 3
    await rig.until(lambda: not (rig.names and server.faults["tools/list"]))
    assert rig.names == {"old__count"}

    server.faults["tools/list"] = [(500,)] * 10_000
    await rig.until(lambda: not rig.names)


async def test_retry_after_is_honoured_before_the_first_session(rig, server):
    server.faults["server/discover"] = [(429, "1")]
    assert "HTTP 429" in await rig.start(**server.spec)
    await rig.until(lambda: rig.names)
    first, second = server.asked["server/discover"]
    assert second - first >= 1


async def test_a_call_that_meets_a_rate_limit_is_not_sent_again(rig, server):
    await rig.start(**server.spec)
    server.faults["tools/call"] = [(429, "7")]
    outcome = await rig.call("old__count")
    assert (outcome.code, "7 s" in outcome.text, len(server.asked["tools/call"])) == (
        "server_unavailable",
        True,
        1,
    )


@pytest.mark.parametrize(
    "method", ["server/discover", "initialize", "notifications/initialized", "tools/list"]
)
async def test_silence_at_any_stage_of_connecting_ends(rig, server, method):
    server.faults[method] = [SILENCE]
    await rig.start(timeout=0.5, **server.spec)
    await rig.until(lambda: rig.names)
    assert not server.faults[method]


async def test_a_cancel_that_is_never_taken_holds_up_no_later_call(rig, server):
    await rig.start(timeout=1, tools=[{"name": "count", "timeoutSeconds": 1}], **server.spec)
    await rig.until(lambda: rig.names)
    server.faults |= {"tools/call": [SILENCE], "notifications/cancelled": [SILENCE]}
    assert (await rig.call("old__count")).code == "timeout"

    async with asyncio.timeout(30):
        while not (await rig.call("old__count")).ok:
            pass


async def test_a_session_is_renewed_before_its_abandoned_requests_pile_up(rig, server, monkeypatch):
    monkeypatch.setattr(supervisor, "MAX_ABANDONED_CALLS", 1)
    await rig.start(refresh=0.01, tools=[{"name": "count", "timeoutSeconds": 1}], **server.spec)
    server.faults["tools/call"] = [SILENCE]
    assert (await rig.call("old__count")).code == "timeout"
    await rig.until(lambda: server.asked["DELETE"] and len(server.asked["initialize"]) == 2)


async def test_a_black_hole_is_left_for_a_new_connection_and_does_not_hold_up_closing(rig, server):
    with Proxy(server.port) as proxy:
        await rig.start(timeout=0.5, refresh=0.01, command=None, url=f"http://127.0.0.1:{proxy.port}/")
        await rig.until(lambda: rig.names)
        with proxy.black_hole():
            await rig.until(lambda: not rig.names)
        await rig.until(lambda: rig.names)
        with proxy.black_hole():
            await asyncio.wait_for(rig.source.close(), 30)


async def test_a_process_that_is_silent_for_too_long_is_replaced_though_a_call_waits(rig):
    rig.lists("slow")
    await rig.start(refresh=0.01)
    slow = asyncio.create_task(rig.call("old__slow", until="go"))
    await rig.until(lambda: rig.calls)
    rig.source.connection_to(rig.current.servers["old"])._timeout = 0.05

    await rig.until(lambda: not getattr(rig.source.connection_to(rig.current.servers["old"]), "listeners", 1))

    assert (await rig.call("old__slow")).ok
    (rig.folder / "go").touch()
    assert (await slow).ok


async def test_a_line_that_never_ends_is_not_read_to_its_end(rig, monkeypatch, caplog):
    monkeypatch.setattr(transports, "MAX_LINE_CHARS", 100_000)
    assert await rig.start(command=["head", "-c", "10000000", "/dev/zero"])
    assert "a line of more than 100000 characters" in caplog.text
