import json
import os
from contextlib import AsyncExitStack

import pytest
from aiohttp import web

from engines.loop.values import Message, ModelError, Prompt
from orchestrator.model.registry import open_model
from orchestrator.settings.model import ModelSettings


class Upstream:
    """A chat-completions server that says whatever a test tells it to."""

    key = "secret-key-0123456789"

    def __init__(self, stack):
        self.requests = []
        self.bodies = []
        self.listed = ["first", "second"]
        self._stack = stack
        self.says(self.delta(content="Hello"), self.finish())

    async def start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
        self.address = f"127.0.0.1:{runner.addresses[0][1]}"
        self.url = f"http://{self.address}/v1"

    async def _handle(self, request):
        self.requests.append(request)
        if request.path.endswith("/models"):
            return web.json_response({"data": [{"id": name} for name in self.listed]})
        self.bodies.append(await request.json())
        return await self.answer(request)

    @staticmethod
    def delta(**delta):
        return {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]}

    @staticmethod
    def finish(reason="stop"):
        return {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}

    def says(self, *events, done=True):
        """Bytes are sent as they are, and a function is awaited with the request and the response."""

        async def answer(request):
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
            await response.prepare(request)
            for event in (*events, *[b"data: [DONE]\n\n"] * done):
                if callable(event):
                    await event(request, response)
                else:
                    await response.write(event if isinstance(event, bytes) else self.frame(event))
            return response

        self.answer = answer

    @staticmethod
    def frame(event):
        return f"data: {json.dumps(event)}\n\n".encode()

    def responds(self, body, status=200, headers=None):
        async def answer(_):
            if isinstance(body, str):
                return web.Response(text=body, status=status, headers=headers)
            return web.json_response(body, status=status, headers=headers)

        self.answer = answer

    async def model(self, **settings):
        settings = {"openai_base_url": self.url, "openai_api_key": self.key, "agent_model": "m", **settings}
        return await self._stack.enter_async_context(open_model(ModelSettings(_env_file=None, **settings)))

    async def ask(self, *messages, tools=(), options=None, model=None, **settings):
        self.pieces = []
        prompt = Prompt(messages or (Message("user", "Hi"),), tools, options or {})
        reply = await (model or await self.model(**settings)).reply(prompt, self.pieces.append)
        assert "".join(self.pieces) == reply.text
        return reply

    async def failure(self, **arguments):
        with pytest.raises(ModelError) as raised:
            await self.ask(**arguments)
        assert raised.value.__context__ is None and self.key not in raised.value.detail
        return raised.value


@pytest.fixture
async def upstream(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("OPENAI_", "AGENT_")):
            monkeypatch.delenv(name)
    async with AsyncExitStack() as stack:
        server = Upstream(stack)
        await server.start()
        yield server


@pytest.fixture
def factory(upstream, tmp_path, monkeypatch):
    """Writes a module that defines `model`, in the working folder, and gives the settings that name it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "unused")  # So that sys.path is restored.

    def write(source):
        name = f"factory_{os.urandom(4).hex()}"
        (tmp_path / f"{name}.py").write_text(source)
        return {"agent_model_factory": f"{name}:model"}

    return write


@pytest.fixture(params=["ours", "ChatOpenAI"])
def client(request, upstream, factory):
    if request.param == "ours":
        return {}
    return factory(
        "from langchain_openai import ChatOpenAI\n"
        f"model = lambda: ChatOpenAI(model='m', base_url={upstream.url!r}, api_key={upstream.key!r},"
        " stream_usage=True, max_retries=2)"
    )
