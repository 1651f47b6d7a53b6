"""Which model answers, and how it is asked to call tools."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, PositiveInt, SecretStr, field_validator

from orchestrator.settings.base import SettingsGroup
from orchestrator.settings.core import Lowercase


class ModelSettings(SettingsGroup):
    agent_model: str | None = None
    """The model's name. By default, a small one at OpenAI, elsewhere the first that the server lists."""
    openai_base_url: SecretStr | None = None
    """The http(s) URL of a chat-completions server, usually ending in `/v1`. By default, OpenAI's."""
    openai_api_key: SecretStr | None = None
    """The key for that server, if it needs one."""
    agent_model_factory: str | None = Field(None, pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$")
    """`module:attribute`, naming a LangChain chat model or a function that returns one."""
    agent_tool_calling: Annotated[Literal["native", "json"], Lowercase] = "native"
    """`native`, or `json` for a model that has no tool calling but can follow a JSON schema."""
    agent_model_max_reply_chars: PositiveInt = 1_000_000
    """The characters of text and arguments beyond which a model's reply is given up as endless."""

    @field_validator("openai_base_url")
    @classmethod
    def http_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        text = url.get_secret_value().strip()
        try:
            parts = urlsplit(text)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:  # Its text quotes the URL.
            usable = False
        if not usable:
            raise ValueError("this is not an http(s) URL")
        return SecretStr(text)

    @field_validator("openai_api_key")
    @classmethod
    def fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("this holds a line break or another character that no key has")
        return SecretStr(text) if text else None
