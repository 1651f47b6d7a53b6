"""Finds the calls that could never get past a tool's schema: any call, a compensation's, or a route's."""

from collections.abc import Iterable, Iterator

from engines.loop.values import Json
from orchestrator.catalog.arguments import route_gives_text
from orchestrator.catalog.entries import Route, Tool
from orchestrator.catalog.problems import did_you_mean
from orchestrator.catalog.schemas import types_of
from orchestrator.catalog.templates import parse_object


def of_any_call(tool: Tool) -> Iterator[str]:
    schema = tool.parameters or {}
    for name in _refused(schema, schema.get("required", ())):
        remedy = did_you_mean(name, schema.get("properties", ()), "Add it under properties.")
        yield f'No call could succeed: parameters requires "{name}", and allows no such argument. {remedy}'


def of_compensation(tool: Tool, undoing: Tool) -> Iterator[str]:
    if undoing.text_argument:
        return
    schema, start = undoing.parameters or {}, f'compensatedBy names "{undoing.name}", which'
    is_typed = "parameters" in undoing.derived
    if is_typed and (extra := [key for key in schema.get("required", ()) if key not in ("input", "result")]):
        yield (
            f"{start} requires {', '.join(extra)}, but a compensating tool is given only input and result. "
            "Change that function's parameters."
        )
    if not is_typed and (refused := _refused(schema, ("input", "result"))):
        yield f"{start} refuses {' and '.join(refused)}, which it would be given. Add to its properties."
    given = {"string"} if tool.parameters is None or tool.text_argument else set()
    given |= set() if tool.parameters is None else {"object"}
    if not given & types_of(schema.get("properties", {}).get("input"), schema):
        what = "the text" if tool.parameters is None else "an object of the arguments"
        yield f"{start} could not take its input: {what} that this tool was given. Change that type."


def of_route(route: Route, tool: Tool) -> Iterator[str]:
    if route_gives_text(route, tool):
        return
    if tool.parameters is None or (template := parse_object(route.prompt_template)) is None:
        return
    for name in _refused(tool.parameters, template):
        remedy = did_you_mean(name, tool.parameters.get("properties", ()), "Remove it.")
        yield f'promptTemplate has "{name}", which "{tool.name}" does not take. {remedy}'
    for name in tool.parameters.get("required", ()):
        if name not in template:
            yield f'promptTemplate lacks "{name}", which "{tool.name}" requires. Add it.'


def _refused(schema: Json, names: Iterable[str]) -> list[str]:
    is_closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    return [name for name in names if is_closed and name not in schema.get("properties", ())]
