"""The model that every contender talks to: it looks the order up, and then says what it found.

The tests' model checks and records each request. This one does as little as it can, since it shares the CPU.
"""

import asyncio
import json
import sys
from dataclasses import dataclass

import uvloop
from aiohttp import web

TOOL = "look_up_order"
HEAD = {"id": "chatcmpl-1", "created": 0, "model": "scripted"}
USAGE = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}


@dataclass(frozen=True)
class Ask:
    """A user's message, which also tells the model how to answer."""

    order: str
    words: int = 0
    pace: float = 0
    """The seconds before each of those further words."""
    padding: int = 0

    def __str__(self) -> str:
        return f"Look up order {self.order} {self.words} {self.pace} {'pad ' * (self.padding // 4)}"

    @property
    def answer(self) -> str:
        return f"{self.order} has shipped." + " word" * self.words


def _text(message: dict) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _frame(**fields) -> bytes:
    return f"data: {json.dumps({**HEAD, 'object': 'chat.completion.chunk', **fields})}\n\n".encode()


def _delta(delta: dict, finish: str | None = None) -> bytes:
    return _frame(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])


WORD = _delta({"content": " word"})


async def complete(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    messages, words, pace, finish = body["messages"], 0, 0.0, "stop"
    message = {"role": "assistant", "content": "Orders were looked up."}  # a summary
    if "response_format" in body:
        message["content"] = "{}"
    elif any(tool["function"]["name"] == TOOL for tool in body.get("tools", ())):
        asked = _text(next(each for each in reversed(messages) if each["role"] == "user")).split(" ", 6)
        if messages[-1]["role"] == "tool":
            message["content"], words, pace = _text(messages[-1]), int(asked[4]), float(asked[5])
        else:
            function = {"name": TOOL, "arguments": json.dumps({"order_id": asked[3]})}
            call = {"index": 0, "id": f"call_{asked[3]}", "type": "function", "function": function}
            message, finish = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
    if not body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return web.json_response({**HEAD, "object": "chat.completion", "choices": [choice], "usage": USAGE})
    end = _delta({}, finish) + _frame(choices=[], usage=USAGE) + b"data: [DONE]\n\n"
    if not words:
        return web.Response(body=_delta(message) + end, content_type="text/event-stream")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    await response.write(_delta(message))
    for _ in range(words):
        await asyncio.sleep(pace)
        await response.write(WORD)
    await response.write_eof(end)
    return response


if __name__ == "__main__":
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", complete)
    port, loop = int(sys.argv[1]), uvloop.new_event_loop()
    web.run_app(app, host="127.0.0.1", port=port, loop=loop, access_log=None, backlog=4096)
