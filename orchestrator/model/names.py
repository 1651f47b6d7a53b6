"""Puts an underscore before a tool name that starts with a digit or a hyphen, which Gemini refuses."""

import re
from dataclasses import replace
from typing import TypeVar

from engines.loop.values import Call, Prompt, Reply, ToolSpec

# A name that has underscores there gets one more, so that no two become the same.
_ODD = re.compile(r"_*[0-9-]")

Named = TypeVar("Named", Call, ToolSpec)


def prefixed(prompt: Prompt) -> Prompt:
    options = prompt.options
    if isinstance(choice := options.get("tool_choice"), dict) and _ODD.match(choice["function"]["name"]):
        options = options | {"tool_choice": choice | {"function": {"name": "_" + choice["function"]["name"]}}}
    messages = (replace(m, calls=tuple(map(_prefixed, m.calls))) if m.calls else m for m in prompt.messages)
    return replace(
        prompt, messages=tuple(messages), tools=tuple(map(_prefixed, prompt.tools)), options=options
    )


def restored(reply: Reply) -> Reply:
    calls = (replace(c, name=c.name.removeprefix("_")) if _ODD.match(c.name) else c for c in reply.calls)
    return replace(reply, calls=tuple(calls))


def _prefixed(named: Named) -> Named:
    return replace(named, name=f"_{named.name}") if _ODD.match(named.name) else named
