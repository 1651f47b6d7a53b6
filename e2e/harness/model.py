"""A scripted chat-completions server: in a thread for tests, or `python -m e2e.harness.model --port N`."""

import argparse
import asyncio
import contextlib
import json
import re
import secrets
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from aiohttp import web

from e2e.harness.replies import Call, Fail, Nonsense, Refuse, Reply, Request, Stall, text_of, unscripted
from scripts.process import free_port

MARKER = re.compile(r"\[script-[0-9a-f]{12}\]")


@dataclass
class Script:
    """Answers the conversations that hold its marker. `f"Hello {script}"` puts the marker in a message."""

    replies: list
    marker: str = field(default_factory=lambda: f"[script-{secrets.token_hex(6)}]")
    requests: list[Request] = field(default_factory=list)

    def __str__(self) -> str:
        return self.marker

    def answer(self, request: Request):
        self.requests.append(request)
        if len(self.replies) == 1 and callable(self.replies[0]):
            return self.replies[0](request)
        reply = self.replies.pop(0) if self.replies else None
        return reply(request) if callable(reply) else reply


class ScriptedModel:
    def __init__(self, port: int | None = None, *, record: bool = True, pace: float = 0):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.requests: list[Request] = []
        self._record = record
        self._pace = pace
        self._scripts: dict[str, Script] = {}

    def script(self, *replies) -> Script:
        """Gives `replies` in order, then the unscripted answer.

        A function of the `Request` may stand for any reply; in last place, it answers all the rest.
        `None` stands for the unscripted answer.
        """
        script = Script(list(replies))
        self._scripts[script.marker] = script
        return script

    def requests_with(self, text: str) -> list[Request]:
        return [request for request in list(self.requests) if text in request.text]

    def __enter__(self) -> Self:
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_get("/v1/models", self._models)
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._in_thread(self._runner.setup())
        self._in_thread(web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start())
        return self

    def __exit__(self, *_) -> None:
        self._in_thread(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _in_thread(self, coroutine) -> None:
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _models(self, _: web.Request) -> web.Response:
        model = {"id": "scripted", "object": "model", "created": 0, "owned_by": "tests"}
        return web.json_response({"object": "list", "data": [model]})

    async def _complete(self, http: web.Request) -> web.StreamResponse:
        request = Request(await http.json(), dict(http.headers), time.monotonic())
        if self._record:
            self.requests.append(request)
        try:
            return await _respond(http, request, self._choose(request))
        except (asyncio.CancelledError, ConnectionError):
            request.abandoned = True
            raise asyncio.CancelledError from None

    def _choose(self, request: Request):
        if mistake := _unpaired(request.messages):
            return Fail(400, mistake)
        markers = MARKER.findall(request.text) if self._scripts else ()
        script = self._scripts.get(markers[-1]) if markers else None
        match reply := script.answer(request) if script else None:
            case None:
                return replace(unscripted(request), pace=self._pace)
            case str():
                return Reply(reply)
            case Call():
                return Reply(calls=[reply])
            case list():
                return Reply(calls=reply)
        return reply


def _unpaired(messages: list[dict]) -> str | None:
    """OpenAI's rule: the results of an assistant message's calls come straight after it, one each."""
    awaited: set[str] = set()
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in awaited:
                return f"The tool message for {message.get('tool_call_id')} answers no open tool call."
            awaited.remove(message["tool_call_id"])
        elif awaited:
            break
        else:
            awaited = {call["id"] for call in message.get("tool_calls") or ()}
    return f"These tool calls have no result: {', '.join(sorted(awaited))}." if awaited else None


async def _respond(http: web.Request, request: Request, reply) -> web.StreamResponse:
    match reply:
        case Fail():
            error = {"message": reply.message, "type": "scripted", "param": None, "code": reply.code}
            headers = {} if reply.retry_after is None else {"Retry-After": f"{reply.retry_after:g}"}
            return web.json_response({"error": error}, status=reply.status, headers=headers)
        case Nonsense():
            return web.Response(text=reply.body, content_type=reply.content_type)
        case Stall():
            return await asyncio.Future()
        case Refuse():
            return await _answer(http, request, Reply(reply.text), "refusal")
    return await _answer(http, request, reply, "content")


async def _answer(http: web.Request, request: Request, reply: Reply, key: str) -> web.StreamResponse:
    words = re.findall(r"\s*\S+|\s+", reply.text)
    calls = [
        {"id": f"call_{secrets.token_hex(8)}", "type": "function", "function": vars(call)}
        for call in reply.calls
    ]
    prompt = sum(len(text_of(message)) // 4 + 3 for message in request.messages)
    completion = len(words) + sum(len(call.arguments) // 4 + 1 for call in reply.calls)
    request.usage = {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
    }
    finish = reply.finish or ("tool_calls" if calls else "stop")
    head = {"id": f"chatcmpl-{secrets.token_hex(8)}", "created": int(time.time()), "model": "scripted"}
    await asyncio.sleep(reply.delay)

    if not request.body.get("stream"):
        await asyncio.sleep(reply.pace * len(words))
        await _released(reply)
        if reply.drop:
            http.transport.close()
        message = {"role": "assistant", "content": None, key: reply.text or None}
        if calls:
            message["tool_calls"] = calls
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        return web.json_response(
            {**head, "object": "chat.completion", "choices": choices, "usage": request.usage}
        )

    def frame(**fields) -> bytes:
        return f"data: {json.dumps({**head, 'object': 'chat.completion.chunk', **fields})}\n\n".encode()

    def delta(content: dict, reason: str | None = None) -> bytes:
        return frame(choices=[{"index": 0, "delta": content, "finish_reason": reason}])

    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)
    await response.write(delta({"role": "assistant", "content": ""}))
    for word in words:
        if reply.pace:
            await asyncio.sleep(reply.pace)
        await response.write(delta({key: word}))
        await _released(reply)
    await _released(reply)
    for fragment in _fragments(calls):
        await response.write(delta({"tool_calls": [fragment]}))
    if reply.drop:
        http.transport.close()
        return response
    usage = (request.body.get("stream_options") or {}).get("include_usage")
    end = frame(choices=[], usage=request.usage) if usage else b""
    await response.write_eof(delta({}, finish) + end + b"data: [DONE]\n\n")
    return response


async def _released(reply: Reply) -> None:
    while reply.hold and not reply.hold.is_set():
        await asyncio.sleep(0.01)


def _fragments(calls: list[dict]) -> Iterator[dict]:
    for index, call in enumerate(calls):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        yield {**call, "index": index, "function": {"name": name, "arguments": ""}}
        size = len(arguments) // 3 + 1
        for start in range(0, len(arguments), size):
            yield {"index": index, "function": {"arguments": arguments[start : start + size]}}


def main() -> None:
    parser = argparse.ArgumentParser(description="Serves the unscripted answers, and records nothing.")
    parser.add_argument("--port", type=int)
    parser.add_argument("--pace", type=float, default=0, help="seconds before each word")
    options = parser.parse_args()
    with ScriptedModel(options.port, record=False, pace=options.pace) as model:
        print(model.url, flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()
