"""A call's arguments as the fields of a form, and back. A field that is not touched keeps its very value."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import from_json

from engines.loop.arguments import parse_arguments
from engines.loop.edits import is_same
from engines.loop.values import Call, Json, Outcome
from orchestrator.catalog.schemas import ForeignSchema, UnusableSchema, types_of
from orchestrator.keys import digest_of
from orchestrator.web.pages.text import has_hidden

MAX_FIELDS = 40
"""A call with more arguments is edited as one JSON object."""
MAX_CHOICES = 100
LONGEST_LINE = 80
DEEPEST_CHOICE = 3

Kind = Literal["text", "lines", "number", "choice", "json"]


@dataclass(slots=True)
class Field:
    key: str
    """The name under which the browser posts it."""
    name: str
    kind: Kind
    first: str
    """Its text before anyone types."""
    required: bool = False
    description: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    """The label of each choice, by its JSON."""
    text: str = ""
    error: str = ""


class ArgumentForm:
    def __init__(self, arguments: Json, schema: Json, as_json: bool = False) -> None:
        self._arguments, self._schema = arguments, schema
        shapes = dict.fromkeys(arguments) | schema.get("properties", {})
        self.has_fields = 0 < len(shapes) <= MAX_FIELDS
        self.is_json = as_json or not self.has_fields
        if self.is_json:
            self.fields = [Field("json", "Arguments", "json", _as_json(arguments), required=True)]
        else:
            self.fields = [self._field(f"argument-{at}", *each) for at, each in enumerate(shapes.items())]
        for each in self.fields:
            each.text = each.first

    @property
    def layout(self) -> str:
        """A digest of the fields. A browser leaves out a blank one, so a post must be of this very form."""
        return digest_of(repr([(each.name, each.kind, each.required) for each in self.fields]))[:16]

    def read(self, posted: Mapping[str, str]) -> Json | None:
        """Take what was typed, and give the arguments. None if a field has an error."""
        arguments = dict(self._arguments)
        for each in self.fields:
            each.text = posted.get(each.key, "")
            if each.text == each.first:
                continue
            try:
                if self.is_json:
                    return _object_in(each.text)
                if each.text.strip() or (each.kind in ("text", "lines") and (each.text or each.required)):
                    arguments[each.name] = _value_in(each)
                else:
                    arguments.pop(each.name, None)
            except ValueError as error:
                each.error = str(error)
        return None if any(each.error for each in self.fields) else arguments

    def place_faults(self, arguments: Json) -> bool:
        """Put what the schema finds wrong beside each field. False if some of it belongs to no field."""
        faults = []
        with suppress(UnusableSchema):
            faults = ForeignSchema(self._schema).faults(arguments)
        left = set(faults)
        for each in self.fields:
            starts = (
                "" if self.is_json else (f"{each.name}: ", f"{each.name}.", f"{each.name!r} is a required")
            )
            own = [fault for fault in faults if fault.startswith(starts)]
            each.error = " ".join(f"{fault.removeprefix(f'{each.name}: ')}." for fault in own)
            left -= {*own}
        return bool(faults) and not left

    def _field(self, key: str, name: str, shape: Any) -> Field:
        value, types = self._arguments.get(name), types_of(shape, self._schema) - {"null"}
        about = shape.get("description", "") if isinstance(shape, dict) else ""
        made = Field(key, name, "json", "", name in self._schema.get("required", ()), str(about))
        choices = [True, False] if types == {"boolean"} else _choices(shape, self._schema)
        if 0 < len(choices) <= MAX_CHOICES and (value is None or any(is_same(value, e) for e in choices)):
            made.kind, made.choices = "choice", {json.dumps(each): _label(each) for each in choices}
            made.first = next((json.dumps(e) for e in choices if value is not None and is_same(value, e)), "")
        elif _is_plain_text(value) or (value is None and types == {"string"}):
            made.first = value or ""
            made.kind = "lines" if "\n" in made.first or len(made.first) > LONGEST_LINE else "text"
        elif type(value) in (int, float) or (value is None and types == {"number"}):
            made.kind, made.first = "number", "" if value is None else json.dumps(value)
        elif name in self._arguments:
            made.first = _as_json(value)
        return made


def _is_plain_text(value: object) -> bool:
    """Whether a browser shows this text as it is. It would turn a CR into a line break, and hide others."""
    return isinstance(value, str) and value.replace("\n", "").isprintable() and not has_hidden(value)


def _choices(shape: Any, root: Json, depth: int = 0) -> list[Any]:
    """The values other than null that a part of a schema allows, if it lists them."""
    if not isinstance(shape, dict) or depth > DEEPEST_CHOICE:
        return []
    if isinstance(listed := shape.get("enum"), list):
        return [each for each in listed if each is not None]
    if "$ref" in shape:
        return _choices(
            root.get("$defs", {}).get(str(shape["$ref"]).removeprefix("#/$defs/")), root, depth + 1
        )
    branches = [each for each in shape.get("anyOf", ()) if each != {"type": "null"}]
    return _choices(branches[0], root, depth + 1) if len(branches) == 1 else []


def _label(choice: object) -> str:
    if isinstance(choice, bool):
        return "Yes" if choice else "No"
    return str(choice) if choice and _is_plain_text(choice) else json.dumps(choice)


def _as_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=has_hidden(value))
    # Indenting what is long or deeply nested would multiply its size.
    is_small = len(text) < 100_000 and text.count("[") + text.count("{") < 100
    return json.dumps(value, ensure_ascii=has_hidden(value), indent=2) if is_small else text


def _value_in(typed: Field) -> object:
    if typed.kind in ("text", "lines"):
        return typed.text
    try:
        value = from_json(typed.text, allow_inf_nan=False)
    except ValueError as error:
        if typed.kind != "number":
            raise ValueError(f"This is not valid JSON: {error}. Text goes in double quotes.") from None
        value = None
    if typed.kind == "number" and type(value) not in (int, float):
        raise ValueError("Write a number, such as 12 or 12.5, with no comma and no unit.")
    return value


def _object_in(text: str) -> Json:
    if not text.strip():
        raise ValueError("Write a JSON object. For no arguments, that is {}.")
    if isinstance(parsed := parse_arguments(Call("", "", text)), Outcome):
        raise ValueError(parsed.text)
    return parsed
