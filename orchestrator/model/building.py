"""Makes a model of an endpoint: its provider's client, and what every reply then passes through."""

import asyncio
import json
import logging
import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import from_json

from engines.loop.values import MODEL_REJECTED, Json, ModelError, Prompt, Reply, Usage, storable
from engines.ports import Listener, Model
from orchestrator.catalog.models import missing_extra
from orchestrator.catalog.schemas import ForeignSchema, UnusableSchema
from orchestrator.errors import SetupError
from orchestrator.model import providers
from orchestrator.model.adapter import LangChainModel
from orchestrator.model.endpoints import Endpoint
from orchestrator.model.factory import load_chat_models
from orchestrator.model.failures import malformed, redact
from orchestrator.model.json_calling import JsonCalling
from orchestrator.model.prices import Pricing, pricing_of
from orchestrator.model.providers.base import Provider
from orchestrator.model.registry import Caps
from orchestrator.model.schemas import UnfitSchema, checkable

log = logging.getLogger(__name__)

CHARACTERS_PER_TOKEN = 4
_CUT_RATIO = 10
"""The characters for each counted token above which the server must have cut the prompt."""
_LONG_PROMPT_CHARS = 20_000
_FENCE = re.compile(r"```(?:json)?", re.IGNORECASE)


@dataclass
class ReadyModel:
    provider: Provider
    model: Model
    pricing: Pricing | None
    estimates: bool
    warned: bool = False
    alternative: "ReadyModel | None" = None
    """The model that replaces this one if it answers when this one is rejected before its first answer."""
    has_answered: bool = False

    @property
    def name(self) -> str:
        return self.provider.reported_name

    async def reply(self, prompt: Prompt, on_text: Listener, on_reasoning: Listener) -> Reply:
        other = None if self.has_answered else self.alternative
        try:
            reply = await self.model.reply(prompt, on_text, on_reasoning)
        except ModelError as error:
            if other and error.code == MODEL_REJECTED:
                with suppress(ModelError):
                    reply = await other.reply(prompt, on_text, on_reasoning)
                    self.provider, self.model, self.pricing = other.provider, other.model, other.pricing
                    self.has_answered = True
                    return reply
            error.billed = error.billed and self._accounted(prompt, error.billed)
            raise
        self.has_answered = True
        reply = self._accounted(prompt, reply)
        # A limit that was spent on reasoning leaves no text, and would be spent again on a retry.
        if not (reply.calls or reply.text.strip() or reply.truncated or prompt.may_be_empty):
            raise malformed("is empty", reply)
        return await _with_format_checked(prompt, reply)

    async def close(self) -> None:
        await self.provider.close()
        if self.alternative:
            await self.alternative.close()

    def _accounted(self, prompt: Prompt, reply: Reply) -> Reply:
        usage = reply.usage
        if usage != Usage():
            self._warn_if_cut(prompt, usage)
        elif self.estimates:
            usage = _estimate(prompt, reply)
        cost = self.pricing(usage) if self.pricing else None
        return replace(reply, model=self.name, usage=replace(usage, cost=cost))

    def _warn_if_cut(self, prompt: Prompt, usage: Usage) -> None:
        sent = sum(len(message.text) for message in prompt.messages)
        if not self.warned and sent > max(_LONG_PROMPT_CHARS, usage.input_tokens * _CUT_RATIO):
            self.warned = True
            log.warning(
                "The model %s counted %d tokens in a prompt of %d characters, so its server may have cut it, "
                "as Ollama does. Raise OLLAMA_CONTEXT_LENGTH, and give that as the Model's contextTokens.",
                *(self.name, usage.input_tokens, sent),
            )


def build(endpoint: Endpoint, max_reply_chars: int, caps: Caps) -> list[ReadyModel]:
    """Build an endpoint's models. Call it in a thread, since it imports packages and runs a factory."""
    ready = []
    for provider in _providers(endpoint, max_reply_chars):
        model: Model = LangChainModel(provider, max_reply_chars)
        model = JsonCalling(model) if endpoint.json_calling else model
        ready.append(ReadyModel(provider, model, pricing_of(provider), caps.tokens or caps.cost))
        if caps.cost and ready[-1].pricing is None:
            raise SetupError(
                f"A budget in money is set, but {ready[-1].name} ({endpoint.source}) has no known price. "
                "Describe it in a Model manifest that has a `price`."
            )
    if endpoint.alternative and not caps.cost:  # Under a gateway's name, the model has no known price.
        [ready[0].alternative] = build(endpoint.alternative, max_reply_chars, caps)
    return ready


async def _with_format_checked(prompt: Prompt, reply: Reply) -> Reply:
    """Take the JSON out of an answer, and check it against the client's `response_format`."""
    wanted = prompt.options.get("response_format")
    # An answer that met the client's token limit is reported as cut, as OpenAI does.
    if not wanted or wanted["type"] == "text" or reply.calls or reply.truncated:
        return reply
    schema = wanted.get("json_schema", {}).get("schema") or {"type": "object"}
    return await asyncio.to_thread(_checked, schema, reply)


def _checked(schema: Json, reply: Reply) -> Reply:
    try:
        text, value = _json_in(storable(reply.text).strip())
    except ValueError as error:
        return replace(reply, fault=f"it is not JSON ({error})")
    try:
        faults = ForeignSchema(checkable(schema)).faults(value)
    except (UnusableSchema, UnfitSchema) as error:
        faults = [str(error)]
    return replace(reply, text=text, fault="; ".join(faults))


def _json_in(text: str) -> tuple[str, Any]:
    """The JSON in an answer, as text and value. It may be in a code fence, or after a sentence."""
    fenced = _FENCE.split(text)
    inner = fenced[1].strip() if len(fenced) == 3 else text[text.find("{") : text.rfind("}") + 1]
    try:
        return text, from_json(text, allow_inf_nan=False)
    except ValueError as error:
        try:
            return inner, from_json(inner, allow_inf_nan=False)
        except ValueError:
            raise error from None


def _providers(endpoint: Endpoint, max_reply_chars: int) -> list[Provider]:
    if endpoint.factory:
        return [providers.around(chat, each) for chat, each in load_chat_models(endpoint)]
    if missing := missing_extra(endpoint.provider):
        raise SetupError(f"{endpoint.source}: {missing}")
    try:
        return [providers.named(endpoint.provider or "").open(endpoint, max_reply_chars)]
    except SetupError:
        raise
    except Exception as error:  # SDKs' errors share no base class.
        cause = redact(str(error), [endpoint.api_key or ""])
        raise SetupError(f"Cannot set up {endpoint.source}: {cause} Check {endpoint.url_source}.") from None


def _estimate(prompt: Prompt, reply: Reply) -> Usage:
    given = [message.text for message in prompt.messages]
    given += [call.arguments for message in prompt.messages for call in message.calls]
    given += [tool.description + json.dumps(tool.parameters) for tool in prompt.tools]
    made = [reply.text, reply.reasoning, *(call.arguments for call in reply.calls)]
    return Usage(_tokens(given), _tokens(made))


def _tokens(texts: list[str]) -> int:
    return math.ceil(sum(map(len, texts)) / CHARACTERS_PER_TOKEN)
