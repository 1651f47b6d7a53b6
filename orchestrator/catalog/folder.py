"""A catalog from a folder of manifests, which follows their changes."""

import asyncio
import logging
import math
import os
from dataclasses import replace
from pathlib import Path

from engines import background, clock
from orchestrator.catalog.documents import fingerprint, is_manifest, read_folder
from orchestrator.catalog.entries import RunnerTypes
from orchestrator.catalog.loading import Loaded, load
from orchestrator.catalog.problems import Problem, Severity
from orchestrator.catalog.snapshot import Catalog
from orchestrator.catalog.sources import Dependencies
from orchestrator.errors import SetupError

logger = logging.getLogger(__name__)

_RECHECK_SECONDS = 5
"""The interval of a check for what the system does not announce, such as an edit on a network mount."""
MAX_RETRIES = 8
"""How often a broken entry is tried again with no edit, each time after twice the wait."""


def load_folder(path: Path, runners: RunnerTypes, *, thorough: bool = False) -> Loaded:
    if not path.is_dir():
        raise SetupError(
            f"The catalog {path} {'is not a folder' if path.exists() else 'does not exist'}. "
            "Name a folder of manifests, or create one with `orchestrator init`."
        )
    documents, problems = read_folder(path)
    if not documents and not problems:
        remedy = "Add a .yaml file, or start from the example with `orchestrator init`."
        problems = [Problem(str(path), "", f"This folder has no manifests. {remedy}", Severity.NOTICE)]
    loaded = load(documents, runners, thorough=thorough, root=path.absolute())
    problems += [each for each in loaded.problems if not _is_about_a_document(each, loaded.dependencies)]
    return replace(loaded, problems=tuple(problems))


def _is_about_a_document(problem: Problem, dependencies: Dependencies) -> bool:
    """Whether it only says that a YAML file is no manifest, when an entry reads that file."""
    is_about_a_file = problem.severity is Severity.NOTICE and not problem.entry
    return is_about_a_file and os.path.abspath(problem.place.rpartition(":")[0]) in dependencies.files


class FolderCatalog:
    def __init__(self, path: Path, runners: RunnerTypes) -> None:
        self._path = path
        self._runners = runners
        self._fingerprint = fingerprint(self._path)
        self._dependencies = Dependencies()
        self._reported: set[Problem] = set()
        self._retries, self._retry_at = 0, math.inf
        self._failure = ""
        self.mistakes = 0
        self.current = self._load()
        self.changed = asyncio.Event()

    async def watch(self) -> None:
        edited = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._listen(edited))
            await background.repeat("catalog_reload", self._refresh, _RECHECK_SECONDS, wake=edited)

    async def _listen(self, edited: asyncio.Event) -> None:
        from watchfiles import awatch

        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        try:
            # Its thread wakes once a step, in milliseconds, even if nothing changes. An edit takes two steps.
            async for _ in awatch(
                self._path,
                watch_filter=self._matters,
                step=300,
                rust_timeout=0,
                ignore_permission_denied=True,
            ):
                edited.set()
        except (OSError, RuntimeError) as error:
            logger.warning("Cannot watch %s (%s); looking every %d s.", self._path, error, _RECHECK_SECONDS)

    def _matters(self, _change: object, path: str) -> bool:
        # Kubernetes updates a mounted ConfigMap by swapping the link `..data`.
        return is_manifest(name := Path(path).name) or name == "..data" or path in self._dependencies.files

    async def _refresh(self) -> None:
        before = self.current
        await asyncio.to_thread(self._reload)
        if self.current is not before:
            self.changed.set()

    def _reload(self) -> None:
        before = fingerprint(self._path)
        if before != self._fingerprint or self._dependencies.have_changed():
            self._retries = 0
        elif clock.now() >= self._retry_at:  # An import may have failed only because a server was down.
            self._retries += 1
        elif not self._failure:  # With one, the cure may be a script that has since been saved.
            return
        self._fingerprint = before
        try:
            catalog = self._load()
        except Exception as error:  # Logged here, since each new mistake must be.
            if repr(error) != self._failure:
                unexpected = not isinstance(error, SetupError)
                logger.error("Keeping the last good catalog. %s", error, exc_info=unexpected)
            self._failure = repr(error)
            return
        if fingerprint(self._path) != before:
            return  # Read in the middle of a save, whose end brings us back here.
        if differs := not catalog.same_as(self.current):
            self.current = catalog
        if differs or self._failure:
            logger.info("Reloaded the catalog: %s.", catalog.summary())
        self._failure = ""

    def _load(self) -> Catalog:
        loaded = load_folder(self._path, self._runners)
        self._dependencies, self._retry_at = loaded.dependencies, math.inf
        self.mistakes = len(loaded.mistakes)
        if loaded.fatal:
            raise SetupError("\n  ".join(["The catalog has mistakes:", *map(str, loaded.mistakes)]))
        if loaded.mistakes and self._retries < MAX_RETRIES:
            self._retry_at = clock.now() + _RECHECK_SECONDS * 2**self._retries
        for problem in loaded.problems:
            if problem not in self._reported and problem.severity is Severity.BROKEN:
                logger.error("%s It is left out of the catalog.", problem)
            elif problem not in self._reported:
                logger.warning("%s", problem)
        self._reported = set(loaded.problems)
        return loaded.catalog
