"""The controller's settings for Jobs' pods, as a real API server judges them, and its probes."""

import asyncio
import json
import socket

import httpx
import pytest

from e2e.harness.waiting import eventually
from orchestrator.controller import service
from orchestrator.errors import SetupError
from orchestrator.settings.base import only_variables
from orchestrator.settings.cluster import ControllerSettings
from scripts.process import free_port
from tests.cluster.samples import BY_NATS, controlling, settings_for, until

SMALL, LARGE = ({"requests": {"cpu": cpu, "memory": "64Mi"}} for cpu in ("50m", "2"))
TOLERATION = {"key": "agents", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}


async def pod_of(namespace, name="fixer", **settings):
    inits = [{"name": "plain", "image": "seed"}, {"name": "sized", "image": "seed", "resources": SMALL}]
    namespace.add("Agent", name, description="Fixes.", image="fixer", resources=LARGE, initContainers=inits)
    callback = {"natsSubject": BY_NATS.subject, "natsUrl": BY_NATS.url}
    namespace.add("AgentRun", "r1", agentRef=name, goal="Fix", callback=callback)
    async with controlling(namespace, **settings):
        template = (await until(lambda: namespace.get("jobs", "agentrun-r1")))["spec"]["template"]
    return {"kind": "Pod", "metadata": {"name": "pod", **template["metadata"]}, "spec": template["spec"]}


async def test_a_pod_with_every_setting_meets_the_restricted_standard(namespace):
    pod = await pod_of(
        namespace,
        agent_pod_image_pull_secrets="registry,mirror",
        agent_protected_secrets="registry",
        agent_pod_node_selector='{"pool": "agents"}',
        agent_pod_tolerations=json.dumps([TOLERATION]),
        agent_pod_init_resources='{"limits": {"cpu": 0.5}}',
        agent_pod_user="cluster",
        agent_pod_ca_config_map="trusted",
        agent_pod_ca_key="bundle.pem",
    )
    spec = namespace.create(pod)["spec"]

    assert spec["imagePullSecrets"] == [{"name": "registry"}, {"name": "mirror"}]
    assert spec["nodeSelector"] == {"pool": "agents"} and TOLERATION in spec["tolerations"]
    assert spec["securityContext"].keys() == {"runAsNonRoot", "seccompProfile"}
    assert [each["resources"] for each in pod["spec"]["initContainers"]] == [
        {"limits": {"cpu": "500m"}},
        SMALL,
    ]
    [volume] = [volume for volume in spec["volumes"] if volume.get("configMap", {}).get("name") == "trusted"]
    [item] = volume["configMap"]["items"]
    for container in (*spec["initContainers"], *spec["containers"]):
        [mount] = [mount for mount in container["volumeMounts"] if mount["name"] == volume["name"]]
        env = {variable["name"]: variable["value"] for variable in container["env"]}
        assert env["SSL_CERT_FILE"] == env["NODE_EXTRA_CA_CERTS"] == f"{mount['mountPath']}/{item['path']}"
    assert item["key"] == "bundle.pem"


async def test_init_containers_pass_a_quota_that_demands_requests_with_nothing_set(namespace):
    namespace.add("ResourceQuota", "room", hard=(hard := {"requests.cpu": "2", "requests.memory": "64Mi"}))
    namespace.set_status("resourcequotas", "room", hard=hard, used=dict.fromkeys(hard, "0"))
    pod = await pod_of(namespace, agent_pod_user="1234")
    bare = pod | {
        "spec": pod["spec"] | {"initContainers": [pod["spec"]["initContainers"][0] | {"resources": {}}]}
    }

    def answer_to_bare():
        return namespace.cluster.http.post(namespace.path("pods"), json=bare, params={"dryRun": "All"}).text

    eventually(lambda: "must specify requests.cpu for: plain" in answer_to_bare(), "the quota to apply")
    assert namespace.create(pod)["spec"]["securityContext"].items() >= {"runAsUser": 1234}.items()


async def test_a_long_dotted_name_fits_its_label(namespace):
    pod = await pod_of(namespace, f"{'a' * 62}.fixer")
    assert pod["metadata"]["labels"][f"{namespace.group}/agent"] == "a" * 62


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AGENT_POD_USER", "0"),
        ("AGENT_POD_USER", "root"),
        ("AGENT_POD_NODE_SELECTOR", "pool=agents"),
        ("AGENT_POD_NODE_SELECTOR", '{"spot": true}'),
        ("AGENT_POD_TOLERATIONS", '[{"efect": "NoSchedule"}]'),
        ("AGENT_POD_INIT_RESOURCES", '{"cpu": "1"}'),
        ("AGENT_POD_INIT_RESOURCES", '{"limits": {"memory": "1 GB"}}'),
        ("AGENT_PROTECTED_SECRETS", "keys database"),
    ],
)
def test_a_mistake_in_a_setting_stops_the_start(name, value):
    with only_variables({name: value}), pytest.raises(SetupError, match=f"^{name}: .* Set it to"):
        ControllerSettings.load()


async def test_the_probes_tell_an_outage_from_a_watch_that_hangs(namespace, proxy, monkeypatch):
    port = free_port()

    async def answers(*wanted):
        def ask():
            urls = (f"http://127.0.0.1:{port}/{path}" for path in ("healthz", "readyz"))
            try:
                return (
                    tuple(httpx.get(url, trust_env=False, verify=False).status_code for url in urls) == wanted
                )
            except httpx.TransportError:
                return False

        await until(ask, f"the probes to answer {wanted}")

    async with controlling(
        namespace, proxy, agent_controller_health_port=port, agent_cluster_watch_seconds=1
    ):
        await answers(200, 200)
        proxy.spoil("unavailable", "", "jobs")
        await answers(200, 503)
        proxy.mend()
        await answers(200, 200)

        async def hang(*_):
            yield await asyncio.Future()

        monkeypatch.setattr(service.Api, "watch", hang)
        monkeypatch.setattr(service, "STALL_SECONDS", 0)
        await answers(503, 503)


async def test_a_health_port_that_is_taken_is_explained(namespace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = settings_for(namespace, agent_controller_health_port=taken.getsockname()[1])
        with pytest.raises(SetupError, match="Set AGENT_CONTROLLER_HEALTH_PORT"):
            await service.run_controller(settings, asyncio.Event())
