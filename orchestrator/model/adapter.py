"""The `Model` port over any LangChain chat model."""

import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, cast

from langchain_core.language_models import LanguageModelInput
from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import Runnable

from engines.loop.values import Call, Json, Message, Prompt, Reply, ToolSpec, Usage
from orchestrator.model.calls import CallJoiner, is_json_object
from orchestrator.model.failures import Failures, Nonsense, Refused
from orchestrator.model.memo import OfferMemo

_FINISH_KEYS = ("finish_reason", "stop_reason", "done_reason", "stopReason")
_REFUSED = {"content_filter", "content_filtered", "refusal", "safety", "prohibited_content"}
_TRUNCATED = {"length", "max_tokens"}


class LangChainModel:
    def __init__(self, chat: BaseChatModel, failures: Failures, max_reply_chars: int) -> None:
        self._chat = chat
        self._failures = failures
        self._max_reply_chars = max_reply_chars
        self._bound = OfferMemo(self._bind)

    async def reply(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        try:
            return await self._attempt(prompt, on_text)
        except Exception as error:
            failure = self._failures.translate(error)
        # Raised out here so that it has no context: engines persist those, and this one may hold the key.
        raise failure

    async def _attempt(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        options = dict(prompt.options)
        # Servers refuse these two in a request without tools.
        choice = (options.pop("tool_choice", None), options.pop("parallel_tool_calls", None))
        chat = self._bound.get(prompt.tools, choice) if prompt.tools else self._chat
        stream = chat.astream([_wire_form(message) for message in prompt.messages], **options)
        draft = _Draft(self._max_reply_chars)
        async with aclosing(cast(AsyncGenerator[AIMessage, None], stream)) as chunks:
            async for chunk in chunks:
                if text := draft.add(chunk):
                    on_text(text)
        return draft.reply(prompt)

    def _bind(
        self, tools: tuple[ToolSpec, ...], variant: tuple[Any, bool | None]
    ) -> Runnable[LanguageModelInput, AIMessage]:
        choice, parallel = variant
        extras: Json = {} if parallel is None else {"parallel_tool_calls": parallel}
        match choice:  # LangChain's own spellings are the ones that every provider knows.
            case "required":
                extras["tool_choice"] = "any"
            case {"function": {"name": str(name)}} if name not in ("any", "auto", "none", "required"):
                extras["tool_choice"] = name
            case str() | dict():
                extras["tool_choice"] = choice
        functions = [
            {"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools
        ]
        try:
            return self._chat.bind_tools([{"type": "function", "function": f} for f in functions], **extras)
        except NotImplementedError:
            raise NotImplementedError("it cannot call tools. Set AGENT_TOOL_CALLING=json.") from None


class _Draft:
    """Gathers pieces in lists, because adding LangChain's chunks together takes quadratic time."""

    def __init__(self, max_chars: int) -> None:
        self._max_chars = max_chars
        self._chars = 0
        self._texts: list[str] = []
        self._calls = CallJoiner()
        self._refusal: list[str] = []
        self._usage = Usage()
        self._finish = ""

    def add(self, chunk: AIMessage) -> str:
        text = chunk.content if isinstance(chunk.content, str) else str(chunk.text)
        self._texts.append(text)
        self._chars += len(text)
        for part in _fragments(chunk):
            name, arguments = part.get("name") or "", part.get("args") or ""
            self._calls.add(part.get("index"), part.get("id") or "", name, arguments)
            self._chars += len(name) + len(arguments)
        if self._chars > self._max_chars:
            raise Nonsense(f"went on past {self._max_chars} characters (AGENT_MODEL_MAX_REPLY_CHARS)")
        if usage := chunk.usage_metadata:
            self._usage += Usage(usage["input_tokens"], usage["output_tokens"])
        if refusal := chunk.additional_kwargs.get("refusal"):
            self._refusal.append(str(refusal))
        if facts := chunk.response_metadata:
            self._finish = next((str(facts[k]).lower() for k in _FINISH_KEYS if facts.get(k)), self._finish)
        return text

    def reply(self, prompt: Prompt) -> Reply:
        if self._refusal or self._finish in _REFUSED:
            raise Refused("".join(self._refusal) or "its content filter stopped the reply.")
        if self._finish == "error":
            raise Nonsense("ended in an error")
        text = "".join(self._texts)
        calls = self._calls.calls(call.id for message in prompt.messages for call in message.calls)
        truncated = self._finish in _TRUNCATED
        # A limit that was spent on reasoning leaves no text, and would be spent again on a retry.
        if not (calls or text.strip() or truncated):
            raise Nonsense("is empty")
        return Reply(text, calls, self._usage, truncated)


def _fragments(chunk: AIMessage) -> list[Any]:
    if isinstance(chunk, AIMessageChunk):
        return chunk.tool_call_chunks
    # A model that cannot stream gives one whole message.
    calls: list[Any] = [{**call, "args": json.dumps(call["args"])} for call in chunk.tool_calls]
    return [{**call, "index": index} for index, call in enumerate(calls + chunk.invalid_tool_calls)]


def _wire_form(message: Message) -> Json:
    """Chat-completions form, which every LangChain model accepts and ours sends as it is."""
    wire: Json = {"role": message.role, "content": message.content}
    if message.calls:
        wire["tool_calls"] = [_wire_call(call) for call in message.calls]
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    return wire


def _wire_call(call: Call) -> Json:
    # Servers parse the arguments of earlier calls, so one bad call would fail every later request.
    arguments = call.arguments if is_json_object(call.arguments) else json.dumps({"unparsed": call.arguments})
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
