"""A stand-in for agent-controller's Go controller, written from its types and its behaviour.

Like Go, it drops the fields that it does not know, and fails on a value of another type. Like an informer, it
then sees nothing of that kind at all. It launches ToolRuns only.
"""

import contextlib
import datetime
import re
import threading

import httpx

from e2e.harness.cluster import Namespace

INT32, INT64, TIME = range(-(2**31), 2**31), range(-(2**63), 2**63), "time"
ANY_KEY = "*"
KEY = {"name": str, "key": str}
SECRET_ENV = [{"name": str, "secretRef": KEY}]
VARIABLES = {"env": [{"name": str, "value": str}], "secretEnv": SECRET_ENV}
DESCRIBED = dict.fromkeys(("description", "input", "output"), str)
RUNNABLE = {
    **DESCRIBED,
    **VARIABLES,
    "allowedRoles": [str],
    "tier": str,
    "resources": {"requests": {ANY_KEY: str}, "limits": {ANY_KEY: str}},
}
POD = {**RUNNABLE, "image": str, "serviceAccountName": str}
RUN = {
    "callback": {"url": str, "secretRef": KEY, "natsSubject": str, "natsUrl": str},
    "timeoutSeconds": INT32,
}
SPECS = {
    "Tool": {**POD, "agentRef": str, "args": [str], "timeoutSeconds": INT32},
    "Agent": {
        **POD,
        **dict.fromkeys(("orchestratorPrompt", "agentPrompt", "model"), str),
        "skillRefs": [str],
        "identityProviders": [str],
        "maxIterations": INT32,
        "initContainers": [{"name": str, "image": str, "command": [str], "args": [str], **VARIABLES}],
    },
    "LocalTool": {
        **RUNNABLE,
        **dict.fromkeys(("runtime", "package", "version", "entry", "sourceURL", "checksum"), str),
        "network": bool,
        "timeoutSeconds": INT32,
    },
    "Skill": {**DESCRIBED, "markdown": str, "toolRefs": [str], "agentRefs": [str]},
    "IntegrationRoute": {
        "match": dict.fromkeys(("source", "event", "action"), str),
        **dict.fromkeys(("skillRef", "agentRef", "toolRef", "promptTemplate"), str),
    },
    "ToolRun": {**RUN, "toolRef": str, "args": [str]},
    "AgentRun": {**RUN, "agentRef": str, "goal": str, "secretEnv": SECRET_ENV},
}
CONDITION = {
    **dict.fromkeys(("type", "status", "reason", "message"), str),
    "observedGeneration": INT64,
    "lastTransitionTime": TIME,
}
PROGRESS = {"phase": str, "jobName": str, "message": str, "startTime": TIME, "completionTime": TIME}
TYPES = {
    kind: {"spec": spec, "status": {"conditions": [CONDITION], **(PROGRESS if kind.endswith("Run") else {})}}
    for kind, spec in SPECS.items()
}
RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


class Undecodable(Exception):
    pass


def decode(value, shape):
    """The part of the value that this shape has a place for."""
    match shape, value:
        case _, None:
            return None
        case dict(), dict():
            shapes = {key: shape.get(key, shape.get(ANY_KEY)) for key in value}
            return {key: decode(value[key], inner) for key, inner in shapes.items() if inner}
        case list([inner]), list():
            return [decode(item, inner) for item in value]
        case range(), int() if type(value) is int and value in shape:
            return value
        case "time", str() if RFC_3339.fullmatch(value):
            with contextlib.suppress(ValueError):
                return datetime.datetime.fromisoformat(value) and value
        case type(), _ if type(value) is shape:
            return value
    raise Undecodable(f"{value!r} is no {shape}")


class GoController(threading.Thread):
    """That of 2026-07-24, or with `later` one that reads a ToolRun's `secretEnv` and dates its conditions."""

    def __init__(self, namespace: Namespace, later: bool = False):
        super().__init__(daemon=True)
        self._namespace, self._later = namespace, later
        self._stopping = threading.Event()
        self._types = dict(TYPES)
        if later:
            self._types["ToolRun"] = TYPES["ToolRun"] | {"spec": SPECS["ToolRun"] | {"secretEnv": SECRET_ENV}}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        while not self._stopping.wait(0.1):
            with contextlib.suppress(Undecodable, httpx.TransportError):
                runs = self._list("ToolRun").values()
                for run in (run for run in runs if not run.get("status", {}).get("phase")):
                    self._launch(run, self._list("Tool").get(run["spec"]["toolRef"]))

    def _list(self, kind: str) -> dict[str, dict]:
        return {
            item["metadata"]["name"]: {key: item[key] for key in ("apiVersion", "kind", "metadata")}
            | decode(item, self._types[kind])
            for item in self._namespace.list(f"{kind.lower()}s")
        }

    def _launch(self, run: dict, tool: dict | None) -> None:
        name = run["metadata"]["name"]
        if tool is None:
            message = f'referenced Tool "{run["spec"]["toolRef"]}" not found'
            now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            condition = {"type": "Ready", "status": "False", "reason": "ToolNotFound", "message": message}
            condition |= {"observedGeneration": 1, "lastTransitionTime": now if self._later else None}
            status = {"phase": "Failed", "message": message, "conditions": [condition]}
        else:
            self._namespace.cluster.http.post(self._namespace.path("jobs"), json=_job(run, tool["spec"]))
            status = {"phase": "Pending", "jobName": f"toolrun-{name}"}
        # The whole object, as it was decoded. A refusal is tried again.
        path = self._namespace.path("toolruns", f"{name}/status")
        self._namespace.cluster.http.put(path, json=run | {"status": status})


def _job(run: dict, tool: dict) -> dict:
    name, spec, callback = run["metadata"]["name"], run["spec"], run["spec"]["callback"]
    secrets = {each["name"]: each["secretRef"] for part in (tool, spec) for each in part.get("secretEnv", ())}
    if callback.get("natsSubject"):
        told = {"TRANSPORT": "nats", "NATS_SUBJECT": callback["natsSubject"], "NATS_URL": callback["natsUrl"]}
    else:
        told = {"TRANSPORT": "callback", "CALLBACK_URL": callback["url"]}
        secrets["RECIPE_CALLBACK_SECRET"] = callback["secretRef"]
    env = [
        *tool.get("env", ()),
        *({"name": variable, "valueFrom": {"secretKeyRef": key}} for variable, key in secrets.items()),
        *({"name": f"RECIPE_{variable}", "value": value} for variable, value in told.items()),
    ]
    container = {"name": "run", "image": tool["image"], "args": spec.get("args"), "env": env}
    owner = {key: run[key] for key in ("apiVersion", "kind")} | {"name": name, "uid": run["metadata"]["uid"]}
    return {
        "metadata": {"name": f"toolrun-{name}", "ownerReferences": [owner]},
        "spec": {
            "backoffLimit": 0,
            "template": {"spec": {"restartPolicy": "Never", "containers": [container]}},
        },
    }
