"""The dialects of chat completions. Each gets back its own reasoning, in the fields that it came in."""

import re
from typing import Any, Self, cast

from engines.loop.values import Json, Message, Prompt, chat_form
from orchestrator.model import state
from orchestrator.model.endpoints import COMPATIBLE, Endpoint
from orchestrator.model.options import OURS, without
from orchestrator.model.providers.base import Provider
from orchestrator.model.providers.compatible.chat_completions import ChatCompletions
from orchestrator.model.providers.compatible.server import ModelServer
from orchestrator.model.workarounds import Request, Workaround

SKIP_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
"""Google's placeholder for a call that its model did not write."""
NO_REASONING = " "
"""The placeholder for missing reasoning. Kimi refuses an empty one."""

_KNOWN = {
    r"(^|/)(gpt-[5-9]|o\d)": {Workaround.MAX_COMPLETION_TOKENS},
    r"^(models/)?gemini-": {Workaround.SIGNATURE_PLACEHOLDER, Workaround.LETTER_FIRST},
    r"(mi|mix|mini|code|dev|magi|pix)s?tral": {Workaround.SHORT_IDS, Workaround.TAKING_TURNS},
}
"""The workarounds that models need, by name. Any other model teaches them by its first refusal."""


class Compatible(Provider):
    name = COMPATIBLE

    @classmethod
    def open(cls, endpoint: Endpoint, max_reply_chars: int) -> Self:
        if not endpoint.base_url:
            endpoint.required_key()
        provider = cls(ChatCompletions(server=ModelServer(endpoint, max_reply_chars)), endpoint)
        name = endpoint.model or ""
        known = [each for pattern, each in _KNOWN.items() if re.search(pattern, name, re.IGNORECASE)]
        provider.workarounds = frozenset().union(*known)
        return provider

    @property
    def server(self) -> ModelServer:
        return cast(ChatCompletions, self.chat).server

    async def close(self) -> None:
        await self.server.close()

    @property
    def model_name(self) -> str | None:
        return self.server.known_name

    @property
    def cuts_prompts(self) -> bool:
        return self.server.is_ollama

    @property
    def secrets(self) -> list[str]:
        return self.server.secrets

    def defaults(self, prompt: Prompt) -> Json:
        # Other models cache unasked. OpenRouter passes this on to Anthropic.
        asks = prompt.cache_key and (self.endpoint.model or "").startswith("anthropic/")
        return {"stream_usage": True, "cache": asks or None}

    def keywords(self, request: Request) -> Json:
        options, changes = request.options, request.changes
        keywords = without(options, *OURS)
        if "stream_usage" in options:
            keywords["stream_options"] = {"include_usage": True}
        if "cache" in options:
            keywords["cache_control"] = {"type": "ephemeral"}
        if "max_tokens" in options and Workaround.MAX_COMPLETION_TOKENS in changes:
            keywords["max_completion_tokens"] = keywords.pop("max_tokens")
        if request.has_tools and Workaround.NO_REASONING_WITH_TOOLS in changes:
            keywords["reasoning_effort"] = "none"
        if "seed" in options and self.address.startswith("https://api.mistral.ai/"):
            keywords["random_seed"] = keywords.pop("seed")
        return keywords

    def messages(self, request: Request) -> list[Any]:
        wires = [_wire_form(message) for message in request.messages]
        replies = [wire for wire in wires if wire["role"] == "assistant"]
        if Workaround.REASONING_PLACEHOLDER in request.changes:
            for wire in replies:
                wire["reasoning_content"] = wire.get("reasoning_content") or NO_REASONING
        if Workaround.SIGNATURE_PLACEHOLDER in request.changes:
            for wire in replies:
                if "tool_calls" in wire:
                    wire["tool_calls"][0].setdefault("extra_content", SKIP_SIGNATURE)
        return wires


def _wire_form(message: Message) -> Json:
    wire = chat_form(message)
    if message.state and (kept := state.load(message).get("additional_kwargs")):
        wire |= {name: kept[name] for name in ("reasoning_details", "extra_content") if name in kept}
        if kept.get("reasoning_field") and "reasoning_details" not in kept:
            wire[kept["reasoning_field"]] = kept.get("reasoning_content", "")
        for call, extra in zip(wire.get("tool_calls", ()), kept.get("call_extras", ()), strict=False):
            call |= extra
    return wire
