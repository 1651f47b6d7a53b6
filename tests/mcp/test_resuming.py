"""A call can take several requests. The refusal of a later one does not show that nothing ran."""

import pytest
from aiohttp import web


async def serve(rig, handle):
    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    rig.cleanup.push_async_callback(runner.cleanup)
    site = web.TCPSite(runner, "127.0.0.1", 0)
    await site.start()
    assert await rig.start(command=None, url=f"http://127.0.0.1:{runner.addresses[0][1]}/mcp") == ""
    return site


@pytest.mark.parametrize("refusal", ["not listening", 429, 401])
async def test_a_call_whose_answer_cannot_be_resumed_is_unknown_and_not_made_again(rig, refusal):
    calls = []
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "resumable", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]},
    }

    async def handle(request):
        if request.method != "POST":
            return web.Response(status=refusal if "Last-Event-ID" in request.headers else 405)
        message = await request.json()
        if "id" not in message:
            return web.Response(status=202)
        if message["method"] == "tools/call":
            calls.append(message["params"]["name"])
            if refusal == "not listening":
                await site.stop()
            return web.Response(text="id: 1\nretry: 10\ndata: \n\n", content_type="text/event-stream")
        result = results.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown."}}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], **answer})

    async def once_per_connection(request):
        response = await handle(request)
        response.force_close()
        return response

    site = await serve(rig, once_per_connection)

    outcome = await rig.call("old__pay")

    assert (outcome.code, calls) == ("outcome_unknown", ["pay"])


@pytest.mark.parametrize(("state", "code"), [("held", "outcome_unknown"), (None, "tool_failed")])
async def test_a_call_that_cannot_go_on_to_its_next_round_is_not_begun_again(rig, state, code):
    begun, complete = [], {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    results = {
        "server/discover": complete | {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
        "tools/list": complete | {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]},
        "tools/call": {"resultType": "input_required", "requestState": state},
    }

    async def handle(request):
        message = await request.json()
        if "requestState" in message["params"] or len(begun) > 1:
            return web.Response(status=429)
        if message["method"] == "tools/call":
            begun.append(message["params"]["name"])
        return web.json_response(
            {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}
        )

    await serve(rig, handle)

    outcome = await rig.call("old__pay")

    assert (outcome.code, begun) == (code, ["pay"])
