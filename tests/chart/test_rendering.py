"""What `helm template` gives, and what it refuses."""

import base64
import json
import re
import tomllib
from pathlib import Path

import pytest
import yaml

from e2e.harness.cluster import documented_roles
from e2e.helm.release import CHART
from scripts.servers import ROOT

EVERYTHING = "--values", Path(__file__).with_name("everything.yaml")
POSTGRES = "database.existingSecret=database"
ADDRESS = "temporal-engine.temporal.address=temporal.example:7233"
STEP_ONE = f"{POSTGRES},{ADDRESS},temporal-engine.enabled=true"
STEP_TWO = f"{STEP_ONE},config.agentEngine=temporal"
KEDA = f"{STEP_TWO},temporal-engine.keda.enabled=true"


def template(workload):
    """That of a Deployment or a CronJob."""
    return workload["spec"].get("jobTemplate", workload)["spec"]["template"]


def pod(workload):
    return template(workload)["spec"]


def env(workload):
    return {variable["name"]: variable for variable in pod(workload)["containers"][0]["env"] or ()}


def workloads(resources):
    return {name: body for name, body in resources.items() if body["kind"] in ("Deployment", "CronJob")}


def test_the_chart_passes_lint_and_has_the_packages_version(helm):
    for options in ((), EVERYTHING):
        result = helm("lint", "--strict", CHART, *options)
        assert result.returncode == 0, result.stdout
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_the_default_is_one_langgraph_replica_with_sqlite_on_a_volume(render):
    resources = render()

    assert [name for name in resources if name.startswith("Deployment")] == ["Deployment"]
    api, claim = resources["Deployment"], resources["PersistentVolumeClaim-data"]
    assert (api["spec"]["replicas"], api["spec"]["strategy"]) == (1, {"type": "Recreate"})
    assert env(api)["AGENT_ENGINE"]["value"] == "langgraph"
    assert not [name for name in env(api) if name.startswith(("TEMPORAL_", "AGENT_DATABASE"))]
    assert {"name": "data", "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}} in pod(api)[
        "volumes"
    ]
    assert resources["Secret-keys"]["immutable"]


def test_step_one_only_adds_workers_and_step_two_only_changes_the_engine(render):
    before, one, two = (render("--set", values) for values in (f"{POSTGRES},{ADDRESS}", STEP_ONE, STEP_TWO))

    assert one.keys() - before.keys() == {"Deployment-worker", "Service-worker", "PodDisruptionBudget-worker"}
    assert one["Deployment"] == before["Deployment"]
    assert two.keys() == one.keys()
    old, new = env(one["Deployment"]), env(two["Deployment"])
    changed = {name: variable["value"] for name, variable in new.items() if variable != old.get(name)}
    assert changed == {"AGENT_ENGINE": "temporal", "AGENT_EMBEDDED_WORKER": "false"}


@pytest.mark.parametrize(
    ("values", "remedy"),
    [
        (f"{POSTGRES},{ADDRESS},config.agentEngine=temporal", "Set temporal-engine.enabled=true"),
        (f"{POSTGRES},temporal-engine.enabled=true", "Set temporal-engine.temporal.address"),
        (f"{ADDRESS},temporal-engine.enabled=true", "Set database.existingSecret"),
        ("replicaCount=2", "Set database.existingSecret"),
        ("autoscaling.enabled=true", "Set database.existingSecret"),
        (f"{STEP_TWO},temporal-engine.replicaCount=0", "Set temporal-engine.replicaCount"),
        (f"{POSTGRES},maintenance=true", "Set maintenance=false"),
        (f"{POSTGRES},autoscaling.enabled=true,autoscaling.maxReplicas=1", "Set autoscaling.maxReplicas"),
        (f"{POSTGRES},autoscaling.enabled=true,resources=null", "Set resources.requests.cpu"),
        ("catalog.source=configMap", "Set catalog.configMap"),
        ("catalog.folder=/tools", "Set catalog.source=folder"),
        ("nats.url=nats://nats.example,nats.existingSecret=nats", "not both"),
        (
            "nats.existingSecret=nats,controller.enabled=true,runs.namespace=runs",
            "set controller.natsSecret=nats",
        ),
        ("ingress.enabled=true", "Set ingress.host"),
        ("identity.oidc.issuer=https://login.example", "Set identity.oidc.audience"),
        ("identity.oidc.audience=agents", "Set identity.oidc.issuer"),
        ("tracing.content=true", "Set tracing.endpoint"),
        ("env.AGENT_ENGINE=temporal", "Set config.agentEngine"),
        ("env.AGENT_NAMESPACE=elsewhere", "Set runs.namespace"),
        ("controller.env.AGENT_NAMESPACE=elsewhere", "Set runs.namespace"),
        ("runs.namespace=runs,runs.sharedSecrets={model}", "copy those Secrets"),
        ("runs.namespace=a.b", "runs/namespace"),
        (f"{KEDA},temporal-engine.autoscaling.enabled=true", "not both"),
        (f"{KEDA},temporal-engine.keda.minReplicas=11", "Set temporal-engine.keda.maxReplicas"),
        (f"{KEDA},temporal-engine.temporal.tls=true", "KEDA uses TLS only with"),
        (f"{KEDA},env.TASK_QUEUE=mine", "Set temporal-engine.taskQueue"),
        ("backup.enabled=true", "Set backup.existingClaim"),
        ("backup.enabled=true,backup.existingClaim=agent-orchestrator-data", "another claim"),
        ("backup.existingSecret=reader", "Set database.existingSecret"),
        ("backup.extraContainers[0].name=proxy", "'extraContainers'"),
        ("gateway.linkUrl=https://gateway.example", "Set gateway.existingSecret"),
        ("gateway.existingSecret=gateway", "Set gateway.linkUrl"),
        ("privateCa.configMap=a,privateCa.secret=b", "not both"),
        ("api.nodeselector.pool=a", "'nodeselector'"),
        ("controller.jobUser=0", "jobUser"),
        (
            "secretEnv.AGENT_DATABASE_URL.name=a,secretEnv.AGENT_DATABASE_URL.key=b",
            "Set database.existingSecret",
        ),
        ("config.agentEngine=temporl", "'langgraph', 'temporal'"),
        ("config.agentengine=temporal", "agentengine"),
        ("temporal-engine.enable=true", "'enable'"),
        ("temporal-engine.temporal.address=http://temporal.example", "temporal/address"),
        ("database.url=postgresql://database.example/agents", "'url'"),
        ("replicaCount=-1", "replicaCount"),
    ],
)
def test_values_that_cannot_work_are_refused_by_name(helm, values, remedy):
    result = helm("template", "agent-orchestrator", CHART, "--set", values)

    assert result.returncode != 0
    assert remedy in result.stderr


@pytest.mark.parametrize(
    ("values", "by_http"),
    [
        ("nats.url=", True),
        ("nats.url=nats://nats.example", False),
        ("nats.existingSecret=nats", True),
        ("nats.url=nats://nats.example,nats.credentialsSecrets={nats-user}", True),
        ("nats.existingSecret=nats,env.AGENT_CALLBACK_NATS_URL=nats://jobs.example", False),
    ],
)
def test_jobs_report_by_http_unless_they_can_use_the_broker(render, values, by_http):
    assert ("AGENT_CALLBACK_URL" in env(render("--set", values)["Deployment"])) == by_http


def test_a_token_without_roles_is_generated_for_open_webui(render):
    data = {key: base64.b64decode(value).decode() for key, value in render()["Secret-tokens"]["data"].items()}

    assert json.loads(data["identities"])[data["openwebui"]] == {"subject": "openwebui", "roles": []}


def test_the_roles_are_the_documented_ones(render):
    group = "core.aktis.ai"
    resources = render("--set", f"controller.enabled=true,config.apiGroup={group}")

    documented = {role["metadata"]["name"]: role["rules"] for role in documented_roles(group)}

    assert resources["Role"]["rules"] == documented["orchestrator"]
    assert resources["Role-controller"]["rules"] == documented["controller"]
    assert not [name for name in resources if name.startswith("Cluster")]


def test_a_release_gets_only_the_permissions_that_its_values_need(render):
    reader = render("--set", "config.launcher=process")
    local = render("--set", "config.launcher=process,catalog.source=example")

    assert {verb for rule in reader["Role"]["rules"] for verb in rule["verbs"]} == {"list", "watch"}
    assert "Role" not in local and "RoleBinding" not in local
    assert pod(local["Deployment"])["automountServiceAccountToken"] is False


def test_every_pod_is_non_root_and_read_only_and_no_credential_is_rendered(render):
    resources = render(*EVERYTHING)

    assert len(workloads(resources)) == 4
    for spec in map(pod, workloads(resources).values()):
        assert spec["securityContext"]["runAsNonRoot"] and spec["enableServiceLinks"] is False
        for container in (*spec["containers"], *spec.get("initContainers", ())):
            assert container["securityContext"]["readOnlyRootFilesystem"]
    holders = [name for name in resources if name.startswith(("Secret", "ConfigMap", "Persistent"))]
    assert holders == ["ConfigMap-monitoring"]  # the dashboard
    assert "replicas" not in resources["Deployment"]["spec"], "It is the autoscaler's."


def test_the_grace_period_outlasts_the_drain(render):
    resources = render("--set", f"{STEP_TWO},config.lameDuckSeconds=20,config.drainSeconds=300")

    assert pod(resources["Deployment"])["terminationGracePeriodSeconds"] > 20 + 300
    assert pod(resources["Deployment-worker"])["terminationGracePeriodSeconds"] > 300


def test_each_selector_finds_its_own_pods_alone(render):
    resources = render(*EVERYTHING, "--set-string", r"podLabels.app\.kubernetes\.io/component=mine")
    labels = {
        name.removeprefix(body["kind"]): template(body)["metadata"]["labels"]
        for name, body in workloads(resources).items()
    }

    for name, body in resources.items():
        if body["kind"] in ("Deployment", "Service", "PodDisruptionBudget", "NetworkPolicy"):
            selector = body["spec"].get("selector") or body["spec"]["podSelector"]
            wanted = selector.get("matchLabels", selector).items()
            assert [part for part in labels if wanted <= labels[part].items()] == [
                name.removeprefix(body["kind"])
            ]
    monitored = resources["ServiceMonitor"]["spec"]["selector"]["matchLabels"].items()
    assert all(
        monitored <= resources[name]["metadata"]["labels"].items() for name in ("Service", "Service-worker")
    )


def test_a_network_policy_with_no_peers_admits_nobody_from_outside(render):
    resources = render("--set", f"{STEP_ONE},networkPolicy.enabled=true")

    assert [rule["from"] for rule in resources["NetworkPolicy"]["spec"]["ingress"]] == [[{"podSelector": {}}]]
    assert "ingress" not in resources["NetworkPolicy-worker"]["spec"]


def test_the_longest_release_name_gives_valid_and_distinct_names(render):
    resources = render(*EVERYTHING, release="a.b" + "c" * 50)

    assert len(resources) == len(render(*EVERYTHING))
    for body in resources.values():
        assert re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", body["metadata"]["name"])
        assert body["kind"] != "CronJob" or len(body["metadata"]["name"]) <= 52


def test_the_guides_commands_name_values_that_exist():
    guide = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("operations", "chart", "backups"))
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    paths = set(re.findall(r"--set ([\w.-]+)=", guide))

    assert {"temporal-engine.enabled", "config.agentEngine"} <= paths
    for path in paths:
        node = values
        for key in path.split("."):
            assert key in node or node == {}, path
            node = node.get(key, {})
