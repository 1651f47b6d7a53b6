"""Writes a launch as a ToolRun or AgentRun, and the Secret that goes with it."""

from base64 import b64encode

from orchestrator.cluster.api import Object
from orchestrator.runners.remote.backend import HttpCallback, Launch
from orchestrator.settings.cluster import ClusterSettings
from orchestrator.trace_context import traceparent

MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGER = "agent-orchestrator"
CALLBACK_KEY = "RECIPE_CALLBACK_SECRET"
GUARD = "with-credentials:"
"""Before a `toolRef`, it hides the Tool from every controller but ours: no resource's name has a colon."""


def secret_name(run_id: str) -> str:
    return f"{run_id}-identity"


def secret_manifest(launch: Launch) -> Object | None:
    values = dict(launch.secret_env)
    if isinstance(launch.callback, HttpCallback):
        values[CALLBACK_KEY] = launch.callback.key
    if not values:
        return None
    return {
        "metadata": {"name": secret_name(launch.run_id), "labels": {MANAGED_BY: MANAGER}},
        "data": {key: b64encode(value.encode()).decode() for key, value in values.items()},
    }


def run_manifest(launch: Launch, kind: str, settings: ClusterSettings) -> Object:
    def reference(key: str) -> Object:
        return {"name": secret_name(launch.run_id), "key": key}

    # Otherwise a kubelet would replace `$(NAME)` by that variable, which may be a secret.
    text = launch.checked_text().replace("$", "$$")
    if kind == "ToolRun":
        spec: Object = {"toolRef": launch.entry.name, "args": [text]}
    else:
        spec = {"agentRef": launch.entry.name, "goal": text}
    spec["timeoutSeconds"] = launch.timeout_seconds
    if isinstance(launch.callback, HttpCallback):
        spec["callback"] = {"url": launch.callback.url, "secretRef": reference(CALLBACK_KEY)}
    else:
        spec["callback"] = {"natsSubject": launch.callback.subject, "natsUrl": launch.callback.url}
    if launch.secret_env:
        spec["secretEnv"] = [{"name": name, "secretRef": reference(name)} for name in launch.secret_env]
    metadata: Object = {"name": launch.run_id, "labels": {MANAGED_BY: MANAGER}}
    # The trace is no field of the spec, which an older CRD would refuse.
    notes = {"session-id": launch.session_id, "traceparent": traceparent()}
    metadata["annotations"] = {settings.annotation(name): value for name, value in notes.items() if value}
    return {"metadata": metadata, "spec": spec}
