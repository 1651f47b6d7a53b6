"""Anthropic's Messages API."""

from typing import Any, Self, cast

from anthropic import transform_schema
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models.chat_models import BaseChatModel

from engines.loop.values import Json, Prompt, ToolSpec
from orchestrator.model.endpoints import Endpoint
from orchestrator.model.options import is_forced, without
from orchestrator.model.providers import claude
from orchestrator.model.providers.base import Chat, Provider
from orchestrator.model.workarounds import Request, Workaround
from orchestrator.trace_context import trace_headers

ANTHROPIC_URL = "https://api.anthropic.com"


class Anthropic(Provider):
    name = "anthropic"
    takes = claude.TAKES | {"parallel_tool_calls"}
    plain_names = True
    takes_images_in_results = True
    gives_finish_reason = True
    workarounds = frozenset({Workaround.TAKING_TURNS})

    @classmethod
    def open(cls, endpoint: Endpoint, max_reply_chars: int) -> Self:
        given: Json = {
            "model": endpoint.model,
            "api_key": endpoint.required_key(),
            "base_url": endpoint.base_url or ANTHROPIC_URL,
        }
        provider = cls(ChatAnthropic(**given, max_retries=0, stream_chunk_timeout=None), endpoint)
        if endpoint.own_url:  # The SDK has no way to ignore ANTHROPIC_CUSTOM_HEADERS, which may hold a key.
            cast(ChatAnthropic, provider.chat)._async_client._custom_headers = {}
        return provider

    def __init__(self, chat: BaseChatModel, endpoint: Endpoint) -> None:
        # As an option, it can be left out of one request.
        super().__init__(chat.model_copy(update={"thinking": None}), endpoint)
        self.options.setdefault("thinking", getattr(chat, "thinking", None))

    def defaults(self, prompt: Prompt) -> Json:
        return claude.defaults(prompt, self.model_name or "")

    def fit(self, options: Json) -> Json:
        options = claude.fit(super().fit(options), self.profile)
        try:
            if "response_format" in options:
                transform_schema(options["response_format"]["json_schema"]["schema"])
        except (AttributeError, TypeError, ValueError):  # Its SDK cannot say "any value", for one.
            return without(options, "response_format")
        return options

    def can_choose(self, choice: Any, options: Json) -> bool:
        return not is_forced(choice) or (self.profile.get("tool_choice", True) and not claude.thinks(options))

    def bind(self, tools: list[ToolSpec], choice: Any, parallel: bool | None) -> Chat:
        chosen: Json = {"type": {"required": "any", "none": "none"}.get(str(choice), "auto")}
        if isinstance(choice, dict):
            chosen = {"type": "tool", "name": choice["function"]["name"]}
        if parallel is not None and choice != "none":
            chosen["disable_parallel_tool_use"] = not parallel
        described = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in tools
        ]
        return self.chat.bind(tools=described, tool_choice=None if chosen == {"type": "auto"} else chosen)

    def keywords(self, request: Request) -> Json:
        options = claude.request_options(request)
        keywords = without(options, "cache", "reasoning_effort")
        if "cache" in options:  # This one moves along with the last message.
            keywords["cache_control"] = claude.CACHED
        if (effort := options.get("reasoning_effort")) is not None:
            keywords["output_config"] = {**options.get("output_config", {}), "effort": effort}
        return keywords | {"extra_headers": {**keywords.get("extra_headers", {}), **trace_headers()}}

    def messages(self, request: Request) -> list[Any]:
        first, *rest = super().messages(claude.without_stray_thinking(request))
        if "cache" in request.options and request.messages[0].role == "system":
            # So that a new conversation finds the tools and instructions of an earlier one.
            first["content"] = [{"type": "text", "text": first["content"], "cache_control": claude.CACHED}]
        return [first, *rest]
