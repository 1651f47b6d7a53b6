"""The kind `Model`, and its validation. `orchestrator.model` makes the calls."""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Annotated, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field

from engines.loop.values import Json
from orchestrator.catalog.entries import Names, Resource, Scalar, StrictModel, Text
from orchestrator.catalog.problems import refused_from_cluster
from orchestrator.catalog.programs import is_http_url, validate_python, validate_target
from orchestrator.settings.core import Lowercase

ProviderName = Literal["openai", "openai-compatible", "azure", "anthropic", "google", "bedrock"]
Dollars = Annotated[float, Field(ge=0, le=1e6)]

EXTRAS = {"anthropic": "langchain_anthropic", "google": "langchain_google_genai", "bedrock": "langchain_aws"}
"""The providers whose packages are an extra of the same name."""
KEY_VARIABLE = re.compile(r"\$\{(MODEL_\w+)\}", re.ASCII)
"""The only variables of the service that a manifest may name, so that it cannot send out our other keys."""

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_RESERVED_OPTIONS = {
    "api_key",
    "base_url",
    "config",
    "http_options",
    "input",
    "messages",
    "model",
    "n",
    "response_format",
    "stream",
    "tool_choice",
    "tools",
}


class Price(StrictModel):
    """A model's prices, in US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None


class Model(Resource):
    kind: ClassVar[str] = "Model"

    description: str = ""
    provider: Annotated[ProviderName, Lowercase] | None = None
    model: Scalar | None = None
    factory: Text | None = None
    base_url: Text | None = None
    api_key: Text | None = None
    options: Json = Field(default_factory=dict)
    context_tokens: Annotated[int, Field(ge=1000, le=2**31 - 1, strict=True)] | None = None
    fallbacks: Names = ()
    price: Price | None = None
    tool_calling: Annotated[Literal["native", "json"], Lowercase] | None = None

    def validate_spec(self) -> Iterator[str]:
        if self.name and not _NAME.fullmatch(self.name):
            yield 'Use at most 64 ASCII letters, digits, ".", "-" and "_" for its name.'
        yield from _validate_factory(self, self.factory) if self.factory else _validate_provider(self)
        if self.name in self.fallbacks:
            yield "fallbacks names the model itself. Remove that."
        for name in self.options:
            if name in _RESERVED_OPTIONS:
                yield f'options has "{name}", which is not for a manifest to set there. Remove it.'
            elif name != (plain := re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()):
                yield f'options has "{name}". Options are spelt as in an API request: write "{plain}".'
        yield from _validate_options(self.options)


def missing_extra(provider: str | None) -> str | None:
    if provider not in EXTRAS or find_spec(EXTRAS[provider]):
        return None
    return f"The provider {provider} is not installed. In a clone, run: pip install '.[{provider}]'"


def _validate_factory(model: Model, factory: str) -> Iterator[str]:
    for field, value in (("model", model.model), ("baseUrl", model.base_url), ("apiKey", model.api_key)):
        if value:
            yield f"{field} has no effect with a factory. Keep one."
    if model.folder is None:
        yield refused_from_cluster("factory", "a provider")
    else:
        yield from [*validate_target(factory, "factory")] or validate_python(factory, model.folder, "factory")


def _validate_provider(model: Model) -> Iterator[str]:
    if not model.provider:
        yield "provider is missing. Name one, such as openai or anthropic, or give a factory."
    elif not (model.model or "").strip() and model.provider != "openai-compatible":
        yield "model is missing. Give the name that the provider uses."
    # The value is not quoted, since it may be the key itself.
    if model.api_key and not KEY_VARIABLE.fullmatch(model.api_key):
        yield "apiKey must name a variable that starts with MODEL_, as in ${MODEL_KEY}. Put the key there."
    if model.base_url and not is_http_url(model.base_url):
        yield "baseUrl is not an http(s) URL. Write one such as http://127.0.0.1:8000/v1."
    elif model.base_url and ("${" in model.base_url or urlsplit(model.base_url).username is not None):
        yield "baseUrl may hold no variable or password, because it is logged. Use apiKey."


def _validate_options(options: Json) -> Iterator[str]:
    """Check the options' types. A provider's refusal only drops the option, so it would go unnoticed."""
    for names, kinds, what in (
        ("temperature top_p frequency_penalty presence_penalty", (int, float), "a number"),
        ("max_tokens max_completion_tokens seed", (int,), "a whole number"),
        ("reasoning_effort verbosity", (str,), "text"),
        ("stop", (str, list), "text or a list"),
        ("thinking reasoning", (dict,), "a mapping"),
    ):
        for name in names.split():
            if options.get(name) is not None and type(options[name]) not in kinds:
                yield f"options.{name} must be {what}."
