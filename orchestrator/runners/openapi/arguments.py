"""Makes one flat object of an operation's parameters and body, small enough to send to a model."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from engines.loop.values import Json
from orchestrator.runners.headers import HEADER_NAME
from orchestrator.runners.openapi.document import Operation
from orchestrator.runners.openapi.endpoint import Binding, Body, BodyFormat, Endpoint, Place
from orchestrator.runners.openapi.files import DocumentError, Node
from orchestrator.runners.openapi.objects import Encoding, MediaType, Parameter, RequestBody, parse
from orchestrator.runners.openapi.request import PLACEHOLDER, is_own_header, validate_path
from orchestrator.runners.openapi.schemas import Converter, Detail, TooLarge, types_of

MAX_SCHEMA_CHARS = 16_000
_DETAILS = (
    Detail(8, 1000, 1000, choices=1000),
    Detail(8, 300, 100),
    *(Detail(depth, 200, 0) for depth in (8, 5, 4, 3, 2, 1, 0)),
    Detail(0, 0, 0, choices=10),
)
"""The levels of detail, of which an operation gets the first that fits. Prose goes before structure does."""
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
"""The styles that each place allows, its default first. In a clash of names, the earlier place wins."""
_FORMATS: tuple[tuple[str, BodyFormat], ...] = (
    (r"application/json", "json"),
    (r"application/merge-patch\+json", "json"),
    (r"[^*]+[/+]json", "json"),
    (r"application/x-www-form-urlencoded", "form"),
    (r"multipart/form-data", "multipart"),
    (r"(\*|application)/\*(\+json)?", "json"),
    (r"(?!multipart/)[\w.+-]+/[\w.+-]+", "text"),
)
"""The media types of a body, in the order of preference."""


@dataclass(frozen=True, slots=True)
class _Argument:
    place: Place
    name: str | None
    schema: Json
    required: bool
    style: str = "form"
    explode: bool = True


def tool_for(
    operation: Operation, taken: Collection[tuple[str, str]] = (), allow_slashes: Collection[str] = ()
) -> tuple[Json, Endpoint]:
    """An operation's arguments as a schema, and where they go. No parameter in `taken` is among them."""
    validate_path(operation.path)
    parameters = _parameters(operation, taken)
    reserved = tuple(sorted(name for place, name in taken if place == "query"))
    with_slashes = tuple(
        each.name
        for each, _ in parameters
        if each.param_in.value == "path"
        and (each.name in allow_slashes or each.allowReserved or each.multi_segment is True)
    )
    too_deep = None
    for detail in _DETAILS:
        if detail.depth == too_deep:
            continue
        converter = Converter(detail)
        try:
            arguments = [_parameter(converter, *each) for each in parameters]
            body, fields, more = _body(converter, operation)
        except TooLarge:
            too_deep = detail.depth
            continue
        named = dict(_named([*arguments, *fields]))
        schema: Json = {"type": "object", "properties": {name: each.schema for name, each in named.items()}}
        if required := [name for name, each in named.items() if each.required]:
            schema["required"] = required
        schema["additionalProperties"] = more
        if len(json.dumps(schema, ensure_ascii=False)) <= MAX_SCHEMA_CHARS:
            bindings = (Binding(n, a.place, a.name, a.style, a.explode) for n, a in sorted(named.items()))
            return schema, Endpoint(
                operation.method, operation.path, tuple(bindings), body, reserved, with_slashes
            )
    raise DocumentError(f"its arguments alone take more than {MAX_SCHEMA_CHARS:,} characters")


def header_key(name: str) -> str:
    """A header's name as servers compare it. CGI and WSGI do not tell `_` from `-`."""
    return name.lower().replace("_", "-")


def _parameters(operation: Operation, taken: Collection[tuple[str, str]]) -> list[tuple[Parameter, Node]]:
    in_path = PLACEHOLDER.findall(operation.path.partition("#")[0])
    # A placeholder that the document forgot to declare still needs a value.
    undeclared = [{"name": name, "in": "path", "schema": {"type": "string"}} for name in in_path]
    found: dict[tuple[str, str], tuple[Parameter, Node]] = {}
    for group in (
        operation.node.holding(undeclared),
        operation.shared_parameters,
        operation.node.holding(operation.spec.parameters),
    ):
        for value in group.value if isinstance(group.value, list) else ():
            parameter, node = parse(Parameter, group.holding(value), "a parameter")
            place, name = parameter.param_in.value, parameter.name
            key = (place, header_key(name) if place == "header" else name)
            if key in taken or (place == "path" and name not in in_path):
                continue
            if place == "header" and is_own_header(key[1]):
                continue
            if place == "cookie" and ("header", "cookie") in taken:
                continue
            if place in ("header", "cookie") and not HEADER_NAME.fullmatch(name):
                raise DocumentError(f"HTTP does not allow a {place} named {name!r}")
            found[key] = parameter, node
    return sorted(found.values(), key=lambda each: list(_STYLES).index(each[0].param_in.value))


def _parameter(converter: Converter, parameter: Parameter, node: Node) -> _Argument:
    place: Place = parameter.param_in.value
    style = parameter.style if parameter.style in _STYLES[place] else _STYLES[place][0]
    source, explode = (
        parameter.param_schema,
        style == "form" if parameter.explode is None else parameter.explode,
    )
    for media_type, content in list((parameter.content or {}).items())[:1]:
        source, style = content.media_type_schema, "json" if "json" in media_type else style
    schema = converter.described(converter.convert(node.holding(source)), parameter.description)
    if place == "query" and style != "deepObject" and explode and schema.get("properties"):
        # Its keys become names in the query, so they are held to the ones that the document gives.
        schema.setdefault("additionalProperties", False)
    return _Argument(place, parameter.name, schema, parameter.required or place == "path", style, explode)


def _body(converter: Converter, operation: Operation) -> tuple[Body | None, list[_Argument], Any]:
    """The body, its arguments, and the schema of the arguments that are not named."""
    if not operation.spec.requestBody:
        return None, [], False
    spec, node = parse(RequestBody, operation.node.holding(operation.spec.requestBody), "requestBody")
    if not spec.content:
        return None, [], False
    media_type, format_, content = _preferred(spec)
    source = node.holding(content.media_type_schema)
    schema = {} if format_ == "text" else converter.convert(source, -1)
    fields = _fields(schema)
    more = schema.get("additionalProperties")
    if fields is None or not (fields[0] or more is False):
        whole = {"type": "string"} if format_ == "text" else converter.convert(source)
        whole = {"type": "object"} | whole if format_ in ("form", "multipart") else whole
        note = f"The request's body, as {media_type}." if format_ == "text" else None
        whole = converter.described(whole, " ".join(filter(None, (note, spec.description))))
        return (
            Body(media_type, format_, spec.required),
            [_Argument("body", None, whole, spec.required)],
            False,
        )
    properties, required = fields
    arguments = []
    for name, each in properties.items():
        if name in required and not spec.required:
            note = "Required, unless the request has no body."
            each = each | {"description": f"{each.get('description', '')} {note}".lstrip()}
        style = _field_style(format_, each, (content.encoding or {}).get(name) or Encoding())
        arguments.append(_Argument("body", name, each, spec.required and name in required, *style))
    is_open = more not in (None, False)
    return Body(media_type, format_, spec.required, is_open), arguments, more if is_open else False


def _preferred(body: RequestBody) -> tuple[str, BodyFormat, MediaType]:
    for pattern, format_ in _FORMATS:
        for media_type, content in sorted(body.content.items()):
            essence = media_type.partition(";")[0].strip().lower()
            if re.fullmatch(pattern, essence) and media_type.isascii() and media_type.isprintable():
                return "application/json" if "*" in essence else media_type, format_, content or MediaType()
    raise DocumentError(f"a body of the type {next(iter(body.content))!r} cannot be sent")


def _fields(schema: Json) -> tuple[Json, list[str]] | None:
    """The fields of a body that is an object or a choice of objects, and those that it always has."""
    if set(types_of(schema)) - {"object", "null"}:
        return None
    choices = [_fields(each) for each in schema.get("anyOf", ()) if types_of(each) != ["null"]]
    branches = [each for each in choices if each is not None]
    if len(branches) < len(choices):
        return None
    shapes: dict[str, list[Json]] = {}
    for name, shape in (field for properties, _ in branches for field in properties.items()):
        if shape not in shapes.setdefault(name, []):
            shapes[name].append(shape)
    properties = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in shapes.items()}
    properties |= {n: each for n, each in schema.get("properties", {}).items() if each or n not in properties}
    in_all = [name for _, names in branches[:1] for name in names if all(name in b[1] for b in branches)]
    required = [*schema.get("required", ()), *in_all]
    return properties | {name: {} for name in required if name not in properties}, required


def _field_style(format_: BodyFormat, schema: Json, encoding: Encoding) -> tuple[str, bool]:
    if format_ == "multipart" and _is_file(schema):
        return "file", True
    if format_ == "form" and (encoding.style in _STYLES["query"] or encoding.explode is not None):
        style = encoding.style or "form"
        return style, style == "form" if encoding.explode is None else encoding.explode
    return "json" if "json" in (encoding.contentType or "") else "default", True


def _is_file(schema: Json) -> bool:
    inner = [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    return schema.get("format") == "binary" or any(map(_is_file, inner))


def _named(arguments: list[_Argument]) -> Iterator[tuple[str, _Argument]]:
    """Name the arguments. The first to have a name keeps it, and a later one gets its place as a prefix."""
    own, given = {each.name for each in arguments}, set[str]()
    for each in arguments:
        name = "body" if each.name is None else each.name
        while name in given or (name != each.name and name in own):
            name = f"{each.place}_{name}"
        given.add(name)
        yield name, each
