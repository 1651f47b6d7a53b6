"""Fits a tool's schema, of whatever kind of tool, to the part of JSON Schema that every provider takes.

One schema that a provider refuses would fail every turn that offers it. So a keyword is copied only if it is
known and well formed. What is left out only makes the schema looser, and the gate checks the original.
"""

import json
import math
import re
from collections import Counter
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from engines.loop.values import Json
from orchestrator.catalog.schemas import foreign_schema_error

MAX_DEPTH = 10
MAX_TEXT_CHARS = 8000

_MAX_PARTS = 2000
_CHARS_PER_PART = 256
_PLAIN_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_OLD_DIALECT = re.compile("draft-0")
_ANY_OBJECT: Json = {"type": "object", "properties": {}}
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
_LARGEST_COUNT = 1000
"""The largest count that is passed on, since llama.cpp spells a count out in its grammar."""


class UnfitSchema(Exception):
    pass


def fit(schema: Json, *, plain_names: bool = False) -> Json:
    """The schema for a provider. With `plain_names`, for one that limits the names of properties."""
    # In proportion, or a few bytes of references in each of a client's tools would cost seconds.
    max_parts = min(_MAX_PARTS, len(json.dumps(schema)) // 2 + 50)
    for depth in (MAX_DEPTH, 4, 1):
        with suppress(UnfitSchema):
            fitted = plain_schema(schema, depth, max_parts)
            return _with_plain_names(fitted) if plain_names else fitted
    return _ANY_OBJECT


def plain_schema(schema: Any, depth: int = MAX_DEPTH, max_parts: int = _MAX_PARTS) -> Json:
    """The schema with its references written out. Raises `UnfitSchema` if too large, or no object's."""
    if not isinstance(schema, dict | None) or (schema or {}).get("type", "object") != "object":
        raise UnfitSchema("its schema does not describe an object")
    top = _Rewriter(schema, depth, max_parts).rewrite(schema, (), 0)
    plain = _ANY_OBJECT | {
        key: top[key] for key in ("properties", "required", "additionalProperties") if key in top
    }
    # Providers refuse a choice at the top, so there the branches only lend their arguments.
    if branches := top.get("anyOf"):
        plain["properties"] = _properties_of_any(branches) | plain["properties"]
        if any(branches):
            plain["description"] = f"The arguments must fit one of: {json_text(branches)}"[:MAX_TEXT_CHARS]
    return plain


def checkable(schema: Json) -> Json:
    """The part that a `ForeignSchema` can check: all, unless it is broken or could run for ever."""
    text = json.dumps(schema)
    # To find what is unevaluated, jsonschema would run the patterns itself.
    if ('"patternProperties"' in text and '"unevaluatedProperties"' in text) or foreign_schema_error(schema):
        return _Rewriter(schema, MAX_DEPTH, _MAX_PARTS).rewrite(schema, (), 0)
    return schema


def _properties_of_any(branches: list[Json]) -> Json:
    """A schema for each argument, which fits whichever of the branches."""
    shapes: dict[str, Json] = {}
    for branch in branches:
        for name, shape in branch.get("properties", {}).items():
            shapes.setdefault(name, {})[json_text(shape)] = shape
    # A branch that is open, and does not name an argument, takes any value for it.
    opened = [branch for branch in branches if branch.get("additionalProperties") is not False]
    named = Counter(name for branch in opened for name in branch.get("properties", ()))
    return {name: _any_of([*each.values()], named[name] < len(opened)) for name, each in shapes.items()}


def _any_of(shapes: list[Json], or_anything: bool) -> Json:
    if or_anything or not all(shapes):
        return {
            "description": f"Usually {json_text(next(filter(None, shapes), 'any value'))}"[:MAX_TEXT_CHARS]
        }
    return {"anyOf": shapes} if len(shapes) > 1 else shapes[0]


def _with_plain_names(schema: Json) -> Json:
    """The schema with each refused argument name described in words, so that none is renamed."""
    fitted = dict(schema)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            fitted[key] = _with_plain_names(schema[key])
    if "anyOf" in schema:
        fitted["anyOf"] = [_with_plain_names(each) for each in schema["anyOf"]]
    if "properties" not in schema:
        return fitted
    odd = {name: each for name, each in schema["properties"].items() if not _PLAIN_NAME.fullmatch(name)}
    fitted["properties"] = {
        n: _with_plain_names(each) for n, each in schema["properties"].items() if n not in odd
    }
    if odd:
        required = fitted.pop("required", ())
        more = {"properties": odd, "required": [name for name in required if name in odd]}
        fitted["description"] = f"{schema.get('description', '')} It also takes: {json_text(more)}".lstrip()
        fitted |= {"required": [name for name in required if name not in odd], "additionalProperties": True}
    return fitted


class _Rewriter:
    def __init__(self, root: Any, max_depth: int, max_parts: int) -> None:
        self._root = root
        self._max_depth = max_depth
        self._is_old = bool(_OLD_DIALECT.search(str((root or {}).get("$schema"))))
        self._max_parts = max_parts
        self._parts = 0
        self._read = 0
        self._charge(root)

    def rewrite(self, schema: Any, followed: tuple[str, ...], depth: int) -> Json:
        self._parts += 1
        if self._parts > self._max_parts:
            raise UnfitSchema(f"its schema has more than {self._max_parts:,} parts")
        if not isinstance(schema, dict) or depth > self._max_depth:
            return {}
        if "$ref" in schema and self._is_old:  # There, what stands beside a reference counts for nothing.
            schema = {key: schema[key] for key in ("$ref", "description") if key in schema}
        bases = [self.rewrite(each, followed, depth + 1) for each in _as_list(schema.get("allOf"))]
        if isinstance(ref := schema.get("$ref"), str) and ref not in followed and len(followed) < MAX_DEPTH:
            bases.append(self.rewrite(self._target(ref), (*followed, ref), depth))
        plain = _merged([*bases, _leaves(schema) | self._branches(schema, followed, depth + 1)])
        if plain.get("type") == "array" or "array" in _as_list(plain.get("type")):
            plain.setdefault("items", {})  # OpenAI refuses an array without them.
        if "required" in plain:  # Gemini refuses to require what has no schema.
            missing = [name for name in plain["required"] if name not in plain.get("properties", ())]
            plain["properties"] = plain.get("properties", {}) | {name: {} for name in missing}
        return plain

    def _branches(self, schema: Json, followed: tuple[str, ...], depth: int) -> Json:
        plain: Json = {}
        if isinstance(properties := schema.get("properties"), dict):
            plain["properties"] = {name: self.rewrite(s, followed, depth) for name, s in properties.items()}
        if required := [name for name in _as_list(schema.get("required")) if isinstance(name, str)]:
            plain["required"] = list(dict.fromkeys(required))
        # Each of these two holds only for what a keyword that we leave out does not cover.
        if isinstance(schema.get("items"), dict) and "prefixItems" not in schema:
            plain["items"] = self.rewrite(schema["items"], followed, depth)
        more = None if "patternProperties" in schema else schema.get("additionalProperties")
        if isinstance(more, bool):
            plain["additionalProperties"] = more
        elif isinstance(more, dict):
            plain["additionalProperties"] = self.rewrite(more, followed, depth)
        # Loosened branches may overlap, so "exactly one" becomes "any".
        if choices := _as_list(schema.get("anyOf")) or _as_list(schema.get("oneOf")):
            plain["anyOf"] = [self.rewrite(each, followed, depth) for each in choices]
        return plain

    def _target(self, ref: str) -> Any:
        """The target of a local reference. A remote one gives None, and is not fetched."""
        if ref != "#" and not ref.startswith("#/"):
            return None
        found = self._root
        for key in unquote(ref).split("/")[1:]:
            if isinstance(found, list):
                found = {str(place): each for place, each in enumerate(found)}
            found = found.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        self._charge(found)
        return found

    def _charge(self, schema: Any) -> None:
        """Count a part towards the size limit, each time that it is referred to."""
        self._read += len(json.dumps(schema))
        if self._read > self._max_parts * _CHARS_PER_PART:
            raise UnfitSchema("its schema is too large with its references written out")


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
            first, second = merged["properties"], schema["properties"]
            shared = {name: _merged([first[name], second[name]]) for name in second if name in first}
            both["properties"] = first | second | shared
        if "items" in merged and "items" in schema:
            both["items"] = _merged([merged["items"], schema["items"]])
        merged |= schema | both
    if required := [name for schema in schemas for name in schema.get("required", ())]:
        merged["required"] = list(dict.fromkeys(required))
    return merged


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_number(value: Any) -> bool:
    return (type(value) is int and abs(value) < 2**63) or (type(value) is float and math.isfinite(value))


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | bool | None) or _is_number(value)


def json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
