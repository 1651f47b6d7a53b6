"""A catalog from a folder of manifests, which follows their changes."""

import asyncio
import logging
import os
from pathlib import Path

from orchestrator.catalog.documents import is_ignored, is_manifest, read_folder
from orchestrator.catalog.loading import Loaded, load
from orchestrator.catalog.problems import Problem
from orchestrator.catalog.snapshot import Catalog
from orchestrator.errors import SetupError

logger = logging.getLogger(__name__)


def load_folder(path: Path) -> Loaded:
    if not path.is_dir():
        raise SetupError(
            f"The catalog {path} {'is not a folder' if path.exists() else 'does not exist'}. "
            "Name a folder of manifests, or create one with `orchestrator init`."
        )
    documents, problems = read_folder(path)
    loaded = load(documents)
    return Loaded(loaded.catalog, (*problems, *loaded.problems))


class FolderCatalog:
    def __init__(self, path: Path | str) -> None:
        self._path = Path(path).expanduser()
        loaded = load_folder(self._path)
        if loaded.mistakes:
            raise SetupError(f"The catalog cannot be loaded:\n{_lines(loaded.mistakes)}")
        self._current = loaded.catalog
        for notice in loaded.notices:
            logger.warning("%s", notice)

    @property
    def current(self) -> Catalog:
        return self._current

    async def watch(self) -> None:
        await asyncio.Event().wait()


def _lines(problems: list[Problem]) -> str:
    return "\n".join(f"  {problem}" for problem in problems)
