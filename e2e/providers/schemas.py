"""JSON Schema as providers judge it. Each `*_problem` gives the provider's complaint, or None."""

import copy
import json
from functools import lru_cache

from jsonschema import Draft202012Validator

_METASCHEMA = Draft202012Validator(Draft202012Validator.META_SCHEMA)
_NOT_STRICT = ("oneOf", "allOf", "not", "if", "dependentRequired", "dependentSchemas", "patternProperties")
_NOT_STRICT += ("propertyNames", "minProperties", "maxProperties", "uniqueItems", "contains")
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_BOUNDS = ("exclusiveMaximum", "exclusiveMinimum", "maximum", "minimum", "multipleOf")


def walk(schema, path=()):
    """Yields the path and the value of a schema and of each schema inside it."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    for keyword in ("properties", "$defs", "definitions"):
        for name, inner in (schema.get(keyword) or {}).items():
            yield from walk(inner, (*path, keyword, name))
    for keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for index, inner in enumerate(schema.get(keyword) or ()):
            yield from walk(inner, (*path, keyword, str(index)))
    for keyword in ("items", "additionalProperties"):
        yield from walk(schema.get(keyword), (*path, keyword))


def has_type(schema, name):
    kind = schema.get("type")
    return name in kind if isinstance(kind, list) else kind == name


def syntax_problem(schema):
    return _syntax_problem(json.dumps(schema))


@lru_cache(maxsize=4096)
def _syntax_problem(text):
    return next((error.message for error in _METASCHEMA.iter_errors(json.loads(text))), None)


def openai_problem(schema, strict):
    if problem := syntax_problem(schema):
        return f"{problem}."
    if schema.get("type") != "object":
        return f"""schema must be a JSON Schema of 'type: "object"', got 'type: "{schema.get("type")}"'."""
    if schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "const", "not"}:
        keywords = "'oneOf'/'anyOf'/'allOf'/'enum'/'const'/'not'"
        return f"schema must have type 'object' and not have {keywords} at the top level."
    if not schema.keys() & {"properties", "additionalProperties"}:
        return "In context=(), object schema missing properties."
    for path, inner in walk(schema):
        if has_type(inner, "array") and "items" not in inner:
            return f"In context={path}, array schema missing items."
        if strict and (problem := _strict_problem(inner)):
            return f"In context={path}, {problem}"
    return None


def _strict_problem(schema):
    if keyword := next((keyword for keyword in _NOT_STRICT if keyword in schema), None):
        return f"'{keyword}' is not permitted."
    if not schema.keys() & {"type", "anyOf", "$ref"}:
        return "schema must have a 'type' key."
    if "$ref" in schema and len(schema) > 1:
        return f"$ref cannot have keywords {schema.keys() - {'$ref'}}."
    if schema.get("format", "date") not in _FORMATS:
        return f"'{schema['format']}' is not a valid format."
    if has_type(schema, "object"):
        if schema.get("additionalProperties") is not False:
            return "'additionalProperties' is required to be supplied and to be false."
        for name in schema.get("properties", ()):
            if name not in schema.get("required", ()):
                rule = "to be supplied and to be an array including every key in properties."
                return f"'required' is required {rule} Missing '{name}'."
    return None


def made_strict(schema):
    """What the Responses API makes of a tool that does not set `strict`: every property becomes required.

    A schema that cannot be made strict stays as it is.
    """
    if not schema or syntax_problem(schema):
        return schema
    strict = copy.deepcopy(schema)
    for _, inner in walk(strict):
        if "properties" in inner:
            inner.setdefault("additionalProperties", False)
            inner["required"] = list(inner["properties"])
    return schema if openai_problem(strict, strict=True) else strict


def claude_strict_problem(schema):
    """The limits of Claude's structured outputs and strict tools."""
    for _, inner in walk(schema):
        if "oneOf" in inner:
            return "Schema type 'oneOf' is not supported"
        if has_type(inner, "object") and inner.get("additionalProperties") is not False:
            return "For 'object' type, 'additionalProperties' must be explicitly set to false"
        if bounds := [keyword for keyword in _BOUNDS if keyword in inner]:
            listed = f"properties {', '.join(bounds)} are" if bounds[1:] else f"property '{bounds[0]}' is"
            return f"For '{inner.get('type')}' type, {listed} not supported"
        if "maxItems" in inner:
            return "For 'array' type, property 'maxItems' is not supported"
        if inner.get("minItems", 0) > 1:
            return "For 'array' type, 'minItems' values other than 0 or 1 are not supported"
    return None
