"""The catalog from a real API server, and the CRDs that hold it."""

import asyncio
import contextlib
import logging

import pytest
from pydantic import BaseModel

from e2e.harness.cluster import documented_roles, our_crds
from orchestrator.catalog.cluster import SAFEGUARDS, open_cluster_catalog, watched_kinds
from orchestrator.catalog.entries import Resource
from orchestrator.catalog.manifests import manifest_kinds
from orchestrator.cluster import api
from orchestrator.errors import SetupError
from orchestrator.runners.table import RUNNERS
from tests.cluster.samples import settings_for, until

CONTAINER = {"description": "Does it.", "allowedRoles": ["customer"], "image": "tool:1"}
SECRET_ENV = [{"name": "KEY", "secretRef": {"name": "keys", "key": "key"}}]
POD = {
    **CONTAINER,
    "input": "An order",
    "output": "Its state",
    "tier": "standard",
    "serviceAccountName": "default",
    "env": [{"name": "MODE", "value": "safe"}],
    "secretEnv": SECRET_ENV,
    "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "1", "memory": "1Gi"}},
    "identityProviders": ["github"],
}
SEED = {"name": "seed", "image": "seed", "command": ["sh"], "secretEnv": SECRET_ENV}
UNSUPPORTED = {"allowedIdentities", "allowedPrincipals", "defaultIdentity", "runtimeClassName"}
FULL = {
    ("Tool", "undo"): CONTAINER,
    ("Tool", "refund"): {
        **POD,
        "args": ["--json"],
        "timeoutSeconds": 30,
        "parameters": {"type": "object", "properties": {"amount": {"type": "number", "default": None}}},
        "approval": "always",
        "approvalWhen": {"properties": {"amount": {"minimum": 50}}},
        "approverRoles": ["manager"],
        "compensatedBy": "undo",
        "onFailure": "compensate",
        "idempotent": True,
        "returnDirect": True,
    },
    ("Tool", "wrapper"): {"description": "Wraps.", "allowedRoles": ["customer"], "agentRef": "fixer"},
    ("Agent", "fixer"): {
        **POD,
        "initContainers": [{**SEED, "resources": POD["resources"]}],
        "returnDirect": True,
        "orchestratorPrompt": "Delegate fixes.",
        "agentPrompt": "Fix it.",
        "maxIterations": 5,
        "toolRefs": ["refund"],
        "skillRefs": ["refunds"],
        "approvalDefault": "auto",
        "approvalTimeoutSeconds": 900,
        "observability": {"capture": "content"},
    },
    ("Agent", "writer"): {
        "description": "Writes.",
        "allowedRoles": ["customer"],
        "agentPrompt": "Write.",
        "modelRef": "large",
    },
    ("Agent", "travel"): {
        "description": "Books.",
        "allowedRoles": ["customer"],
        "identityProviders": ["github"],
        "timeoutSeconds": 60,
        "a2a": {"url": "http://127.0.0.1:9", "headers": {"Authorization": "Bearer ${GITHUB_TOKEN}"}},
    },
    ("Model", "large"): {
        "provider": "anthropic",
        "model": "claude",
        "baseUrl": "http://127.0.0.1:9",
        "apiKey": "${MODEL_KEY}",
        "options": {"thinking": {"type": "enabled", "budget_tokens": 1024}, "temperature": 0.5},
        "contextTokens": 200000,
        "fallbacks": ["small"],
        "price": {"input": 3, "output": 15, "cachedInput": 0.3, "cacheWrite": 3.75},
    },
    ("Model", "small"): {"provider": "openai-compatible", "description": "Cheap.", "toolCalling": "json"},
    ("Skill", "refunds"): {"description": "Refunds.", "markdown": "Be kind.", "allowCallerTools": False},
    ("IntegrationRoute", "labelled"): {
        "match": {"source": "github", "event": "issues", "action": "labeled", "labelName": "fix"},
        "agentRef": "fixer",
        "promptTemplate": "Fix {{title}}",
    },
    ("Schedule", "mornings"): {
        "cron": "0 9 * * 1-5",
        "timeZone": "Europe/Paris",
        "request": "Book today's trips.",
        "sessionId": "trips",
        "agentRef": "travel",
        "runAs": {"subject": "travel-desk", "roles": ["customer"]},
    },
}


@contextlib.asynccontextmanager
async def watched(settings):
    async with open_cluster_catalog(settings, RUNNERS) as source:
        watching = asyncio.create_task(source.watch())
        try:
            yield source
        finally:
            watching.cancel()
            await asyncio.wait([watching])


def spec_schemas() -> dict[str, dict]:
    schemas = {crd["spec"]["names"]["kind"]: crd["spec"]["versions"][0]["schema"] for crd in our_crds()}
    return {kind: schema["openAPIV3Schema"]["properties"]["spec"] for kind, schema in schemas.items()}


def declared(schema: dict, prefix: str = "") -> set[str]:
    properties = schema.get("items", schema).get("properties", {})
    return {
        path
        for key, inner in properties.items()
        for path in (prefix + key, *declared(inner, f"{prefix}{key}."))
    }


def modelled(annotation, prefix: str = "") -> set[str]:
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return {path for inner in getattr(annotation, "__args__", ()) for path in modelled(inner, prefix)}
    annotation.model_rebuild()
    ours = Resource.model_fields if issubclass(annotation, Resource) else ()
    fields = {
        info.alias: info.annotation for name, info in annotation.model_fields.items() if name not in ours
    }
    return {
        path for key, inner in fields.items() for path in (prefix + key, *modelled(inner, f"{prefix}{key}."))
    }


@pytest.mark.parametrize("kind", manifest_kinds(RUNNERS))
def test_a_crd_declares_the_fields_of_its_model_that_a_cluster_may_set(kind):
    models = [model for model in (manifest_kinds(RUNNERS)[kind], *RUNNERS) if model.kind == kind]
    models = [model for model in models if model.from_cluster]
    fields = set().union(*map(modelled, models))
    assert declared(spec_schemas()[kind]) - UNSUPPORTED == fields - {"command", "factory"}
    assert set(SAFEGUARDS.get(kind, ())) <= fields


def test_each_watched_kind_has_a_crd():
    assert spec_schemas().keys() == {*watched_kinds(RUNNERS), "ToolRun", "AgentRun"}


def test_the_documented_role_covers_each_watched_kind():
    assert set(documented_roles()[0]["rules"][0]["resources"]) == {
        f"{kind.lower()}s" for kind in watched_kinds(RUNNERS)
    }


async def test_manifests_with_every_field_load_without_complaint(namespace, caplog):
    for (kind, name), spec in FULL.items():
        assert namespace.add(kind, name, **spec)["spec"] == spec

    async with open_cluster_catalog(settings_for(namespace), RUNNERS) as source:
        assert set(source.current.entries) == {
            name for kind, name in FULL if kind in ("Tool", "Agent", "Skill")
        }
        assert source.current.entries["travel"].launcher == "a2a"
        assert source.current.entries["refund"].approver_roles == ("manager",)
        assert source.current.models["large"].price.cached_input == 0.3
        assert [route.name for route in source.current.routes] == ["labelled"]
        assert [schedule.run_as.subject for schedule in source.current.schedules] == ["travel-desk"]
    assert caplog.messages == []


async def test_a_tool_set_loads_with_its_document_inline_and_reads_no_file(namespace, caplog, tmp_path):
    (tmp_path / "pet.json").write_text("{}")
    from_a_file = {
        "requestBody": {"content": {"application/json": {"schema": {"$ref": f"{tmp_path}/pet.json"}}}}
    }
    document = {
        "openapi": "3.1.0",
        "paths": {"/pets/{id}": {"get": {"operationId": "get"}, "put": from_a_file}},
    }
    terms = {"url": "http://127.0.0.1", "allowedRoles": ["customer"]}
    namespace.add("ToolSet", "pets", openapi=document, tools=[{"name": "get", "approval": "always"}], **terms)

    async with open_cluster_catalog(settings_for(namespace), RUNNERS) as source:
        [tool] = source.current.entries.values()

    assert (tool.name, tool.approval, tool.parameters["required"]) == ("pets__get", "always", ["id"])
    assert "is a file, and a cluster has none" in caplog.text


async def test_what_is_unsupported_or_wrong_is_named_once_and_left_out(namespace, caplog):
    unfit = {
        ("Tool", "only-some", "allowedPrincipals"): {**CONTAINER, "allowedPrincipals": ["customer-1"]},
        ("Tool", "misspelt", 'Did you mean "approval"'): {**CONTAINER, "aproval": "always"},
        ("Tool", "local", "refused from a cluster"): {"description": "Runs.", "command": ["true"]},
        ("Agent", "modes", "identity modes"): {**CONTAINER, "allowedIdentities": ["agent"]},
        ("LocalTool", "sidecar", "unsupported"): {"description": "Runs.", "runtime": "node", "package": "x"},
    }
    for (kind, name, _), spec in unfit.items():
        namespace.add(kind, name, **spec)

    async with watched(settings_for(namespace)) as source:
        namespace.add("Tool", "good", **CONTAINER)
        await until(lambda: source.current.entries)
        assert list(source.current.entries) == ["good"]
    for kind, name, cause in unfit:
        assert sum(f'{kind} "{name}"' in line and cause in line for line in caplog.messages) == 1


@pytest.mark.parametrize("fault", [None, "gone", "gone in stream", "silence", "unavailable"])
async def test_changes_arrive_whatever_becomes_of_the_watch(namespace, proxy, fault):
    for name in ("edited", "deleted"):
        namespace.add("Tool", name, **CONTAINER)
    async with watched(settings_for(namespace, proxy, agent_cluster_watch_seconds=1)) as source:
        if fault:
            proxy.spoil(fault, "watch", "tools")
            await until(lambda: proxy.spoiled("tools"))
        namespace.patch("tools", "edited", {"spec": {"approval": "always"}})
        namespace.delete("tools", "deleted")
        namespace.add("Tool", "added", **CONTAINER)

        await until(lambda: set(source.current.entries) == {"edited", "added"})
        assert source.current.entries["edited"].approval == "always"


async def test_the_last_catalog_serves_through_an_outage(namespace, proxy):
    namespace.add("Tool", "before", **CONTAINER)
    async with watched(settings_for(namespace, proxy)) as source:
        proxy.spoil("unavailable", "")
        await until(lambda: any(call.verb == "GET" for call in proxy.spoiled("tools")))
        namespace.add("Tool", "during", **CONTAINER)
        assert list(source.current.entries) == ["before"]

        proxy.mend()
        await until(lambda: "during" in source.current.entries)


async def test_a_list_longer_than_a_page_is_read_whole(namespace, monkeypatch):
    monkeypatch.setattr(api, "PAGE", 2)
    for number in range(5):
        namespace.add("Tool", f"tool-{number}", **CONTAINER)
    async with open_cluster_catalog(settings_for(namespace), RUNNERS) as source:
        assert len(source.current.entries) == 5


async def test_crds_that_drop_a_restriction_are_reported_at_start(old_namespace, caplog):
    manifest = {"kind": "Tool", "metadata": {"name": "refund"}, "spec": {**CONTAINER, "approval": "always"}}
    assert "approval" not in old_namespace.create(manifest, fieldValidation="Ignore")["spec"]

    async with open_cluster_catalog(settings_for(old_namespace), RUNNERS) as source:
        assert list(source.current.entries) == ["refund"]
    warnings = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
    assert [warning.partition(", so these")[0] for warning in warnings] == [
        "The installed Tool CRD drops spec.approval, spec.approverRoles, spec.identityProviders",
        "The installed Agent CRD drops spec.approvalDefault, spec.identityProviders",
        "The installed Skill CRD drops spec.allowCallerTools",
    ]


async def test_a_catalog_that_may_not_be_read_stops_the_start(namespace):
    with pytest.raises(SetupError, match=r"Cannot list tools .* Grant the Role"):
        async with open_cluster_catalog(settings_for(namespace, account="default"), RUNNERS):
            pass
