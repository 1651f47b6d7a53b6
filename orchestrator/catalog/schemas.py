"""JSON Schema, for `parameters` and `approvalWhen`. A `$ref` is never fetched."""

from functools import cached_property
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from engines.loop.values import Json

_FAULTS_SHOWN = 5
_FAULT_CHARS = 240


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


def describe(error: ValidationError) -> str:
    path = ".".join(map(str, error.absolute_path))
    text = f"{path}: {error.message}" if path else error.message
    # The message quotes the value first and gives the rule last, so it is the middle that can go.
    half = _FAULT_CHARS // 2
    return text if len(text) <= _FAULT_CHARS else f"{text[:half]}…{text[-half:]}"
