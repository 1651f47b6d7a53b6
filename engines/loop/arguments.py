"""Reads the arguments of a call."""

import json

from pydantic_core import from_json

from engines.loop.values import Call, Json, Outcome

INVALID_ARGUMENTS = "invalid_arguments"


def parse_arguments(call: Call) -> Json | Outcome:
    try:
        arguments = from_json(call.arguments.strip() or "{}", allow_inf_nan=False)
        # 1e999 parses, as infinity, and would slip past a schema's bounds.
        json.dumps(arguments, allow_nan=False)
    except ValueError as error:
        return Outcome(f"The arguments are not valid JSON: {error}", INVALID_ARGUMENTS)
    if not isinstance(arguments, dict):
        return Outcome("The arguments must be a JSON object.", INVALID_ARGUMENTS)
    return arguments


def call_with(call_id: str, name: str, arguments: Json) -> Call:
    return Call(call_id, name, json.dumps(arguments, ensure_ascii=False))
