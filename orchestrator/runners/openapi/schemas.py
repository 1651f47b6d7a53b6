"""Makes JSON Schema of a request's schemas: with no references, no `readOnly` fields and a bounded size.

A keyword is copied only if it is known and well formed. What is left out makes a schema looser and never
stricter, and the API still checks its own requests.
"""

import json
import math
from dataclasses import dataclass
from typing import Any

from engines.loop.values import Json
from orchestrator.runners.openapi.files import Node

MAX_PARTS = 2000
"""The most schemas that are read for one attempt at an operation, since references can multiply them."""

_MAX_NESTING = 64
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")


class TooLarge(Exception):
    """The schema has too many parts at this level of detail."""


@dataclass(frozen=True, slots=True)
class Detail:
    depth: int
    """The levels of fields that are described below an argument."""
    text: int
    """The characters of an argument's description."""
    nested_text: int
    choices: int = 100
    """The most values of an `enum`. A longer one is left out."""


class Converter:
    """Converts the schemas of one operation. An argument is at level 0, and a body's object at level -1."""

    def __init__(self, detail: Detail) -> None:
        self._detail = detail
        self._parts = 0

    def convert(self, node: Node, level: int = 0, within: tuple[int, ...] = ()) -> Json:
        schema = self._merged(node, level, within)
        if hidden := {name for name, each in schema.get("properties", {}).items() if each.get("readOnly")}:
            schema["properties"] = {n: each for n, each in schema["properties"].items() if n not in hidden}
            for each in (schema, *schema.get("anyOf", ())):
                if "required" in each:
                    each["required"] = [name for name in each["required"] if name not in hidden]
        return schema

    def described(self, schema: Json, text: Any, level: int = 0) -> Json:
        limit = self._detail.text if level <= 0 else self._detail.nested_text
        if not (limit and isinstance(text, str) and (text := text.strip())):
            return schema
        return schema | {"description": text if len(text) <= limit else f"{text[:limit]}…"}

    def _merged(self, node: Node, level: int, within: tuple[int, ...]) -> Json:
        """The schema joined with the ones that it extends. `within` names the schemas that enclose it."""
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise TooLarge
        if not isinstance(source := node.value, dict):
            return {}
        schema = self.described(self._leaves(source), source.get("description"), level)
        # One that holds itself is written out twice, which shows a model the pattern.
        if within.count(id(source)) < 2 and len(within) < _MAX_NESTING:
            within = (*within, id(source))
            bases = [node.holding(each) for each in _list(source.get("allOf"))]
            if node.ref is not None:
                bases.append(node.files.lookup(node.ref, node.file))
            schema |= self._inner(node, level, within)
            if bases:
                schema = _both([*(self._merged(base, level, within) for base in bases), schema])
        return _or_null(schema) if source.get("nullable") is True else schema

    def _inner(self, node: Node, level: int, within: tuple[int, ...]) -> Json:
        source, schema = node.value, dict[str, Any]()

        def convert(value: Any, deeper: int = 1) -> Json:
            return self.convert(node.holding(value), level + deeper, within)

        # Loosened branches may overlap, so "exactly one" becomes "any".
        if choices := _list(source.get("oneOf")) or _list(source.get("anyOf")):
            branches = [convert(each, 0) for each in choices]
            schema["anyOf"] = [each for at, each in enumerate(branches) if each not in branches[:at]]
        if isinstance(source.get("items"), dict) and "prefixItems" not in source:
            schema["items"] = convert(source["items"], int(level < 0))
        if level >= self._detail.depth:
            return schema
        if isinstance(source.get("properties"), dict):
            schema["properties"] = {name: convert(each) for name, each in source["properties"].items()}
        if required := [name for name in _list(source.get("required")) if isinstance(name, str)]:
            schema["required"] = list(dict.fromkeys(required))
        more = True if "patternProperties" in source else source.get("additionalProperties")
        if isinstance(more, bool | dict):
            schema["additionalProperties"] = more if isinstance(more, bool) else convert(more)
        return schema

    def _leaves(self, source: Json) -> Json:
        schema: Json = {}
        types = _list(source.get("type")) or [source.get("type")]
        if all(each in _TYPES for each in types):
            types = list(dict.fromkeys(types))
            schema["type"] = types if len(types) > 1 else types[0]
        allowed = [source["const"]] if "const" in source else _list(source.get("enum"))
        if len(allowed) <= self._detail.choices and (allowed := _choices(allowed, types)):
            schema["enum"] = allowed
        if source.get("default") is not None and _is_scalar(source["default"]):
            schema["default"] = source["default"]
        schema |= {key: source[key] for key in ("format", "pattern") if isinstance(source.get(key), str)}
        if source.get("contentMediaType") == "application/octet-stream" and "contentEncoding" not in source:
            schema["format"] = "binary"
        schema |= {key: source[key] for key in _BOUNDS if _is_number(source.get(key))}
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if source.get(exclusive) is True and bound in schema:  # As 3.0 writes it.
                schema[exclusive] = schema.pop(bound)
        schema |= {key: n for key in _COUNTS if type(n := source.get(key)) is int and n >= 0}
        return schema | {key: True for key in ("uniqueItems", "readOnly") if source.get(key) is True}


def _choices(values: list[Any], types: list[Any]) -> list[Any]:
    """The values of an `enum`. Documents often give them in another type than the field has."""
    if not all(map(_is_scalar, values)) or types == ["array"]:
        return []
    if types == ["string"]:
        return [each if isinstance(each, str | None) else json.dumps(each) for each in values]
    is_text = any(isinstance(each, str) for each in values)
    return [] if is_text and types in (["integer"], ["number"], ["boolean"]) else values


def _both(schemas: list[Json]) -> Json:
    """One schema for several that all hold. Where two give one keyword, the later one's is kept."""
    merged: Json = {}
    for schema in schemas:
        joined: Json = {}
        if "properties" in merged and "properties" in schema:
            first, second = merged["properties"], schema["properties"]
            shared = {name: _both([first[name], second[name]]) for name in second if name in first}
            joined["properties"] = first | second | shared
        if "items" in merged and "items" in schema:
            joined["items"] = _both([merged["items"], schema["items"]])
        if "required" in merged and "required" in schema:
            joined["required"] = list(dict.fromkeys([*merged["required"], *schema["required"]]))
        merged |= schema | joined
    return merged


def _or_null(schema: Json) -> Json:
    if "type" in schema:
        schema["type"] = list(dict.fromkeys([*types_of(schema), "null"]))
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    if "anyOf" in schema:
        schema["anyOf"] = [*schema["anyOf"], {"type": "null"}]
    return schema


def types_of(schema: Json) -> list[str]:
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else list(types)


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | bool | None) or _is_number(value)
