"""What every stand-in shares: a server in a thread, scripts, and the course of one request.

A subclass speaks one provider's API, through these methods:

    read(request)             fills in the request's `messages` and `tools`
    authenticate(request)     raises `RuleError` for a wrong key
    check(request)            raises `RuleError` for a broken rule, and fills in `returned`
    thinks(request)           says whether the model would reason
    whole(request, answer)    gives the body of an answer
    frames(request, answer)   yields the bytes of a streamed answer, with a `Cue` where it may pause
    error(request, fail)      gives the body of an error, and `error_frames` the same in a stream
"""

import asyncio
import math
import re
import secrets
import threading
import time
from dataclasses import dataclass, field, replace

from aiohttp import web

from e2e.harness.replies import Call, Fail, Nonsense, Refuse, Reply, Request, Stall, unscripted
from e2e.providers.answer import Answer, ToolCall, send_stream, send_whole, sse
from e2e.providers.refusal import RuleError
from e2e.providers.state import PrefixCache, Signer, tokens
from scripts.process import free_port

MARKER = re.compile(r"\[script-[0-9a-f]{12}\]")


@dataclass
class Script:
    """Answers the conversations that hold its marker. `f"Hello {script}"` puts the marker in a message."""

    replies: list
    marker: str = field(default_factory=lambda: f"[script-{secrets.token_hex(6)}]")
    requests: list[Request] = field(default_factory=list)

    def __str__(self):
        return self.marker

    def answer(self, request):
        self.requests.append(request)
        if len(self.replies) == 1 and callable(self.replies[0]):
            return self.replies[0](request)
        reply = self.replies.pop(0) if self.replies else None
        return reply(request) if callable(reply) else reply


class StandIn:
    model = ""
    base = ""
    """The path with which the provider's SDK wants the base URL to end."""
    routes = ()
    stream_type = "text/event-stream"
    call_prefix = "call_"

    TOO_LONG = OUT_OF_QUOTA = OVERLOADED = RATE_LIMITED = WRONG_KEY = None

    def __init__(self, port=None, *, model=None, record=True, pace=0, tls=None):
        """`tls` is an `SSLContext`, to serve https."""
        self.port = port or free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}{self.base}"
        self._tls = tls
        self.key = f"key{secrets.token_hex(16)}"
        self.model = model or self.model
        self.requests = []
        self.refusals = []
        """Each request that broke a rule, with the message that it got."""
        self.signer = Signer()
        self.cache = PrefixCache()
        self._record = record
        self._pace = pace
        self._scripts = {}

    def script(self, *replies):
        """Gives `replies` in order, then the unscripted answer.

        A function of the `Request` may stand for any reply; in last place, it answers all the rest.
        `None` stands for the unscripted answer.
        """
        script = Script(list(replies))
        self._scripts[script.marker] = script
        return script

    def requests_with(self, text):
        return [request for request in list(self.requests) if text in request.text]

    def rotate(self):
        """Makes all the reasoning state given out so far invalid, as a change of account would."""
        self.signer = Signer()

    def too_long(self):
        return replace(self.TOO_LONG)

    def out_of_quota(self):
        return replace(self.OUT_OF_QUOTA)

    def overloaded(self):
        return replace(self.OVERLOADED)

    def rate_limited(self, seconds):
        message = self.RATE_LIMITED.message.format(seconds=f"{seconds:g}")
        return replace(self.RATE_LIMITED, message=message, **self.retry_hint(seconds))

    def retry_hint(self, seconds):
        """The fields of a `Fail` by which this provider says how long to wait."""
        return {"retry_after": math.ceil(seconds)}

    def __enter__(self):
        app = web.Application(client_max_size=2**28)
        self.add_routes(app.router)
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._in_thread(self._runner.setup())
        self._in_thread(
            web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096, ssl_context=self._tls).start()
        )
        return self

    def __exit__(self, *_):
        self._in_thread(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _in_thread(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def add_routes(self, router):
        for route in self.routes:
            router.add_post(self.base + route, self._handle)

    def authenticate(self, request):
        if request.header("Authorization") != f"Bearer {self.key}":
            raise RuleError(**vars(self.WRONG_KEY))

    def streams(self, request):
        return bool(request.body.get("stream"))

    def call_id(self, index):
        return self.call_prefix + secrets.token_hex(8)

    def reason(self, request, reply):
        if not self.thinks(request):
            return None
        return f"Thought {secrets.token_hex(6)} came first." if reply.reasoning is None else reply.reasoning

    def count_prompt(self, request):
        """Gives all the input tokens, those read from the cache, and those written to it."""
        blocks = [*request.tools.values(), *request.messages]
        return sum(map(tokens, blocks)), self.cache.automatic(request.model, blocks), 0

    def count(self, request, answer):
        prompt, cached, written = self.count_prompt(request)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": answer.tokens,
            "total_tokens": prompt + answer.tokens,
            "cached_tokens": cached,
            "cache_write_tokens": written,
            "reasoning_tokens": answer.reasoning_tokens,
        }

    def error_headers(self, fail):
        wait = {} if fail.retry_after is None else {"Retry-After": f"{fail.retry_after:g}"}
        return wait | fail.headers

    def error_frames(self, request, fail):
        return [sse(self.error(request, fail))]

    async def _handle(self, http):
        body = await http.json()
        request = Request(body, dict(http.headers), time.monotonic(), path=http.path, query=dict(http.query))
        request.model = http.match_info.get("model") or body.get("model") or ""
        refusal = self._admit(request)
        if self._record:
            self.requests.append(request)
            if refusal:
                self.refusals.append((request, refusal.message))
        try:
            return await self._respond(http, request, refusal or self.choose(request))
        except (asyncio.CancelledError, ConnectionError):
            request.abandoned = True
            raise asyncio.CancelledError from None

    def _admit(self, request):
        try:
            self.read(request)
            self.authenticate(request)
            self.check(request)
        except RuleError as error:
            return error.fail
        except (LookupError, TypeError, AttributeError) as error:
            # Every provider refuses a missing or mistyped member. Only the likely ones have their own words.
            return Fail(400, f"The stand-in cannot read this request: {error!r}")
        return None

    def choose(self, request):
        markers = [each for each in MARKER.findall(request.text) if each in self._scripts]
        script = self._scripts[markers[-1]] if markers else None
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

    async def _respond(self, http, request, reply):
        match reply:
            case Fail(in_stream=True) if self.streams(request):
                return await send_stream(
                    http, Reply(), iter(self.error_frames(request, reply)), self.stream_type
                )
            case Fail():
                body = self.error(request, reply)
                return web.json_response(body, status=reply.status, headers=self.error_headers(reply))
            case Nonsense():
                return web.Response(text=reply.body, content_type=reply.content_type)
            case Stall():
                return await asyncio.Future()
            case Refuse():
                return await self._answer(http, request, Reply(reply.text), refusal=True)
        return await self._answer(http, request, reply, refusal=False)

    async def _answer(self, http, request, reply, refusal):
        calls = [ToolCall(self.call_id(index), **vars(call)) for index, call in enumerate(reply.calls)]
        request.reasoning = self.reason(request, reply) or None
        answer = Answer(reply, calls, request.reasoning, refusal)
        request.usage = self.count(request, answer)
        await asyncio.sleep(reply.delay)
        if self.streams(request):
            return await send_stream(http, reply, self.frames(request, answer), self.stream_type)
        return await send_whole(http, reply, self.whole(request, answer))
