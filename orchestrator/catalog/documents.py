"""Finds the YAML files in a folder and parses them into JSON values, within limits."""

import os
import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import Any, ClassVar

import yaml
from yaml.constructor import ConstructorError, SafeConstructor

from orchestrator.catalog.gil import yielding_gil
from orchestrator.catalog.problems import Problem

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 64
MAX_VALUES = 500_000
"""The most values in one file, with its aliases written out."""
MAX_EXPANDED_CHARS = 4 * MAX_FILE_BYTES

_MAX_CACHED_BYTES = 8192
_SUFFIXES = (".yaml", ".yml")
_CASES = (".eval.yaml", ".eval.yml")
"""The files of `orchestrator eval`, which may lie beside the manifests."""
_IGNORED_FOLDERS = {"__pycache__", "node_modules", "site-packages"}
_OPENAPI = re.compile(rb"""^(\xef\xbb\xbf)?["']?(openapi|swagger)["']?: *["']?\d""", re.MULTILINE)
"""The top-level key of an OpenAPI document, which a ToolSet reads and which is no manifest."""
_TAG = "tag:yaml.org,2002:"
_PASTED = (
    (b"\t", "Indent with spaces, not tabs."),
    ("\N{NO-BREAK SPACE}".encode(), "Replace the no-break space on or above this line with a plain one."),
    (b"```", "Remove the ``` lines."),
    (b"cron: *", "Put quotes around a cron expression that starts with *."),
    (b"cron: @", "Put quotes around a cron expression that starts with @."),
)


@dataclass(frozen=True, slots=True)
class Document:
    body: Any
    place: str
    folder: Path | None = None
    """The file's folder, or None if the document came from a cluster."""


def _is_ignored(name: str) -> bool:
    """Whether this is a hidden file, an editor's lock file or backup, or installed packages."""
    return name.startswith((".", "#", "~")) or name in _IGNORED_FOLDERS


def is_manifest(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.lower().endswith(_CASES) and not _is_ignored(name)


def read_folder(root: Path) -> tuple[list[Document], list[Problem]]:
    documents: list[Document] = []
    problems: list[Problem] = []
    for path, _ in yielding_gil(find_files(root, problems)):
        try:
            with open(path, "rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            problems.append(_unreadable(error))
            continue
        if _OPENAPI.search(content):
            continue
        read = parse_file if len(content) > _MAX_CACHED_BYTES else _read_cached
        # Not resolved: a ConfigMap's links point at a folder that is deleted on the next update.
        found, faults = read(content, path, Path(path).parent.absolute())
        documents += found
        problems += faults
    return documents, problems


def parse_file(content: bytes, place: str, folder: Path) -> tuple[list[Document], list[Problem]]:
    documents: list[Document] = []
    problems: list[Problem] = []
    try:
        for line, body in yielding_gil(_parse(content, place, problems)):
            documents.append(Document(body, f"{place}:{line}", folder))
    except (yaml.YAMLError, _LimitError) as error:
        problems.append(_unparsable(place, content, error))
    return documents, problems


_read_cached = lru_cache(maxsize=4096)(parse_file)
"""`parse_file` with a cache, since an edit changes few of a large catalog's files."""


def fingerprint(root: Path) -> list[tuple[object, ...]]:
    """A value that differs when a YAML file was added, removed or written. It is far cheaper than a read."""
    return [
        (path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        for path, stat in find_files(root, [])
    ]


def find_files(
    root: Path, problems: list[Problem], is_wanted: Callable[[str], bool] = is_manifest
) -> Iterator[tuple[str, os.stat_result]]:
    """The catalog's files whose names are wanted, each once."""
    seen: set[tuple[int, int]] = set()

    def if_new(path: str) -> os.stat_result | None:
        """The path's status, or None if it is a link to nowhere or to a place already seen."""
        try:
            stat = os.stat(path)
        except OSError as error:
            problems.append(_unreadable(error))
            return None
        if (stat.st_dev, stat.st_ino) in seen:
            return None
        seen.add((stat.st_dev, stat.st_ino))
        return stat

    if_new(str(root))
    walk = os.walk(root, followlinks=True, onerror=lambda error: problems.append(_unreadable(error)))
    for parent, folders, files in walk:
        prefix = "" if (here := str(Path(parent))) == "." else os.path.join(here, "")
        folders[:] = [name for name in sorted(folders) if not _is_ignored(name) and if_new(prefix + name)]
        for name in sorted(files):
            # Opening a pipe would block.
            if is_wanted(name) and (stat := if_new(prefix + name)) and S_ISREG(stat.st_mode):
                yield prefix + name, stat


class _LimitError(Exception):
    """The file is past a limit."""


class _Loader(yaml.CSafeLoader):
    """A loader of JSON's types only. YAML 1.1 would read `no` as false, `010` as 8 and `12:30` as 750."""

    yaml_implicit_resolvers = {}  # noqa: RUF012
    yaml_constructors: ClassVar[dict[Any, Any]] = {
        tag: SafeConstructor.yaml_constructors[tag]
        for tag in (None, *(_TAG + name for name in ("null", "bool", "int", "float", "str", "seq", "map")))
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        self.flatten_mapping(node)
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                problem = "a key is not text; if this is a {{placeholder}}, put the whole value in quotes"
                raise ConstructorError(problem=problem, problem_mark=key.start_mark)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


for _name, _pattern, _first in (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", "tTfF"),
    ("int", r"0|-?[1-9][0-9]{0,30}", "-0123456789"),
    ("float", r"-?([0-9]{0,30}\.[0-9]+|[0-9]{1,30}(?=[eE]))([eE][-+]?[0-9]{1,2})?", "-.0123456789"),
    ("merge", r"<<", "<"),
):
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})$"), list(_first))


def _parse(content: bytes, place: str, problems: list[Problem]) -> Iterator[tuple[int, Any]]:
    if len(content) > MAX_FILE_BYTES:
        raise _LimitError(f"The file is larger than {MAX_FILE_BYTES >> 20} MiB. Split it into several.")
    problems += _scan(content, place)
    loader = _Loader(content)
    while loader.check_node() and (node := loader.get_node()):
        try:
            body = loader.construct_document(node)
        except (ValueError, KeyError, IndexError, TypeError):
            problem = "a value does not fit its !! tag"
            raise ConstructorError(problem=problem, problem_mark=node.start_mark) from None
        if body is not None:
            yield node.start_mark.line + 1, body


def parse_yaml(content: bytes, place: str, max_bytes: int) -> Any:
    """Parse a file of one value, with a manifest's limits raised in proportion. Raises `ValueError`."""
    try:
        for _repeated_key in _scan(content, place, max_bytes // MAX_FILE_BYTES):
            pass  # The last one counts, as in JSON.
        return yaml.load(content, _Loader)
    except (yaml.YAMLError, _LimitError) as error:
        raise ValueError(str(_unparsable(place, content, error))) from None
    except (ValueError, KeyError, IndexError, TypeError):
        raise ValueError(f"{place}: Not valid YAML: a value does not fit its !! tag.") from None


@dataclass(slots=True)
class _Extent:
    """A value's size with its aliases written out."""

    values: int = 1
    chars: int = 0
    depth: int = 0


@dataclass(slots=True)
class _OpenCollection:
    """A list or mapping whose end has not been read yet."""

    extent: _Extent
    anchor: str | None = None
    keys: dict[str, int] | None = None
    children: int = 0


def _scan(content: bytes, place: str, scale: int = 1) -> Iterator[Problem]:
    """Hold the file to the limits before anything is built from it, and find the keys that it repeats."""
    stack = [_OpenCollection(_Extent())]
    anchors: dict[str | None, _Extent] = {}
    for event in yielding_gil(yaml.parse(content, _Loader)):
        if isinstance(event, yaml.CollectionStartEvent):
            keys: dict[str, int] | None = {} if isinstance(event, yaml.MappingStartEvent) else None
            stack.append(_OpenCollection(_Extent(), event.anchor, keys))
            anchors.pop(event.anchor, None)
            _within_limits(stack[-1].extent, len(stack) - 1, scale)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            extent = anchors[closed.anchor] = closed.extent
        elif isinstance(event, yaml.ScalarEvent):
            extent = anchors[event.anchor] = _Extent(chars=len(event.value))
            if (keys := stack[-1].keys) is not None and stack[-1].children % 2 == 0:
                line = event.start_mark.line + 1 if event.start_mark else 0
                if event.value in keys:
                    cause = f'The key "{event.value}" is already on line {keys[event.value]}.'
                    yield Problem(f"{place}:{line}", "", f"{cause} Keep one, or put --- between manifests.")
                keys.setdefault(event.value, line)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _LimitError(
                    f"*{event.anchor} follows no complete &{event.anchor}. If it is text, put it in quotes."
                )
            extent = anchors[event.anchor]
        else:
            continue
        parent = stack[-1]
        parent.children += 1
        parent.extent.values += extent.values
        parent.extent.chars += extent.chars
        parent.extent.depth = max(parent.extent.depth, extent.depth + 1)
        _within_limits(parent.extent, len(stack) - 2, scale)


def _within_limits(extent: _Extent, level: int, scale: int) -> None:
    if level + extent.depth > MAX_DEPTH:
        raise _LimitError(f"The file is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    if extent.values > MAX_VALUES * scale or extent.chars > MAX_EXPANDED_CHARS * scale:
        raise _LimitError(
            f"With its aliases written out, the file has more than {MAX_VALUES * scale:,} values or "
            f"{MAX_EXPANDED_CHARS * scale >> 20} MiB of text. Use fewer aliases, or split it."
        )


def _unreadable(error: OSError) -> Problem:
    return Problem(error.filename, "", f"This cannot be read: {error.strerror}. Mend or remove it.")


def _unparsable(place: str, content: bytes, error: Exception) -> Problem:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        cause = ", ".join(filter(None, (error.context, error.problem)))
        line = error.problem_mark.line
        # The parser often stumbles only on the line after the cause.
        near = b"\n".join(content.splitlines()[max(line - 1, 0) : line + 1])
        usual = 'Check the indentation, and put quotes around text that holds ": ".'
        remedy = next((remedy for sign, remedy in _PASTED if sign in near), usual)
        remedy = "" if isinstance(error, ConstructorError) else f" {remedy}"
        return Problem(f"{place}:{line + 1}", "", f"Not valid YAML: {cause}.{remedy}")
    if isinstance(error, yaml.reader.ReaderError):
        return Problem(
            place, "", f"Not UTF-8 text at byte {error.position}: {error.reason}. Save it as UTF-8."
        )
    return Problem(place, "", str(error))
