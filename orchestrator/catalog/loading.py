"""Builds a catalog from parsed documents, wherever they came from, and finds all their problems at once."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from orchestrator.catalog import rules
from orchestrator.catalog.documents import Document
from orchestrator.catalog.entries import Entry, Route, RunnerTypes
from orchestrator.catalog.gil import yielding_gil
from orchestrator.catalog.manifests import GROUPS, read_manifest
from orchestrator.catalog.models import Model
from orchestrator.catalog.problems import Problem, Severity
from orchestrator.catalog.references import check_references
from orchestrator.catalog.servers import ToolServer
from orchestrator.catalog.snapshot import Catalog


@dataclass(frozen=True, slots=True)
class Loaded:
    catalog: Catalog
    """The catalog, without the entries that have a mistake. Whether to serve it is the source's choice."""
    problems: tuple[Problem, ...]

    @property
    def mistakes(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity is Severity.MISTAKE]

    @property
    def notices(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity is Severity.NOTICE]


def load(documents: Iterable[Document], runners: RunnerTypes, groups: Collection[str] = GROUPS) -> Loaded:
    manifests = [read_manifest(each, runners, groups) for each in yielding_gil(_flatten_lists(documents))]
    for manifest in yielding_gil(manifests):
        if manifest.value:
            for mistake in rules.validate(manifest.value):
                manifest.mistake(mistake)
            for notice in () if manifest.left_out else rules.notices(manifest.value):
                manifest.report(notice, Severity.NOTICE)
    check_references(manifests)
    values = [manifest.value for manifest in manifests if not manifest.left_out]
    catalog = Catalog(
        (value for value in values if isinstance(value, Entry)),
        (value for value in values if isinstance(value, Route)),
        (value for value in values if isinstance(value, ToolServer)),
        (value for value in values if isinstance(value, Model)),
    )
    return Loaded(catalog, tuple(problem for manifest in manifests for problem in manifest.problems))


def _flatten_lists(documents: Iterable[Document]) -> Iterator[Document]:
    """Unwrap each List, in which `kubectl get -o yaml` puts what it exports."""
    for document in documents:
        match document.body:
            case {"kind": "List", "items": list(items)}:
                yield from (replace(document, body=item) for item in items)
            case _:
                yield document
