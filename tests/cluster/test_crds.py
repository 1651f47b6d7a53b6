"""Our CRDs hold all that agent-controller's controller reads and writes, and nothing that it cannot read."""

import copy
import math

import pytest
import yaml

from e2e.harness.cluster import checked, our_crds
from e2e.replacing.go_controller import ANY_KEY, INT32, INT64, TIME, TYPES, Undecodable, decode
from orchestrator.catalog.cluster import open_cluster_catalog
from orchestrator.cli.doctor.cluster import check_cluster
from orchestrator.runners.remote.cluster.backend import open_cluster_backend
from orchestrator.runners.table import RUNNERS
from orchestrator.settings.base import LONGEST_SECONDS, only_variables
from orchestrator.settings.core import CoreSettings
from scripts.servers import ROOT
from tests.cluster.samples import AGENT, BY_NATS, controlling, launch_of, reaches, settings_for, until

RIGHT = {str: "Running", bool: True, INT32: 2**31 - 1, INT64: 7, TIME: "2026-07-24T09:00:00Z"}
WRONG = {
    str: [1],
    bool: ["true"],
    INT32: [2**31, 1.5, "1"],
    INT64: [2**63, "1"],
    TIME: ["today", "2026-07-24t09:00:00z", "2026-07-24T09:00:00+99:00", "2026-02-31T09:00:00Z"],
}


def filled(shape):
    if isinstance(shape, dict):
        return {key.replace(ANY_KEY, "cpu"): filled(inner) for key, inner in shape.items()}
    return [filled(shape[0])] if isinstance(shape, list) else RIGHT[shape]


def spoilt(shape):
    """Each value that is `filled`, but for one part of another type."""
    if isinstance(shape, dict):
        yield "text"
        for key, inner in shape.items():
            yield from (filled(shape) | {key.replace(ANY_KEY, "cpu"): wrong} for wrong in spoilt(inner))
    elif isinstance(shape, list):
        yield "text"
        yield from ([wrong] for wrong in spoilt(shape[0]))
    else:
        yield from WRONG[shape]


@pytest.mark.parametrize("kind", TYPES)
def test_a_crd_keeps_every_field_of_the_go_type_and_accepts_no_other_type(namespace, kind):
    whole, plural = filled(TYPES[kind]), f"{kind.lower()}s"
    namespace.add(kind, "full", **whole["spec"])
    stored = namespace.set_status(plural, "full", **whole["status"])
    assert {part: stored[part] for part in whole} == whole

    for part, path in (("spec", "full"), ("status", "full/status")):
        for wrong in spoilt(TYPES[kind][part]):
            with pytest.raises(Undecodable):
                decode(wrong, TYPES[kind][part])
            answer = namespace.cluster.http.put(namespace.path(plural, path), json=stored | {part: wrong})
            assert answer.status_code in (400, 422), wrong


def test_env_cannot_name_a_secret_past_the_check_of_secret_env(namespace):
    env = [{"name": "URL", "valueFrom": {"secretKeyRef": {"name": "database", "key": "url"}}}]
    inits = [{"name": "seed", "image": "seed", "env": env}]
    for kind, more in (("Tool", {}), ("Agent", {"initContainers": inits})):
        spec = {"description": "Reads.", "image": "reader", "env": env, **more}
        body = {"apiVersion": f"{namespace.group}/v1alpha1", "kind": kind, "metadata": {"name": "reader"}}
        answer = namespace.cluster.http.post(namespace.path(f"{kind.lower()}s"), json=body | {"spec": spec})
        assert "valueFrom" not in str(checked(answer)["spec"])


def test_the_shapes_of_its_production_catalog_are_stored_whole(namespace):
    catalog = yaml.safe_load((ROOT / "tests/catalog/existing_platform.yaml").read_text())
    for item in catalog["items"]:
        stored = namespace.add(item["kind"], item["metadata"]["name"], **item["spec"])
        given = {key: value for key, value in item["spec"].items() if value is not None}
        assert stored["spec"] == given and decode(stored, TYPES[item["kind"]])["spec"]


async def test_the_runs_that_we_create_and_the_statuses_that_we_write_decode(namespace):
    namespace.add("Agent", "fixer", description="Fixes.", image="fixer")
    longest = {"timeout_seconds": math.ceil(LONGEST_SECONDS), "secret_env": {"TOKEN": "t"}}
    missing, agent = launch_of(**longest), launch_of(AGENT, callback=BY_NATS, **longest)
    async with controlling(namespace), open_cluster_backend(settings_for(namespace)) as backend:
        for launch in (missing, agent):
            await backend.create(launch)
        await reaches(namespace, "Failed", name=missing.run_id)
        await until(lambda: namespace.get("agentruns", agent.run_id).get("status", {}).get("jobName"))

    for kind in ("ToolRun", "AgentRun"):
        [run] = namespace.list(f"{kind.lower()}s")
        assert decode(run, TYPES[kind])["status"] == run["status"]


async def test_a_number_that_an_earlier_crd_stored_still_loads_and_doctor_names_it(cluster):
    group = "core.earlier.example"
    crds = [crd for crd in our_crds(group) if crd["spec"]["names"]["kind"] in TYPES]
    [today] = [crd for crd in crds if crd["spec"]["names"]["kind"] == "Tool"]
    earlier = copy.deepcopy(today)
    spec = earlier["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    spec["resources"]["properties"]["limits"]["additionalProperties"] = {"x-kubernetes-int-or-string": True}
    cluster.install([earlier if crd is today else crd for crd in crds])
    namespace = cluster.namespace(group)
    tool = {"description": "Looks up.", "image": "lookup", "resources": {"limits": {"cpu": 1}}}
    namespace.add("Tool", "lookup", **tool)

    path = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/tools.{group}"
    checked(cluster.http.put(path, json=today | {"metadata": checked(cluster.http.get(path))["metadata"]}))
    again = {"apiVersion": f"{group}/v1alpha1", "kind": "Tool", "metadata": {"name": "again"}, "spec": tool}
    tools = namespace.path("tools")
    await until(lambda: cluster.http.post(tools, json=again, params={"dryRun": "All"}).status_code == 422)

    async with open_cluster_catalog(settings_for(namespace), RUNNERS) as source:
        assert source.current.entries["lookup"].resources.limits == {"cpu": "1"}
    with only_variables(namespace.environment()):
        core = CoreSettings.model_construct(agent_launcher="kubernetes")
        assert any(['"lookup" has a number' in finding.text async for finding in check_cluster(core)])
