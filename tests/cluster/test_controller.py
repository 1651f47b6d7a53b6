"""The controller against a real API server, under the documented Role, with a stand-in node."""

import json
import sys
from functools import partial

import pytest

from e2e.harness.cluster import documented_roles
from e2e.harness.node import Node
from orchestrator.cluster.api import Api, ApiError
from orchestrator.runners.remote.cluster.backend import open_cluster_backend
from tests.cluster.samples import controlling, launch_of, reaches, settings_for, until

GROUP = "core.controller-agent.dev"
BY_NATS = {"natsSubject": "callbacks.r1", "natsUrl": "nats://127.0.0.1:1"}
IMAGES = {
    "show": [
        sys.executable,
        "-c",
        "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))",
    ],
    "shell": ["sh", "-c"],
}


@pytest.fixture
async def controller(namespace):
    async with controlling(namespace):
        yield


@pytest.fixture
def node(namespace):
    with Node(namespace, IMAGES) as node:
        yield node


def start_tool(namespace, script="true", name="r1", **spec):
    if not namespace.get("tools", "shell"):
        namespace.add("Tool", "shell", description="Runs.", image="shell")
    return namespace.add(
        "ToolRun", name, **{"toolRef": "shell", "args": [script], "callback": BY_NATS, **spec}
    )


def from_secret(name, secret):
    return {"name": name, "secretRef": {"name": secret, "key": name}}


def sources(container):
    return [
        (variable["name"], variable.get("value") or variable["valueFrom"]["secretKeyRef"]["name"])
        for variable in container["env"]
    ]


async def test_an_agent_run_becomes_a_hardened_job(namespace, controller):
    namespace.add(
        "Agent",
        "fixer",
        description="Fixes.",
        image="fixer:1",
        serviceAccountName="default",
        env=[{"name": "MODE", "value": "safe"}],
        secretEnv=[from_secret("TOKEN", "shared"), from_secret("KEY", "shared")],
        resources={"limits": {"memory": "1Gi"}},
        initContainers=[{"name": "seed", "image": "seed", "secretEnv": [from_secret("KEY", "own")]}],
    )
    session = {"controller-agent.dev/session-id": "chat-12"}
    spec = {"agentRef": "fixer", "goal": "Fix", "callback": BY_NATS, "readOnly": True, "params": {"a": "b"}}
    metadata = {"name": "r1", "annotations": {**session, "note": "stays behind"}}
    secret_env = [from_secret("TOKEN", "r1-identity")]
    run = namespace.create(
        {"kind": "AgentRun", "metadata": metadata, "spec": {**spec, "secretEnv": secret_env}}
    )

    job = await until(lambda: namespace.get("jobs", "agentrun-r1"))
    template = job["spec"]["template"]
    (container,), (init,) = template["spec"]["containers"], template["spec"]["initContainers"]
    assert job["metadata"]["ownerReferences"][0]["uid"] == run["metadata"]["uid"]
    for marks in (job["metadata"], template["metadata"]):
        assert marks["labels"].items() >= {f"{GROUP}/agentrun": "r1", f"{GROUP}/agent": "fixer"}.items()
        assert marks["annotations"] == session
    lifetime = {"activeDeadlineSeconds": 300, "backoffLimit": 0, "ttlSecondsAfterFinished": 300}
    assert job["spec"].items() >= lifetime.items()
    assert (container["name"], container.get("args")) == ("run", None)
    assert container["resources"] == {"limits": {"memory": "1Gi"}}
    assert sources(container) == [
        ("MODE", "safe"),
        ("AGENT_RUN_ID", "r1"),
        ("AGENT_GOAL", "Fix"),
        ("AGENT_NATS_URL", "nats://127.0.0.1:1"),
        ("AGENT_NATS_SUBJECT_PREFIX", "agent"),
        ("AGENT_READ_ONLY", "true"),
        ("AGENT_PARAMS", '{"a": "b"}'),
        ("TOKEN", "r1-identity"),
        ("KEY", "shared"),
        ("RECIPE_TRANSPORT", "nats"),
        ("RECIPE_NATS_URL", "nats://127.0.0.1:1"),
        ("RECIPE_NATS_SUBJECT", "callbacks.r1"),
    ]
    assert sources(init) == [("TOKEN", "r1-identity"), ("KEY", "own")]
    assert template["spec"]["securityContext"]["runAsUser"] == 10001
    for each in (container, init):
        assert each["securityContext"]["readOnlyRootFilesystem"]
        assert each["volumeMounts"] == [{"name": "tmp", "mountPath": "/tmp"}]

    # The namespace enforces the `restricted` standard, so the server judges the rest.
    namespace.create({"kind": "Pod", "metadata": {"name": "hardened"}, "spec": template["spec"]})
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        plain = {**template["spec"], "securityContext": {}}
        namespace.create({"kind": "Pod", "metadata": {"name": "plain"}, "spec": plain})


async def test_an_agent_but_no_tool_gets_the_secrets_for_nats(namespace):
    namespace.add("Agent", "fixer", description="Fixes.", image="fixer:1")
    namespace.add("AgentRun", "r1", agentRef="fixer", goal="Fix", callback=BY_NATS)
    start_tool(namespace)
    async with controlling(namespace, agent_pod_nats_secrets="user,tls"):
        jobs = [await until(partial(namespace.get, "jobs", f"{kind}run-r1")) for kind in ("agent", "tool")]

    agent, tool = (job["spec"]["template"]["spec"] for job in jobs)
    [container] = agent["containers"]
    assert dict(sources(container))["AGENT_NATS_CREDENTIALS_DIR"] == container["volumeMounts"][1]["mountPath"]
    assert [each["secret"]["name"] for each in agent["volumes"][1]["projected"]["sources"]] == ["user", "tls"]
    assert [volume["name"] for volume in tool["volumes"]] == ["tmp"]
    namespace.create({"kind": "Pod", "metadata": {"name": "admitted"}, "spec": agent})


async def test_a_tool_gets_its_input_as_typed_and_its_credentials(namespace, controller, node):
    namespace.add("Tool", "lookup", description="Shows.", image="show", args=["replaced"])
    text = "$(GITHUB_TOKEN) costs $5, or $$(RECIPE_CALLBACK_SECRET)"
    launch = launch_of(text=text, secret_env={"GITHUB_TOKEN": "to$$ken"})
    async with open_cluster_backend(settings_for(namespace)) as backend:
        await backend.create(launch)
    status = await reaches(namespace, "Succeeded", name=launch.run_id)

    arguments, env = json.loads(node.logs())
    assert arguments == [text]
    assert (env["GITHUB_TOKEN"], env["RECIPE_CALLBACK_SECRET"]) == ("to$$ken", launch.callback.key)
    assert (env["RECIPE_TRANSPORT"], env["RECIPE_CALLBACK_URL"]) == ("callback", launch.callback.url)
    assert status["jobName"] == f"toolrun-{launch.run_id}"
    assert status["startTime"] <= status["completionTime"]


async def test_a_run_without_arguments_or_timeout_takes_the_tools(namespace, controller):
    namespace.add("Tool", "shell", description="Runs.", image="shell", args=["true"], timeoutSeconds=7)
    start_tool(namespace, args=[])

    spec = (await until(lambda: namespace.get("jobs", "toolrun-r1")))["spec"]
    assert (spec["activeDeadlineSeconds"], spec["template"]["spec"]["containers"][0]["args"]) == (7, ["true"])


async def test_a_failed_job_fails_its_run_with_the_reason(namespace, controller, node):
    start_tool(namespace, "exit 3", "crashed")
    start_tool(namespace, "sleep 60", "slow", timeoutSeconds=1)

    assert "BackoffLimitExceeded" in (await reaches(namespace, "Failed", name="crashed"))["message"]
    assert "DeadlineExceeded" in (await reaches(namespace, "Failed", name="slow"))["message"]


async def test_a_volume_that_is_never_mounted_stops_its_pod_but_one_that_was_late_does_not(namespace):
    async def add_pod(name, *reasons):
        start_tool(namespace, name=name)
        job = await until(lambda: namespace.get("jobs", f"toolrun-{name}"))
        template = job["spec"]["template"]
        metadata = {"name": name, "labels": template["metadata"]["labels"]}
        pod = namespace.create(
            {"kind": "Pod", "metadata": metadata, "spec": template["spec"] | {"nodeName": "n"}}
        )
        about = {"kind": "Pod", "namespace": namespace.name, "name": name, "uid": pod["metadata"]["uid"]}
        for reason in reasons:
            said = {"reason": reason, "message": 'configmap "absent" not found', "involvedObject": about}
            namespace.create({"kind": "Event", "metadata": {"generateName": "e"}, **said})

    async with controlling(namespace, agent_pod_error_seconds=0.2, agent_pod_capacity_seconds=0.2):
        await add_pod("late", "Pulling", "FailedMount")
        await add_pod("never", "FailedMount")
        await until(lambda: namespace.get("pods", "never")["spec"].get("activeDeadlineSeconds"))
        namespace.set_status("pods", "never", phase="Failed", reason="DeadlineExceeded")

        assert (await reaches(namespace, "Failed", name="never"))[
            "message"
        ] == 'FailedMount: configmap "absent" not found'
    assert "activeDeadlineSeconds" not in namespace.get("pods", "late")["spec"]


async def test_a_refused_job_that_another_controller_has_just_made_is_not_called_unstarted(
    namespace, monkeypatch
):
    create = Api.create

    async def lose_the_race(api, resource, manifest):
        await create(api, resource, manifest)
        raise ApiError(403, "exceeded quota: jobs")

    def settled():
        status = namespace.get("toolruns", "r1").get("status", {})
        return status.keys() & {"jobName", "completionTime"} and status

    monkeypatch.setattr(Api, "create", lose_the_race)
    start_tool(namespace)
    async with controlling(namespace, agent_pod_capacity_seconds=1e-6):
        status = await until(settled)

    assert (status["phase"], status.get("jobName")) == ("Pending", "toolrun-r1")


async def test_runs_go_on_under_a_role_that_may_not_see_pods(namespace, node, caplog):
    [role] = [role for role in documented_roles() if role["metadata"]["name"] == "controller"]
    namespace.add_account("older", [rule for rule in role["rules"] if rule["apiGroups"] != [""]])
    async with controlling(namespace, account="older"):
        start_tool(namespace, "exit 1")
        assert "BackoffLimitExceeded" in (await reaches(namespace, "Failed"))["message"]
    assert caplog.text.count("A pod that cannot start will not be noticed") == 1


async def test_deleting_a_run_ends_its_process(namespace, controller, node):
    start_tool(namespace, "sleep 60")
    await until(lambda: node.pods and node.pods[0].running)
    namespace.delete("toolruns", "r1")

    await until(lambda: not node.pods[0].running)
    assert namespace.list("jobs") == []


async def test_a_run_that_can_have_no_job_fails_and_harms_no_other(namespace, controller):
    namespace.add("Tool", "wrapper", description="Wraps.", agentRef="fixer")
    namespace.add("Tool", "greedy", description="Asks.", image="shell", resources={"limits": {"cpu": "lots"}})
    unfit = {
        "missing": ({"toolRef": "nothing"}, "ToolNotFound", '"nothing" is not in namespace'),
        "slashed": ({"toolRef": "../jobs"}, "ToolNotFound", '"../jobs" is not in namespace'),
        "imageless": ({"toolRef": "wrapper"}, "InvalidToolRun", "has no image"),
        "quantity": ({"toolRef": "greedy"}, "InvalidToolRun", "quantities"),
        "deaf": ({"callback": {"url": "http://127.0.0.1:1"}}, "InvalidToolRun", "callback needs"),
        "l" * 60: ({}, "InvalidToolRun", "63"),
    }
    for name, (spec, _, _) in unfit.items():
        start_tool(namespace, name=name, **spec)
    start_tool(namespace)

    for name, (_, reason, cause) in unfit.items():
        status = await reaches(namespace, "Failed", name=name)
        assert status["conditions"][0]["reason"] == reason
        assert cause in status["message"]
    await until(lambda: [job["metadata"]["name"] for job in namespace.list("jobs")] == ["toolrun-r1"])


async def test_a_job_that_vanishes_is_not_made_again(namespace, controller, node):
    start_tool(namespace, "sleep 60")
    await reaches(namespace, "Running")
    namespace.delete("jobs", "toolrun-r1")

    assert (await reaches(namespace, "Failed"))["conditions"][0]["reason"] == "JobMissing"
    assert len(node.pods) == 1


async def test_a_job_that_no_watch_ever_saw_is_missed_too(namespace, proxy):
    proxy.spoil("silence", "watch", "jobs")
    async with controlling(namespace, proxy, agent_cluster_watch_seconds=1):
        start_tool(namespace)
        await until(lambda: namespace.get("toolruns", "r1").get("status", {}).get("jobName"))
        await until(lambda: sum(call.path.endswith("/toolrun-r1") for call in list(proxy.calls)) > 1)
        namespace.delete("jobs", "toolrun-r1")

        assert (await reaches(namespace, "Failed"))["conditions"][0]["reason"] == "JobMissing"


async def test_a_launch_interrupted_long_ago_is_not_repeated(namespace):
    start_tool(namespace)
    began = {"type": "Ready", "status": "Unknown", "reason": "Launching"}
    conditions = [{**began, "lastTransitionTime": "2020-01-01T00:00:00Z"}]
    namespace.set_status("toolruns", "r1", phase="Pending", conditions=conditions)

    async with controlling(namespace):
        assert "whether the Job ran is unknown" in (await reaches(namespace, "Failed"))["message"]
    assert namespace.list("jobs") == []


@pytest.mark.parametrize("fault", ["unavailable", "answer lost"])
@pytest.mark.parametrize("step", [("PATCH", "toolruns"), ("POST", "jobs")], ids="-".join)
async def test_a_launch_cut_at_any_step_makes_one_job(namespace, proxy, node, fault, step):
    proxy.spoil(fault, *step, times=2)
    async with controlling(namespace, proxy):
        start_tool(namespace, "echo ran")
        await reaches(namespace, "Succeeded")
    assert proxy.spoiled()
    assert node.logs() == "ran\n"


async def test_two_controllers_make_one_job_for_each_run(namespace, node):
    async with controlling(namespace), controlling(namespace):
        for number in range(8):
            start_tool(namespace, "echo ran", f"r{number}")
        for number in range(8):
            await reaches(namespace, "Succeeded", name=f"r{number}")
    assert node.logs().split() == ["ran"] * 8
