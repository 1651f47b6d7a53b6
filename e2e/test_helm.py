"""Real Helm against a real API server and controllers. The Pods run as processes: see `e2e/helm`."""

import itertools
import json
import re
import time
from pathlib import Path

import pytest
import yaml

from e2e.agents.errands import GATE, REOFFER_SOON, Errand
from e2e.harness.catalog import agent, tool
from e2e.harness.cluster import GROUP, Cluster, checked
from e2e.harness.waiting import eventually
from e2e.helm import crds, keda
from e2e.helm.kubelet import Kubelet, controller_manager
from e2e.helm.release import CHART, NAME, Release
from e2e.helm.traffic import Client
from scripts.servers import ROOT

RESTARTS = 3
KEY = "IDENTITY_LINK_ENCRYPTION_KEY"
REFUND = tool("refund", image="tool", approval="always", approverRoles=["manager"])

GRAPH = Path(crds.__file__).with_name("trip_graph.py")
[RESTORE] = re.findall(r"sh -ec '([^']*)' restore", (ROOT / "docs/backups.md").read_text())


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


def add_to_catalog(release, namespace, model, *manifests):
    for manifest in manifests:
        namespace.create(manifest)

    def offered():
        script = model.script()
        release.user("customer").chat(f"What can you do? {script}")
        return manifests[-1]["metadata"]["name"] in script.requests[0].tools

    eventually(offered, "the catalog to load")


def approve(release, turn):
    [wait] = turn["waits"]
    response = release.user("manager").http.post(f"/approvals/{wait['id']}", json={"approve": True})
    return response.raise_for_status().json()["turn_id"]


def test_the_default_install_keeps_its_conversations_and_keys_through_upgrade_rollback_and_restore(
    release, model
):
    values = {"model": {"name": "scripted", "baseUrl": model.url}, "config": {"lameDuckSeconds": 0}}
    authority = {"team.pem": release.namespace.cluster.certificate.read_text()}
    values["privateCa"] = {"configMap": release.add_config_map("ca", authority), "key": "team.pem"}
    backup = {"enabled": True, "existingClaim": release.add_claim("backups")}
    notes = release.install({**values, "controller": {"enabled": True}, "backup": backup})
    assert "Turns run on langgraph, and are stored in SQLite" in notes
    [first] = release.pods("api")
    assert first.exec("sh", "-c", 'cat "$AGENT_CA_FILE"').stdout == authority["team.pem"]
    key = {"name": "KEY", "secretRef": {"name": f"{NAME}-keys", "key": "encryptionKey"}}
    add_to_catalog(release, release.namespace, model, tool("greedy", image="tool", secretEnv=[key]), REFUND)
    greedy = Errand(release, "greedy", ["succeed", "Ran."])
    assert f"{NAME}-keys" in greedy.run() and not greedy.events("started")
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
    release.back_up()
    release.user("customer").ask("This comes after the backup.", refund.session)

    assert release.helm("uninstall", NAME).returncode == 0
    eventually(lambda: not any(pod.running for pod in release.kubelet.pods()), "the Pods to go")
    mounted = {
        "extraVolumes": [{"name": "backups", "persistentVolumeClaim": {"claimName": "backups"}}],
        "extraVolumeMounts": [{"name": "backups", "mountPath": "/backups"}],
    }
    runs = release.namespace.cluster.namespace()
    release.install({**values, "maintenance": True, "api": mounted, "runs": {"namespace": runs.name}})
    [asleep] = release.pods("api")
    assert asleep.exec("sh", "-c", 'test -s "$AGENT_DATA_DIR/orchestrator.sqlite"').returncode == 0
    assert asleep.exec("sh", "-ec", RESTORE, "restore", f"/backups/{NAME}", "/data").returncode == 0
    release.upgrade("maintenance=false")
    add_to_catalog(release, runs, model, tool("elsewhere", image="tool"))
    turns = release.user("customer").get(f"/conversations/{refund.session}")["turns"]
    assert "Refunded." in turns[-1]["result"]
    assert {pod.env[KEY] for pod in release.kubelet.pods() if KEY in pod.env} == {first.env[KEY]}
    release.check()


def test_the_api_server_accepts_every_option_from_two_releases_that_share_their_runs_namespace(cluster):
    """No kubelet watches these namespaces, so no Pod starts."""
    crds.install(cluster, [*keda.CRDS, *crds.PROMETHEUS])
    runs, first, second = cluster.namespace(), Release(cluster), Release(cluster)
    options = "--values", ROOT / "tests/chart/everything.yaml", "--set", f"runs.namespace={runs.name}"
    on_cpu = "temporal-engine.keda.enabled=false,temporal-engine.autoscaling.enabled=true"

    results = [
        first.helm("install", NAME, CHART, *options),
        second.helm("install", NAME, CHART, *options, "--set", f"{on_cpu},clusterAssignsUser=true"),
    ]

    for result in results:
        assert result.returncode == 0 and "Warning" not in result.stdout, result.stdout
        assert f"kubectl -n {runs.name} apply" in result.stdout

    def may(account, verb, group, resource, namespace):
        asked = {"namespace": namespace.name, "verb": verb, "group": group, "resource": resource}
        user = f"system:serviceaccount:{second.namespace.name}:{account}"
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        review = {"spec": {"user": user, "resourceAttributes": asked}}
        return checked(cluster.http.post(path, json=review))["status"]["allowed"]

    # The namespaces enforce the restricted Pod Security Standard.
    for release in (first, second):
        eventually(lambda r=release: len(r.namespace.list("pods")) >= 3, "the Pods to be admitted")
    assert first.helm("uninstall", NAME).returncode == 0
    for right in (
        (NAME, "patch", "", "secrets"),
        (NAME, "create", GROUP, "toolruns"),
        (f"{NAME}-controller", "create", "batch", "jobs"),
    ):
        assert may(*right, runs) and not may(*right, second.namespace)
    assert second.helm("uninstall", NAME).returncode == 0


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
def test_no_conversation_notices_the_two_steps_the_restarts_or_the_roll_back(release, servers):
    model, api, worker = servers.model, NAME, f"{NAME}-worker"
    nats, runs = release.add_nats(servers.nats.url), release.add_runs_namespace()
    account, *example = yaml.safe_load_all((ROOT / "examples/cluster-catalog/catalog.yaml").read_text())
    launched = [*example, REFUND, agent("helper", image="agent", env=REOFFER_SOON), tool("job", image="tool")]
    # A graph is loaded only from a folder.
    manifests = yaml.safe_dump_all([*launched, agent("trips", graph=f"{GRAPH.stem}:graph")])
    catalog = release.add_config_map("catalog", {"catalog.yaml": manifests, GRAPH.name: GRAPH.read_text()})
    database = release.add_secret("db", DATABASE_URL=servers.postgres.create_database())
    release.install(
        {
            "runs": {"namespace": runs.name},
            "catalog": {"source": "configMap", "configMap": catalog},
            "replicaCount": 2,
            "config": {"lameDuckSeconds": 3},
            "model": {"name": "scripted", "baseUrl": model.url},
            "database": {"existingSecret": database, "existingSecretKey": "DATABASE_URL"},
            "nats": {"url": nats},
            "controller": {"enabled": True},
            "temporal-engine": {
                "temporal": {"address": servers.temporal.address},
                "taskQueue": release.namespace.name,
                "replicaCount": 1,
            },
            "env": {
                "AGENT_IDLE_TIMEOUT_SECONDS": 1200,
                "AGENT_CONTEXT_MESSAGES": 10_000,
                "AGENT_SCHEDULE_MIN_INTERVAL_SECONDS": 1,
            },
        }
    )
    add_to_catalog(release, runs, model, account, *launched)

    def engine_of(session):
        return release.customer.get(f"/conversations/{session}")["engine"]

    def begin_long_run(answer):
        errand = Errand(release, "helper", ["until", GATE], ["reply", answer]).start()
        errand.saw("started")
        return errand

    def tell_graph(text):
        return release.user("customer").chat(text, "trip", model="trips")

    def schedule(request, cron):
        made = release.customer.http.post("/schedules", json={"request": request, "cron": cron})
        return made.raise_for_status().json()["id"]

    def firings(key):
        return release.user("customer").get(f"/conversations/{key}", limit=1000)["turns"]

    def await_tick(engine):
        before = len(firings(ticking))
        eventually(lambda: engine_of(ticking) == engine and firings(ticking)[before:], f"a tick on {engine}")

    bookings = release.folder / "bookings"
    assert "Which city?" in tell_graph(str(bookings))
    # One schedule fires throughout. The other's first firing waits for an approval, so it skips the rest.
    ticking = schedule("Tick.", "*/3 * * * * *")
    scheduled = Errand(release, "refund", ["succeed", "Refunded on schedule."])
    waiting = schedule(scheduled.request, "*/3 * * * * *")
    refund = Errand(release, "refund", ["succeed", "Refunded."])
    approval = refund.start().wait()
    opener = Errand(release, "port-opener")
    assert opener.start().wait()["waits"][0]["kind"] == "question"
    long_runs = {"Begun on langgraph.": begin_long_run("Begun on langgraph.")}
    firing = release.customer.wait(eventually(lambda: firings(waiting), "the first firing")[0]["id"])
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
        assert "How many nights?" in tell_graph("Oslo") and engine_of("trip") == "temporal"
        await_tick("temporal")

        for _ in range(RESTARTS):
            release.restart(api, worker)

        release.rollback(2)
        release.await_old_pods()
        eventually(lambda: engine_of(poster.session) == engine_of(refund.session) == "langgraph")
        release.rollback(1)
        eventually(lambda: not release.pods("worker"), "the workers to go")
        release.await_old_pods()
        await_tick("langgraph")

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

    assert tell_graph("3") == "3 nights in Oslo" and bookings.read_text() == "3 nights in Oslo\n"
    assert len(firings(waiting)) == 1
    for key in (ticking, waiting):
        release.customer.http.delete(f"/schedules/{key}").raise_for_status()
    assert "Refunded on schedule." in release.customer.wait(approve(release, firing))["result"]
    # A firing's text names its time. The last may have been cancelled with its schedule.
    ticks = [turn["result"] for turn in firings(ticking)[:-1]]
    assert len(set(ticks)) == len(ticks) > 1 and all(tick.startswith("echo: Tick.") for tick in ticks)

    assert refund.events("started") == []
    assert "Refunded." in release.customer.wait(approve(release, approval))["result"]
    for answer, errand in long_runs.items():
        errand.proceed()
        assert errand.result() == answer
    release.customer.wait(approve(release, opener.answer("8443").wait()))
    eventually(lambda: "Port 8443 is open." in json.dumps(opener.turns()), "the agent's answer")
    for errand in itertools.chain([refund, scheduled], long_runs.values(), jobs):
        assert len(errand.events("started")) == 1
    assert len({pod.env[KEY] for pod in release.kubelet.pods() if KEY in pod.env}) == 1
    assert release.namespace.list("jobs") == [] and len(release.kubelets[1].pods()) > len(jobs)
    release.check()
