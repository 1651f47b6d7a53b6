"""Finds which of users' modules could share an object, from their import statements. Nothing is run."""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

_SHARE_NOTHING = frozenset(sys.stdlib_module_names) | {
    *("orchestrator", "bridge", "pydantic", "typing_extensions", "yaml"),
    *("langchain", "langchain_core", "langchain_openai", "langchain_anthropic", "openai", "anthropic"),
    *("aiohttp", "httpx", "requests"),
}
"""Common imports that keep no client, lock or pool of their own."""


def modules_used(folder: Path | None, reference: str) -> set[str]:
    """The paths of the folder's files that a `module:attribute` needs, and the installed packages' names."""
    module = reference.partition(":")[0]
    if folder is None or not (files := list(_files(folder, module))):
        return {module.partition(".")[0]}
    used = set(map(str, files))
    for file in files:
        for level, name in _imports_of(file):
            homes = file.parents[level - 1 : level] if level else (file.parent, folder)
            found = {each for home in homes for each in _files(home, name)}
            files += [each for each in found if str(each) not in used]
            used |= set(map(str, found))
            # In `stripe.py`, `import stripe` means the installed one.
            if not (level or found - {file} or (top := name.partition(".")[0]) in _SHARE_NOTHING):
                used.add(top)
    return used


def with_neighbours(used: set[str], others: Iterable[set[str]]) -> set[str]:
    """These modules, and those of all other code that is joined to them by modules in common."""
    apart = list(others)
    while joined := [each for each in apart if each & used]:
        apart = [each for each in apart if not each & used]
        used = used.union(*joined)
    return used


def _files(home: Path, module: str) -> Iterator[Path]:
    """The files that importing a module runs. An empty `__init__.py` holds nothing to share."""
    for part in module.split("."):
        home /= part
        for file in (home / "__init__.py", home.parent / f"{part}.py"):
            if file.is_file() and file.stat().st_size:
                yield file


def _imports_of(file: Path) -> tuple[tuple[int, str], ...]:
    try:
        return _imports_in(file.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):  # Importing it will say what is wrong.
        return ()


@lru_cache(maxsize=1024)
def _imports_in(source: bytes) -> tuple[tuple[int, str], ...]:
    """Each import's number of leading dots, and its dotted name."""
    found: list[tuple[int, str]] = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found += [(0, each.name) for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            found += [(node.level, f"{node.module or ''}.{each.name}".lstrip(".")) for each in node.names]
    return tuple(found)
