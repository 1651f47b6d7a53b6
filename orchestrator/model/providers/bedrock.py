"""Amazon Bedrock's Converse API."""

from dataclasses import replace
from itertools import count
from typing import Any, Self

from botocore.config import Config
from langchain_aws import ChatBedrockConverse
from langchain_core.language_models.chat_models import BaseChatModel

from engines.loop.values import Json, Prompt, ToolSpec
from orchestrator.errors import SetupError
from orchestrator.model.endpoints import Endpoint
from orchestrator.model.options import SPELLINGS, is_forced, without
from orchestrator.model.providers import claude
from orchestrator.model.providers.base import Chat, Provider
from orchestrator.model.workarounds import Request, Workaround

_CONVERSE_OPTIONS = {"guardrail_config", "performance_config", "request_metadata", "service_tier"}
_FIELDS = "additional_model_request_fields"
# The time-out only ends the thread of a call that the loop has given up.
_CLIENT = Config(
    retries={"total_max_attempts": 1}, connect_timeout=10, read_timeout=600, max_pool_connections=1000
)


class Bedrock(Provider):
    name = "bedrock"
    takes = claude.TAKES
    plain_names = True
    gives_finish_reason = True
    fetches_urls = False
    workarounds = frozenset({Workaround.TAKING_TURNS})

    @classmethod
    def open(cls, endpoint: Endpoint, max_reply_chars: int) -> Self:
        given: Json = {"model": endpoint.model, "region_name": endpoint.options.get("region_name")}
        if endpoint.own_url:
            given |= {"base_url": endpoint.base_url, "region_name": given["region_name"] or "us-east-1"}
        if endpoint.api_key and (endpoint.base_url or "").lower().startswith("http:"):
            raise SetupError(
                f"{endpoint.source}: AWS's SDK sends a key only to an https URL. Change its baseUrl."
            )
        if endpoint.own_url or endpoint.api_key:
            # With an empty key and a placeholder to sign with, nothing looks for the machine's credentials.
            placeholder = None if endpoint.api_key else "none"
            given |= {"aws_access_key_id": placeholder, "aws_secret_access_key": placeholder}
            given |= {"api_key": endpoint.api_key or "", "aws_session_token": None}
        # Or the SDK would prefer AWS_BEARER_TOKEN_BEDROCK to that signature.
        config = Config(signature_version="v4" if endpoint.own_url and not endpoint.api_key else None)
        # An ARN does not say whose model it is.
        own = {
            name: endpoint.options[name] for name in ("provider", "base_model") if name in endpoint.options
        }
        chat = ChatBedrockConverse(**given, **own, config=_CLIENT.merge(config))
        return cls(chat, replace(endpoint, options=without(endpoint.options, "region_name", *own)))

    def __init__(self, chat: BaseChatModel, endpoint: Endpoint) -> None:
        # As options, they can be left out of one request.
        super().__init__(chat.model_copy(update={_FIELDS: None}), endpoint)
        self.options = {**(getattr(chat, _FIELDS) or {}), **self.options.pop(_FIELDS, {}), **self.options}
        self._base_model = getattr(chat, "base_model_id", None) or self.model_name or ""
        self._is_claude_or_nova = "claude" in self._base_model or "nova" in self._base_model
        self.takes_images_in_results = self._is_claude_or_nova

    def defaults(self, prompt: Prompt) -> Json:
        return claude.defaults(prompt, self._base_model) if self._is_claude_or_nova else {}

    def fit(self, options: Json) -> Json:
        return claude.fit(super().fit(options), self.profile)

    def can_choose(self, choice: Any, options: Json) -> bool:
        kind = "tool" if isinstance(choice, dict) else "any" if choice == "required" else choice
        known = kind in (getattr(self.chat, "supports_tool_choice_values", None) or ())
        return known and not (is_forced(choice) and claude.thinks(options))

    def bind(self, tools: list[ToolSpec], choice: Any, parallel: bool | None) -> Chat:
        specs = [
            {"name": t.name, "description": t.description, "inputSchema": {"json": t.parameters}}
            for t in tools
        ]
        chosen: Json | None = {"any": {}} if choice == "required" else None
        if isinstance(choice, dict):
            chosen = {"tool": {"name": choice["function"]["name"]}}
        return self.chat.bind(tools=[{"toolSpec": spec} for spec in specs], tool_choice=chosen)

    def keywords(self, request: Request) -> Json:
        options = claude.request_options(request)
        keywords = {
            name: value for name, value in options.items() if name in SPELLINGS or name in _CONVERSE_OPTIONS
        }
        keywords[_FIELDS] = without(options, *keywords)
        if keywords.pop("cache", None):
            keywords["cache_control"] = claude.CACHED
        return keywords

    def messages(self, request: Request) -> list[Any]:
        numbers = count(1)

        def numbered(part: Json) -> Json:
            # A document's name must be unique, and have no dot. The model reads the real one in its label.
            return (
                part | {"file": part["file"] | {"filename": f"Document {next(numbers)}"}}
                if "file" in part
                else part
            )

        messages = tuple(
            each if isinstance(each.content, str) else replace(each, content=[*map(numbered, each.content)])
            for each in request.messages
        )
        return super().messages(claude.without_stray_thinking(replace(request, messages=messages)))
