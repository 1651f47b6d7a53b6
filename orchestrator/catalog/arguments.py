"""A call to a tool whose schema comes from its code, as a condition, a route or a compensation reads it.

Such a tool may also take one string, `input`, for its `text_argument`. Older callers rely on that.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from engines.loop.values import Json
from orchestrator.catalog.entries import Route, Tool
from orchestrator.catalog.schemas import Schema, types_of
from orchestrator.catalog.templates import parse_object


def is_text_call(tool: Tool, arguments: Json) -> bool:
    """Whether the call gives one string in place of the tool's own arguments. The tool converts it."""
    if not tool.text_argument or arguments.keys() != {"input"} or not isinstance(arguments["input"], str):
        return False
    return tool.text_argument != "input" or not takes_string(tool, "input")


def takes_string(tool: Tool, name: str) -> bool:
    schema = tool.parameters or {}
    return "string" in types_of(schema.get("properties", {}).get(name), schema)


def as_text(tool: Tool, arguments: Json) -> str:
    """The one string that stands for a call's own arguments."""
    value = _with_defaults(arguments, [tool.parameters], tool.parameters or {}).get(tool.text_argument, "")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_own(tool: Tool, text: str) -> Json:
    """The tool's own arguments that one string stands for."""
    if not takes_string(tool, tool.text_argument):
        with suppress(ValueError, RecursionError):
            return {tool.text_argument: json.loads(text, parse_constant=str)}
    return {tool.text_argument: text}


def route_gives_text(route: Route, tool: Tool) -> bool:
    """Whether the route's filled template is the tool's one string, and not an object of its arguments."""
    if tool.parameters is None or not tool.text_argument:
        return tool.parameters is None
    template = parse_object(route.prompt_template) or {}
    return not (tool.text_argument in template and template.keys() <= tool.parameters["properties"].keys())


def meets_condition(tool: Tool, condition: Json, arguments: Json) -> bool:
    """Whether the call meets it as written, or as the code will get it. Raises `UnusableSchema`."""
    if not (schema := tool.parameters) or "parameters" not in tool.derived:
        return not Schema(condition).faults(arguments)
    named, text = set(_names_in(condition)), None
    if is_text_call(tool, arguments):
        text, arguments = arguments["input"], as_own(tool, arguments["input"])
    if tool.text_argument not in ("", "input") and tool.text_argument not in named:
        return not Schema(condition).faults({"input": as_text(tool, arguments) if text is None else text})
    if text is not None and Schema(schema).faults(arguments):
        return True  # Only the tool knows what it will make of this text.
    omitted = (shape for name, shape in schema.get("properties", {}).items() if name in named - {*arguments})
    if any(isinstance(shape, dict) and "default" not in shape for shape in omitted):
        return True  # Its default is hidden, or is made at each call.
    also = {"input": as_text(tool, arguments)} if tool.text_argument and "input" in named else {}
    readings = (arguments, _with_defaults(arguments, [schema], schema))
    return any(not Schema(condition).faults(also | each) for each in readings)


def _names_in(condition: Any) -> Iterator[str]:
    """The names that a condition asks about, at any depth."""
    if isinstance(condition, dict):
        for key in ("properties", "required"):
            if isinstance(names := condition.get(key), dict | list):
                yield from (name for name in names if isinstance(name, str))
        condition = list(condition.values())
    for inner in condition if isinstance(condition, list) else ():
        yield from _names_in(inner)


def _with_defaults(value: Any, shapes: list[Any], root: Json) -> Any:
    """The value, with each default that these shapes state for what it omits. Null stands for no value."""
    branches = _branches(shapes, root) if isinstance(value, dict | list) else []
    if isinstance(value, list):
        return [_with_defaults(item, [each.get("items") for each in branches], root) for item in value]
    if not isinstance(value, dict):
        return value
    inner: dict[str, list[Any]] = {}
    defaults: Json = {}
    for branch in branches:
        for name, shape in branch.get("properties", {}).items():
            inner.setdefault(name, []).append(shape)
            if isinstance(shape, dict) and shape.get("default") is not None:
                defaults.setdefault(name, shape["default"])
    return defaults | {name: _with_defaults(each, inner.get(name, []), root) for name, each in value.items()}


def _branches(shapes: list[Any], root: Json) -> list[Json]:
    """The shapes and all that they choose among, each once, so that a recursive type costs no more."""
    found: dict[int, Json] = {}
    pending = list(shapes)
    while pending:
        if isinstance(shape := pending.pop(0), dict) and id(shape) not in found:
            found[id(shape)] = shape
            referred = root.get("$defs", {}).get(str(shape.get("$ref")).removeprefix("#/$defs/"))
            pending += [referred, *shape.get("anyOf", ()), *shape.get("oneOf", ())]
    return list(found.values())
