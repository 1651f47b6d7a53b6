"""A client's options, in chat-completions words. It cannot know the model, so none may fail a turn."""

import re
from collections.abc import Mapping
from typing import Any

from engines.loop.values import Json

SPELLINGS = {
    name: re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)
    for name, pattern in {
        "frequency_penalty": "frequency_?penalty|penalty is",
        "logit_bias": "logit_?bias",
        "max_tokens": "max_?(completion|output|new)?_?tokens|maximum tokens you requested",
        "parallel_tool_calls": "parallel_tool_(calls|use)",
        "presence_penalty": "presence_?penalty|penalty is",
        "reasoning_effort": "effort|thinking[ _]?level",
        "response_format": r"response[ _]?(format|mime[ _]?type|(json)?_?schema)|(text|config)\.format"
        "|json[ _](mode|schema)|grammar and tools",
        "seed": "seed",
        "stop": "stop(_?sequences)?",
        "temperature": "temperature",
        "tool_choice": "tool_?choice",
        "top_p": "top_?p",
        "verbosity": "verbosity",
        # These are ours, and ask for what not every model has.
        "cache": "cache_control|cachePoint|prompt[ _]cach(e_key|ing)",
        "encrypted_reasoning": "encrypted content is not supported",
        "show_reasoning": r"reasoning[ .]summar(y|ies)|include_?thoughts|thinking\.display|adaptive",
        "stream_usage": "stream_options|include_usage",
    }.items()
}
"""The options that may be left out, and what providers call each in a refusal."""
COMMON = frozenset(
    {"max_tokens", "reasoning_effort", "response_format", "temperature", "tool_choice", "top_p"}
)
"""The options that every named provider takes."""
OURS = frozenset({"cache", "encrypted_reasoning", "show_reasoning", "stream_usage"})

NOT_RECORDED = "(not recorded)"

_HARMLESS = frozenset({*SPELLINGS, "output_config", "reasoning", "service_tier", "thinking"})
_NOT_PROMPT = ("cache_control", "extra_headers", "include", "prompt_cache_key", "stream_options")
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def merged(*sources: Json) -> Json:
    """Merge options, with later ones winning. `max_completion_tokens` becomes `max_tokens`."""
    options: Json = {}
    for source in sources:
        given = {name: value for name, value in source.items() if value is not None}
        if "max_completion_tokens" in given:
            given["max_tokens"] = given.pop("max_completion_tokens")
        options |= given
    if isinstance(stop := options.pop("stop", None), str | list) and stop:
        options["stop"] = [stop] if isinstance(stop, str) else stop
    if options.get("response_format") == {"type": "text"}:
        del options["response_format"]
    return options


def within_profile(options: Json, profile: Mapping[str, Any]) -> Json:
    """The options, limited by the model's LangChain profile. An empty profile limits nothing."""
    options = dict(options)
    if profile.get("temperature") is False:
        options = without(options, "temperature", "top_p")
    if "max_tokens" in options and (most := profile.get("max_output_tokens")):
        options["max_tokens"] = min(options["max_tokens"], most)
    if "reasoning_output" in profile and (effort := options.pop("reasoning_effort", None)) in _EFFORTS:
        levels = [level for level in profile.get("reasoning_effort_levels") or () if level in _EFFORTS]
        if levels:
            # The nearest. Of two, the higher, so that a little reasoning does not become none.
            wanted = _EFFORTS.index(effort) + 0.1
            options["reasoning_effort"] = min(levels, key=lambda level: abs(_EFFORTS.index(level) - wanted))
    return options


def for_the_record(value: Any) -> Any:
    """Options as they may be stored. Text in one that we do not know may be a key."""
    if isinstance(value, dict):
        kept = without(value, *_NOT_PROMPT).items()
        return {name: each if name in _HARMLESS else for_the_record(each) for name, each in kept}
    if isinstance(value, list):
        return [for_the_record(each) for each in value]
    return value if value is None or isinstance(value, int | float) else NOT_RECORDED


def without(options: Json, *names: str) -> Json:
    return {name: value for name, value in options.items() if name not in names}


def is_forced(choice: Any) -> bool:
    return choice == "required" or isinstance(choice, dict)
