"""The backend against a real API server, under the documented Role. The tests play the controller."""

import asyncio
import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from e2e.harness.cluster import documented_roles
from e2e.harness.node import expand
from orchestrator.errors import SetupError
from orchestrator.runners.remote.backend import (
    MAX_TEXT_BYTES,
    BackendUnavailable,
    LaunchExpired,
    LaunchRefused,
    Phase,
)
from orchestrator.runners.remote.cluster.backend import open_cluster_backend
from orchestrator.runners.remote.cluster.manifests import run_manifest
from orchestrator.settings.cluster import ClusterSettings
from tests.cluster.samples import AGENT, BY_NATS, launch_of, settings_for, until

TOKEN = {"GITHUB_TOKEN": "canary-token"}
NO_PROBE = {"agent_controller_passes_credentials": True}


@pytest.fixture
async def backend(namespace, proxy):
    async with open_cluster_backend(settings_for(namespace, proxy, **NO_PROBE)) as backend:
        yield backend


async def heard(changes, phase):
    async with asyncio.timeout(30):
        while (status := await anext(changes)).phase is not phase:
            pass
    return status


def owner_of_secret(namespace):
    (secret,) = namespace.list("secrets")
    return secret["metadata"].get("ownerReferences")


async def test_a_run_names_its_secret_and_owns_it(backend, namespace):
    launch = launch_of(secret_env=TOKEN, session_id="Ticket #7 / ü")
    await backend.create(launch)

    (run,), (secret,) = namespace.list("toolruns"), namespace.list("secrets")
    name = f"{launch.run_id}-identity"
    assert run["spec"] == {
        "toolRef": "lookup",
        "args": ["order 7"],
        "timeoutSeconds": 60,
        "callback": {
            "url": launch.callback.url,
            "secretRef": {"name": name, "key": "RECIPE_CALLBACK_SECRET"},
        },
        "secretEnv": [{"name": "GITHUB_TOKEN", "secretRef": {"name": name, "key": "GITHUB_TOKEN"}}],
    }
    assert run["metadata"]["annotations"] == {"controller-agent.dev/session-id": "Ticket #7 / ü"}
    assert "canary" not in json.dumps(run) + repr(launch)
    assert base64.b64decode(secret["data"]["GITHUB_TOKEN"]) == b"canary-token"
    (owner,) = owner_of_secret(namespace)
    assert (owner["uid"], owner["controller"], owner["blockOwnerDeletion"]) == (
        run["metadata"]["uid"],
        True,
        True,
    )


async def test_an_agent_without_credentials_gets_no_secret(backend, namespace):
    await backend.create(launch_of(AGENT, "Open $(PORT)", callback=BY_NATS))

    assert namespace.list("agentruns")[0]["spec"] == {
        "agentRef": "fixer",
        "goal": "Open $$(PORT)",
        "timeoutSeconds": 60,
        "callback": {"natsSubject": BY_NATS.subject, "natsUrl": BY_NATS.url},
    }
    assert namespace.list("secrets") == []


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["$", "$$", "(", ")", "KEY", "$(KEY)", "\\", "é"])).map("".join))
def test_a_kubelet_gives_the_container_the_text_unchanged(text):
    (argument,) = run_manifest(launch_of(text=text), "ToolRun", ClusterSettings())["spec"]["args"]
    assert expand(argument, {"KEY": "secret"}) == text


async def test_attempts_at_once_create_one_run(backend, namespace):
    launch = launch_of(secret_env=TOKEN)
    await asyncio.gather(*(backend.create(launch) for _ in range(8)))

    assert len(namespace.list("toolruns")) == 1
    assert owner_of_secret(namespace)


@pytest.mark.parametrize("fault", ["unavailable", "answer lost"])
@pytest.mark.parametrize(
    "step", [("POST", "secrets"), ("POST", "toolruns"), ("PATCH", "secrets")], ids="-".join
)
async def test_a_launch_cut_at_any_step_is_finished_by_the_next(backend, namespace, proxy, fault, step):
    launch = launch_of(secret_env=TOKEN)
    proxy.spoil(fault, *step)
    with pytest.raises(BackendUnavailable):
        await backend.create(launch)
    proxy.mend()
    await backend.create(launch)

    (run,) = namespace.list("toolruns")
    assert owner_of_secret(namespace)[0]["uid"] == run["metadata"]["uid"]


async def test_a_secret_left_without_its_owner_is_adopted_by_the_next_process(namespace, proxy):
    proxy.spoil("unavailable", "PATCH", "secrets")
    async with open_cluster_backend(settings_for(namespace, proxy)) as dying:
        with pytest.raises(BackendUnavailable):
            await dying.create(launch_of())
    assert not owner_of_secret(namespace)

    async with open_cluster_backend(settings_for(namespace)):
        await until(lambda: owner_of_secret(namespace))


@pytest.mark.parametrize("ending", ["release", "delete"])
async def test_a_secret_whose_run_was_never_created_goes_when_the_call_ends(
    backend, namespace, proxy, ending
):
    launch = launch_of()
    proxy.spoil("unavailable", "POST", "toolruns")
    with pytest.raises(BackendUnavailable):
        await backend.create(launch)
    assert namespace.list("secrets")

    await getattr(backend, ending)(launch.run_id)
    assert namespace.list("secrets") == []


async def test_a_run_that_was_cleaned_up_is_not_created_again(namespace):
    async with open_cluster_backend(settings_for(namespace, agent_cluster_cleanup_seconds=2)) as backend:
        unread, launch = launch_of(callback=BY_NATS), launch_of()
        for each in (unread, launch):
            await backend.create(each)
            namespace.set_status("toolruns", each.run_id, phase="Succeeded")
        await backend.release(launch.run_id)
        await backend.create(launch)
        assert namespace.list("secrets") == []
        await until(lambda: not namespace.get("toolruns", launch.run_id))

        with pytest.raises(LaunchExpired):
            await backend.create(launch)
    assert [run["metadata"]["name"] for run in namespace.list("toolruns")] == [unread.run_id]


async def test_releasing_a_resident_agent_does_not_stop_it(namespace):
    async with open_cluster_backend(settings_for(namespace, agent_cluster_cleanup_seconds=1)) as backend:
        resident, finished = launch_of(AGENT, callback=BY_NATS), launch_of(AGENT, callback=BY_NATS)
        for launch, phase in ((resident, "Running"), (finished, "Succeeded")):
            await backend.create(launch)
            namespace.set_status("agentruns", launch.run_id, phase=phase)
            await backend.release(launch.run_id)
        await until(lambda: not namespace.get("agentruns", finished.run_id))
    assert namespace.get("agentruns", resident.run_id)


async def test_each_phase_is_heard_and_can_be_read(backend, namespace):
    launch, changes = launch_of(AGENT), backend.changes()
    assert (await backend.status(launch.run_id)).phase is Phase.ABSENT
    await backend.create(launch)
    await heard(changes, Phase.PENDING)

    namespace.set_status("agentruns", launch.run_id, phase="Running")
    await heard(changes, Phase.RUNNING)
    namespace.set_status(
        "agentruns", launch.run_id, phase="Failed", message="OOMKilled", completionTime="2026-01-01T00:00:00Z"
    )
    failed = await heard(changes, Phase.FAILED)
    assert (failed.message, failed.since) == ("OOMKilled", 1767225600)
    assert await backend.status(launch.run_id) == failed == await anext(backend.changes())

    await backend.delete(launch.run_id)
    await heard(changes, Phase.ABSENT)
    assert namespace.list("agentruns") == namespace.list("secrets") == []


async def test_a_controller_failure_is_noticed_without_the_failed_phase(backend, namespace):
    launch = launch_of()
    await backend.create(launch)
    condition = {"type": "Ready", "status": "False", "reason": "ToolNotFound", "message": "no lookup"}
    namespace.set_status("toolruns", launch.run_id, conditions=[condition])

    assert (await heard(backend.changes(), Phase.FAILED)).message == "ToolNotFound: no lookup"


@pytest.mark.parametrize(
    ("phase", "cause"), [(None, "no controller picked it up"), ("Running", "its deadline")]
)
async def test_a_run_that_the_controller_neglects_fails_and_cannot_start_later(namespace, phase, cause):
    async with open_cluster_backend(settings_for(namespace, agent_cluster_pickup_seconds=0.5)) as backend:
        launch = launch_of(timeout_seconds=1)
        await backend.create(launch)
        namespace.set_status("toolruns", launch.run_id, phase=phase)

        assert cause in (await heard(backend.changes(), Phase.FAILED)).message
        await backend.release(launch.run_id)
    assert namespace.list("toolruns") == []


@pytest.mark.parametrize(("fault", "times"), [("gone", 3), ("gone in stream", 3), ("silence", float("inf"))])
async def test_an_end_that_the_watch_missed_is_found_by_listing(namespace, proxy, fault, times):
    async with open_cluster_backend(settings_for(namespace, proxy, agent_cluster_watch_seconds=1)) as backend:
        done, deleted, changes = launch_of(), launch_of(), backend.changes()
        for launch in (done, deleted):
            await backend.create(launch)
            await heard(changes, Phase.PENDING)
        proxy.spoil(fault, "watch", "toolruns", times)
        await until(lambda: proxy.spoiled("toolruns"))
        namespace.delete("toolruns", deleted.run_id)
        namespace.set_status("toolruns", done.run_id, phase="Succeeded")

        assert (await heard(changes, Phase.ABSENT)).run_id == deleted.run_id
        assert (await heard(changes, Phase.SUCCEEDED)).run_id == done.run_id


async def test_watching_resumes_after_the_api_server_is_killed(cluster, namespace):
    async with open_cluster_backend(settings_for(namespace)) as backend:
        launch, changes = launch_of(), backend.changes()
        await backend.create(launch)
        cluster.apiserver.kill()
        try:
            with pytest.raises(BackendUnavailable):
                await backend.status(launch.run_id)
        finally:
            cluster.apiserver.start()
        await until(lambda: namespace.set_status("toolruns", launch.run_id, phase="Succeeded"))
        await heard(changes, Phase.SUCCEEDED)


async def test_a_request_that_gets_no_answer_times_out(namespace, proxy):
    async with open_cluster_backend(
        settings_for(namespace, proxy, agent_cluster_timeout_seconds=2)
    ) as backend:
        proxy.spoil("silence", "POST")
        stuck = asyncio.create_task(backend.create(launch_of()))
        await until(proxy.spoiled)
        assert (await backend.status("run-other")).phase is Phase.ABSENT
        with pytest.raises(BackendUnavailable, match=r"no answer from https://127\.0\.0\.1:\d+ within 2 s"):
            await stuck


async def test_the_largest_input_is_accepted_and_heard_of(backend):
    await backend.create(launch_of(AGENT, "\x01" * MAX_TEXT_BYTES))
    await heard(backend.changes(), Phase.PENDING)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("é" * 70_000, "too large: 140,000 bytes"), ("a\0b", "NUL"), ("", "needs a goal")],
    ids=["large", "nul", "empty"],
)
async def test_input_that_no_container_could_take_is_refused(backend, namespace, text, cause):
    with pytest.raises(LaunchRefused, match=cause):
        await backend.create(launch_of(AGENT, text))
    assert namespace.list("agentruns") == namespace.list("secrets") == []


async def test_a_secret_that_may_not_be_given_an_owner_holds_up_neither_launch_nor_verdict(namespace, caplog):
    rules = [rule for rule in documented_roles()[0]["rules"] if rule["verbs"] != ["update"]]
    namespace.add_account("no-finalizers", rules)
    settings = settings_for(namespace, account="no-finalizers", agent_cluster_pickup_seconds=1, **NO_PROBE)
    launch = launch_of(secret_env=TOKEN)
    async with open_cluster_backend(settings) as backend:
        await backend.create(launch)
        assert (await heard(backend.changes(), Phase.FAILED)).unstarted
        assert owner_of_secret(namespace) is None and "has no owner" in caplog.text

        await backend.release(launch.run_id)
    assert namespace.list("secrets") == []


async def test_a_crd_that_would_drop_the_credentials_starts_nothing(old_namespace):
    async with open_cluster_backend(settings_for(old_namespace)) as backend:
        with pytest.raises(LaunchRefused, match=r"too old to carry credentials \(spec.secretEnv\)"):
            await backend.create(launch_of(secret_env=TOKEN))
        assert old_namespace.list("toolruns") == old_namespace.list("secrets") == []

        await backend.create(launch_of(session_id="chat-1"))
    assert old_namespace.list("toolruns")[0]["metadata"]["annotations"] == {
        "old.example/session-id": "chat-1"
    }


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [({"account": "default"}, "Grant the Role"), ({"agent_namespace": "kube-system"}, "Grant the Role")],
)
async def test_missing_rights_stop_the_start_with_a_remedy(namespace, changes, remedy):
    with pytest.raises(SetupError, match=f"Cannot list toolruns .*forbidden.* {remedy}"):
        async with open_cluster_backend(settings_for(namespace, **changes)):
            pass


async def test_missing_crds_stop_the_start_with_a_remedy(cluster):
    with pytest.raises(SetupError, match="Install the CRDs, or set AGENT_API_GROUP"):
        async with open_cluster_backend(settings_for(cluster.namespace("core.aktis.ai"))):
            pass


@pytest.mark.parametrize("content", [None, "", "token: canary: [", "- canary", "canary", "users: canary"])
async def test_an_unusable_kubeconfig_is_named_and_not_quoted(tmp_path, content):
    path = tmp_path / "config"
    if content is not None:
        path.write_text(content)
    with pytest.raises(SetupError, match="Set KUBECONFIG") as error:
        async with open_cluster_backend(ClusterSettings(kubeconfig=str(path))):
            pass
    assert "canary" not in str(error.value)
