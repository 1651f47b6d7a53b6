"""The service and the controller behind a faulty proxy to a real API server. No kubelet is involved.

There is no broker here, so Jobs report by HTTP callback.
"""

import hashlib
import hmac
import json
import os
from types import SimpleNamespace

import httpx
import pytest

from e2e.agents.errands import GATE, Errand, dropped, peer_command
from e2e.agents.pods import check_first_outcomes
from e2e.harness.catalog import agent, tool
from e2e.harness.cluster import cluster_of, our_crds
from e2e.harness.cluster_proxy import ClusterProxy
from e2e.harness.node import Node
from e2e.harness.waiting import eventually, unique

RENAMED = "core.aktis.ai"
SHORT_WATCHES = {"AGENT_CLUSTER_WATCH_SECONDS": 2}


@pytest.fixture(scope="module")
def cluster(servers):
    """With the renamed platform's group, since the other tests use the default."""
    cluster = cluster_of(servers)
    if not cluster.http.get(f"/apis/{RENAMED}").is_success:
        cluster.install(our_crds(RENAMED))
    return cluster


@pytest.fixture(scope="module")
def running_site(cluster, engine, new_module_stack):
    namespace = cluster.namespace(RENAMED)
    for manifest in (tool("job", image="tool"), tool("slow-job", image="slow"), agent("pod", image="agent")):
        namespace.create(manifest)
    with (
        ClusterProxy(cluster) as proxy,
        Node(namespace, {"tool": peer_command("tool")}) as node,
        namespace.controller(proxy.url, **SHORT_WATCHES),
    ):
        stack = new_module_stack(engine, env={**namespace.environment(proxy.url), **SHORT_WATCHES})
        yield SimpleNamespace(stack=stack, namespace=namespace, proxy=proxy, node=node)
        stack.kill()


@pytest.fixture
def site(running_site):
    running_site.proxy.calls.clear()
    yield running_site
    running_site.proxy.mend()


def jobs_of(site, errand):
    return [pod for pod in site.node.pods if errand.journal.name in str(pod.job)]


def offered(stack):
    script = stack.model.script()
    stack.customer.chat(f"What can you do? {script}")
    return script.requests[0].tools


def post(errand, event, *, key=None, url=None):
    told, body = errand.saw("transport"), event if isinstance(event, bytes) else json.dumps(event).encode()
    digest = hmac.new((key or told["RECIPE_CALLBACK_SECRET"]).encode(), body, hashlib.sha256).hexdigest()
    headers = {"x-signature": f"sha256={digest}"}
    return httpx.post(
        url or told["RECIPE_CALLBACK_URL"], content=body, headers=headers, trust_env=False
    ).status_code


def test_a_jobs_first_outcome_by_callback_is_its_result(site):
    errands = check_first_outcomes(site.stack, "callback")
    assert [len(jobs_of(site, errand)) for errand in errands] == [1, 1, 1]


def test_a_callback_needs_its_own_runs_key(site):
    stack = site.stack
    errand, other = (Errand(stack, "job", ["until", GATE], ["succeed", "real"]).start() for _ in range(2))
    event = {"type": "succeeded", "job_id": "j", "seq": 7, "ts": "", "result": "forged"}
    url = errand.saw("transport")["RECIPE_CALLBACK_URL"]

    assert post(errand, event, key=other.saw("transport")["RECIPE_CALLBACK_SECRET"]) == 401
    assert httpx.post(url, json=event, trust_env=False).status_code == 401
    assert post(errand, event, url=f"{stack.url}/callback/run-unknown") == 401
    assert post(errand, b"not JSON") == post(errand, {**event, "type": "new"}) == 400
    assert post(errand, {**event, "result": "x" * 9_000_000}) == 413
    assert post(errand, {**event, "result": [[]] * 100_000}) == 413
    assert dropped(stack, "bad_signature") == 3

    for each in (errand, other):
        each.proceed()
        assert each.result() == "real"
    assert post(errand, event) == 202 and errand.result() == "real"


def test_a_job_that_prints_its_callback_key_has_it_masked(site):
    errand = Errand(site.stack, "job", ["env", "RECIPE_CALLBACK_SECRET"], ["succeed", "mine is"])

    assert errand.run() == "mine is | [redacted]"


def test_a_pod_agent_without_a_broker_names_the_setting(site):
    assert "AGENT_NATS_URL" in Errand(site.stack, "pod").run()


@pytest.mark.parametrize("fault", ["gone", "silence"])
def test_jobs_that_end_while_no_watch_works_are_found(site, fault):
    answering = Errand(site.stack, "job", ["until", GATE], ["succeed", "the real result"]).start()
    # This one sends no outcome, so only a list can tell that it is over.
    crashing = Errand(site.stack, "job", ["until", GATE], ["exit", 1]).start()
    for errand in (answering, crashing):
        errand.saw("transport")

    site.proxy.spoil(fault)
    eventually(lambda: len(site.proxy.spoiled("toolruns")) >= 2, "spoiled watches")
    for errand in (answering, crashing):
        errand.proceed()

    assert site.stack.other_customer.chat("hello") == "echo: hello"
    assert answering.result() == "the real result"
    assert "exited without a reply" in crashing.result()
    assert [len(jobs_of(site, errand)) for errand in (answering, crashing)] == [1, 1]


def test_a_launch_whose_answer_is_lost_in_a_crash_makes_one_job(site):
    site.proxy.spoil("answer lost", "POST", "toolruns")
    errand = Errand(site.stack, "slow-job", ["succeed", "once"]).start()
    eventually(site.proxy.spoiled, "the launch")
    site.stack.kill()
    site.proxy.mend()
    site.stack.start()
    site.node.images["slow"] = peer_command("tool")  # pulled only now, when its callback will be answered

    assert errand.result() == "once"
    assert len(jobs_of(site, errand)) == 1
    (run,) = (run for run in site.namespace.list("toolruns") if errand.journal.name in str(run["spec"]))
    assert run["metadata"]["annotations"]["aktis.ai/session-id"] == errand.session


def test_a_call_made_during_an_outage_of_the_api_server_runs_after_it(site):
    site.proxy.spoil("unavailable", "")
    errand = Errand(site.stack, "job", ["succeed", "late"]).start()
    eventually(lambda: len(site.proxy.spoiled("toolruns/")) >= 2, "attempts to launch")
    assert site.stack.other_customer.chat("hello") == "echo: hello"
    site.proxy.mend()

    assert errand.result() == "late"
    assert len(jobs_of(site, errand)) == 1


def test_the_catalog_follows_the_cluster(site):
    stack, namespace, name, wrong = site.stack, site.namespace, unique("tool"), unique("wrong")
    namespace.create(tool(wrong, command=["true"]))
    namespace.create(tool(name, image="tool", approval="always"))
    eventually(lambda: name in offered(stack), "the new tool")
    assert wrong not in offered(stack)
    assert wrong in stack.logs()

    errand = Errand(stack, name, ["succeed", "approved and run"]).start()
    [wait] = errand.wait()["waits"]
    assert jobs_of(site, errand) == []
    errand.turn_id = stack.customer.http.post(f"/approvals/{wait['id']}", json={"approve": True}).json()[
        "turn_id"
    ]
    assert "approved and run" in errand.result()

    site.proxy.spoil("silence", plural="tools")
    namespace.delete("tools", name)
    eventually(lambda: name not in offered(stack), "the tool to go")


def test_the_controller_stops_cleanly_and_explains_a_failure_to_start(cluster):
    namespace = cluster.namespace()
    with namespace.controller() as controller:
        eventually(lambda: namespace.name in controller.output(), "the controller to start")
        assert controller.terminate() == 0

    for kubeconfig, remedy in (
        (os.devnull, "Set KUBECONFIG"),
        (namespace.kubeconfig("default"), "Grant the Role"),
    ):
        with namespace.controller(KUBECONFIG=kubeconfig) as controller:
            assert controller.wait(60) != 0
        assert remedy in controller.output() and "Traceback" not in controller.output()
