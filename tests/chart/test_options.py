"""What each of the production options renders."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from e2e.helm.release import CHART
from e2e.upgrade import release
from orchestrator.controller.probes import serve_probes
from scripts.process import free_port
from tests.chart.test_rendering import EVERYTHING, KEDA, STEP_TWO, env, pod, template, workloads

APART = "--namespace", "agents", "--set", "runs.namespace=runs,controller.enabled=true"
BACKUP = "backup.enabled=true,backup.existingClaim=backups"


def value(workload, name):
    return env(workload).get(name, {}).get("value")


@pytest.mark.parametrize(
    "options", [("--set", "keys.existingSecret=a,identity.existingSecret=b"), EVERYTHING]
)
def test_the_defaults_of_the_first_release_render_the_same(render, tmp_path, options):
    reused = shutil.copytree(CHART, tmp_path / "chart")
    shutil.copy(Path(__file__).with_name("values-0.1.0.yaml"), reused / "values.yaml")

    assert render(*options, chart=reused) == render(*options)


def test_with_a_namespace_for_runs_only_the_roles_are_there(render):
    resources = render(*APART)

    there = [body for body in resources.values() if body["metadata"]["namespace"] == "runs"]
    assert there == [body for body in resources.values() if body["kind"].startswith("Role")] != []
    for workload in workloads(resources).values():
        assert value(workload, "AGENT_NAMESPACE") == "runs"
        assert not [name for name in env(workload) if "PROTECTED" in name]
    assert value(resources["Deployment"], "AGENT_CALLBACK_URL") == "http://agent-orchestrator.agents.svc:8081"


@pytest.mark.parametrize(
    ("given", "for_agents", "for_tools"),
    [
        ("nats://nats:4222", "nats://nats.agents.svc:4222", "nats://nats.agents.svc:4222"),
        ("tls://me:pass@nats", "tls://me:pass@nats.agents.svc", "tls://nats.agents.svc"),
        ("nats://nats.other:4222", "nats://nats.other:4222", "nats://nats.other:4222"),
        ("nats://[fd00::1]:4222", "nats://[fd00::1]:4222", "nats://[fd00::1]:4222"),
    ],
)
def test_runs_get_a_broker_that_resolves_from_their_namespace(render, given, for_agents, for_tools):
    resources = render(*APART, "--set", f"nats.url={given}")

    assert value(resources["Deployment"], "AGENT_NATS_URL") == given
    assert value(resources["Deployment"], "AGENT_CALLBACK_NATS_URL") == for_tools
    assert value(resources["Deployment-controller"], "AGENT_NATS_URL") == for_agents


@pytest.mark.parametrize(
    ("choice", "given"),
    [
        ("natsSecret=pods", {"valueFrom": {"secretKeyRef": {"name": "pods", "key": "url"}}}),
        ("natsSecret=", {"valueFrom": {"secretKeyRef": {"name": "nats", "key": "url"}}}),
        ("env.AGENT_NATS_URL=nats://open.example", {"value": "nats://open.example"}),
    ],
)
def test_pod_agents_beside_the_service_get_its_nats_url_unless_they_have_their_own(render, choice, given):
    resources = render("--set", f"nats.existingSecret=nats,controller.enabled=true,controller.{choice}")

    assert env(resources["Deployment-controller"])["AGENT_NATS_URL"] == {"name": "AGENT_NATS_URL", **given}


async def test_the_controllers_probes_spare_an_image_that_is_older_than_they_are(render, tmp_path):
    [container] = pod(render(*APART)["Deployment-controller"])["containers"]
    port = free_port()

    async def ask(probe, **more):
        variables = {"PATH": str(Path(sys.executable).parent), "AGENT_CONTROLLER_HEALTH_PORT": str(port)}
        options = {"env": variables | more, "cwd": tmp_path, "capture_output": True, "text": True}
        done = await asyncio.to_thread(subprocess.run, container[probe]["exec"]["command"], **options)
        return done.returncode, done.stderr.strip()

    assert await ask("readinessProbe", PYTHONPATH=release.python_path(release.install())) == (0, "")
    assert (await ask("livenessProbe"))[0] == 1
    async with serve_probes(port, list, lambda: ["It is behind"]):
        assert await ask("livenessProbe") == (0, "")
        assert await ask("readinessProbe") == (1, "It is behind")


def test_the_network_policy_admits_the_runs(render):
    [rule] = render(*APART, "--set", "networkPolicy.enabled=true")["NetworkPolicy"]["spec"]["ingress"]

    assert {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "runs"}}} in rule["from"]


def test_runs_beside_the_release_are_denied_every_secret_and_account_that_it_uses(render):
    resources = render(*EVERYTHING)
    text = re.sub(r'"items": \[.*?\]', "", json.dumps(resources))
    used = set(re.findall(r'(?:"secretName": |"secret(?:Ref|KeyRef)?": {[^{}]*"name": )"(.*?)"', text))
    accounts = {pod(workload)["serviceAccountName"] for workload in workloads(resources).values()}
    generated = {"agent-orchestrator-keys", "agent-orchestrator-tokens"}

    assert {"database-reader", "model-keys", "mounted", "projected", "fetch-key", "log-key"} < used
    for name in ("Deployment", "Deployment-worker", "Deployment-controller"):
        protected = value(resources[name], "AGENT_PROTECTED_SECRETS").split(",")
        assert set(protected) == used | generated | {"pull", "payroll"}
        assert set(value(resources[name], "AGENT_PROTECTED_SERVICE_ACCOUNTS").split(",")) == accounts
    sharing = render("--set", "model.existingSecret=model,runs.sharedSecrets={model}")["Deployment"]
    assert set(value(sharing, "AGENT_PROTECTED_SECRETS").split(",")) == generated


def test_every_key_of_an_existing_secret_can_have_another_name(render, tmp_path):
    def rename(schema):
        fields = schema.get("properties", {})
        if "existingSecret" in fields:
            assert "existingSecretKey" in fields
        nested = {name: found for name, field in fields.items() if (found := rename(field))}
        return nested | {name: "MINE" for name in fields if fields[name].get("$ref") == "#/definitions/key"}

    renamed = tmp_path / "values.yaml"
    renamed.write_text(yaml.safe_dump(rename(json.loads((CHART / "values.schema.json").read_text()))))

    resources = render(*EVERYTHING, "--values", renamed, "--set", "secretEnv=null")

    variables = [each for workload in workloads(resources).values() for each in env(workload).values()]
    assert {each["valueFrom"]["secretKeyRef"]["key"] for each in variables if "valueFrom" in each} == {"MINE"}
    assert {each["key"] for each in resources["TriggerAuthentication-worker"]["spec"]["secretTargetRef"]} == {
        "MINE"
    }
    generated = env(render("--values", renamed, "--set", "backup=null")["Deployment"]).values()
    assert {each["valueFrom"]["secretKeyRef"]["key"] for each in generated if "valueFrom" in each} == {
        "encryptionKey",
        "identities",
    }


def test_a_components_own_values_take_the_place_of_the_releases(render):
    api, controller, worker, backup = map(pod, workloads(render(*EVERYTHING)).values())

    assert worker["nodeSelector"] == {"pool": "workers"}
    assert api["nodeSelector"] == controller["nodeSelector"] == {"kubernetes.io/os": "linux"}
    assert api["tolerations"] == backup["tolerations"] and "tolerations" not in controller
    for spec, component, key in ((api, "api", "zone"), (worker, "worker", "hostname")):
        [spread] = spec["topologySpreadConstraints"]
        assert spread["topologyKey"].endswith(key)
        assert spread["labelSelector"]["matchLabels"]["app.kubernetes.io/component"] == component
    names = [
        [each["name"] for each in (*spec.get("initContainers", ()), *spec["containers"])]
        for spec in (api, worker, controller, backup)
    ]
    assert names == [
        ["fetch", "api", "proxy"],
        ["fetch", "worker", "proxy"],
        ["controller", "logs"],
        ["backup"],
    ]
    has_keys = ["envFrom" in spec["containers"][0] for spec in (api, worker, controller, backup)]
    assert has_keys == [True, True, False, False]


def test_min_available_takes_the_place_of_max_unavailable(render):
    resources = render("--set", f"{STEP_TWO},temporal-engine.podDisruptionBudget.minAvailable=0")

    api, worker = (resources[f"PodDisruptionBudget{part}"]["spec"] for part in ("", "-worker"))
    assert api["maxUnavailable"] == 1 and "minAvailable" not in api
    assert worker["minAvailable"] == 0 and "maxUnavailable" not in worker


def test_no_pod_or_job_has_a_fixed_user_where_the_cluster_assigns_one(render):
    resources = render("--set", f"{STEP_TWO},{BACKUP},controller.enabled=true,clusterAssignsUser=true")

    assert not re.search(r'runAsUser|runAsGroup|fsGroup"', json.dumps(resources))
    assert all(pod(workload)["securityContext"]["runAsNonRoot"] for workload in workloads(resources).values())
    assert value(resources["Deployment-controller"], "AGENT_POD_USER") == "cluster"
    assert value(render(*EVERYTHING)["Deployment-controller"], "AGENT_POD_USER") == "1000680000"


def test_the_private_ca_is_mounted_where_the_setting_points_in_every_pod(render):
    for workload in workloads(render(*EVERYTHING)).values():
        file, spec = Path(value(workload, "AGENT_CA_FILE")), pod(workload)

        mounts = {mount["mountPath"]: mount["name"] for mount in spec["containers"][0]["volumeMounts"]}
        [volume] = [each for each in spec["volumes"] if each["name"] == mounts[str(file.parent)]]

        assert volume["secret"] == {
            "secretName": "authority",
            "items": [{"key": "team.pem", "path": file.name}],
        }


def test_keda_watches_the_workers_queue_from_its_own_namespace(render):
    resources = render(
        "--namespace", "agents", "--set", f"{KEDA},temporal-engine.temporal.address=temporal:7233"
    )

    worker, scaled = resources["Deployment-worker"], resources["ScaledObject-worker"]["spec"]
    assert scaled["scaleTargetRef"]["name"] == worker["metadata"]["name"] and "replicas" not in worker["spec"]
    assert scaled["triggers"] == [
        {
            "type": "temporal",
            "metadata": {
                "endpoint": "temporal.agents.svc:7233",
                "namespace": value(worker, "TEMPORAL_NAMESPACE"),
                "taskQueue": value(worker, "TASK_QUEUE"),
                "queueTypes": "workflow,activity",
                "targetQueueSize": "5",
            },
        }
    ]
    assert not [name for name in resources if name.startswith(("Horizontal", "Trigger"))]


def test_keda_has_the_workers_credentials(render):
    resources = render(*EVERYTHING, "--set", "temporal-engine.temporal.address=temporal:7233")

    [trigger] = resources["ScaledObject-worker"]["spec"]["triggers"]
    login = resources["TriggerAuthentication-worker"]
    assert trigger["authenticationRef"]["name"] == login["metadata"]["name"]
    assert trigger["metadata"]["tlsServerName"] == "temporal"
    assert {each["parameter"]: (each["name"], each["key"]) for each in login["spec"]["secretTargetRef"]} == {
        "apiKey": ("temporal", "apiKey"),
        "cert": ("temporal-client", "tls.crt"),
        "key": ("temporal-client", "tls.key"),
        "ca": ("temporal-client", "ca.crt"),
    }


def test_sqlites_backup_goes_to_the_apis_node_and_pauses_for_maintenance(render):
    resources = render("--set", f"{BACKUP},api.tolerations[0].key=api,api.nodeSelector.pool=api")

    api, backup = resources["Deployment"], resources["CronJob-backup"]
    [term] = pod(backup)["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert term["topologyKey"] == "kubernetes.io/hostname"
    assert term["labelSelector"]["matchLabels"].items() <= template(api)["metadata"]["labels"].items()
    assert all(pod(backup)[field] == pod(api)[field] for field in ("tolerations", "nodeSelector"))
    assert not backup["spec"]["suspend"]
    assert render("--set", f"{BACKUP},maintenance=true")["CronJob-backup"]["spec"]["suspend"]
