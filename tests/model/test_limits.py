"""No server and no factory can hold a model call for ever, or fill the memory."""

import asyncio
import threading

import pytest

from engines.loop.values import Message, Prompt, ToolSpec
from orchestrator.errors import SetupError
from orchestrator.model import model_code, registry, tools_cache

PROMPT = Prompt((Message("user", "Hi"),))
CUSTOM = """
import sys, threading
from langchain_core.language_models import FakeListChatModel
free, seen = threading.Event(), []
def note(*_):
    seen.append(threading.current_thread())
    return "noted"
class Odd(Exception):
    __str__ = note
class Custom(FakeListChatModel):
    def bind_tools(self, *_, **__):
        return note() and self
    async def _astream(self, *_, **__):
        note()
        {body}
        yield
model = lambda: note() and Custom(responses=[])
"""


def module_of(settings):
    return __import__(settings["agent_model_factory"].partition(":")[0])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("raise Odd", "noted"),
        ("sys.exit()", "SystemExit"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("Odd.__str__ = sys.exit; raise Odd", "Odd"),
    ],
)
async def test_a_factorys_model_fails_cleanly_and_never_runs_on_the_services_loop(
    upstream, factory, body, cause
):
    settings = factory(CUSTOM.format(body=body))
    failure = await upstream.failure(tools=(ToolSpec("look", "Looks.", {}),), **settings)
    assert cause in failure.detail
    assert len(seen := module_of(settings).seen) >= 3 and threading.current_thread() not in seen


async def test_a_factory_that_hangs_stops_start_up_with_its_cause(upstream, factory, monkeypatch):
    monkeypatch.setattr(registry, "BUILD_SECONDS", 0.2)
    settings = factory("import threading\nfree = threading.Event()\nmodel = free.wait")
    monkeypatch.syspath_prepend(".")
    with pytest.raises(SetupError, match="AGENT_MODEL_FACTORY: the model was not set up within"):
        await upstream.model(**settings)
    module_of(settings).free.set()


async def test_the_threads_that_a_models_calls_leave_behind_are_bounded(upstream, factory, monkeypatch):
    monkeypatch.setattr(model_code, "MAX_LEFT_BEHIND", 2)
    settings = factory(
        "import threading\nfrom langchain_core.language_models import SimpleChatModel\n"
        "free, began = threading.Event(), threading.Semaphore(0)\n"
        "class Slow(SimpleChatModel):\n _llm_type = 'slow'\n"
        " def _call(self, *_, **__): began.release(); free.wait(); return 'Hi'\nmodel = Slow"
    )
    model, module = await upstream.model(**settings), module_of(settings)
    for _ in range(2):
        call = asyncio.create_task(model.reply(PROMPT, len))
        assert await asyncio.to_thread(module.began.acquire, timeout=30)
        call.cancel()
        await asyncio.wait([call])

    failure = await upstream.failure(model=model)
    module.free.set()
    assert failure.retryable and "2 of its timed-out or cancelled calls" in failure.detail


@pytest.fixture(params=["openai-compatible", "openai", "anthropic", "ChatOpenAI"])
def reader(request, upstream, factory):
    if request.param == "ChatOpenAI":
        made = f"ChatOpenAI(model='m', base_url={upstream.url!r}, api_key={upstream.key!r})"
        return factory(f"from langchain_openai import ChatOpenAI\nmodel = {made}")
    return {"agent_model": f"{request.param}:m", "anthropic_base_url": upstream.url}


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"x" * 50_000, "has a line of more"), (b":" + b"x" * 50_000 + b"\n\n", "went on past")],
    ids=["line", "comments"],
)
async def test_an_answer_that_never_ends_is_given_up_at_its_size(upstream, reader, data, cause):
    async def endless(_, response):
        for _ in range(1000):
            await response.write(data)

    upstream.says(endless)
    failure = await upstream.failure(agent_model_max_reply_chars=1000, **reader)
    assert (failure.code, cause in failure.detail) == ("model_nonsense", True)


async def test_the_cache_of_tools_forgets_the_oldest_past_its_size():
    built = []
    cache = tools_cache.ToolsCache(lambda tools, _: built.append(tools[0].name))
    for name in "abcbca":
        await cache.get((ToolSpec(name, "x" * (tools_cache.MAX_CHARS * 2 // 5), {}),), None)
    assert built == list("abca")
