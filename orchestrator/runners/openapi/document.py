"""An OpenAPI 3.0 or 3.1 document: what it says of itself, and its operations, each with its own name."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from openapi_pydantic import SecurityScheme

from engines.loop.values import Json
from orchestrator.catalog.gil import yielding_gil
from orchestrator.runners.openapi.endpoint import SAFE_METHODS
from orchestrator.runners.openapi.files import DocumentError, Files, Node
from orchestrator.runners.openapi.objects import OperationObject, parse

# Not TRACE, whose answer is the request with its credential.
_METHODS = (*SAFE_METHODS, "POST", "PUT", "PATCH", "DELETE")
_VERSION = re.compile(r"3\.[01](\.|$)")


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    method: str
    path: str
    spec: OperationObject
    node: Node
    shared_parameters: Node
    """The parameters that all operations of its path have."""

    @property
    def is_safe(self) -> bool:
        return self.method in SAFE_METHODS

    @property
    def description(self) -> str:
        summary, more = (self.spec.summary or "").strip(), (self.spec.description or "").strip()
        text = more if more.startswith(summary) else f"{summary}\n{more}".strip()
        return ("Deprecated. " if self.spec.deprecated else "") + (text or f"{self.method} {self.path}")


@dataclass(frozen=True, slots=True)
class Document:
    title: str
    description: str
    servers: tuple[str, ...]
    """The URLs that it gives for itself. They are for people to choose from, and are never called."""
    security_schemes: dict[str, SecurityScheme]
    security: tuple[str, ...]
    """The names of the schemes that it asks for, the most used first."""
    operations: tuple[Operation, ...]
    problems: tuple[str, ...]
    """The operations that are left out, each with the cause."""
    files: list[Path]
    """The files read so far. One that a reference names is read when its operation is made a tool."""


def read_document(path: Path) -> Document:
    """Read a file of JSON or YAML, whose references may name files in or under its folder."""
    return parse_document(Files(path.parent).open(path.name), path.name)


def parse_document(root: Node, name: str) -> Document:
    top = _mapping(root.value)
    if "swagger" in top:
        raise DocumentError(f"{name} is Swagger 2. Convert it to OpenAPI 3, as swagger2openapi does")
    if "openapi" not in top:
        raise DocumentError(f'{name} is not an OpenAPI document: it has no top-level field "openapi"')
    if not _VERSION.match(version := _text(top["openapi"])):
        raise DocumentError(f'{name} is OpenAPI "{version}", and only 3.0 and 3.1 can be read')
    problems: list[str] = []
    operations = _named_apart(list(_operations(root.holding(top.get("paths")), problems)))
    if not operations:
        raise DocumentError(" ".join([f"{name} has no usable operation under paths.", *problems[:1]])[:-1])
    info = _mapping(top.get("info"))
    return Document(
        _text(info.get("title")),
        _text(info.get("description")),
        tuple(_servers(top.get("servers"))),
        dict(_security_schemes(root.holding(_mapping(top.get("components")).get("securitySchemes")))),
        _security(top.get("security"), operations),
        operations,
        tuple(problems),
        root.files.paths,
    )


def _operations(paths: Node, problems: list[str]) -> Iterator[Operation]:
    try:
        paths = paths.resolved()
    except DocumentError as error:
        problems.append(f"{error}.")
        return
    for path, value in yielding_gil(_mapping(paths.value).items()):
        if path.startswith("x-"):
            continue
        try:
            item = paths.holding(value).resolved()
        except DocumentError as error:
            problems.append(f"The path {path} is left out: {error}.")
            continue
        for key, each in _mapping(item.value).items():
            if (method := key.upper()) not in _METHODS:
                continue
            try:
                spec, node = parse(OperationObject, item.holding(each), "the operation")
            except DocumentError as error:
                problems.append(f"{method} {path} is left out: {error}.")
                continue
            name = (spec.operationId or "").strip() or _words(key.lower(), path)
            yield Operation(name, method, path, spec, node, item.holding(item.value.get("parameters")))


def _named_apart(operations: list[Operation]) -> tuple[Operation, ...]:
    """Lengthen every name that is shared, so that the order of the document decides nothing."""
    for part in ("method", "path"):
        counts = Counter(each.name for each in operations)
        operations = [
            replace(each, name=f"{each.name}_{_words(getattr(each, part).lower())}")
            if counts[each.name] > 1
            else each
            for each in operations
        ]
    counts = Counter(each.name for each in operations)
    return tuple(
        replace(each, name=f"{each.method} {each.path}") if counts[each.name] > 1 else each
        for each in operations
    )


def _words(*texts: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", " ".join(texts)))


def _servers(servers: Any) -> Iterator[str]:
    for server in map(_mapping, servers if isinstance(servers, list) else ()):
        url = _text(server.get("url"))
        for name, variable in _mapping(server.get("variables")).items():
            url = url.replace(f"{{{name}}}", _text(_mapping(variable).get("default")))
        if url:
            yield url


def _security_schemes(schemes: Node) -> Iterator[tuple[str, SecurityScheme]]:
    for name, scheme in _mapping(schemes.value).items():
        with suppress(DocumentError):  # The manifest says what is sent, so no request depends on it.
            yield name, parse(SecurityScheme, schemes.holding(scheme), name)[0]


def _security(usual: Any, operations: tuple[Operation, ...]) -> tuple[str, ...]:
    usual = usual if isinstance(usual, list) else []
    asked = (usual if each.spec.security is None else each.spec.security for each in operations)
    counts = Counter(name for choices in asked for choice in choices for name in _mapping(choice))
    return tuple(name for name, _ in counts.most_common())


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    return str(value).strip() if isinstance(value, str | int | float) else ""
