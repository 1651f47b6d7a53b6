"""Takes the JSON out of an answer, and checks it against the client's `response_format`."""

import asyncio
import re
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from engines.loop.values import Json, Prompt, Reply, storable
from orchestrator.catalog.schemas import ForeignSchema, UnusableSchema
from orchestrator.model.schemas import UnfitSchema, checkable

_FENCE = re.compile(r"```(?:json)?", re.IGNORECASE)


async def checked(prompt: Prompt, reply: Reply) -> Reply:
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
