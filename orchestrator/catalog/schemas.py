"""Checks JSON Schemas, such as `parameters`, and values against them. A `$ref` is never fetched."""

import json
import time
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import SPECIFICATIONS, extend, validator_for  # type: ignore[attr-defined]
from pydantic_core import SchemaError, SchemaValidator, core_schema
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from engines.loop.values import Json
from orchestrator.catalog.problems import did_you_mean

_FAULTS_SHOWN = 5
_FAULT_CHARS = 240
_ALL_TYPES = frozenset({"string", "number", "boolean", "array", "object", "null"})
_DEEPEST_CHOICE = 4
_CPU_SECONDS = 1
_CPU_SECONDS_FOR_A_SCHEMA = 5

_allowance: ContextVar[tuple[float, int]] = ContextVar("allowance")
"""The thread's CPU time when a check began, and the seconds that it may take."""
_NOT_VALIDATED = (
    "$anchor $comment $defs $dynamicAnchor $id $schema contentEncoding contentMediaType contentSchema "
    "default definitions deprecated description discriminator else example examples maxContains minContains "
    "nullable readOnly then title writeOnly"
)


class UnusableSchema(Exception):
    """The schema gave no answer, so the value is neither valid nor invalid."""


class Schema:
    def __init__(self, schema: Json) -> None:
        self._schema = schema

    @cached_property
    def _validator(self) -> Validator:
        # The default registry would download a remote reference; an empty one cannot.
        return validator_for(self._schema, Draft202012Validator)(self._schema, registry=Registry())

    def faults(self, value: Any) -> list[str]:
        """The first few ways in which the value breaks the schema."""
        try:
            return [describe(error) for error in islice(self._validator.iter_errors(value), _FAULTS_SHOWN)]
        except Unresolvable as error:
            raise UnusableSchema(f'the schema refers to "{error.ref}", which it does not hold') from None
        except RecursionError:
            raise UnusableSchema("they are nested too deeply, or the schema refers only to itself") from None
        except OverflowError:
            raise UnusableSchema("a number is too large") from None


class ForeignSchema(Schema):
    """A schema from an MCP server or a client, whose patterns and references could otherwise run for ever."""

    @cached_property
    def _validator(self) -> Validator:
        dialect = _bounded(validator_for(self._schema, Draft202012Validator))
        return dialect(_without_dialects(self._schema), registry=Registry())

    def faults(self, value: Any) -> list[str]:
        _allowance.set((time.thread_time(), _CPU_SECONDS))
        return super().faults(value)


@cache
def _bounded(dialect: type[Validator]) -> type[Validator]:
    def timed(check: Callable[..., Any]) -> Callable[..., Any]:
        def in_time(*arguments: Any) -> Any:
            _check_the_time()
            return check(*arguments)

        return in_time

    usual = dialect.VALIDATORS

    def check_type(validator: Validator, types: Any, value: Any, schema: Json) -> Any:
        nullable = value is None and schema.get("nullable") is True  # OpenAPI's word for "or null".
        return () if nullable else usual["type"](validator, types, value, schema)

    def check_the_rest(validator: Validator, rest: Any, value: Any, schema: Json) -> Any:
        if isinstance(value, dict) and (patterns := schema.get("patternProperties")):
            value = {n: each for n, each in value.items() if all(_matches(p, n) is False for p in patterns)}
            schema = {"properties": schema.get("properties", {})}
        return usual["additionalProperties"](validator, rest, value, schema)

    checks = {
        **usual,
        "type": check_type,
        "pattern": _check_pattern,
        "patternProperties": _check_pattern_properties,
        "additionalProperties": check_the_rest,
        "uniqueItems": _check_unique_items,
    }
    bounded: type[Validator] = extend(dialect, {name: timed(check) for name, check in checks.items()})  # type: ignore[no-untyped-call]
    return bounded


def _check_pattern(
    _validator: Validator, pattern: str, value: Any, _schema: Json
) -> Iterator[ValidationError]:
    if isinstance(value, str) and _matches(pattern, value) is False:
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _check_pattern_properties(
    validator: Any, patterns: Json, value: Any, _schema: Json
) -> Iterator[ValidationError]:
    for pattern, schema in patterns.items() if isinstance(value, dict) else ():
        for name in value:
            if _matches(pattern, name):
                yield from validator.descend(value[name], schema, path=name)


def _check_unique_items(_validator: Any, wanted: Any, value: Any, _schema: Json) -> Iterator[ValidationError]:
    # jsonschema's own compares every pair, unless the items can be sorted.
    if wanted and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError(f"{value!r} has non-unique elements")


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(each)) for key, each in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value


def _matches(pattern: str, text: str) -> bool | None:
    _check_the_time()
    return search.isinstance_python(text) if (search := _linear(pattern)) else None


def _check_the_time() -> None:
    began, seconds = _allowance.get()
    if time.thread_time() > began + seconds:
        raise UnusableSchema(f"the schema takes more than {seconds} s to check")


@lru_cache(maxsize=256)
def _linear(pattern: str) -> SchemaValidator | None:
    """Compile a pattern for an engine that never backtracks. One that must backtrack goes unchecked."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern))
    except SchemaError:
        return None


def _without_dialects(schema: Any) -> Any:
    """Remove each `$schema`, at which jsonschema would go back to its own validator, which has no bounds."""
    if isinstance(schema, list):
        return [_without_dialects(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if not (key == "$schema" and isinstance(value, str))}
    return {key: _without_dialects(value) for key, value in kept.items()}


def describe(error: ValidationError) -> str:
    path = ".".join(map(str, error.absolute_path))
    text = f"{path}: {error.message}" if path else error.message
    # The message quotes the value first and gives the rule last, so it is the middle that can go.
    half = _FAULT_CHARS // 2
    return text if len(text) <= _FAULT_CHARS else f"{text[:half]}…{text[-half:]}"


def types_of(shape: Any, root: Json, depth: int = 0) -> frozenset[str]:
    """The JSON types that a part of a schema may allow. An integer counts as a number."""
    if not isinstance(shape, dict) or depth > _DEEPEST_CHOICE:
        return _ALL_TYPES
    if "type" in shape:
        named = shape["type"] if isinstance(shape["type"], list) else [shape["type"]]
        return frozenset("number" if each == "integer" else each for each in named)
    if str(shape.get("$ref")).startswith("#/$defs/"):
        return types_of(root.get("$defs", {}).get(shape["$ref"].removeprefix("#/$defs/")), root, depth + 1)
    branches = shape.get("anyOf") or shape.get("oneOf") or [None]
    return frozenset[str]().union(*(types_of(each, root, depth + 1) for each in branches))


def validate_schema(field: str, schema: Json) -> Iterator[str]:
    return (f"{field} {mistake}" for mistake in _schema_errors(json.dumps(schema)))


def foreign_schema_error(schema: Json) -> str | None:
    """The first error in a foreign schema, which may have its own keywords and JavaScript's patterns."""
    _allowance.set((time.thread_time(), _CPU_SECONDS_FOR_A_SCHEMA))
    try:
        return next(iter(_schema_errors.__wrapped__(json.dumps(schema), ours=False)), None)
    except UnusableSchema:
        return f"takes more than {_CPU_SECONDS_FOR_A_SCHEMA} s to check. Make it smaller."
    except RecursionError:
        return "is nested too deeply to check."


@cache
def _bounded_meta_schemas() -> Registry[Any]:
    return (
        Registry[Any]()
        .with_resources(
            (
                uri,
                specification_with(each.contents["$schema"]).create_resource(
                    _without_dialects(each.contents)
                ),
            )
            for uri, each in SPECIFICATIONS.items()
        )
        .crawl()
    )


@lru_cache(maxsize=4096)
def _schema_errors(text: str, *, ours: bool = True) -> tuple[str, ...]:
    """The errors in a schema. They are cached, since this is most of the cost of a reload."""
    schema = json.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        return ("has a $schema that is not text. Remove it.",)
    dialect = validator_for(schema, Draft202012Validator)
    if ours:
        meta = dialect(dialect.META_SCHEMA, format_checker=dialect.FORMAT_CHECKER, registry=Registry())
    else:
        meta = _bounded(dialect)(_without_dialects(dialect.META_SCHEMA), registry=_bounded_meta_schemas())
    if error := best_match(islice(meta.iter_errors(schema), None if ours else _FAULTS_SHOWN)):
        return (f"is not a valid JSON Schema: {describe(error)}. Correct that keyword.",)
    root = Resource.from_contents(schema, DRAFT202012)
    keywords = {*dialect.VALIDATORS, *_NOT_VALIDATED.split()} if ours else None
    return tuple(dict.fromkeys(_walk(root, Registry().resolver_with_root(root), keywords)))


def _walk(schema: Resource[Any], resolver: Any, keywords: set[str] | None) -> Iterator[str]:
    if not isinstance(schema.contents, dict):
        return
    for key, value in schema.contents.items():
        if key in ("$ref", "$dynamicRef"):
            if keywords is None:
                _check_the_time()
            try:
                resolver.lookup(value)
            except (Unresolvable, ValueError, TypeError):
                yield f'refers to "{value}", which it does not hold. Nothing is fetched: put it under $defs.'
        elif keywords and key not in keywords and not key.startswith("x-"):
            # JSON Schema ignores a word that it does not know, so `maximun` would limit nothing.
            remedy = did_you_mean(key, keywords, 'Put an argument under properties; start a note with "x-".')
            yield f'has "{key}", which is no JSON Schema keyword and would be ignored. {remedy}'
    for inner in schema.subresources():
        yield from _walk(inner, resolver.in_subresource(inner), keywords)
