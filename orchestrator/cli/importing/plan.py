"""What an import is going to write, and what it has to say about the rest."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count
from pathlib import Path

from engines.loop.values import Json
from orchestrator.catalog.documents import read_folder


class NotImportable(Exception):
    """One entry of the file has no manifest. The text is the cause and the remedy, and holds no secret."""


@dataclass(slots=True)
class Draft:
    kind: str
    name: str
    spec: Json = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    """The variables that the user has to set, each with where to find its value."""


@dataclass
class Plan:
    source: Path
    folder: Path
    drafts: list[Draft] = field(default_factory=list)
    attached: dict[Path, bytes] = field(default_factory=dict)
    """The other files to write, which the manifests name."""
    notices: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    installs: list[str] = field(default_factory=list)
    check: str = "orchestrator check"

    @cached_property
    def existing(self) -> list[object]:
        """The manifests that the folder already has."""
        return [each.body for each in read_folder(self.folder.resolve())[0]]

    @cached_property
    def _existing_variables(self) -> set[str]:
        return set(re.findall(r"\$\{(\w+)", str(self.existing)))

    def add_variable(self, draft: Draft, name: str, meaning: str) -> str:
        """Give a draft a variable of its own. To share one would send its secret to another server."""
        while name in self._existing_variables or any(
            name in each.variables for each in (*self.drafts, draft)
        ):
            name += "_"
        draft.variables[name] = meaning
        return name

    def relative(self, path: Path) -> str:
        """A path as a manifest writes it, so that the project can move as a whole."""
        # The last part is not resolved: `.env` and a mounted document are often links.
        return os.path.relpath(path.parent.resolve() / path.name, self.folder.resolve())


def manifest_names(keys: Iterable[str], fallback: str, *, underscores: bool, longest: int) -> dict[str, str]:
    """The nearest name that a manifest may have, for each key. No two get the same."""
    nearest = {}
    for key in keys:
        unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", key))
        words = re.findall(r"[\w-]+" if underscores else r"[A-Za-z0-9-]+", unaccented, re.ASCII)
        nearest[key] = "-".join(words)[:longest].strip("-") or fallback
    # A key that is a valid name keeps it, since clients already ask for it.
    names = {key: name for key, name in nearest.items() if key == name}
    for key, name in nearest.items():
        numbered = (f"{name[: longest - 1 - len(str(number))]}-{number}" for number in count(2))
        if key not in names:
            names[key] = next(each for each in chain([name], numbered) if each not in names.values())
    return names


def variable_name(*words: str) -> str:
    return "_".join(re.findall(r"[A-Z0-9]+", " ".join(words).upper()))


def free_path(folder: Path, stem: str, suffix: str) -> Path:
    names = (f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(folder / name for name in names if not os.path.lexists(folder / name))
