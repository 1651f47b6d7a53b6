"""Checks the Kubernetes API, the CRDs, the permissions that these settings need, and a catalog there."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace

from orchestrator.catalog.cluster import REQUIRED, ClusterCatalog, dropped_safeguards, watched_kinds
from orchestrator.cli.doctor.catalog import findings_for
from orchestrator.cli.doctor.findings import Finding, Findings, Level, fault, ok, warning
from orchestrator.cli.doctor.mcp_oauth import check_mcp_oauth
from orchestrator.cli.doctor.remote_agents import check_remote_agents
from orchestrator.cli.doctor.workflows import check_workflows
from orchestrator.cluster.api import SECRETS, Api, ApiError, ApiResource, custom, open_api
from orchestrator.runners.remote.cluster.protection import violations
from orchestrator.runners.table import RUNNERS
from orchestrator.settings.cluster import ClusterSettings
from orchestrator.settings.core import CoreSettings

REMEDY = "Check that the API server is up, and KUBECONFIG."
INSTALL = "Apply the CRDs in charts/agent-orchestrator/crds"
RUNS = ("ToolRun", "AgentRun")
TEMPLATES = ("Tool", "Agent")


@dataclass(frozen=True, slots=True)
class Permission:
    resource: ApiResource
    verbs: tuple[str, ...]
    part: str = ""
    lack: Level = Level.FAULT

    @property
    def name(self) -> str:
        return f"{self.resource.plural}/{self.part}".rstrip("/")


def permissions(core: CoreSettings, settings: ClusterSettings) -> Iterator[Permission]:
    """The permissions that these settings need, as in the Role in docs/kubernetes.md."""
    for kind in watched_kinds(RUNNERS) if core.agent_catalog == "kubernetes" else ():
        yield Permission(custom(settings, kind), ("list", "watch"), lack=_level_if_missing(kind))
    if core.agent_launcher == "kubernetes":
        yield Permission(SECRETS, ("create", "patch", "delete"))
        for kind in TEMPLATES if core.agent_catalog != "kubernetes" else ():
            # Without it, only our controller checks which Secrets a run is given.
            yield Permission(custom(settings, kind), ("list",), lack=Level.WARNING)
        for kind in RUNS:
            yield Permission(custom(settings, kind), ("create", "get", "list", "watch", "patch", "delete"))
            # Only some clusters ask for it.
            yield Permission(custom(settings, kind), ("update",), "finalizers", Level.WARNING)


async def check_cluster(core: CoreSettings) -> Findings:
    settings = ClusterSettings.load()
    needed = list(permissions(core, settings))
    async with open_api(settings) as api:
        try:
            found = await _check_crds(api, core, settings, needed)
            found += filter(None, await asyncio.gather(*(_check_permission(api, each) for each in needed)))
        except ApiError as error:
            found = [_explain(error, settings.agent_api_group)]
        whole = ok(f'Namespace "{api.namespace}" has the CRDs, and grants every permission that is needed.')
        for finding in found or [whole]:
            yield finding
        faulty = any(finding.level is Level.FAULT for finding in found)
        if core.agent_launcher == "kubernetes" and not faulty:
            async for finding in _check_templates(api, settings):
                yield finding
        if core.agent_catalog != "kubernetes":
            return
        if faulty:
            yield Finding(Level.NOTE, "Not read, because of the cluster's faults.", topic="catalog")
            return
        catalog = ClusterCatalog(api, settings, RUNNERS)
        await catalog.start()
        for finding in findings_for(core, f'Namespace "{api.namespace}"', catalog.current, catalog.problems):
            yield replace(finding, topic=finding.topic or "catalog")
        async for finding in check_workflows(core, catalog.current):
            yield finding
        async for finding in check_mcp_oauth(catalog.current):
            yield finding
        async for finding in check_remote_agents(catalog.current):
            yield finding


async def _check_templates(api: Api, settings: ClusterSettings) -> Findings:
    """Name the Tools and Agents whose launch would be refused, or that would stall another controller."""
    for kind in TEMPLATES:
        try:
            templates, _ = await api.list(custom(settings, kind))
        except ApiError as error:
            if error.status != 403:  # That has been reported with the other permissions.
                yield _explain(error, settings.agent_api_group)
            continue
        for template in templates:
            for violation in violations(kind, template, settings):
                yield fault(violation)
            quantities = template["spec"].get("resources", {}).values()
            if any(not isinstance(each, str) for group in quantities for each in group.values()):
                cause = "has a number in its resources, which stalls agent-controller's controller"
                yield warning(f'{kind} "{template["metadata"]["name"]}" {cause}.', "Put it in quotes.")


def _explain(error: ApiError, group: str) -> Finding:
    if error.status == 404:
        return fault(f"The cluster has no CRDs of {group}.", f"{INSTALL}, or set AGENT_API_GROUP.")
    remedy = "Renew the credentials in KUBECONFIG." if error.status == 401 else REMEDY
    return fault(f"Cannot use the Kubernetes API: {error}", remedy)


async def _check_permission(api: Api, permission: Permission) -> Finding | None:
    refused = [
        verb for verb in permission.verbs if not await api.allows(permission.resource, verb, permission.part)
    ]
    text = f'In namespace "{api.namespace}", this account may not {", ".join(refused)} {permission.name}.'
    return Finding(permission.lack, text, "Grant the Role in docs/kubernetes.md.") if refused else None


async def _check_crds(
    api: Api, core: CoreSettings, settings: ClusterSettings, needed: list[Permission]
) -> list[Finding]:
    group = settings.agent_api_group
    schemas = await api.schemas(custom(settings, "Tool").api_version)
    kinds = dict.fromkeys(permission.resource.kind for permission in needed if permission.resource != SECRETS)
    found = [
        Finding(_level_if_missing(kind), f"The cluster has no {kind} CRD of {group}.", f"{INSTALL}.")
        for kind in kinds
        if kind not in schemas
    ]
    for kind, fields in dropped_safeguards(schemas) if core.agent_catalog == "kubernetes" else ():
        dropped = f"The {kind} CRD drops {', '.join(fields)}, so these have no effect in a manifest."
        found.append(warning(dropped, f"{INSTALL}, and then the manifests again."))
    return found


def _level_if_missing(kind: str) -> Level:
    """How serious it is to lack this kind. The service starts without the optional ones."""
    return Level.FAULT if kind in (*REQUIRED, *RUNS) else Level.WARNING
