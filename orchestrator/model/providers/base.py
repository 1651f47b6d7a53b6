"""The base class of providers. It also serves a LangChain model of which nothing is known."""

import hashlib
import json
from collections.abc import AsyncGenerator, Mapping
from functools import cached_property, partial
from typing import Any, ClassVar, Self, cast

from langchain_core.language_models import LanguageModelInput
from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable
from pydantic import SecretStr
from yarl import URL

from engines.loop.values import Json, Message, Prompt, ToolSpec
from orchestrator.model import state, wire
from orchestrator.model.endpoints import Endpoint
from orchestrator.model.failures import secrets_in_environment
from orchestrator.model.model_code import ModelCode
from orchestrator.model.options import SPELLINGS, within_profile, without
from orchestrator.model.workarounds import Request, Workaround

Chat = Runnable[LanguageModelInput, AIMessage]

_INPUTS = {"image_url": "image_inputs", "input_audio": "audio_inputs", "file": "pdf_inputs"}


class Provider:
    name: ClassVar[str] = "langchain"
    takes: ClassVar[frozenset[str]] = frozenset(SPELLINGS)
    """The usual options that it has. A manifest's other options are passed on as they are."""
    plain_names: ClassVar[bool] = False
    """Whether it refuses a schema in which a property's name has a space, say."""
    fetches_urls: ClassVar[bool] = True
    """Whether it fetches attachments itself. If not, its package would, from within our network."""
    takes_images_in_results = False
    gives_finish_reason: ClassVar[bool] = False
    """Whether every stream ends with a finish reason, so that one without it was cut off."""
    workarounds: frozenset[Workaround] = frozenset()
    """The workarounds that it is known to need, so that no refusal has to teach them."""

    def __init__(self, chat: BaseChatModel, endpoint: Endpoint) -> None:
        self.chat = chat
        self.endpoint = endpoint
        self.options = dict(endpoint.options)
        self.profile: Mapping[str, Any] = chat.profile or {}
        self.code = ModelCode(endpoint)
        wire.watch(chat)

    @classmethod
    def open(cls, endpoint: Endpoint, max_reply_chars: int) -> Self:
        """Build its chat model, with no retries and no time-out: the loop has both."""
        raise NotImplementedError

    @classmethod
    def suits(cls, chat: BaseChatModel) -> bool:
        return True

    async def close(self) -> None:
        pass

    @property
    def model_name(self) -> str | None:
        names = (getattr(self.chat, field, None) for field in ("model_name", "model_id", "model"))
        return self.endpoint.model or next((name for name in names if isinstance(name, str)), None)

    @property
    def reported_name(self) -> str:
        """The name under which its usage and its prompts are reported."""
        return self.endpoint.name or self.model_name or self.endpoint.factory or "default"

    @property
    def cuts_prompts(self) -> bool:
        """Whether its server is known to drop what does not fit, with no error."""
        return False

    @cached_property
    def address(self) -> str:
        """The URL without credentials, or "" for the provider's own."""
        url = self.endpoint.base_url or getattr(self.chat, "openai_api_base", None)
        return str(URL(url).with_user(None).with_query(None)) if url else ""

    @property
    def source(self) -> str:
        """The name of the model's server in an error message."""
        if self.endpoint.factory:
            return f"the model of {self.endpoint.source}"
        return f"the model server at {self.address}" if self.address else f"{self.name} ({self.model_name})"

    @property
    def secrets(self) -> list[str]:
        held = [each.get_secret_value() for each in vars(self.chat).values() if isinstance(each, SecretStr)]
        url = URL(self.endpoint.base_url or "")
        in_url = [url.password or url.user or "", *(v for k, v in url.query.items() if k != "api-version")]
        # The placeholder for a missing key is an ordinary word.
        return [each for each in (*held, *in_url, *secrets_in_environment()) if each != "none"]

    @cached_property
    def identity(self) -> str:
        """The mark on this model's state. It is stored, so a change makes models forget their reasoning."""
        named = self.endpoint.model or (self.endpoint.factory and self.model_name)
        parts = (self.name, named or self.endpoint.factory, self.address)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def defaults(self, prompt: Prompt) -> Json:
        """The options that we send unless they are overridden."""
        return {}

    def fit(self, options: Json) -> Json:
        return within_profile(without(options, *SPELLINGS.keys() - self.takes), self.profile)

    def can_read(self, part: Json) -> bool:
        if self.profile.get(_INPUTS.get(part["type"], "")) is False:
            return False
        match part:
            case {"image_url": {"url": str(url)}} | {"file": {"file_data": str(url)}}:
                return self.fetches_urls or url.startswith("data:")
        return self.fetches_urls or part["type"] == "input_audio"

    def can_choose(self, choice: Any, options: Json) -> bool:
        """Whether it can be held to this `tool_choice`."""
        return True

    def bind(self, tools: list[ToolSpec], choice: Any, parallel: bool | None) -> Chat:
        extras: Json = {} if parallel is None else {"parallel_tool_calls": parallel}
        match choice:  # LangChain's own spellings are the ones that every provider knows.
            case "required":
                extras["tool_choice"] = "any"
            case {"function": {"name": str(name)}} if name not in ("any", "auto", "none", "required"):
                extras["tool_choice"] = name
            case str() | dict():
                extras["tool_choice"] = choice
        try:
            return self.chat.bind_tools(functions(tools), **extras)
        except NotImplementedError:
            raise NotImplementedError("it cannot call tools. Set AGENT_TOOL_CALLING=json.") from None

    def keywords(self, request: Request) -> Json:
        """The options, as its chat model takes them."""
        return request.options

    def messages(self, request: Request) -> list[Any]:
        return [_langchain_form(message) for message in request.messages]

    def stream(self, chat: Chat, request: Request) -> AsyncGenerator[AIMessage, None]:
        messages, keywords, kind = self.messages(request), self.keywords(request), type(self.chat)
        if kind._astream is BaseChatModel._astream and kind._agenerate is BaseChatModel._agenerate:
            return self.code.stream(partial(chat.stream, messages, **keywords))
        if self.endpoint.factory:
            return self.code.astream(partial(chat.astream, messages, **keywords))
        return cast(AsyncGenerator[AIMessage, None], chat.astream(messages, **keywords))


def functions(tools: list[ToolSpec]) -> list[Json]:
    described = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools)
    return [{"type": "function", "function": each} for each in described]


def _langchain_form(message: Message) -> Any:
    if message.role == "assistant":
        calls = [{"id": c.id, "name": c.name, "args": json.loads(c.arguments)} for c in message.calls]
        return AIMessage(**state.load(message), tool_calls=calls)
    more = {"tool_call_id": message.call_id} if message.role == "tool" else {}
    return {"role": message.role, "content": message.content, **more}
