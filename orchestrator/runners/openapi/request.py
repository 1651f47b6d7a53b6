"""Builds a call's request. An argument is only data: it cannot pick another path, parameter or header."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from aiohttp import FormData, Payload
from yarl import URL

from engines.loop.values import Json
from orchestrator.runners.headers import is_header_value
from orchestrator.runners.openapi.endpoint import Binding, Body, Endpoint
from orchestrator.runners.openapi.files import DocumentError

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_OWN_HEADERS = re.compile(
    r"accept(-encoding)?|authorization|connection|content-(encoding|length|type)|cookie|expect|forwarded|host"
    r"|keep-alive|te|trailer|transfer-encoding|upgrade|via|proxy-.*|x-forwarded-.*|x-real-ip"
    r"|x-(http-)?method(-override)?|x-(original|rewrite)-ur[il]"
)
_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}
_LITERAL = "/%:@!$&'()*+,;="
_METHOD_FIELD = "_method"
"""Rails, Laravel and others take this field of a query or a body for the request's method."""
_Pairs = Iterator[tuple[str, str]]


class ArgumentError(Exception):
    """An argument cannot be sent as it is. The message is for the model."""


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    url: URL
    headers: dict[str, str]
    body: bytes | Payload | None


def is_own_header(key: str) -> bool:
    """Whether a header frames, routes or signs a request, and so is never an argument."""
    return bool(_OWN_HEADERS.fullmatch(key))


def validate_path(path: str) -> None:
    if not path.startswith("/") or _climbs(unquote(path)):
        raise DocumentError('its path must start with "/", and have no "." or ".." segment')


def build_request(endpoint: Endpoint, base: str, arguments: Json, others: Iterable[str] = ()) -> Request:
    """The request for a call. `others` are the document's paths that take the same method."""
    given = [(each, arguments[each.argument]) for each in endpoint.bindings if each.argument in arguments]
    bound = {each.argument for each in endpoint.bindings}
    fields = {each.name for each in endpoint.bindings if each.place == "body"}
    for name in (name for name in arguments if name not in bound):
        if not (endpoint.body and endpoint.body.is_open) or _passes_for(name, fields):
            raise ArgumentError(f"it takes no argument {name!r}")
        given.append((Binding(name, "body", name, "default"), arguments[name]))

    def sent_in(place: str) -> list[tuple[Binding, Any]]:
        return [(each, value) for each, value in given if each.place == place and value is not None]

    try:
        root = urlsplit(str(URL(base)))
        template, _, fixed = endpoint.path.partition("#")[0].partition("?")
        values = {each.name: _in_path(each, value) for each, value in sent_in("path")}
        path = _filled(template, values)
        for name in PLACEHOLDER.findall(template):
            if name not in endpoint.with_slashes and {"/", "\\"} & set(unquote(values[name])):
                raise ArgumentError(f"{name} is one segment of the path, so it cannot hold a slash")
        _check_path(template, unquote(path), others)
        query = "&".join(
            filter(None, (root.query, _filled(fixed, values), _query(endpoint, sent_in("query"))))
        )
        url = URL.build(
            scheme=root.scheme,
            authority=root.netloc,
            path=root.path.rstrip("/") + path,
            query_string=query,
            encoded=True,
        )
        headers = dict(_headers(sent_in("header"), sent_in("cookie")))
        body = _body(endpoint.body, [each for each in given if each[0].place == "body"], fields)
    except UnicodeEncodeError:
        raise ArgumentError("an argument is not valid Unicode") from None
    if endpoint.body and body is not None:
        headers["Content-Type"] = body.content_type if isinstance(body, Payload) else endpoint.body.media_type
    return Request(endpoint.method, url, headers, body)


def _filled(template: str, values: Mapping[str | None, str]) -> str:
    pieces = PLACEHOLDER.split(template)
    if empty := [name for name in pieces[1::2] if not values.get(name)]:
        raise ArgumentError(f"{empty[0]} is part of the path, so it cannot be empty")
    return "".join(values[piece] if at % 2 else quote(piece, _LITERAL) for at, piece in enumerate(pieces))


def _check_path(template: str, path: str, others: Iterable[str]) -> None:
    """Check the path as many servers see it: they decode `%2F` and `%2E` first, and route afterwards."""
    if _climbs(path):
        raise ArgumentError('an argument in the path cannot have "." or ".." as a segment')
    segments, ours = _segments(path), _segments(template)
    if len(segments) < len(ours):
        raise ArgumentError('an argument in the path cannot be only "/"')
    for other in others:
        if len(parts := _segments(other)) != len(segments):
            continue
        # Routers differ in which of two matching paths they take, so no argument may spell a part of either.
        spelt = len(parts) > len(ours) or any(_fixed(a) > _fixed(b) for a, b in zip(parts, ours, strict=True))
        patterns = ("?*".join(map(escape, PLACEHOLDER.split(part)[::2])) for part in parts)
        if spelt and all(map(fnmatchcase, segments, patterns)):
            raise ArgumentError(f"with these arguments the path would be {other}, which is another operation")


def _segments(path: str) -> list[str]:
    """A path's segments in lower case, since Express and ASP.NET route without regard to case."""
    return [each for each in path.lower().split("/") if each]


def _fixed(segment: str) -> int:
    return len(PLACEHOLDER.sub("", segment))


def _climbs(path: str) -> bool:
    return any(segment.partition(";")[0] in (".", "..") for segment in re.split(r"[/\\]", path))


def _in_path(binding: Binding, value: Any) -> str:
    if binding.style == "matrix":
        return "".join(f";{name}={text}" if text else f";{name}" for name, text in _pairs(binding, value))
    if binding.style == "label":
        return "." + ("." if binding.explode else ",").join(_items(binding, value))
    return ",".join(_items(binding, value))


def _query(endpoint: Endpoint, given: list[tuple[Binding, Any]]) -> str:
    names = {*endpoint.reserved, *(each.name for each in endpoint.bindings if each.place == "query")}
    return _encoded(given, names)


def _encoded(given: list[tuple[Binding, Any]], names: set[str | None]) -> str:
    """A query or a form. An object's keys can become names in it, but never those of other arguments."""
    pairs = []
    for binding, value in given:
        for name, text in _pairs(binding, value):
            if (key := unquote(name)) != binding.name and _passes_for(key, names - {binding.name}):
                raise ArgumentError(f"{binding.argument} cannot have the key {key!r}")
            pairs.append(f"{name}={text}")
    return "&".join(pairs)


def _passes_for(key: str, names: Iterable[str | None]) -> bool:
    """Whether a server could take a key that the document does not give for one of these, or the method."""

    def folded(name: str) -> str:
        # Go and ASP.NET ignore case, and PHP reads a dot or a space as an underscore.
        return re.sub(r"[ .]", "_", name.casefold().strip()).removesuffix("[]")

    known = {_METHOD_FIELD, *(folded(name) for name in names if name)}
    return folded(key) in known or folded(key.partition("[")[0]) in known


def _headers(headers: list[tuple[Binding, Any]], cookies: list[tuple[Binding, Any]]) -> _Pairs:
    for binding, value in headers:
        text = unquote(",".join(_items(binding, value)))
        if not (is_header_value(text) and text.isprintable()):
            raise ArgumentError(f"{binding.argument} is sent as a header, so it must be one line of ASCII")
        yield binding.name or "", text.strip()
    if cookies:
        yield "Cookie", "; ".join(f"{each.name}={','.join(_items(each, value))}" for each, value in cookies)


def _body(
    body: Body | None, given: list[tuple[Binding, Any]], names: set[str | None]
) -> bytes | Payload | None:
    if body is None or not (given or body.required):
        return None
    if given and given[0][0].name is None:
        whole = given[0][1]
        fields = whole if isinstance(whole, dict) else {}
        if key := next((key for key in fields if _passes_for(key, ())), None):
            raise ArgumentError(f"{given[0][0].argument} cannot have the key {key!r}")
        if body.format in ("json", "text"):
            return (_json(whole) if body.format == "json" else _text(whole)).encode()
        given = [(Binding(name, "body", name, "default"), value) for name, value in fields.items()]
    if body.format == "json":
        return _json({each.name: value for each, value in given}).encode()
    given = [(each, value) for each, value in given if value is not None]
    if body.format == "multipart":
        return _multipart(given)
    return _encoded(given, names).encode()


def _multipart(given: list[tuple[Binding, Any]]) -> Payload:
    form = FormData(default_to_multipart=True, quote_fields=False)
    for binding, value in given:
        name = binding.name or ""
        if not name.isprintable():
            raise ArgumentError(f"a field cannot be named {name!r}")
        for each in value if isinstance(value, list) and binding.style != "json" else [value]:
            if binding.style == "file":
                form.add_field(name, _text(each).encode(), filename=name)
            elif binding.style == "json" or isinstance(each, dict | list):
                form.add_field(name, _json(each), content_type="application/json")
            else:
                form.add_field(name, _text(each))
    return form()


def _pairs(binding: Binding, value: Any) -> _Pairs:
    """A value as the names and values of a query, percent-encoded."""
    name = _quoted(binding.name)
    if binding.style == "deepObject":
        yield from _nested(name, value)
    elif binding.explode and binding.style != "json" and isinstance(value, list):
        yield from ((name, _quoted(each)) for each in value if each is not None)
    elif binding.style == "default":
        yield name, _quoted(value)
    elif binding.explode and binding.style != "json" and isinstance(value, dict):
        for key, inner in value.items():
            items = inner if isinstance(inner, list) else [inner]
            yield from ((_quoted(key), _quoted(each)) for each in items if each is not None)
    else:
        yield name, _DELIMITERS.get(binding.style, ",").join(_items(binding, value))


def _nested(name: str, value: Any) -> _Pairs:
    """OpenAPI defines `a[b]=c` for one level. Deeper levels and lists follow Rails, PHP and Stripe."""
    if not isinstance(value, dict | list):
        yield name, "" if value is None else _quoted(value)
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if {"[", "]"} & set(str(key)):
            raise ArgumentError(f"the key {key!r} cannot hold a square bracket")
        yield from _nested(f"{name}%5B{_quoted(key)}%5D", inner)


def _items(binding: Binding, value: Any) -> list[str]:
    """A value as the percent-encoded items that a style's delimiter joins."""
    if binding.style == "json":
        return [_quoted(_json(value))]
    if not isinstance(value, dict):
        return [_quoted(each) for each in (value if isinstance(value, list) else [value])]
    joint = "=" if binding.explode else _DELIMITERS.get(binding.style, ",")
    return [f"{_quoted(key)}{joint}{_quoted(each)}" for key, each in value.items()]


def _quoted(value: Any) -> str:
    return quote(_text(value), safe="")


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # JSON Schema takes 5.0 for an integer, and a server does not.
    return value if isinstance(value, str) else _json(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
