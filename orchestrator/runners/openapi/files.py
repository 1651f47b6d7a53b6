"""Reads a document's files and follows its `$ref`s. It fetches nothing, and stays in one folder."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from orchestrator.catalog.documents import parse_yaml

MAX_BYTES = 64 * 1024 * 1024
"""The most that a document's files may hold together."""
MAX_REFERENCES = 32
"""The longest chain of references to references."""


class DocumentError(Exception):
    """The document, or one operation of it, cannot be used. The message gives the cause."""


@dataclass(frozen=True, slots=True)
class Node:
    """A value of the document, with what its references are relative to."""

    value: Any
    file: Path | None
    files: "Files"

    def holding(self, value: Any) -> "Node":
        return Node(value, self.file, self.files)

    @property
    def ref(self) -> str | None:
        ref = self.value.get("$ref") if isinstance(self.value, dict) else None
        return ref if isinstance(ref, str) else None

    def resolved(self) -> "Node":
        """The end of its chain of references."""
        node = self
        for _ in range(MAX_REFERENCES):
            if node.ref is None:
                return node
            node = node.files.lookup(node.ref, node.file)
        raise DocumentError(f'"{self.ref}" leads only to other references')


class Files:
    def __init__(
        self, folder: Path | None, root: Path | None = None, before_reading: Callable[[Path], object] = id
    ) -> None:
        """Files are named from `folder`, and lie under it or `root`. With no folder, none can be read."""
        self._folder = folder
        self._root = root or folder
        self._before_reading = before_reading
        self._contents: dict[Path | None, Any] = {}
        self._errors: dict[Path, str] = {}
        self._found: dict[tuple[str, Path | None], tuple[Any, Path | None]] = {}
        self._bytes_left = MAX_BYTES
        self.paths: list[Path] = []
        """The files of the folder that were asked for, whether or not they could be read."""

    def inline(self, value: Any) -> Node:
        self._contents[None] = value
        return Node(value, None, self)

    def open(self, name: str, beside: Path | None = None) -> Node:
        if self._folder is None:
            raise DocumentError(f'"{name}" is a file, and a cluster has none. Put its contents inline')
        path = (beside.parent if beside else self._folder) / name
        try:
            real = path.resolve()
        except (OSError, RuntimeError, ValueError):
            raise DocumentError(f"{name!r} does not lead to a file") from None
        if not any(real.is_relative_to(each.resolve()) for each in (self._folder, self._root) if each):
            raise DocumentError(f'"{name}" is outside the folder {self._root}. Copy it there')
        if real not in self._contents and real not in self._errors:
            self.paths.append(path)
            self._before_reading(path)
            try:
                self._contents[real] = self._read(real, name)
            except DocumentError as error:
                self._errors[real] = str(error)
        if real in self._errors:
            raise DocumentError(self._errors[real])
        return Node(self._contents[real], real, self)

    def lookup(self, ref: str, file: Path | None) -> Node:
        if (ref, file) not in self._found:
            name, _, pointer = ref.partition("#")
            try:
                if name.startswith("//") or urlsplit(name).scheme:
                    raise DocumentError(f'"{ref}" is remote, and nothing is fetched. Bundle the document')
                holder = self.open(unquote(name), file).file if name else file
                resolver = Registry[Any]().resolver_with_root(Resource.opaque(self._contents[holder]))
                self._found[ref, file] = resolver.lookup(f"#{pointer}").contents, holder
            except (Unresolvable, ValueError, TypeError):
                raise DocumentError(f'"{ref}" refers to nothing') from None
        return Node(*self._found[ref, file], self)

    def _read(self, path: Path, name: str) -> Any:
        try:
            # Opening a pipe would block.
            if not path.is_file():
                raise DocumentError(f"{name} {'is not a file' if path.exists() else 'does not exist'}")
            with path.open("rb") as file:
                content = file.read(self._bytes_left + 1)
        except OSError as error:
            raise DocumentError(f"{name} cannot be read: {error.strerror}") from None
        if len(content) > self._bytes_left:
            raise DocumentError(f"With {name}, the document is larger than {MAX_BYTES >> 20} MiB. Split it")
        self._bytes_left -= len(content)
        return _parse(content, name)


def _parse(content: bytes, name: str) -> Any:
    try:
        return json.loads(content, strict=False)
    except RecursionError:
        raise DocumentError(f"{name} is nested too deeply") from None
    except ValueError as error:
        if name.lower().endswith(".json"):
            raise DocumentError(f"{name} is not valid JSON: {error}") from None
    try:
        return parse_yaml(content, name, MAX_BYTES)
    except ValueError as error:
        raise DocumentError(str(error).rstrip(".")) from None
