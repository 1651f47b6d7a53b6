"""Real Helm against a real API server and controllers. The Pods run as processes: see `e2e/helm`."""

import itertools
import json
import time

import pytest
import yaml

from e2e.agents.errands import GATE, REOFFER_SOON, Errand
from e2e.harness.catalog import agent, tool
from e2e.harness.cluster import Cluster
from e2e.harness.waiting import eventually
from e2e.helm.kubelet import Kubelet, controller_manager
from e2e.helm.release import CHART, NAME, Release
from e2e.helm.traffic import Client
from scripts.servers import ROOT

RESTARTS = 11
KEY = "IDENTITY_LINK_ENCRYPTION_KEY"
REFUND = tool("refund", image="tool", approval="always", approverRoles=["manager"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Without our CRDs, which are the chart's to install."""
    with Cluster(tmp_path_factory.mktemp("helm"), crds=False) as cluster, controller_manager(cluster):
        yield cluster


@pytest.fixture
def release(cluster):
    with Release(cluster) as release:
        yield release
        # Shown only if the test fails.
        for log, text in release.logs().items():
            print(f"--- {log}\n{text[-2000:]}" if text else "", end="")


def add_to_catalog(release, model, *manifests):
    for manifest in manifests:
        release.namespace.create(manifest)

    def offered():
        script = model.script()
        release.customer.chat(f"What can you do? {script}")
        return manifests[-1]["metadata"]["name"] in script.requests[0].tools

    eventually(offered, "the catalog to load")


def approve(release, turn):
    [wait] = turn["waits"]
    response = release.user("manager").http.post(f"/approvals/{wait['id']}", json={"approve": True})
    return response.raise_for_status().json()["turn_id"]


def test_the_default_install_keeps_its_conversations_and_keys_through_upgrade_rollback_and_reinstall(
    release, model
):
    values = {"model": {"name": "scripted", "baseUrl": model.url}, "config": {"lameDuckSeconds": 0}}
    notes = release.install({**values, "controller": {"enabled": True}})
    assert "Turns run on langgraph, and are stored in SQLite" in notes
    [first] = release.pods("api")
    add_to_catalog(release, model, REFUND)
    refund = Errand(release, "refund", ["succeed", "Refunded."])
    waiting = refund.start().wait()

    def instructions():
        script = model.script()
        release.user("customer").chat(f"Hello. {script}")
        return script.requests[0].system

    prompt = "Refund $$5 at most of $(AGENT_ENGINE)"
    release.upgrade(f"env.AGENT_SYSTEM_PROMPT={prompt}")
    assert prompt in instructions()

    release.rollback(1)
    assert prompt not in instructions()
    # Without NATS, the Job reports through the Service.
    assert "Refunded." in release.user("customer").wait(approve(release, waiting))["result"]
    assert len(refund.events("started")) == 1

    assert release.helm("uninstall", NAME).returncode == 0
    eventually(lambda: not any(pod.running for pod in release.kubelet.pods()), "the Pods to go")
    release.install({**values, "maintenance": True})
    [asleep] = release.pods("api")
    assert asleep.exec("sh", "-c", 'test -s "$AGENT_DATA_DIR/orchestrator.sqlite"').returncode == 0
    release.upgrade("maintenance=false")
    turns = release.user("customer").get(f"/conversations/{refund.session}")["turns"]
    assert "Refunded." in turns[-1]["result"]
    assert {pod.env[KEY] for pod in release.kubelet.pods() if KEY in pod.env} == {first.env[KEY]}
    release.kubelet.check()


def test_the_api_server_accepts_the_optional_resources(release):
    """The Secrets that these values name do not exist, so no Pod starts."""
    values = release.folder / "values.json"
    everything = yaml.safe_load((ROOT / "tests/chart/everything.yaml").read_text())
    values.write_text(json.dumps({**everything, "serviceMonitor": {"enabled": False}}))

    result = release.helm("install", NAME, CHART, "--values", values)

    assert result.returncode == 0, result.stdout
    assert "Warning" not in result.stdout
    # The namespace enforces the restricted Pod Security Standard.
    eventually(lambda: len(release.namespace.list("pods")) >= 3, "the Pods to be admitted")


def test_the_stand_in_kubelet_runs_a_pod_made_between_its_watches(cluster):
    namespace = cluster.namespace()
    restricted = {
        "allowPrivilegeEscalation": False,
        "runAsNonRoot": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": "main", "image": "idle", "securityContext": restricted}
    metadata = {"name": "early", "labels": {"app": "idle"}}
    namespace.create({"kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}})
    # Any later write leaves the server's cache of Pods behind etcd's revision.
    namespace.create({"kind": "Secret", "metadata": {"name": "later"}})

    with Kubelet(namespace, {"idle": ["sleep", "600"]}, {}) as kubelet:
        eventually(lambda: any(pod.ready for pod in kubelet.pods()), "the Pod to run")
        kubelet.check()


def post(user, text, session):
    """As the webhook gateway does. It waits for the turn, so a slow machine builds up no backlog."""
    turn_id = user.invoke(text, session)
    give_up_at = time.monotonic() + 180
    while (turn := user.get(f"/invoke/{turn_id}"))["status"] == "pending":
        assert time.monotonic() < give_up_at, f"{turn_id} is lost"
        time.sleep(0.25)
    return turn.get("result")


def stream(user, text, session):
    chunks = user.complete(text, session, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


@pytest.mark.timeout(1200)
def test_no_conversation_notices_the_two_steps_eleven_restarts_or_the_roll_back(release, servers):
    model, api, worker = servers.model, NAME, f"{NAME}-worker"
    release.install(
        {
            "replicaCount": 2,
            "config": {"lameDuckSeconds": 3},
            "model": {"name": "scripted", "baseUrl": model.url},
            "database": {"existingSecret": release.add_secret("db", url=servers.postgres.create_database())},
            "nats": {"url": servers.nats.url},
            "controller": {"enabled": True},
            "temporal-engine": {
                "temporal": {"address": servers.temporal.address},
                "taskQueue": release.namespace.name,
                "replicaCount": 1,
            },
            "env": {"AGENT_IDLE_TIMEOUT_SECONDS": 1200, "AGENT_CONTEXT_MESSAGES": 10_000},
        }
    )
    example = yaml.safe_load_all((ROOT / "examples/cluster-catalog/catalog.yaml").read_text())
    worker_agent = agent("helper", image="agent", env=REOFFER_SOON)
    add_to_catalog(release, model, *example, REFUND, worker_agent, tool("job", image="tool"))

    def engine_of(session):
        return release.customer.get(f"/conversations/{session}")["engine"]

    def begin_long_run(answer):
        errand = Errand(release, "helper", ["until", GATE], ["reply", answer]).start()
        errand.saw("started")
        return errand

    refund = Errand(release, "refund", ["succeed", "Refunded."])
    approval = refund.start().wait()
    opener = Errand(release, "port-opener")
    assert opener.start().wait()["waits"][0]["kind"] == "question"
    long_runs = {"Begun on langgraph.": begin_long_run("Begun on langgraph.")}
    jobs = []

    def run_job(user, text, session):
        jobs.append(errand := Errand(release, "job", ["succeed", text]))
        return post(user, errand.request, session)

    poster = Client(release.user("customer"), post, 1)
    streamer = Client(release.user("customer"), stream, 1)
    launcher = Client(release.user("customer"), run_job, 8)
    with poster, streamer, launcher:
        before = release.pods("api")
        release.upgrade("temporal-engine.enabled=true")
        assert release.pods("api") == before and len(release.pods("worker")) == 1
        assert engine_of(poster.session) == engine_of(refund.session) == "langgraph"
        query = f"TaskQueue='{release.namespace.name}'"
        assert servers.temporal.cli("workflow", "count", "--query", query).stdout.split() == ["Total:", "0"]

        release.upgrade("config.agentEngine=temporal")
        release.await_old_pods()
        eventually(lambda: engine_of(poster.session) == engine_of(refund.session) == "temporal")
        assert servers.temporal.cli("workflow", "count", "--query", query).stdout.split() != ["Total:", "0"]
        long_runs["Begun on temporal."] = begin_long_run("Begun on temporal.")

        for _ in range(RESTARTS):
            release.restart(api, worker)

        release.rollback(2)
        release.await_old_pods()
        eventually(lambda: engine_of(poster.session) == engine_of(refund.session) == "langgraph")
        release.rollback(1)
        eventually(lambda: not release.pods("worker"), "the workers to go")
        release.await_old_pods()

    # A new pair of API Pods for the install, the flip, each restart and the roll back.
    assert len(release.kubelet.pods({"app.kubernetes.io/component": "api"})) == 2 * (RESTARTS + 3)
    assert poster.failures == streamer.failures == launcher.failures == []
    for client, prefix in ((poster, "echo: "), (streamer, "echo: "), (launcher, "")):
        expected = [prefix + each.text for each in client.sent]
        assert [each.answer for each in client.sent] == expected
        assert [turn.get("result") for turn in client.turns()] == expected
    script = model.script()
    release.customer.chat(f"Which messages have I sent? {script}", poster.session)
    heard = [message["content"] for message in script.requests[0].messages if message["role"] == "user"]
    assert heard[:-1] == [each.text for each in poster.sent]

    assert refund.events("started") == []
    assert "Refunded." in release.customer.wait(approve(release, approval))["result"]
    for answer, errand in long_runs.items():
        errand.proceed()
        assert errand.result() == answer
    release.customer.wait(approve(release, opener.answer("8443").wait()))
    eventually(lambda: "Port 8443 is open." in json.dumps(opener.turns()), "the agent's answer")
    for errand in itertools.chain([refund], long_runs.values(), jobs):
        assert len(errand.events("started")) == 1
    assert len({pod.env[KEY] for pod in release.kubelet.pods() if KEY in pod.env}) == 1
    release.kubelet.check()
