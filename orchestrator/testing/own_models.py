"""Keeps users' own code, in a graph or a tool, from the real models and keys while a test is scripted.

LangChain's public hook, its cache, is passed over by `stream` and by `cache=False`. So this wraps the methods
of `BaseChatModel` through which calls go. Outside a scripted run they do what they did before.
"""

import json
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context
from functools import cache, partial, wraps
from typing import Any
from weakref import WeakSet

import langsmith
from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langsmith.utils import tracing_is_enabled

from orchestrator.testing.recording import Recording
from orchestrator.testing.values import Prompt
from orchestrator.tools import running

_KEYS = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY")
_DURING_A_TEST = {**dict.fromkeys(_KEYS, "no-key-in-a-scripted-test"), "PYTHON_DOTENV_DISABLED": "1"}
"""A placeholder, since a model cannot be built with no key at all."""
_REMOVED = ("GEMINI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK")

_scripted: WeakSet[Recording] = WeakSet()
_lock, _undo, _users = threading.Lock(), ExitStack(), 0


def script_own_models(recording: Recording) -> None:
    """Answer from its script for each LangChain chat model that one of this recording's runs calls."""
    with _lock:
        _wrap_chat_models()
        _scripted.add(recording)


@contextmanager
def keys_hidden() -> Iterator[None]:
    """Hide the providers' keys and `.env`, and trace nothing to LangSmith. This holds for every thread."""
    global _users
    with _lock:
        if not _users:
            _undo.enter_context(_hidden())
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()


@contextmanager
def _hidden() -> Iterator[None]:
    before = {name: os.environ.pop(name) for name in (*_DURING_A_TEST, *_REMOVED) if name in os.environ}
    os.environ.update(_DURING_A_TEST)
    if traced := tracing_is_enabled():
        Context().run(langsmith.configure, enabled=False)
    try:
        yield
    finally:
        if traced:
            Context().run(langsmith.configure, enabled=None)
        for name in _DURING_A_TEST:
            os.environ.pop(name, None)
        os.environ.update(before)


def _stand_in(model: BaseChatModel) -> Callable[..., ChatResult] | None:
    """What answers in place of this model. A fake one is the test's own, and is left alone."""
    if (run := running.get(None)) is None or "fake" in model._llm_type:
        return None
    with _lock:
        owner = next((each for each in _scripted if run.id in each.launched), None)
    return partial(_answer, owner, owner.launched[run.id]) if owner else None


def _answer(recording: Recording, name: str, messages: list[BaseMessage], /, **options: Any) -> ChatResult:
    assert recording.script
    chat: list[dict[str, Any]] = convert_to_openai_messages(messages)
    system = [each for each in chat if each["role"] in ("system", "developer")]
    prompt = Prompt(
        agent=recording.stubs.agents.get(name, name),
        instructions="\n".join(str(each["content"]) for each in system),
        messages=[each for each in chat if each not in system],
        tools=[found for tool in options.get("tools") or () for found in _names_in(tool)],
    )
    recording.prompts.append(prompt)
    reply = recording.script.reply_to(prompt)
    calls = [{"id": each.id, "name": each.name, "args": json.loads(each.arguments)} for each in reply.calls]
    message = AIMessage(reply.text, tool_calls=calls, id=str(uuid.uuid4()))
    if options.get("response_format"):  # `with_structured_output` reads what OpenAI's SDK has parsed.
        with suppress(ValueError):
            message.additional_kwargs["parsed"] = json.loads(reply.text)
    return ChatResult(generations=[ChatGeneration(message=message)])


def _names_in(tool: Any) -> list[str]:
    """The names in a tool, in whichever form a provider's `bind_tools` has put it."""
    if not isinstance(tool, dict):
        return [tool.name] if hasattr(tool, "name") else []
    inner = tool.get("function_declarations") or [tool.get("function") or tool.get("toolSpec") or tool]
    return [each["name"] for each in inner if "name" in each]


@cache
def _wrap_chat_models() -> None:
    base: Any = BaseChatModel
    generate, agenerate, should_stream = (
        base._generate_with_cache,
        base._agenerate_with_cache,
        base._should_stream,
    )

    @wraps(generate)
    def _generate(self: BaseChatModel, messages: list[BaseMessage], *more: Any, **options: Any) -> Any:
        answer = _stand_in(self)
        return answer(messages, **options) if answer else generate(self, messages, *more, **options)

    @wraps(agenerate)
    async def _agenerate(self: BaseChatModel, messages: list[BaseMessage], *more: Any, **options: Any) -> Any:
        answer = _stand_in(self)
        return answer(messages, **options) if answer else await agenerate(self, messages, *more, **options)

    @wraps(should_stream)
    def _should_stream(self: BaseChatModel, **options: Any) -> bool:
        return not _stand_in(self) and should_stream(self, **options)

    base._generate_with_cache, base._agenerate_with_cache = _generate, _agenerate
    base._should_stream = _should_stream
