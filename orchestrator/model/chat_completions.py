"""A lean LangChain chat model for any chat-completions server. See docs/adr/model-client.md."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any, Self

from langchain_core.language_models import LanguageModelInput
from langchain_core.language_models.chat_models import BaseChatModel, agenerate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage, convert_to_openai_messages
from langchain_core.messages.tool import ToolCallChunk, tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic_core import to_json

from engines.loop.values import Json
from orchestrator.model.failures import Nonsense
from orchestrator.model.server import DONE, Server, failure_in


class ChatCompletions(BaseChatModel):
    """Asynchronous only."""

    server: Server
    bound_tools: bytes = b""
    """The request's `tools` and `tool_choice` members, encoded once."""

    @property
    def _llm_type(self) -> str:
        return "chat-completions"

    def bind_tools(self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any) -> Self:
        members = {"tools": [convert_to_openai_tool(tool) for tool in tools], **kwargs}
        if tool_choice == "any":
            members["tool_choice"] = "required"
        elif isinstance(tool_choice, str) and tool_choice not in ("auto", "none", "required"):
            members["tool_choice"] = {"type": "function", "function": {"name": tool_choice}}
        elif tool_choice:
            members["tool_choice"] = tool_choice
        return self.model_copy(update={"bound_tools": b"," + to_json(members)[1:-1]})

    def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        """With messages in wire form and no callbacks to serve, LangChain's bookkeeping has no reader."""
        if config or self.callbacks or not isinstance(input, list) or any(type(m) is not dict for m in input):
            return super().astream(input, config, **kwargs)
        return self._chunks(input, kwargs)

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        options = {**kwargs, "stop": stop} if stop else kwargs
        async with aclosing(self._chunks(convert_to_openai_messages(messages), options)) as chunks:
            async for chunk in chunks:
                yield ChatGenerationChunk(message=chunk)

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages, stop, **kwargs))

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise NotImplementedError("ChatCompletions is asynchronous: use ainvoke or astream.")

    async def _chunks(self, messages: Sequence[Any], options: Json) -> AsyncGenerator[AIMessageChunk, None]:
        request = {
            **options,
            "model": await self.server.model_name(),
            "messages": messages,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        reading = _Reading()
        async with aclosing(self.server.complete(to_json(request)[:-1] + self.bound_tools + b"}")) as batches:
            async for events in batches:
                if chunk := reading.take(events):
                    yield chunk
        yield reading.last_chunk()


class _Reading:
    """Turns events into chunks: one for all that arrived together, so a busy process does less per token."""

    def __init__(self) -> None:
        self._finish: str | None = None
        self._usage = (0, 0)
        self._refusal: list[str] = []

    def take(self, events: list[Any]) -> AIMessageChunk | None:
        texts: list[str] = []
        fragments: list[ToolCallChunk] = []
        try:
            for event in events:
                self._read(event, texts, fragments)
            text = "".join(texts)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise Nonsense("is not a chat completion") from None
        if not (text or fragments):
            return None
        chunk = AIMessageChunk(content=text)
        if fragments:
            # Given to the constructor, each fragment would be parsed as partial JSON, in quadratic time.
            chunk.tool_call_chunks = fragments
        return chunk

    def last_chunk(self) -> AIMessageChunk:
        if self._finish is None:
            raise Nonsense("was cut off before its end")
        sent, received = self._usage
        return AIMessageChunk(
            content="",
            additional_kwargs={"refusal": "".join(self._refusal)} if self._refusal else {},
            response_metadata={"finish_reason": self._finish},
            usage_metadata={"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received},
            chunk_position="last",
        )

    def _read(self, event: Any, texts: list[str], fragments: list[ToolCallChunk]) -> None:
        if event is DONE:
            self._finish = self._finish or "stop"
            return
        if event.get("error"):
            raise failure_in(event)
        if usage := event.get("usage"):
            self._usage = (int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0))
        if not (choices := event.get("choices")) or (choice := choices[0]).get("index"):
            return
        if finish := choice.get("finish_reason"):
            self._finish = str(finish)
        delta = choice.get("delta") or choice.get("message") or {}
        if content := delta.get("content"):
            if isinstance(content, str):
                texts.append(content)
            else:
                texts.extend(part["text"] for part in content if part["type"] == "text")
        if refusal := delta.get("refusal"):
            self._refusal.append(str(refusal))
        for position, call in enumerate(delta.get("tool_calls") or ()):
            fragments.append(_fragment(call, call.get("index") if "delta" in choice else position))


def _fragment(call: Json, index: Any) -> ToolCallChunk:
    function = call.get("function") or {}
    arguments = function.get("arguments")
    if arguments is not None and not isinstance(arguments, str):
        arguments = to_json(arguments).decode()
    return tool_call_chunk(
        name=str(function.get("name") or ""),
        args=arguments,
        id=str(call.get("id") or ""),
        index=None if index is None else int(index),
    )
