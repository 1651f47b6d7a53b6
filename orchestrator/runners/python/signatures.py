"""Reads a function's description and schema from its signature and docstring. All of it runs users' code."""

import inspect
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import Parameter
from types import NoneType, SimpleNamespace
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel, Field, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from engines.loop.values import Json
from orchestrator.catalog.schemas import types_of

_SHORTEST_SECRET = 8
_DATA = (NoneType, str, int, float, list, tuple, dict, FieldInfo)
"""The defaults that a model could stand in for, if the parameter has no annotation."""


@dataclass(frozen=True, slots=True)
class Signature:
    """What a function or LangChain tool says of itself, as plain values."""

    description: str
    names: tuple[str, ...]
    required: tuple[str, ...]
    schema: Json | None
    no_schema: str = ""
    """Why it has no schema. Written `parameters` can stand in for one."""
    unusable: str = ""
    """Why no call to it could succeed, whatever the manifest says."""
    takes_any_name: bool = False
    text_argument: str = ""
    """The argument that gets the string, if it can be called with one string and nothing else."""
    is_decorated: bool = False
    """Whether a decorator stands before it, which may supply arguments of its own."""
    validated: tuple[str, ...] = ()
    """The arguments whose types are enforced even under written `parameters`."""
    return_direct: bool = False
    """What a LangChain tool says of itself. Only a manifest's `returnDirect` has an effect."""

    @property
    def is_plain(self) -> bool:
        """Whether its one parameter is `input`, and may be a string."""
        if self.names != ("input",) or self.schema is None:
            return False
        shape = self.schema["properties"].get("input", {})
        is_narrow = not shape.keys().isdisjoint(("$ref", "enum", "format"))
        return "string" in types_of(shape, self.schema) and not is_narrow


class SchemaWriter(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: Any) -> Json:
        # Pydantic also allows a string, which a limit in `approvalWhen` could not measure.
        usual = super().decimal_schema(schema)
        return next(iter(usual.get("anyOf", ())), usual)

    def default_schema(self, schema: Any) -> Json:
        written = super().default_schema(schema)
        # A default may be a key from the environment, which no model must be shown.
        default = written.get("default")
        if isinstance(default, str) and len(default) >= _SHORTEST_SECRET and default in os.environ.values():
            del written["default"]
        return written


class Function:
    """A callable that is not a LangChain tool."""

    def __init__(self, found: Callable[..., Any]) -> None:
        self._found = found
        self.is_async = inspect.iscoroutinefunction(found)

    def describe(self) -> Signature:
        description, notes = _read_docstring(_docstring_of(self._found))
        if not callable(self._found):
            unusable = f"it is a {type(self._found).__name__}. Name a function or a LangChain tool"
            return Signature("", (), (), None, unusable=unusable)
        if self._parameters is None:
            no_schema = "its signature cannot be read. Write its parameters"
            return Signature(description, (), (), None, no_schema, takes_any_name=True, text_argument="input")
        named = [each for each in self._parameters if each.kind is not Parameter.VAR_KEYWORD]
        names = tuple(each.name for each in named)
        required = tuple(each.name for each in named if each.default is Parameter.empty)
        takes_any_name = len(named) < len(self._parameters)
        schema, no_schema = None, ""
        try:
            schema = self._adapter.json_schema(schema_generator=SchemaWriter)
            for name, shape in schema["properties"].items():
                if name in notes:
                    shape.setdefault("description", notes[name])
        except _NoSchema as cause:
            no_schema = str(cause)
        takes_text = ("input" in names or takes_any_name) and set(required) <= {"input"}
        is_stream = inspect.isasyncgenfunction(self._found)
        return Signature(
            description,
            names,
            required,
            schema,
            no_schema,
            unusable="it is an async generator. Return its result" if is_stream else "",
            takes_any_name=takes_any_name,
            text_argument="input" if takes_text else "",
            is_decorated=hasattr(self._found, "__wrapped__"),
            validated=tuple(self._models),
        )

    def bind(self, given: Json | str, *, typed: bool) -> Callable[[], Any]:
        """The call, with its arguments made into what their annotations say. Raises `ValidationError`."""
        if isinstance(given, str):
            keywords = {"input": given}
        elif typed:
            keywords = self._adapter.validate_json(json.dumps(given))
        else:
            models = {name: adapter for name, adapter in self._models.items() if name in given}
            keywords = given | {name: models[name].validate_json(json.dumps(given[name])) for name in models}
        ordered = []
        for each in self._parameters or ():
            if each.kind is not Parameter.POSITIONAL_ONLY or each.name not in keywords:
                break
            ordered.append(keywords.pop(each.name))
        return partial(self._found, *ordered, **keywords)

    @cached_property
    def _parameters(self) -> list[Parameter] | None:
        """The parameters that a call can name, or None if they cannot be read."""
        try:
            parameters = inspect.signature(self._found).parameters.values()
        except (TypeError, ValueError):
            return None
        fixed = self._found.keywords if isinstance(self._found, partial) else ()
        return [
            each for each in parameters if each.kind is not each.VAR_POSITIONAL and each.name not in fixed
        ]

    @cached_property
    def _adapter(self) -> TypeAdapter[Json]:
        """What turns a call's JSON into the function's keywords. Raises `_NoSchema`."""
        offered = []
        for each in self._parameters or ():
            has_default = each.default is not Parameter.empty or each.kind is Parameter.VAR_KEYWORD
            if each.annotation is each.empty and not (
                each.default is each.empty or isinstance(each.default, _DATA)
            ):
                continue  # One such as `client=shared` is the author's.
            try:
                kind = each.kind if each.kind is Parameter.VAR_KEYWORD else Parameter.KEYWORD_ONLY
                typed = each.replace(kind=kind, annotation=_with_note(self._annotation(each)))
                _adapter_for([typed]).json_schema(schema_generator=SchemaWriter)
            except Exception as error:
                # So is one such as `client: Client = shared`. Each keeps its default.
                if has_default and not isinstance(error, NameError):
                    continue
                raise _NoSchema(_why_not(each, error)) from None
            if not (has_default and each.name.startswith("_")):
                offered.append(typed)
        return _adapter_for(offered)

    @cached_property
    def _models(self) -> dict[str, TypeAdapter[Any]]:
        """What converts each argument whose annotation holds a Pydantic model."""
        adapters: dict[str, TypeAdapter[Any]] = {}
        for each in self._parameters or ():
            with suppress(Exception):  # With written parameters, an annotation need not be usable.
                parts = list(_parts_of(annotation := self._annotation(each)))
                if any(isinstance(part, type) and issubclass(part, BaseModel) for part in parts):
                    adapters[each.name] = TypeAdapter(annotation)
        return adapters

    def _annotation(self, parameter: Parameter) -> Any:
        """One parameter's type. The others', and the result's, may exist only for a type checker."""
        if parameter.annotation is Parameter.empty:
            return Any
        function = _innermost(self._found)
        module = sys.modules.get(getattr(function, "__module__", ""))
        names = getattr(function, "__globals__", None) or getattr(module, "__dict__", {})
        holder = SimpleNamespace(__annotations__={"it": parameter.annotation})
        # Separate locals, or `typing` would reuse what a quoted name meant before an edit.
        return get_type_hints(holder, names, {}, include_extras=True)["it"]


class _NoSchema(Exception):
    pass


def _why_not(parameter: Parameter, error: Exception) -> str:
    start = f'the type of "{parameter.name}"'
    if isinstance(error, NameError):
        return f"{start} cannot be found: {error}. Import it at the top, outside TYPE_CHECKING"
    if getattr(error, "code", "") == "typed-dict-version":
        return f"{start} needs the TypedDict of typing_extensions before Python 3.12. Import that one"
    return f"{start} has no JSON Schema. Use JSON's types, a dataclass or a Pydantic model"


def _with_note(annotation: Any) -> Any:
    """Read `Annotated[str, "text"]` as a description, as LangChain does."""
    marks = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    note = next((each for each in marks if isinstance(each, str)), None)
    return Annotated[annotation, Field(description=note)] if note else annotation


def _adapter_for(parameters: list[Parameter]) -> TypeAdapter[Json]:
    """An adapter for a stand-in with these parameters, which gives back its keywords."""

    def arguments(**keywords: Any) -> Json:
        return keywords

    arguments.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    arguments.__annotations__ = {each.name: each.annotation for each in parameters}
    return TypeAdapter(arguments)  # type: ignore[arg-type]


def _parts_of(annotation: Any) -> Iterator[Any]:
    yield annotation
    for inner in get_args(annotation):
        yield from _parts_of(inner)


def _innermost(found: Any) -> Any:
    found = inspect.unwrap(found)
    return _innermost(found.func) if isinstance(found, partial) else found


def _docstring_of(found: Any) -> str:
    if isinstance(found, partial) and "__doc__" not in vars(found):
        return _docstring_of(found.func)
    is_instance = callable(found) and inspect.isfunction(call := type(found).__call__)
    return (is_instance and call.__doc__ and inspect.getdoc(call)) or inspect.getdoc(found) or ""


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """A docstring's prose, and what it says of each argument, in Google's, NumPy's or Sphinx's style."""
    import docstring_parser

    try:
        parsed = docstring_parser.parse(text)
    except Exception:  # It is prose in no style that the library knows.
        return text, {}
    notes = {
        name.strip(): " ".join(each.description.split())
        for each in parsed.params
        for name in each.arg_name.split(",")
        if each.description
    }
    return (parsed.description or "").strip(), notes
