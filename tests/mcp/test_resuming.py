"""The SDK resumes a broken answer by a new request. That one's failure says nothing about the call."""

import pytest
from aiohttp import web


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

    runner = web.ServerRunner(web.Server(once_per_connection))
    await runner.setup()
    rig.cleanup.push_async_callback(runner.cleanup)
    site = web.TCPSite(runner, "127.0.0.1", 0)
    await site.start()
    assert await rig.start(command=None, url=f"http://127.0.0.1:{runner.addresses[0][1]}/mcp") == ""

    outcome = await rig.call("old__pay")

    assert (outcome.code, calls) == ("outcome_unknown", ["pay"])
