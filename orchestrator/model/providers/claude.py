"""The rules of Claude models, which hold at Anthropic and at Bedrock alike."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

from engines.loop.values import Json, Prompt
from orchestrator.model.options import COMMON, without
from orchestrator.model.workarounds import Request

TAKES = COMMON | {"cache", "show_reasoning", "stop"}
CACHED = {"type": "ephemeral"}

_THINKS_UNASKED = re.compile(r"claude-(opus|sonnet|fable|mythos)-[5-9]")


def defaults(prompt: Prompt, model: str) -> Json:
    return {"cache": prompt.cache_key or None, "show_reasoning": bool(_THINKS_UNASKED.search(model)) or None}


def fit(options: Json, profile: Mapping[str, Any]) -> Json:
    if "temperature" in options:
        options = without(options, "top_p") | {"temperature": min(options["temperature"], 1)}
    if stop := [each for each in options.pop("stop", ()) if each.strip()]:
        options["stop"] = stop
    # Its schemas are closed, so a looser one would lose its free-form members. The prompt has it in any case.
    wanted = options.get("response_format", {}).get("json_schema", {})
    if not (wanted.get("strict") and wanted.get("schema") and profile.get("structured_output")):
        options = without(options, "response_format")
    return options


def thinks(options: Json) -> bool:
    return options.get("thinking", {}).get("type") in ("enabled", "adaptive")


def request_options(request: Request) -> Json:
    """The options, with `thinking` as this request can have it."""
    options = without(request.options, "show_reasoning")
    if _must_not_think(request):
        return without(options, "thinking")
    if "show_reasoning" in request.options:
        options.setdefault("thinking", {"type": "adaptive", "display": "summarized"})
    return without(options, "temperature", "top_p") if thinks(options) else options


def without_stray_thinking(request: Request) -> Request:
    if not _must_not_think(request):
        return request
    return replace(request, messages=tuple(replace(message, state=None) for message in request.messages))


def _must_not_think(request: Request) -> bool:
    """Whether thinking must be off: its budget needs room, and a round of calls that it began itself."""
    thinking = request.options.get("thinking", {})
    if thinking.get("type") != "enabled":
        return False
    if request.options.get("max_tokens", float("inf")) <= thinking.get("budget_tokens", 0):
        return True
    since_the_user = list(takewhile(lambda message: message.role != "user", reversed(request.messages)))
    return bool(since_the_user) and not ((state := since_the_user[-1].state) and state.data)
