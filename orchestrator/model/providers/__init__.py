"""One module for each provider, which loads only if it is used. Add a new one to the two tables."""

import pkgutil

from langchain_core.language_models.chat_models import BaseChatModel

from orchestrator.model.endpoints import Endpoint
from orchestrator.model.providers.base import Provider

_BY_NAME = {
    "openai": "openai:OpenAI",
    "openai-compatible": "compatible.provider:Compatible",
    "azure": "openai:Azure",
    "anthropic": "anthropic:Anthropic",
    "google": "google:Google",
    "bedrock": "bedrock:Bedrock",
}
_BY_CLASS = {
    "AzureChatOpenAI": "azure",
    "ChatOpenAI": "openai",
    "ChatAnthropic": "anthropic",
    "ChatGoogleGenerativeAI": "google",
    "ChatBedrockConverse": "bedrock",
}


def named(name: str) -> type[Provider]:
    provider: type[Provider] = pkgutil.resolve_name(f"{__name__}.{_BY_NAME[name]}")
    return provider


def around(chat: BaseChatModel, endpoint: Endpoint) -> Provider:
    """A factory's model gets the rules of its provider, if its class tells which that is."""
    name = next((_BY_CLASS[kind.__name__] for kind in type(chat).__mro__ if kind.__name__ in _BY_CLASS), None)
    return (named(name) if name and named(name).suits(chat) else Provider)(chat, endpoint)
