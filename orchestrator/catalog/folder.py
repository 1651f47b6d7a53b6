"""A catalog from a folder of manifests, which follows their changes."""

import asyncio
import importlib
import logging
from contextlib import suppress
from pathlib import Path, PurePath

from orchestrator.catalog.documents import fingerprint, is_manifest, read_folder
from orchestrator.catalog.entries import RunnerTypes
from orchestrator.catalog.loading import Loaded, load
from orchestrator.catalog.problems import Problem, Severity
from orchestrator.catalog.snapshot import Catalog
from orchestrator.errors import SetupError

logger = logging.getLogger(__name__)

_RECHECK_SECONDS = 3
"""For what the system does not announce: a replaced folder, a link's target, a network mount."""


def load_folder(path: Path, runners: RunnerTypes = ()) -> Loaded:
    runners = runners or importlib.import_module("orchestrator.runners.table").RUNNERS
    if not path.is_dir():
        raise SetupError(
            f"The catalog {path} {'is not a folder' if path.exists() else 'does not exist'}. "
            "Name a folder of manifests, or create one with `orchestrator init`."
        )
    documents, problems = read_folder(path)
    if not documents and not problems:
        remedy = "Add a .yaml file, or start from the example with `orchestrator init`."
        problems = [Problem(str(path), "", f"This folder has no manifests. {remedy}", Severity.NOTICE)]
    loaded = load(documents, runners)
    return Loaded(loaded.catalog, (*problems, *loaded.problems))


class FolderCatalog:
    def __init__(self, path: Path, runners: RunnerTypes) -> None:
        self._path = path
        self._runners = runners
        self._fingerprint = fingerprint(self._path)
        self._notices: set[Problem] = set()
        self._failure = ""
        self._current = self._load()

    @property
    def current(self) -> Catalog:
        return self._current

    async def watch(self) -> None:
        changed = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._listen(changed))
            while True:
                await asyncio.to_thread(self._refresh)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_RECHECK_SECONDS):
                        await changed.wait()
                changed.clear()

    async def _listen(self, changed: asyncio.Event) -> None:
        from watchfiles import awatch

        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        try:
            # Its thread wakes once a step, in milliseconds, even if nothing changes.
            changes = awatch(self._path, watch_filter=self._matters, step=200, ignore_permission_denied=True)
            async for _ in changes:
                changed.set()
        except (OSError, RuntimeError) as error:
            logger.warning("Cannot watch %s (%s); looking every %d s.", self._path, error, _RECHECK_SECONDS)

    def _matters(self, _change: object, name: str) -> bool:
        path = PurePath(name)
        # Kubernetes updates a mounted ConfigMap by swapping the link `..data`.
        return is_manifest(path.name) or path.name == "..data"

    def _refresh(self) -> None:
        before = fingerprint(self._path)
        # A broken catalog is tried again regardless: the cure may be a script that has since been saved.
        if before == self._fingerprint and not self._failure:
            return
        self._fingerprint = before
        try:
            catalog = self._load()
        except Exception as error:  # No edit may end the watching.
            if repr(error) != self._failure:
                unexpected = not isinstance(error, SetupError)
                logger.error("Keeping the last good catalog. %s", error, exc_info=unexpected)
            self._failure = repr(error)
            return
        if fingerprint(self._path) != before:
            return  # Read in the middle of a save, whose end brings us back here.
        differs = not catalog.same_as(self._current)
        if differs:
            self._current = catalog
        if differs or self._failure:
            logger.info(
                "Reloaded the catalog: %d entries, %d routes.", len(catalog.entries), len(catalog.routes)
            )
        self._failure = ""

    def _load(self) -> Catalog:
        loaded = load_folder(self._path, self._runners)
        if loaded.mistakes:
            raise SetupError("\n  ".join(["The catalog has mistakes:", *map(str, loaded.mistakes)]))
        for notice in loaded.notices:
            if notice not in self._notices:
                logger.warning("%s", notice)
        self._notices = set(loaded.notices)
        return loaded.catalog
