"""OpenAI's Responses API, at OpenAI and at Azure."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, Self, cast

from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolCallChunk
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from pydantic_core import from_json

from engines.loop.values import Json, Prompt, ToolSpec
from orchestrator.errors import SetupError
from orchestrator.model import wire
from orchestrator.model.endpoints import Endpoint
from orchestrator.model.options import COMMON, OURS, without
from orchestrator.model.providers.base import Chat, Provider, functions
from orchestrator.model.workarounds import Request
from orchestrator.settings.model import OPENAI_URL
from orchestrator.trace_context import trace_headers

_MIN_OUTPUT_TOKENS = 16
_SHARED: Json = {"use_responses_api": True, "max_retries": 0, "stream_chunk_timeout": None}


class OpenAI(Provider):
    name = "openai"
    takes = COMMON | OURS | {"parallel_tool_calls", "verbosity"}
    gives_finish_reason = True

    @classmethod
    def open(cls, endpoint: Endpoint, max_reply_chars: int) -> Self:
        url = (endpoint.base_url or OPENAI_URL).rstrip("/").removesuffix("/chat/completions")
        given: Json = {"api_key": endpoint.required_key(), "base_url": url}
        return cls(ChatOpenAI(model=endpoint.model or "", **given, **_SHARED), endpoint)

    @classmethod
    def suits(cls, chat: BaseChatModel) -> bool:
        """Whether the model uses the Responses API. If not, it may be talking to another server."""
        return bool(getattr(chat, "use_responses_api", False))

    def __init__(self, chat: BaseChatModel, endpoint: Endpoint) -> None:
        super().__init__(chat, endpoint)
        self._reasoning = {**(getattr(chat, "reasoning", None) or {}), **self.options.pop("reasoning", {})}
        if effort := self._reasoning.pop("effort", None) or getattr(chat, "reasoning_effort", None):
            self.options.setdefault("reasoning_effort", effort)
        self.chat = chat.model_copy(update={"reasoning": None, "reasoning_effort": None})
        if endpoint.own_url:  # The SDK has no way to ignore OPENAI_CUSTOM_HEADERS, which may hold a key.
            cast(ChatOpenAI, chat).root_async_client._custom_headers = {}

    def defaults(self, prompt: Prompt) -> Json:
        reasons = self.profile.get("reasoning_output", True) or None
        # Nothing is left with the provider, so the reasoning must come to us, encrypted.
        store = bool(getattr(self.chat, "store", None))
        return {
            "store": store,
            "encrypted_reasoning": reasons,
            "show_reasoning": reasons,
            "cache": prompt.cache_key or None,
        }

    def fit(self, options: Json) -> Json:
        options = super().fit(options)
        effort = options.get("reasoning_effort", self.profile.get("reasoning_effort_default"))
        if effort not in (None, "none"):
            options = without(options, "temperature", "top_p")
        if "max_tokens" in options:
            options["max_tokens"] = max(options["max_tokens"], _MIN_OUTPUT_TOKENS)
        return options

    def bind(self, tools: list[ToolSpec], choice: Any, parallel: bool | None) -> Chat:
        given = {"tool_choice": choice, "parallel_tool_calls": parallel}
        return self.chat.bind(tools=functions(tools), **{k: v for k, v in given.items() if v is not None})

    def keywords(self, request: Request) -> Json:
        options = request.options
        keywords = without(options, *OURS, "reasoning_effort", "temperature")
        reasoning = {"summary": "auto"} if "show_reasoning" in options else {}
        reasoning |= {"effort": options["reasoning_effort"]} if "reasoning_effort" in options else {}
        if reasoning := {name: value for name, value in (reasoning | self._reasoning).items() if value}:
            keywords["reasoning"] = reasoning
        if "encrypted_reasoning" in options:
            keywords["include"] = ["reasoning.encrypted_content"]
        if "cache" in options:
            keywords.setdefault("prompt_cache_key", options["cache"])
        if "temperature" in options:  # LangChain would drop it for some models that take it.
            more = keywords.get("extra_body") or getattr(self.chat, "extra_body", None) or {}
            keywords["extra_body"] = {**more, "temperature": options["temperature"]}
        return keywords | {"extra_headers": {**keywords.get("extra_headers", {}), **trace_headers()}}

    async def stream(self, chat: Chat, request: Request) -> AsyncGenerator[AIMessage, None]:
        """Stream a reply, but take its calls from the finished response, and not from their fragments."""
        previews: list[ToolCallChunk] = []
        async with aclosing(super().stream(chat, request)) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, AIMessageChunk) and chunk.tool_call_chunks:
                    previews += chunk.tool_call_chunks
                    chunk = chunk.model_copy(update={"tool_call_chunks": []})
                yield chunk
        if previews:
            # Given to the constructor, each fragment would be parsed as partial JSON.
            yield AIMessageChunk(content="").model_copy(
                update={"tool_call_chunks": _finished_calls() or previews}
            )


class Azure(OpenAI):
    name = "azure"

    @classmethod
    def open(cls, endpoint: Endpoint, max_reply_chars: int) -> Self:
        if not endpoint.base_url:
            raise SetupError(
                f"{endpoint.source} needs the URL of an Azure resource. Set AZURE_OPENAI_ENDPOINT."
            )
        version, url = endpoint.options.get("api_version"), endpoint.base_url.rstrip("/")
        dated = version not in (None, "v1", "preview")
        if "/openai/" not in f"{url}/".split("//", 1)[1]:
            url += "/openai" if dated else "/openai/v1"
        given: Json = {
            "base_url": url,
            "api_version": str(version or "v1"),
            "api_key": endpoint.required_key(),
            "azure_endpoint": None,
        }
        if endpoint.own_url or endpoint.api_key:
            given["azure_ad_token"] = None
        chat = AzureChatOpenAI(model=endpoint.model, **given, **_SHARED)
        return cls(chat, replace(endpoint, options=without(endpoint.options, "api_version")))


def _finished_calls() -> list[ToolCallChunk]:
    """The calls in the stream's last event, which LangChain does not pass on. A gateway may omit them."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        items = from_json(wire.current.get().last_event[5:])["response"]["output"]
        return [
            ToolCallChunk(index=index, id=item["call_id"], name=item["name"], args=item["arguments"])
            for index, item in enumerate(items)
            if item["type"] == "function_call"
        ]
    return []
