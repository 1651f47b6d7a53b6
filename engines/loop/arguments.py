"""Reads the arguments of a call."""

import json

from pydantic_core import from_json

from engines.loop.values import Call, Json, Outcome

INVALID_ARGUMENTS = "invalid_arguments"
DEEPEST_JSON = 100
"""The limit on nesting. The parser reads 200 levels, and a value is stored inside others."""
_ROOM = 200 - DEEPEST_JSON


def is_json(text: str) -> bool:
    try:
        from_json(text)
    except ValueError:
        return False
    return True


def is_too_deep(valid_json: bytes) -> bool:
    if valid_json.count(b"[") + valid_json.count(b"{") <= DEEPEST_JSON:
        return False
    try:
        from_json(b"[" * _ROOM + valid_json + b"]" * _ROOM)
    except ValueError:
        return True
    return False


def parse_arguments(call: Call) -> Json | Outcome:
    try:
        arguments = from_json(call.arguments.strip() or "{}", allow_inf_nan=False)
        # 1e999 parses, as infinity, and would slip past a schema's bounds.
        spelt = json.dumps(arguments, allow_nan=False)
    except ValueError as error:
        return Outcome(f"The arguments are not valid JSON: {error}", INVALID_ARGUMENTS)
    if not isinstance(arguments, dict):
        return Outcome("The arguments must be a JSON object.", INVALID_ARGUMENTS)
    if is_too_deep(spelt.encode()):
        return Outcome(f"The arguments are nested more than {DEEPEST_JSON} levels deep.", INVALID_ARGUMENTS)
    return arguments


def callable_name(name: str) -> str:
    """A manifest's name as a function's, which may hold no dot."""
    return name.replace(".", "_")


def call_with(call_id: str, name: str, arguments: Json) -> Call:
    return Call(call_id, name, json.dumps(arguments, ensure_ascii=False))
