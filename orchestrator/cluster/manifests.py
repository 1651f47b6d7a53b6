"""Writes a launch as a ToolRun or AgentRun, and the Secret that goes with it."""

from base64 import b64encode

from orchestrator.cluster.api import Object
from orchestrator.launchers.backend import HttpCallback, Launch, LaunchRefused
from orchestrator.settings.cluster import ClusterSettings

MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGER = "agent-orchestrator"
CALLBACK_KEY = "RECIPE_CALLBACK_SECRET"
MAX_TEXT_BYTES = 128 * 1024 - len("AGENT_GOAL=\0")
"""Linux starts no process with a longer argument or variable."""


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

    text = _literal(launch.text)
    if kind == "ToolRun":
        spec: Object = {"toolRef": launch.entry.name, "args": [text]}
    elif text:
        spec = {"agentRef": launch.entry.name, "goal": text}
    else:
        raise LaunchRefused("An agent needs a goal, and this one is empty.")
    spec["timeoutSeconds"] = launch.timeout_seconds
    if isinstance(launch.callback, HttpCallback):
        spec["callback"] = {"url": launch.callback.url, "secretRef": reference(CALLBACK_KEY)}
    else:
        spec["callback"] = {"natsSubject": launch.callback.subject, "natsUrl": launch.callback.url}
    if launch.secret_env:
        spec["secretEnv"] = [{"name": name, "secretRef": reference(name)} for name in launch.secret_env]
    metadata: Object = {"name": launch.run_id, "labels": {MANAGED_BY: MANAGER}}
    if launch.session_id:
        metadata["annotations"] = {settings.annotation("session-id"): launch.session_id}
    return {"metadata": metadata, "spec": spec}


def _literal(text: str) -> str:
    """The text as a kubelet must be given it for the process to receive it unchanged."""
    if "\0" in text:
        raise LaunchRefused("The input holds a NUL character, which a container cannot be given.")
    if (size := len(text.encode(errors="replace"))) > MAX_TEXT_BYTES:
        raise LaunchRefused(
            f"The input is too large: {size:,} bytes, where a container takes {MAX_TEXT_BYTES:,}. "
            "Send a reference to the data instead."
        )
    # Otherwise `$(NAME)` would be replaced by that variable, which may be a secret.
    return text.replace("$", "$$")
