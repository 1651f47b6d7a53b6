"""A lean LangChain chat model for any chat-completions server. See docs/adr/model-client.md."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any, Self

from langchain_core.language_models import LanguageModelInput
from langchain_core.language_models.chat_models import BaseChatModel, agenerate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic_core import to_json

from engines.loop.values import Json
from orchestrator.model.providers.compatible.server import ModelServer
from orchestrator.model.providers.compatible.stream_parser import StreamParser


class ChatCompletions(BaseChatModel):
    server: ModelServer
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
        """Stream a reply. LangChain's bookkeeping is skipped for wire-form messages with no callbacks."""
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

    async def _agenerate(self, *args: Any, **kwargs: Any) -> ChatResult:
        return await agenerate_from_stream(self._astream(*args, **kwargs))

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise NotImplementedError("ChatCompletions is asynchronous: use ainvoke or astream.")

    async def _chunks(self, messages: Sequence[Any], options: Json) -> AsyncGenerator[AIMessageChunk, None]:
        request = {**options, "model": await self.server.model_name(), "messages": messages, "stream": True}
        parser = StreamParser()
        async with aclosing(self.server.complete(to_json(request)[:-1] + self.bound_tools + b"}")) as batches:
            async for events in batches:
                if chunk := parser.feed(events):
                    yield chunk
        self.server.is_ollama |= parser.fingerprint == "fp_ollama"
        yield parser.last_chunk()
