"""The stored form of a provider's state: the parts of a LangChain message that its text and calls lack."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any

from engines.loop.values import Call, Json, Message

_CALLS = ("function_call", "tool_use", "tool_call", "tool_call_chunk")
_BYTES = "$base64"


def holds_state(block: Any) -> bool:
    if not isinstance(block, dict):
        return False
    return block.get("type") not in ("text", *_CALLS) or bool(block.get("extras") or block.get("phase"))


def dump(blocks: list[Any] | None, extras: Json, metadata: Json) -> str:
    """Serialize the state. A call's block keeps its place, since a provider may refuse another order."""
    kept = []
    for block in blocks or ():
        if _is_call(block):
            kept.append({name: block[name] for name in ("type", "id", "extras") if name in block})
        elif holds_state(block) or (isinstance(block, dict) and block.get("text", "").strip()):
            kept.append(block)
    fields = {"content": kept, "additional_kwargs": extras, "response_metadata": metadata}
    return json.dumps(fields, default=_encode)


def load(message: Message) -> Json:
    """The fields of an `AIMessage`, but for its `tool_calls`. Without state, that is its text alone."""
    if not (message.state and message.state.data):
        return {"content": message.content}
    fields: Json = json.loads(message.state.data, object_hook=_decode)
    return fields | {"content": list(_with_calls(fields["content"], message.calls)) or message.content}


def _with_calls(blocks: list[Json], calls: tuple[Call, ...]) -> Iterator[Json]:
    remaining = iter(calls)
    for block in blocks:
        if not _is_call(block):
            yield block
        elif (call := next(remaining, None)) is None:
            continue
        elif block["type"] == "function_call":
            yield block | {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        elif block["type"] == "tool_use":
            yield block | {"id": call.id, "name": call.name, "input": json.loads(call.arguments)}
        else:
            arguments = json.loads(call.arguments)
            yield block | {"type": "tool_call", "id": call.id, "name": call.name, "args": arguments}


def _is_call(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in _CALLS


def _encode(value: Any) -> Any:
    return {_BYTES: b64encode(value).decode()} if isinstance(value, bytes) else str(value)


def _decode(value: Json) -> Any:
    return b64decode(value[_BYTES]) if value.keys() == {_BYTES} else value
