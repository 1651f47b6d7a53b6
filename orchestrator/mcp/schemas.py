"""Rewrites a server's input schema in the part of JSON Schema that every model server takes.

One schema that a model server refuses would fail every turn that offers it. And a server's regular
expressions and references would run in our process, where either can take for ever. So a keyword is copied
only if it is known and well formed. What is left out makes the schema looser, and the server still checks.
"""

import json
import math
from typing import Any
from urllib.parse import unquote

from engines.loop.values import Json

MAX_CHARS = 32_000
MAX_DEPTH = 10
MAX_TEXT_CHARS = 2000

_MAX_PARTS = 2000
_MAX_READ_CHARS = 16 * MAX_CHARS
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
_LARGEST_COUNT = 1000
"""llama.cpp spells a count out in its grammar, and refuses a large one."""


class UnfitSchema(Exception):
    pass


def plain_schema(schema: Any) -> Json:
    if not isinstance(schema, dict | None) or (schema or {}).get("type", "object") != "object":
        raise UnfitSchema("its inputSchema does not describe an object")
    top = _Rewriter(schema).rewrite(schema, (), 0)
    # OpenAI refuses a choice at the top, so there the branches only lend their arguments.
    properties = {
        name: s for branch in top.get("anyOf", ()) for name, s in branch.get("properties", {}).items()
    }
    plain = {"type": "object", "properties": properties | top.get("properties", {})}
    plain |= {key: top[key] for key in ("required", "additionalProperties") if key in top}
    if len(json.dumps(plain, ensure_ascii=False)) > MAX_CHARS:
        raise UnfitSchema(f"its inputSchema is longer than {MAX_CHARS:,} characters")
    return plain


class _Rewriter:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._parts = 0
        self._read = 0
        self._charge(root)

    def rewrite(self, schema: Any, followed: tuple[str, ...], depth: int) -> Json:
        self._parts += 1
        if self._parts > _MAX_PARTS:
            raise UnfitSchema(f"its inputSchema has more than {_MAX_PARTS:,} parts")
        if not isinstance(schema, dict) or depth > MAX_DEPTH:
            return {}
        bases = [self.rewrite(each, followed, depth + 1) for each in _as_list(schema.get("allOf"))]
        if isinstance(ref := schema.get("$ref"), str) and ref not in followed and len(followed) < MAX_DEPTH:
            bases.append(self.rewrite(self._target(ref), (*followed, ref), depth))
        plain = _merged([*bases, _leaves(schema) | self._branches(schema, followed, depth + 1)])
        if plain.get("type") == "array" or "array" in _as_list(plain.get("type")):
            plain.setdefault("items", {})  # OpenAI refuses an array without them.
        return plain

    def _branches(self, schema: Json, followed: tuple[str, ...], depth: int) -> Json:
        plain: Json = {}
        if isinstance(properties := schema.get("properties"), dict):
            plain["properties"] = {name: self.rewrite(s, followed, depth) for name, s in properties.items()}
            if required := [name for name in _as_list(schema.get("required")) if _is_in(name, properties)]:
                plain["required"] = list(dict.fromkeys(required))
        # Each of these two holds only for what a keyword that we leave out does not cover.
        if isinstance(schema.get("items"), dict) and "prefixItems" not in schema:
            plain["items"] = self.rewrite(schema["items"], followed, depth)
        if "patternProperties" not in schema and isinstance(
            more := schema.get("additionalProperties"), dict | bool
        ):
            plain["additionalProperties"] = (
                more if isinstance(more, bool) else self.rewrite(more, followed, depth)
            )
        # Loosened branches may overlap, so "exactly one" becomes "any".
        if choices := _as_list(schema.get("anyOf")) or _as_list(schema.get("oneOf")):
            plain["anyOf"] = [self.rewrite(each, followed, depth) for each in choices]
        return plain

    def _target(self, ref: str) -> Any:
        """Nothing is fetched."""
        if ref != "#" and not ref.startswith("#/"):
            return None
        found = self._root
        for key in unquote(ref).split("/")[1:]:
            found = found.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        self._charge(found)
        return found

    def _charge(self, schema: Any) -> None:
        """A large part that is referred to many times costs as much as if it were written out."""
        self._read += len(json.dumps(schema))
        if self._read > _MAX_READ_CHARS:
            raise UnfitSchema("its inputSchema is too large with its references written out")


def _leaves(schema: Json) -> Json:
    plain: Json = {}
    types = schema.get("type") if isinstance(schema.get("type"), list) else [schema.get("type")]
    if types and all(each in _TYPES for each in types):
        types = list(dict.fromkeys([*types, *(["null"] if schema.get("nullable") is True else ())]))
        plain["type"] = types if len(types) > 1 else types[0]
    notes = [schema.get("description")]
    notes += [f"({key}: {schema[key]})" for key in ("format", "pattern") if isinstance(schema.get(key), str)]
    if description := " ".join(note for note in notes if isinstance(note, str)):
        plain["description"] = description[:MAX_TEXT_CHARS]
    allowed = [schema["const"]] if "const" in schema else _as_list(schema.get("enum"))
    if allowed and all(map(_is_scalar, allowed)):
        plain["enum"] = allowed
    if "default" in schema and _is_scalar(schema["default"]):
        plain["default"] = schema["default"]
    plain |= {key: schema[key] for key in _BOUNDS if _is_number(schema.get(key))}
    plain |= {key: n for key in _COUNTS if type(n := schema.get(key)) is int and 0 <= n <= _LARGEST_COUNT}
    return plain


def _merged(schemas: list[Json]) -> Json:
    merged: Json = {}
    for schema in schemas:
        both = {}
        if "properties" in merged and "properties" in schema:
            both["properties"] = merged["properties"] | schema["properties"]
        merged |= schema | both
    if required := [name for schema in schemas for name in schema.get("required", ())]:
        merged["required"] = list(dict.fromkeys(required))
    return merged


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_in(name: Any, properties: Json) -> bool:
    return isinstance(name, str) and name in properties


def _is_number(value: Any) -> bool:
    return (type(value) is int and abs(value) < 2**63) or (type(value) is float and math.isfinite(value))


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | bool | None) or _is_number(value)
