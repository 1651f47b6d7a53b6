"""The mistakes that a JSON Schema in a manifest can hold."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from engines.loop.values import Json
from orchestrator.catalog.problems import did_you_mean
from orchestrator.catalog.schemas import describe

_NOT_VALIDATED = (
    "$anchor $comment $defs $dynamicAnchor $id $schema contentEncoding contentMediaType contentSchema "
    "default definitions deprecated description discriminator else example examples maxContains minContains "
    "nullable readOnly then title writeOnly"
)


def validate_schema(field: str, schema: Json) -> Iterator[str]:
    return (f"{field} {mistake}" for mistake in _schema_errors(json.dumps(schema)))


def foreign_schema_error(schema: Json) -> str | None:
    """The first error in a foreign schema, which may have its own keywords and JavaScript's patterns."""
    return next(iter(_schema_errors.__wrapped__(json.dumps(schema), ours=False)), None)


@lru_cache(maxsize=4096)
def _schema_errors(text: str, *, ours: bool = True) -> tuple[str, ...]:
    """The errors in a schema. They are cached, since this is most of the cost of a reload."""
    schema = json.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        return ("has a $schema that is not text. Remove it.",)
    dialect = validator_for(schema, Draft202012Validator)
    meta = dialect(
        dialect.META_SCHEMA, format_checker=dialect.FORMAT_CHECKER if ours else None, registry=Registry()
    )
    if error := best_match(meta.iter_errors(schema)):
        return (f"is not a valid JSON Schema: {describe(error)}. Correct that keyword.",)
    root = Resource.from_contents(schema, DRAFT202012)
    keywords = {*dialect.VALIDATORS, *_NOT_VALIDATED.split()} if ours else None
    return tuple(dict.fromkeys(_walk(root, Registry().resolver_with_root(root), keywords)))


def _walk(schema: Resource[Any], resolver: Any, keywords: set[str] | None) -> Iterator[str]:
    if not isinstance(schema.contents, dict):
        return
    for key, value in schema.contents.items():
        if key in ("$ref", "$dynamicRef"):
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
