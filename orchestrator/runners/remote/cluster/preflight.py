"""The checks before a run is created, which hold whichever controller makes its Job.

Some controllers ignore a ToolRun's `secretEnv`, and would start the tool on its shared token. So a ToolRun
with credentials has a guarded `toolRef`, which only our controller resolves. The guard is left off only for a
controller that has just shown itself to be one that reads `secretEnv`. See docs/adr/controller.md.
"""

import asyncio
import logging
import secrets
import time
from contextlib import suppress
from enum import Enum, auto

from engines import clock
from orchestrator.cluster.api import Api, ApiError, Object, custom
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.remote.cluster.manifests import GUARD, MANAGED_BY, MANAGER
from orchestrator.runners.remote.cluster.phases import NO_CREDENTIALS
from orchestrator.runners.remote.cluster.protection import violations
from orchestrator.settings.cluster import ClusterSettings

log = logging.getLogger(__name__)


class ControllerKind(Enum):
    OURS = auto()
    READS_SECRET_ENV = auto()
    """Release 0.1.0 of ours, or another whose own CRD declares the field. Neither resolves the guard."""
    UNKNOWN = auto()
    SILENT = auto()


def not_found(kind: str, name: str, namespace: str) -> str:
    """Our controller's words for a missing Tool or Agent. A probe knows every release of it by them."""
    return f'{kind} "{name}" is not in namespace "{namespace}".'


class Preflight:
    def __init__(self, api: Api, settings: ClusterSettings) -> None:
        self._api = api
        self._settings = settings
        self._tool_runs = custom(settings, "ToolRun")
        self._warned = False

    async def checked(self, kind: str, run: Object) -> Object:
        """The run as it is safe to create, or `LaunchRefused`."""
        spec, template = run["spec"], kind.removesuffix("Run")
        await self._check_template(template, spec[f"{template.lower()}Ref"])
        if kind != "ToolRun" or "secretEnv" not in spec or self._settings.agent_controller_passes_credentials:
            return run
        # With the field, so that a CRD too old for it refuses the probe at once.
        match await self._probe(secretEnv=spec["secretEnv"]):
            case ControllerKind.UNKNOWN:
                raise LaunchRefused(f'"{spec["toolRef"]}" was not started. {NO_CREDENTIALS}')
            case ControllerKind.READS_SECRET_ENV:
                return run
        return run | {"spec": spec | {"toolRef": GUARD + spec["toolRef"]}}

    async def _check_template(self, kind: str, name: str) -> None:
        """Check the cluster's Tool or Agent, from which the Job is made even if the catalog is a folder."""
        settings, resource = self._settings, custom(self._settings, kind)
        try:
            # A list, since the Role that reads a catalog has no `get`.
            found, _ = await self._api.list(resource, fields=f"metadata.name={name}")
        except ApiError as error:
            if error.status != 403:
                raise
            # The Role of release 0.1.0 lacks the right if the catalog is a folder. Our controller checks too.
            cause = self._api.explain(resource, error)
            protects = settings.agent_protected_secrets or settings.agent_protected_service_accounts
            if protects and await self._probe() is not ControllerKind.OURS:
                raise LaunchRefused(f'Cannot tell which Secrets "{name}" would be given. {cause}') from None
            if not self._warned:
                log.warning("Only our controller will check which Secrets a run is given. %s", cause)
            self._warned = True
            return
        for violation in (each for template in found for each in violations(kind, template, settings)):
            raise LaunchRefused(violation)

    async def _probe(self, **spec: object) -> ControllerKind:
        """Create a run of a Tool that does not exist, and see who says so. No controller makes it a Job."""
        name = f"probe-{secrets.token_hex(16)}"
        # Marked as over, so that any orchestrator cleans it up if this one dies.
        over = {self._settings.annotation("released-at"): str(int(clock.now()))}
        metadata = {"name": name, "labels": {MANAGED_BY: MANAGER}, "annotations": over}
        spec |= {"toolRef": GUARD + name, "callback": {}}
        await self._api.create(self._tool_runs, {"metadata": metadata, "spec": spec})
        answer = await self._failure_of(name)
        with suppress(ApiError):
            await self._api.delete(self._tool_runs, name)
        if answer is None:
            return ControllerKind.SILENT
        if answer.get("message") == not_found("Tool", name, self._api.namespace):
            return ControllerKind.OURS
        if answer.get("message") == not_found("Tool", GUARD + name, self._api.namespace):
            return ControllerKind.READS_SECRET_ENV
        # agent-controller began to date this condition only after it had begun to read `secretEnv`.
        if answer.get("lastTransitionTime") and await self._crd_is_generated():
            return ControllerKind.READS_SECRET_ENV
        return ControllerKind.UNKNOWN

    async def _failure_of(self, name: str) -> Object | None:
        """The condition by which a controller fails this run, or None if none does in time."""
        give_up, pause = time.monotonic() + self._settings.agent_cluster_timeout_seconds, 0.02
        while time.monotonic() < give_up:
            await asyncio.sleep(pause := min(pause * 1.5, 0.5))
            run = await self._api.get(self._tool_runs, name) or {}
            for condition in run.get("status", {}).get("conditions", ()):
                if (condition.get("type"), condition.get("status")) == ("Ready", "False"):
                    return dict(condition)
        return None

    async def _crd_is_generated(self) -> bool:
        """Whether the ToolRun CRD lists just its own controller's fields, with `secretEnv` among them."""
        schemas = await self._api.schemas(self._tool_runs.api_version)
        spec = schemas.get("ToolRun", {}).get("properties", {}).get("spec", {})
        return "secretEnv" in spec.get("properties", {}) and not spec.get(
            "x-kubernetes-preserve-unknown-fields"
        )
