"""Google's Gemini API."""

from typing import Any, Self, cast

from google.genai import types
from langchain_google_genai import ChatGoogleGenerativeAI
from yarl import URL

from engines.loop.values import Json, Prompt, ToolSpec
from orchestrator.http_client import proxy_for
from orchestrator.model.endpoints import Endpoint
from orchestrator.model.options import COMMON, without
from orchestrator.model.providers.base import Chat, Provider
from orchestrator.model.workarounds import Request, Workaround

_URL = "https://generativelanguage.googleapis.com"
_MAX_STOPS = 5


class Google(Provider):
    name = "google"
    takes = COMMON | {"seed", "show_reasoning", "stop"}
    fetches_urls = False
    gives_finish_reason = True
    workarounds = frozenset({Workaround.TAKING_TURNS, Workaround.LETTER_FIRST})

    @classmethod
    def open(cls, endpoint: Endpoint, max_reply_chars: int) -> Self:
        given: Json = {"api_key": endpoint.required_key(), "base_url": endpoint.base_url, "retries": 1}
        # The SDK leaves the environment's proxy to aiohttp, which goes around one that is itself https.
        if (proxy := proxy_for(URL(endpoint.base_url or _URL))) and proxy.scheme == "https":
            given["client_args"] = {"proxy": str(proxy)}
        # LangChain has a temperature of its own, in place of the model's.
        chat = ChatGoogleGenerativeAI(model=endpoint.model or "", vertexai=False, temperature=None, **given)
        return cls(chat, endpoint)

    async def close(self) -> None:
        close = cast(ChatGoogleGenerativeAI, self.chat).aclose
        await (self.code.call_async(close) if self.endpoint.factory else close())

    def defaults(self, prompt: Prompt) -> Json:
        return {"show_reasoning": self.profile.get("reasoning_output", True) or None}

    def bind(self, tools: list[ToolSpec], choice: Any, parallel: bool | None) -> Chat:
        # LangChain's own conversion narrows a schema: a free-form object becomes a string.
        declared = [
            types.FunctionDeclaration(
                name=t.name, description=t.description, parameters_json_schema=t.parameters
            )
            for t in tools
        ]
        chosen = [choice["function"]["name"]] if isinstance(choice, dict) else choice
        return self.chat.bind(tools=[types.Tool(function_declarations=declared)], tool_choice=chosen)

    def keywords(self, request: Request) -> Json:
        options = request.options
        keywords = without(options, "max_tokens", "show_reasoning")
        if "max_tokens" in options:
            keywords["max_output_tokens"] = options["max_tokens"]
        if "show_reasoning" in options and getattr(self.chat, "include_thoughts", None) is None:
            keywords.setdefault("include_thoughts", True)
        if "stop" in options:
            keywords["stop"] = options["stop"][:_MAX_STOPS]
        return keywords
