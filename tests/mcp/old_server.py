"""A stdio server of the 2025 protocol, without the SDK, which would refuse to say such sloppy things.

It lists `tools.json`, two to a page. A call writes itself to `calls`, and then does as its arguments say.
"""

import json
import os
import sys
import time


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    with open("calls", "a") as calls:
        calls.write(json.dumps({"name": name, "pid": os.getpid(), "env": dict(os.environ)}) + "\n")
    if "die_unless" in arguments and not os.path.exists(arguments["die_unless"]):
        open(arguments["die_unless"], "w").close()
        os._exit(1)
    while "until" in arguments and not os.path.exists(arguments["until"]):
        time.sleep(0.01)
    if arguments.get("announce"):
        say(method="notifications/tools/list_changed")
    secrets = f"{os.environ.get('TOKEN', '')} {os.environ.get('KEY', '')}".strip()
    print(f"Not JSON: {secrets}", flush=True)
    print(f"Serving {secrets}", file=sys.stderr, flush=True)
    return arguments.get("result") or {"content": [{"type": "text", "text": f"{name} ran {secrets}".strip()}]}


with open("tools.json"):  # Without it, the server fails to start.
    pass
for request in map(json.loads, sys.stdin):
    params = request.get("params") or {}
    if request["method"] == "initialize":
        about = {
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "old", "version": "1"},
        }
        say(id=request["id"], result={"protocolVersion": "2025-06-18", **about})
    elif request["method"] == "tools/list":
        with open("tools.json") as file:
            tools, start = json.load(file), int(params.get("cursor", 0))
        more = {"nextCursor": str(start + 2)} if tools[start + 2 :] else {}
        say(id=request["id"], result={"tools": tools[start : start + 2], **more})
    elif request["method"] == "tools/call":
        say(id=request["id"], result=call(params["name"], params["arguments"]))
    elif "id" in request:
        say(id=request["id"], error={"code": -32601, "message": "Method not found"})
