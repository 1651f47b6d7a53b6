"""Builds a catalog from parsed documents, wherever they came from, and finds all their problems at once."""

import os
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from orchestrator.catalog import rules
from orchestrator.catalog.documents import Document
from orchestrator.catalog.entries import Entry, Resource, Route, RunnerTypes, Tool
from orchestrator.catalog.gil import yielding_gil
from orchestrator.catalog.manifests import GROUPS, Manifest, read_manifest
from orchestrator.catalog.models import Model
from orchestrator.catalog.names import rename
from orchestrator.catalog.problems import Problem, Severity
from orchestrator.catalog.references import check_references, doomed_calls
from orchestrator.catalog.schedules import Schedule
from orchestrator.catalog.servers import ToolServer
from orchestrator.catalog.snapshot import Catalog
from orchestrator.catalog.sources import BrokenEntry, Dependencies, Sources


@dataclass(frozen=True, slots=True)
class Loaded:
    catalog: Catalog
    """The catalog, without the entries that have a mistake. Whether to serve it is the source's choice."""
    problems: tuple[Problem, ...]
    dependencies: Dependencies = field(default_factory=Dependencies)

    @property
    def mistakes(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity is not Severity.NOTICE]

    @property
    def fatal(self) -> list[Problem]:
        """The mistakes for which a whole folder is refused."""
        return [problem for problem in self.problems if problem.severity is Severity.MISTAKE]

    @property
    def notices(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity is Severity.NOTICE]


def load(
    documents: Iterable[Document],
    runners: RunnerTypes,
    groups: Collection[str] = GROUPS,
    *,
    thorough: bool = False,
    root: Path | None = None,
) -> Loaded:
    manifests = [read_manifest(each, runners, groups) for each in yielding_gil(_flatten_lists(documents))]
    rename(manifests)
    dependencies = Dependencies()
    taken = {manifest.catalog_name for manifest in manifests if isinstance(manifest.value, Entry)}
    for manifest in yielding_gil(manifests):
        if value := manifest.value:
            for mistake in rules.validate(value):
                manifest.mistake(mistake)
            if (value.folder or isinstance(value, ToolServer)) and not manifest.left_out:
                # A set from a cluster has its document inline, and a folder in which nothing can be opened.
                folder = value.folder or Path(os.devnull)
                _resolve(manifest, value, Sources(folder, dependencies, thorough, root), taken)
            for notice in () if manifest.left_out else (*rules.notices(value), *value.notices()):
                manifest.report(notice, Severity.NOTICE)
    manifests = [each for manifest in manifests for each in (manifest, *(manifest.listed or ()))]
    check_references(manifests)
    for manifest, cause in doomed_calls(manifests):
        # The entry may be of use in other ways, so it is served, although `check` fails.
        manifest.report(cause, Severity.BROKEN if thorough else Severity.NOTICE)
    values = [manifest.value for manifest in manifests if not manifest.left_out]
    catalog = Catalog(
        (value for value in values if isinstance(value, Entry)),
        (value for value in values if isinstance(value, Route)),
        (value for value in values if isinstance(value, ToolServer)),
        (value for value in values if isinstance(value, Model)),
        (value for value in values if isinstance(value, Schedule)),
    )
    problems = tuple(problem for manifest in manifests for problem in manifest.problems)
    return Loaded(catalog, problems, dependencies)


def _resolve(manifest: Manifest, value: Resource, sources: Sources, taken: Container[str]) -> None:
    """Complete an entry from its code or document. Whatever goes wrong costs only this entry."""
    try:
        value = manifest.value = value.resolve(sources)
        listing = value.list_tools(sources, taken) if isinstance(value, ToolServer) else None
    except Exception as error:
        cause = str(error) if isinstance(error, BrokenEntry) else f"It cannot be read: {error!r}."
        manifest.mistake(cause, Severity.BROKEN)
        return
    for mistake in rules.validate_derived(value):
        manifest.mistake(mistake, Severity.BROKEN)
    if listing:
        sources.notices += listing.left_out.values()
        tool = partial(Manifest, manifest.place, Tool.kind)
        manifest.on_offer = listing.names
        manifest.listed = [tool(each.name, each) for each in listing.tools]
        manifest.listed += [tool(name, left_out=True) for name in listing.left_out]
    for notice in sources.notices:
        manifest.report(notice, Severity.NOTICE)


def _flatten_lists(documents: Iterable[Document]) -> Iterator[Document]:
    """Unwrap each List, in which `kubectl get -o yaml` puts what it exports."""
    for document in documents:
        match document.body:
            case {"kind": "List", "items": list(items)}:
                yield from (replace(document, body=item) for item in items)
            case _:
                yield document
