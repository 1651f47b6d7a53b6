"""Where a model is and how it is reached, whether a manifest says so or the settings do."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import SecretStr

from engines.loop.values import Json
from orchestrator.catalog.models import KEY_VARIABLE, Model, Price
from orchestrator.errors import SetupError
from orchestrator.settings.base import variables
from orchestrator.settings.model import OPENAI_URL, ModelSettings

OPENAI_MODEL = "gpt-5.4-mini"
COMPATIBLE = "openai-compatible"

_USUAL_SETTINGS = {
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    COMPATIBLE: ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "azure": ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "google": ("GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK", "AWS_REGION"),
}
"""The settings that give each provider's key and say where it is."""


@dataclass(frozen=True, slots=True, repr=False)
class Endpoint:
    name: str
    """The name that usage is reported under. If it is empty, the provider's name for the model is used."""
    provider: str | None
    model: str | None = None
    factory: str | None = None
    folder: Path | None = None
    base_url: str | None = None
    api_key: str | None = None
    own_url: bool = False
    """Whether a manifest chose the URL, so that no credential of the environment's may go there."""
    options: Json = field(default_factory=dict)
    price: Price | None = None
    json_calling: bool = False
    source: str = "AGENT_MODEL"
    """The setting or manifest that a person would edit to choose another model."""
    key_source: str = ""
    url_source: str = ""
    alternative: "Endpoint | None" = None
    """Another reading of the same setting, for when the server rejects this one."""

    def required_key(self) -> str:
        """The key, or a placeholder for one's own server, lest the SDK look for a key in the environment."""
        if not (self.api_key or self.base_url):
            raise SetupError(f"{self.source} needs a key. Set {self.key_source}.")
        return self.api_key or "none"


def from_settings(settings: ModelSettings, given: str | None, source: str) -> Endpoint | None:
    """The endpoint for `PROVIDER:NAME`, or a name at OPENAI_BASE_URL. None if there is no server to ask."""
    provider, _, model = (given or "").partition(":")
    provider = provider.lower()
    at_a_gateway = _with_usual(Endpoint("", COMPATIBLE, given, source=source), settings)
    if provider in _USUAL_SETTINGS and model and not _is_for_a_gateway(settings, provider):
        # A gateway may call its own model `openai:NAME`.
        alternative = at_a_gateway if provider == "openai" and not _is_openais_url(settings) else None
        named = Endpoint(given or "", provider, model.strip(), source=source, alternative=alternative)
        return _with_usual(named, settings)
    if not (settings.openai_base_url or settings.openai_api_key):
        return None
    if _is_openais_url(settings):
        return _with_usual(Endpoint("", "openai", given or OPENAI_MODEL, source=source), settings)
    return at_a_gateway


def from_factory_setting(settings: ModelSettings) -> Endpoint:
    endpoint = Endpoint("", None, factory=settings.agent_model_factory, source="AGENT_MODEL_FACTORY")
    return replace(endpoint, json_calling=settings.agent_tool_calling == "json")


def from_manifest(settings: ModelSettings, model: Model) -> Endpoint:
    endpoint = Endpoint(
        model.name,
        model.provider,
        model.model,
        model.factory,
        model.folder,
        options=model.options,
        price=model.price,
        source=f'the Model "{model.name}"',
        key_source="its apiKey",
        url_source="its baseUrl",
    )
    if model.base_url:
        endpoint = replace(endpoint, base_url=model.base_url, own_url=True)
    elif model.provider == "openai" and model.api_key and not _is_openais_url(settings):
        # OPENAI_BASE_URL names some other server, and this key is OpenAI's.
        endpoint = replace(endpoint, own_url=True)
    elif not model.factory:
        endpoint = _with_usual(endpoint, settings)
    if variable := KEY_VARIABLE.fullmatch(model.api_key or ""):
        endpoint = replace(endpoint, api_key=_key_in(variable[1], endpoint), key_source=variable[1])
    return replace(endpoint, json_calling=(model.tool_calling or settings.agent_tool_calling) == "json")


def _is_openais_url(settings: ModelSettings) -> bool:
    host = urlsplit(_setting(settings, "OPENAI_BASE_URL") or OPENAI_URL).hostname
    return f".{host}".endswith(f".{urlsplit(OPENAI_URL).hostname}")


def _is_for_a_gateway(settings: ModelSettings, provider: str) -> bool:
    """Whether a name such as `anthropic:NAME` is a gateway's, because nothing is set for that provider."""
    if provider == "bedrock" and os.environ.keys() & {"AWS_DEFAULT_REGION", "AWS_PROFILE"}:
        return False
    has_its_own = any(_setting(settings, name) for name in _USUAL_SETTINGS[provider])
    return bool(settings.openai_base_url) and not has_its_own


def _with_usual(endpoint: Endpoint, settings: ModelSettings) -> Endpoint:
    key, place = _USUAL_SETTINGS[endpoint.provider or ""]
    endpoint = replace(endpoint, api_key=_setting(settings, key), key_source=key, url_source=place)
    options: Json = {}
    if endpoint.provider == "bedrock":
        options["region_name"] = settings.aws_region
    else:
        endpoint = replace(endpoint, base_url=_setting(settings, place))
    if endpoint.provider == "azure":
        options["api_version"] = settings.openai_api_version
    return replace(
        endpoint, options=options | endpoint.options, json_calling=settings.agent_tool_calling == "json"
    )


def _setting(settings: ModelSettings, name: str) -> str | None:
    value: SecretStr | str | None = getattr(settings, name.lower())
    return value.get_secret_value() if isinstance(value, SecretStr) else value


def _key_in(variable: str, endpoint: Endpoint) -> str:
    if not (key := variables().get(variable, "").strip()):
        raise SetupError(f"{variable} is not set, and {endpoint.source} takes its key from it.")
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{variable} holds a line break or another character that no key has.")
    return key
