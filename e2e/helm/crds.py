"""Stand-ins for other projects' CRDs. Each declares only some of the real fields, and so refuses the rest."""

from e2e.harness.cluster import Cluster, checked
from e2e.harness.waiting import eventually

TEXT = {"type": "string", "minLength": 1}
TEXTS = {"type": "object", "additionalProperties": {"type": "string"}}


def integer(minimum: int) -> dict:
    return {"type": "integer", "format": "int32", "minimum": minimum}


def record(*required: str, **fields: dict) -> dict:
    return {"type": "object", "required": required, "properties": fields}


def list_of(item: dict) -> dict:
    return {"type": "array", "items": item}


def crd(api_version: str, kind: str, spec: dict) -> dict:
    (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": record("spec", spec=spec)}
    return {
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def install(cluster: Cluster, crds: list[dict]) -> None:
    for each in crds:
        checked(cluster.http.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json=each))
    for spec in (each["spec"] for each in crds):
        path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}"
        eventually(lambda p=path, s=spec: s["names"]["plural"] in cluster.http.get(p).text, "the CRD")


_DURATION = {"type": "string", "pattern": "^([0-9]+(ms|s|m|h|d))+$"}
_RULE = record("expr", alert=TEXT, expr=TEXT, labels=TEXTS, annotations=TEXTS, **{"for": _DURATION})
PROMETHEUS = [
    crd(
        "monitoring.coreos.com/v1",
        "ServiceMonitor",
        record(
            "selector",
            "endpoints",
            selector=record(matchLabels=TEXTS),
            endpoints=list_of(record(port=TEXT, path=TEXT, interval=_DURATION)),
        ),
    ),
    crd(
        "monitoring.coreos.com/v1",
        "PrometheusRule",
        record(groups=list_of(record("name", name=TEXT, rules=list_of(_RULE)))),
    ),
]
