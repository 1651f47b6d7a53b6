"""The Job for a run. No field of a run or its template can loosen the hardening."""

import json
from collections.abc import Iterable
from typing import Any

from bridge.protocol import CREDENTIALS_DIR
from orchestrator.cluster.api import Object, owner_reference
from orchestrator.runners.remote.cluster.manifests import CALLBACK_KEY, GUARD
from orchestrator.runners.remote.cluster.phases import DEFAULT_TIMEOUT
from orchestrator.runners.remote.cluster.protection import violations
from orchestrator.settings.cluster import ControllerSettings, names_in

KEPT_SECONDS = 300
CONTAINER = "run"
NATS_FOLDER = "/var/run/secrets/nats"
CA_FOLDER = "/var/run/ca"
CA_VARIABLES = (
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
)
LONGEST_LABEL = 63


class InvalidRun(Exception):
    """An error in a run or its template, from which no Job can be made."""


def template_of(run: Object) -> tuple[str, str]:
    """The kind and name of the Tool or Agent to run."""
    kind = run["kind"].removesuffix("Run")
    return kind, run.get("spec", {}).get(f"{kind.lower()}Ref", "").removeprefix(GUARD)


def job_name(kind: str, run_name: str) -> str:
    return f"{kind.lower()}-{run_name}"


def job_manifest(run: Object, template: Object, settings: ControllerSettings) -> Object:
    kind, template_name = template_of(run)
    name, spec, source = run["metadata"]["name"], run["spec"], template.get("spec", {})
    if not source.get("image"):
        raise InvalidRun(f'{kind} "{template_name}" has no image.')
    if source.get("runtimeClassName"):
        raise InvalidRun(f'{kind} "{template_name}" asks for a runtimeClassName, which is unsupported.')
    for violation in (*violations(kind, template, settings), *violations(run["kind"], run, settings)):
        raise InvalidRun(violation)

    is_tool = kind == "Tool"
    secrets = _merged(source.get("secretEnv", ()), spec.get("secretEnv", ()))
    annotations = run["metadata"].get("annotations", {})
    read_only = spec.get("readOnly") and "true"
    own_env = _variables(TOOL_READ_ONLY=read_only) if is_tool else _agent_env(name, spec, settings)
    own_env += _variables(TRACEPARENT=annotations.get(settings.annotation("traceparent")))
    trust = _variables(
        **dict.fromkeys(CA_VARIABLES, settings.agent_pod_ca_config_map and f"{CA_FOLDER}/ca.crt")
    )
    container = {
        "name": CONTAINER,
        "image": source["image"],
        "args": (spec.get("args") or source.get("args", [])) if is_tool else [],
        "env": [*trust, *source.get("env", ()), *own_env, *_from_secrets(secrets), *_callback_env(spec)],
        "resources": source.get("resources", {}),
        **_hardened(settings),
    }
    pod = _pod(settings)
    if settings.agent_pod_nats_secrets and not is_tool:
        sources = [{"secret": {"name": secret}} for secret in names_in(settings.agent_pod_nats_secrets)]
        pod["volumes"].append({"name": "nats", "projected": {"sources": sources}})
        container["volumeMounts"].append({"name": "nats", "mountPath": NATS_FOLDER, "readOnly": True})
        container["env"].append({"name": CREDENTIALS_DIR, "value": NATS_FOLDER})
    # A quota refuses an init container with no resources. The Agent's own add nothing to what the pod counts.
    usual = settings.agent_pod_init_resources and settings.agent_pod_init_resources.model_dump(
        exclude_none=True
    )
    init_containers = [
        {
            **{key: init[key] for key in ("name", "image", "command", "args") if key in init},
            "env": [
                *trust,
                *init.get("env", ()),
                *_from_secrets(_merged(secrets, init.get("secretEnv", ()))),
            ],
            "resources": init.get("resources") or usual or container["resources"],
            **_hardened(settings),
        }
        for init in (() if is_tool else source.get("initContainers", ()))
    ]
    group, session = settings.agent_api_group, settings.annotation("session-id")
    label = template_name[:LONGEST_LABEL].rstrip("-.")
    marks = {
        "labels": {f"{group}/{run['kind'].lower()}": name, f"{group}/{kind.lower()}": label},
        "annotations": {k: v for k, v in annotations.items() if k == session},
    }
    pod |= {
        "serviceAccountName": source.get("serviceAccountName", ""),
        "initContainers": init_containers,
        "containers": [container],
    }
    timeout = spec.get("timeoutSeconds") or (is_tool and source.get("timeoutSeconds")) or DEFAULT_TIMEOUT
    return {
        "metadata": {"name": job_name(run["kind"], name), "ownerReferences": [owner_reference(run)], **marks},
        "spec": {
            "activeDeadlineSeconds": timeout,
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": KEPT_SECONDS,
            "template": {"metadata": marks, "spec": pod},
        },
    }


def _pod(settings: ControllerSettings) -> Object:
    """What every run's pod has."""
    user = settings.agent_pod_user
    volumes: list[Object] = [{"name": "tmp", "emptyDir": {}}]
    if settings.agent_pod_ca_config_map:
        items = [{"key": settings.agent_pod_ca_key, "path": "ca.crt"}]
        volumes.append(
            {"name": "ca", "configMap": {"name": settings.agent_pod_ca_config_map, "items": items}}
        )
    return {
        "restartPolicy": "Never",
        "securityContext": {
            "runAsNonRoot": True,
            **({} if user == "cluster" else {"runAsUser": user, "runAsGroup": user}),
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": volumes,
        "imagePullSecrets": [{"name": name} for name in names_in(settings.agent_pod_image_pull_secrets)],
        "nodeSelector": settings.agent_pod_node_selector or {},
        "tolerations": [
            each.model_dump(by_alias=True, exclude_none=True) for each in settings.agent_pod_tolerations or ()
        ],
    }


def _hardened(settings: ControllerSettings) -> Object:
    mounts: list[Object] = [{"name": "tmp", "mountPath": "/tmp"}]
    if settings.agent_pod_ca_config_map:
        mounts.append({"name": "ca", "mountPath": CA_FOLDER, "readOnly": True})
    return {
        "imagePullPolicy": settings.agent_image_pull_policy,
        "volumeMounts": mounts,
        "securityContext": {
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
    }


def _agent_env(name: str, spec: Object, settings: ControllerSettings) -> list[Object]:
    if not spec.get("goal"):
        raise InvalidRun("goal is empty.")
    return _variables(
        AGENT_RUN_ID=name,
        AGENT_GOAL=spec["goal"],
        AGENT_NATS_URL=settings.agent_nats_url,
        AGENT_NATS_SUBJECT_PREFIX=settings.agent_nats_subject_prefix,
        AGENT_READ_ONLY=spec.get("readOnly") and "true",
        AGENT_PARAMS=spec.get("params") and json.dumps(spec["params"]),
        AGENT_IDENTITY_MODE=spec.get("identityMode"),
    )


def _callback_env(spec: Object) -> list[Object]:
    match spec.get("callback"):
        case {"natsSubject": subject, "natsUrl": url} if subject and url:
            return _variables(RECIPE_TRANSPORT="nats", RECIPE_NATS_URL=url, RECIPE_NATS_SUBJECT=subject)
        case {"url": url, "secretRef": secret} if url:
            key = _from_secrets([{"name": CALLBACK_KEY, "secretRef": secret}])
            return [*_variables(RECIPE_TRANSPORT="callback", RECIPE_CALLBACK_URL=url), *key]
    raise InvalidRun("callback needs url and secretRef, or natsSubject and natsUrl.")


def _variables(**values: Any) -> list[Object]:
    return [{"name": name, "value": value} for name, value in values.items() if value]


def _merged(below: Iterable[Object], above: Iterable[Object]) -> list[Object]:
    return list({variable["name"]: variable for variable in (*below, *above)}.values())


def _from_secrets(variables: Iterable[Object]) -> list[Object]:
    return [{"name": v["name"], "valueFrom": {"secretKeyRef": v["secretRef"]}} for v in variables]
