"""A Job whose pod cannot start fails soon, with the cause, as not run."""

from functools import partial

import pytest

from e2e.agents.errands import Errand
from e2e.harness.catalog import agent, tool
from e2e.harness.control_plane import Kubelet, control_plane
from e2e.harness.waiting import eventually

KEY = [{"name": "KEY", "secretRef": {"name": "absent", "key": "key"}}]
CASES = {
    "unpullable": ({"image": "missing"}, 'ImagePullBackOff: Back-off pulling image "missing"'),
    "misspelt": ({"image": "Not An Image"}, "InvalidImageName"),
    "keyless": ({"secretEnv": KEY}, 'secret "absent" not found'),
    "nameless": ({"serviceAccountName": "absent"}, 'serviceaccount "absent" not found'),
    "huge": ({"resources": {"requests": {"cpu": "1000"}}}, "Insufficient cpu"),
    "greedy": ({"resources": {"requests": {"ephemeral-storage": "1Gi"}}}, "exceeded quota: disk"),
}
POD = {"image": "slow", "serviceAccountName": "default"}
LOCKED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
GREEDY = {
    "restartPolicy": "Never",
    "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    "containers": [{"name": "probe", "image": "probe", "securityContext": LOCKED, **CASES["greedy"][0]}],
}
PATIENCE = {"AGENT_POD_ERROR_SECONDS": 1, "AGENT_POD_CAPACITY_SECONDS": 2}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


def use_up(namespace, name, resource, refused):
    """Add a quota with no room, and wait until the API server refuses this manifest for it."""
    none = {resource: "0"}
    namespace.add("ResourceQuota", name, hard=none)
    namespace.set_status("resourcequotas", name, hard=none, used=none)
    path, body = namespace.path(f"{refused['kind'].lower()}s"), refused | {"metadata": {"name": "probe"}}
    post = partial(namespace.cluster.http.post, path, json=body, params={"dryRun": "All"})
    eventually(lambda: f"exceeded quota: {name}" in post().text, "the quota to apply")


def test_each_obstacle_is_named_and_leaves_nothing_that_could_run(new_stack, engine, cluster):
    namespace = cluster.namespace()
    for name, (spec, _) in CASES.items():
        namespace.create(tool(name, **POD | spec))
    for manifest in (tool("slow", **POD), tool("lucky", **POD | {"image": "lucky"})):
        namespace.create(manifest)
    namespace.create(agent("unpullable-agent", **POD | {"image": "missing"}))
    use_up(namespace, "disk", "requests.ephemeral-storage", {"kind": "Pod", "spec": GREEDY})
    causes = {name: cause for name, (_, cause) in CASES.items()} | {"unpullable-agent": "ImagePullBackOff"}

    with Kubelet(namespace), namespace.controller(**PATIENCE):
        stack = new_stack(engine, nats=True, env=namespace.environment())
        errands = {name: Errand(stack, name).start() for name in ("slow", "lucky", *causes)}

        for name, cause in causes.items():
            result = errands[name].result()
            assert cause in result and "launch_failed" in result and "outcome_unknown" not in result
        assert "outcome_unknown" in errands["lucky"].result()

        def may_still_run():
            ended = [job for job in namespace.list("jobs") if job["status"].get("conditions")]
            jobs = [job for job in namespace.list("jobs") if job not in ended]
            pods = [pod for pod in namespace.list("pods") if pod["status"]["phase"] != "Failed"]
            return [each["metadata"]["labels"].get(f"{namespace.group}/tool") for each in (*jobs, *pods)]

        eventually(lambda: may_still_run() == ["slow", "slow"], "only the slow pull's Job and pod to be left")

        use_up(namespace, "jobs", "count/jobs.batch", {"kind": "Job", "spec": {"template": {"spec": GREEDY}}})
        result = Errand(stack, "slow").run()
        assert "exceeded quota: jobs" in result and "launch_failed" in result
