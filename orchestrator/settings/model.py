"""Settings for which model answers, and how it is asked to call tools."""

from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, Field, PositiveInt, SecretStr

from orchestrator.settings.base import SettingsGroup, is_http_url
from orchestrator.settings.core import Lowercase

OPENAI_URL = "https://api.openai.com/v1"


def _http_url(url: SecretStr) -> SecretStr:
    if not is_http_url(text := url.get_secret_value().strip()):
        raise ValueError("this is not an http(s) URL")
    return SecretStr(text)


def _fits_a_header(key: SecretStr | None) -> SecretStr | None:
    text = key.get_secret_value().strip() if key else ""
    if not (text.isascii() and text.isprintable()):
        raise ValueError("this holds a line break or another character that no key has")
    return SecretStr(text) if text else None


SecretUrl = Annotated[SecretStr, AfterValidator(_http_url)]
ApiKey = Annotated[SecretStr | None, AfterValidator(_fits_a_header)]


class ModelSettings(SettingsGroup):
    agent_model: str | None = None
    """A Model of the catalog, `PROVIDER:NAME` such as `anthropic:claude-sonnet-5-5`, or a model's name at
    `OPENAI_BASE_URL`. By default, a small one at OpenAI, elsewhere the first that the server lists."""
    agent_summary_model: str | None = None
    """A cheaper model for summaries and titles, named in the same way. By default, the one that answers."""
    openai_base_url: SecretUrl | None = None
    """The http(s) URL of a chat-completions server, usually ending in `/v1`. By default, OpenAI's."""
    openai_api_key: ApiKey = None
    """The key for that server, if it needs one."""
    anthropic_api_key: ApiKey = None
    """The key for the provider `anthropic`."""
    anthropic_base_url: SecretUrl | None = None
    """The http(s) URL of a gateway that stands for Anthropic."""
    google_api_key: ApiKey = Field(None, validation_alias=AliasChoices("google_api_key", "gemini_api_key"))
    """The key for the provider `google`. `GEMINI_API_KEY` is read too."""
    google_gemini_base_url: SecretUrl | None = None
    """The http(s) URL of a gateway that stands for Google."""
    azure_openai_api_key: ApiKey = None
    """The key for the provider `azure`."""
    azure_openai_endpoint: SecretUrl | None = None
    """The http(s) URL of the Azure resource, such as `https://NAME.openai.azure.com`."""
    openai_api_version: str | None = None
    """A dated version of Azure's API. By default, its `v1` API is used."""
    aws_region: str | None = None
    """The region for the provider `bedrock`. By default, the one that the AWS SDK finds."""
    aws_bearer_token_bedrock: ApiKey = None
    """A Bedrock API key. By default, the credentials that the AWS SDK finds."""
    agent_model_factory: str | None = Field(None, pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$")
    """`module:attribute`, naming a LangChain chat model or a function that returns one."""
    agent_tool_calling: Annotated[Literal["native", "json"], Lowercase] = "native"
    """`native`, or `json` for a model that has no tool calling but can follow a JSON schema."""
    agent_model_max_reply_chars: PositiveInt = 1_000_000
    """The characters of text, reasoning and arguments beyond which a model's reply is given up as endless."""
