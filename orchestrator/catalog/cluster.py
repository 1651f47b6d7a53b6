"""A catalog from the resources in a namespace, which follows their changes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from engines import background
from orchestrator.catalog.documents import Document
from orchestrator.catalog.entries import RunnerTypes
from orchestrator.catalog.loading import load
from orchestrator.catalog.manifests import manifest_kinds
from orchestrator.catalog.problems import Problem, Severity
from orchestrator.catalog.snapshot import Catalog
from orchestrator.cluster.api import Api, ApiError, Object, custom, open_api
from orchestrator.cluster.watch import Watch
from orchestrator.settings.cluster import ClusterSettings

log = logging.getLogger(__name__)

REQUIRED = ("Tool", "Skill", "Agent")
SAFEGUARDS = {
    "Tool": ("approval", "approverRoles", "identityProviders", "parameters", "compensatedBy", "onFailure"),
    "Agent": ("approvalDefault", "identityProviders", "maxIterations", "modelRef"),
    "Skill": ("allowCallerTools",),
    "IntegrationRoute": ("match.labelName",),
}
"""The fields without which an entry would do more, undo less, or ask another model than its author meant."""
SETTLE_SECONDS = 0.05
"""The wait before a reload, so that the many events of one `kubectl apply` make one."""


def watched_kinds(runners: RunnerTypes) -> list[str]:
    """The kinds to read. LocalTools are among them only so that they can be reported as unsupported."""
    return [*manifest_kinds(runners), "LocalTool"]


class ClusterCatalog:
    def __init__(self, api: Api, settings: ClusterSettings, runners: RunnerTypes) -> None:
        self._runners = runners
        self._api = api
        self._settings = settings
        self._documents: dict[tuple[str, str], Document] = {}
        self._stale = asyncio.Event()
        self.current = Catalog()
        self.changed = asyncio.Event()
        self.problems: Sequence[Problem] = ()
        self.mistakes = 0
        seconds = settings.agent_cluster_watch_seconds
        self._watches = [
            Watch(api, custom(settings, kind), partial(self._on_change, kind), seconds=seconds)
            for kind in watched_kinds(runners)
        ]

    async def start(self) -> None:
        for watch in self._watches:
            try:
                await watch.relist()
            except ApiError as error:
                explained = self._api.explain(watch.resource, error)
                if watch.resource.kind in REQUIRED or error.status not in (403, 404):
                    raise explained from None
                if error.status == 403:
                    log.warning("%s", explained)
        await self._warn_of_pruning()
        await self._reload()

    async def watch(self) -> None:
        reloading = background.repeat("catalog_reload", self._reload_when_stale)
        await asyncio.gather(reloading, *(watch.run() for watch in self._watches))

    async def _reload_when_stale(self) -> None:
        await self._stale.wait()
        await asyncio.sleep(SETTLE_SECONDS)
        await self._reload()

    def _on_change(self, kind: str, name: str, resource: Object | None) -> None:
        before = self._documents.pop((kind, name), None)
        if resource is not None:
            body = {
                "apiVersion": resource["apiVersion"],
                "kind": kind,
                "metadata": {"name": name, "annotations": resource["metadata"].get("annotations", {})},
                "spec": resource.get("spec"),
            }
            self._documents[kind, name] = Document(body, f"namespace {self._api.namespace}")
        if self._documents.get((kind, name)) != before:
            self._stale.set()

    async def _reload(self) -> None:
        self._stale.clear()
        # In one order, so that every replica settles a clash of names the same way.
        documents = [self._documents[key] for key in sorted(self._documents)]
        loaded = await asyncio.to_thread(load, documents, self._runners, (self._settings.agent_api_group,))
        reported = set(self.problems)
        self.current, self.problems = loaded.catalog, sorted(set(loaded.problems), key=str)
        self.mistakes = len(loaded.mistakes)
        self.changed.set()
        for problem in loaded.problems:
            if problem not in reported and problem.severity is not Severity.NOTICE:
                log.error("%s It is left out of the catalog.", problem)
            elif problem not in reported:
                log.warning("%s", problem)

    async def _warn_of_pruning(self) -> None:
        try:
            schemas = await self._api.schemas(custom(self._settings, "Tool").api_version)
        except ApiError as error:
            log.warning("Cannot tell whether the installed CRDs keep fields such as approval: %s", error)
            return
        for kind, fields in dropped_safeguards(schemas):
            log.warning(
                "The installed %s CRD drops %s, so these have no effect in a manifest. "
                "Install the CRDs in charts/agent-orchestrator/crds, then apply the manifests again.",
                kind,
                ", ".join(f"spec.{field}" for field in fields),
            )


def dropped_safeguards(schemas: dict[str, Object]) -> Iterator[tuple[str, list[str]]]:
    for kind, fields in SAFEGUARDS.items():
        if kind in schemas and (lost := [f for f in fields if not _keeps(schemas[kind], f"spec.{f}")]):
            yield kind, lost


def _keeps(schema: Object, path: str) -> bool:
    for key in path.split("."):
        if key not in schema.get("properties", {}):
            return bool(schema.get("x-kubernetes-preserve-unknown-fields"))
        schema = schema["properties"][key]
    return True


@asynccontextmanager
async def open_cluster_catalog(
    settings: ClusterSettings, runners: RunnerTypes
) -> AsyncIterator[ClusterCatalog]:
    """Open the catalog and load it once. The caller runs `watch`."""
    async with open_api(settings) as api:
        catalog = ClusterCatalog(api, settings, runners)
        await catalog.start()
        yield catalog
