"""Prices a call, by its manifest's price or else by the list in the `genai-prices` package."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from engines.loop.values import COST_DIGITS, Usage
from orchestrator.catalog.models import Price
from orchestrator.model.providers.base import Provider

Pricing = Callable[[Usage], float]

_PRICE_LISTS = {name: name for name in ("openai", "azure", "anthropic", "google")} | {"bedrock": "aws"}
# Behind a gateway, only these are sure to be hosted. An open model of the same name may run for free.
_CLOSED = re.compile(r"gpt-\d|o\d|claude-|gemini-")


def pricing_of(provider: Provider) -> Pricing | None:
    if price := provider.endpoint.price:
        return partial(_by_manifest, price)
    return listed_pricing(provider.name, provider.model_name or "", provider.address)


@lru_cache(256)
def listed_pricing(provider: str, model: str, url: str = "") -> Pricing | None:
    ways: list[dict[str, Any]] = [{"provider_api_url": url}] if url.startswith("https:") else []
    ways += [{"provider_id": _PRICE_LISTS[provider]}] if provider in _PRICE_LISTS else []
    ways += [{}] if _CLOSED.match(model) else []
    for way in ways:
        with suppress(LookupError, ValueError):
            _by_list(model, way, Usage(1, 1))
            return partial(_by_list, model, way)
    return None


def _by_manifest(price: Price, usage: Usage) -> float:
    dollars = (
        (usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens) * price.input
        + usage.cached_tokens * (price.input if price.cached_input is None else price.cached_input)
        + usage.cache_write_tokens * (price.input if price.cache_write is None else price.cache_write)
        + usage.output_tokens * price.output
    )
    return round(dollars / 1e6, COST_DIGITS)


def _by_list(model: str, way: dict[str, Any], usage: Usage) -> float:
    import genai_prices  # Its list is large, and a local model has no use for it.

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    return round(float(genai_prices.calc_price(counts, model, **way).total_price), COST_DIGITS)
