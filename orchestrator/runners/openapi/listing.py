"""Makes a set's tools of its document. They are cached until the set or a file changes."""

import time
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from orchestrator.catalog.gil import yielding_gil
from orchestrator.catalog.importer import Stamp, stamp_of
from orchestrator.catalog.sources import BrokenEntry, Sources
from orchestrator.model.schemas import UnfitSchema
from orchestrator.runners.openapi import OpenApiSet
from orchestrator.runners.openapi.arguments import header_key, tool_for
from orchestrator.runners.openapi.document import Document, parse_document
from orchestrator.runners.openapi.files import DocumentError, Files
from orchestrator.runners.tool_set import Offered, Offers

MAX_TOOLS = 5000
MAX_CPU_SECONDS = 60
_NARROW_IT = "List those that you need under tools, and set onlyListed."
_CACHED_SETS = 256


@dataclass(slots=True)
class _Listed:
    source: OpenApiSet | None = None
    stamps: dict[Path, Stamp] = field(default_factory=dict)
    tools: dict[str, Offered | str] = field(default_factory=dict)
    """Each operation's tool, or why it has none."""
    problems: tuple[str, ...] = ()


@lru_cache(_CACHED_SETS)
def _last_listed(_root: Path | None, _folder: Path | None, _name: str) -> _Listed:
    return _Listed()


def offered(tool_set: OpenApiSet, sources: Sources) -> Offers:
    listed = _last_listed(sources.root, tool_set.folder, tool_set.name)

    def stamp(path: Path) -> Stamp:
        return stamp_of(str(sources.watch(path)))

    if listed.source != tool_set or any(stamp(path) != old for path, old in listed.stamps.items()):
        stamps: dict[Path, Stamp] = {}
        files = Files(tool_set.folder, sources.root, lambda path: stamps.setdefault(path, stamp(path)))
        try:
            if isinstance(tool_set.openapi, str):
                document = parse_document(files.open(tool_set.openapi), tool_set.openapi)
            else:
                document = parse_document(files.inline(tool_set.openapi), "The inline document")
        except DocumentError as error:
            raise BrokenEntry(f"{error}.") from None
        listed.tools = _tools(tool_set, document)
        listed.source, listed.stamps, listed.problems = tool_set, stamps, document.problems
    for problem in listed.problems:
        sources.notice(problem)
    return {name: partial(_offer, tool) for name, tool in listed.tools.items()}


def _offer(tool: Offered | str) -> Offered:
    if isinstance(tool, str):
        raise UnfitSchema(tool)
    return tool


def _tools(tool_set: OpenApiSet, document: Document) -> dict[str, Offered | str]:
    named = {tool_set.name_of(each.name) for each in tool_set.tools}
    named |= {each.compensated_by for each in tool_set.tools if each.compensated_by}
    wanted = [
        op for op in document.operations if not tool_set.only_listed or tool_set.name_of(op.name) in named
    ]
    if len(wanted) > MAX_TOOLS:
        raise BrokenEntry(f"It has {len(wanted):,} operations, and may offer {MAX_TOOLS:,}. {_NARROW_IT}")
    for name in tool_set.allow_slashes:
        if not any(f"{{{name}}}" in each.path for each in document.operations):
            raise BrokenEntry(f'allowSlashes names "{name}", which no path has. Correct the name.')
    by_method: dict[str, list[str]] = {}
    for operation in document.operations:
        by_method.setdefault(operation.method, []).append(operation.path.partition("#")[0].partition("?")[0])
    paths = {method: tuple(each) for method, each in by_method.items()}
    taken = _taken(tool_set, document)
    tools: dict[str, Offered | str] = {op.name: "it is not listed under tools" for op in document.operations}
    deadline = time.thread_time() + MAX_CPU_SECONDS
    for operation in yielding_gil(wanted):
        if time.thread_time() > deadline:
            raise BrokenEntry(f"Its operations take more than {MAX_CPU_SECONDS} s to read. {_NARROW_IT}")
        try:
            schema, endpoint = tool_for(operation, taken, tool_set.allow_slashes)
        except DocumentError as error:
            tools[operation.name] = str(error)
            continue
        fields = {"endpoint": endpoint, "other_paths": paths[operation.method]}
        tools[operation.name] = Offered(
            operation.description, schema, operation.is_safe, fields, is_checked=True
        )
    return tools


def _taken(tool_set: OpenApiSet, document: Document) -> set[tuple[str, str]]:
    """The parameters that no model may set: those in the manifest, and any that holds a credential."""
    taken = {("header", name) for name in tool_set.headers}
    taken |= {("query", name) for name, _ in parse_qsl(urlsplit(tool_set.url).query, keep_blank_values=True)}
    schemes = document.security_schemes.values()
    taken |= {
        (each.security_scheme_in, each.name) for each in schemes if each.security_scheme_in and each.name
    }
    return {(place, header_key(name) if place == "header" else name) for place, name in taken}
