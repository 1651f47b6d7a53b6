"""The caller's credentials or no launch, and never the service's own Secrets, under each controller."""

import pytest

from e2e.accounts.support import from_secret
from e2e.harness.cluster import documented_roles, our_crds
from e2e.replacing.go_controller import GoController
from e2e.upgrade import release
from orchestrator.cli.doctor.cluster import check_cluster
from orchestrator.cli.doctor.findings import Level
from orchestrator.runners.remote.backend import LaunchRefused, Phase
from orchestrator.runners.remote.cluster.backend import open_cluster_backend
from orchestrator.runners.remote.cluster.phases import observe
from orchestrator.settings.base import only_variables
from orchestrator.settings.core import CoreSettings
from tests.cluster.samples import BY_NATS, controlling, launch_of, reaches, settings_for, until

GENERATED = "core.generated.example"
TOOL = {"description": "Looks up.", "image": "lookup"}
OURS = from_secret("URL", "database", "url")
PROTECTED = {"agent_protected_secrets": "keys, database", "agent_protected_service_accounts": "orchestrator"}
PATIENT = {"agent_cluster_timeout_seconds": 60}


@pytest.fixture(scope="module")
def generated_crds(cluster):
    """Like agent-controller's later ones: they have `secretEnv`, and keep no unknown field."""
    crds = [crd for crd in our_crds(GENERATED) if crd["spec"]["names"]["kind"].startswith(("Tool", "Agent"))]
    for crd in crds:
        spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        del spec["x-kubernetes-preserve-unknown-fields"]
    cluster.install(crds)


async def launch_as_caller(namespace, **settings):
    namespace.add("Tool", "lookup", **TOOL, secretEnv=from_secret("GITHUB_TOKEN", "shared", "token"))
    launch = launch_of(secret_env={"GITHUB_TOKEN": "the-callers"})
    async with open_cluster_backend(settings_for(namespace, **PATIENT | settings)) as backend:
        await backend.create(launch)
    return launch


async def assert_on_callers_token(namespace, launch):
    [job] = await until(lambda: namespace.list("jobs"))
    [container] = job["spec"]["template"]["spec"]["containers"]
    [token] = [variable for variable in container["env"] if variable["name"] == "GITHUB_TOKEN"]
    assert token["valueFrom"]["secretKeyRef"]["name"] == f"{launch.run_id}-identity"
    assert [run["metadata"]["name"] for run in namespace.list("toolruns")] == [launch.run_id]


async def test_the_controller_of_the_first_release_still_gets_credentials(namespace):
    old = namespace.controller(PYTHONPATH=release.python_path(release.install()))
    with old:
        await assert_on_callers_token(namespace, await launch_as_caller(namespace))
    assert "with-credentials" not in namespace.list("toolruns")[0]["spec"]["toolRef"]


@pytest.mark.parametrize(
    ("group", "later", "vouched", "launches"),
    [
        (GENERATED, True, False, True),
        (GENERATED, False, False, False),
        (None, True, False, False),
        (None, True, True, True),
    ],
)
async def test_another_controller_needs_evidence_or_the_operators_word(
    cluster, generated_crds, group, later, vouched, launches
):
    namespace = cluster.namespace(group) if group else cluster.namespace()
    with GoController(namespace, later):
        launching = launch_as_caller(namespace, agent_controller_passes_credentials=vouched)
        if launches:
            await assert_on_callers_token(namespace, await launching)
        else:
            with pytest.raises(LaunchRefused, match="AGENT_CONTROLLER_PASSES_CREDENTIALS"):
                await launching
            assert namespace.list("jobs") == namespace.list("secrets") == namespace.list("toolruns") == []


async def test_without_the_guard_the_baseline_controller_would_use_the_shared_token(namespace):
    with GoController(namespace):
        launch = await launch_as_caller(namespace, agent_controller_passes_credentials=True)
        with pytest.raises(AssertionError, match="shared"):
            await assert_on_callers_token(namespace, launch)


@pytest.mark.parametrize("probed", ["by ours", "by none"])
async def test_a_controller_that_comes_after_the_probe_cannot_use_the_shared_token(
    namespace, monkeypatch, probed
):
    async def answer(_, name):
        ours = {"message": f'Tool "{name}" is not in namespace "{namespace.name}".'}
        return ours if probed == "by ours" else None

    monkeypatch.setattr("orchestrator.runners.remote.cluster.preflight.Preflight._failure_of", answer)
    launch = await launch_as_caller(namespace)
    with GoController(namespace):
        await reaches(namespace, "Failed", name=launch.run_id)

    async with open_cluster_backend(settings_for(namespace)) as backend:
        status = await backend.status(launch.run_id)
    assert status.phase is Phase.FAILED and "not known to pass a caller's credentials" in status.message
    assert status.unstarted and namespace.list("jobs") == []


async def test_a_run_made_while_our_controller_is_away_starts_when_it_returns(namespace):
    launch = await launch_as_caller(namespace, agent_cluster_timeout_seconds=3)
    cause = observe(namespace.get("toolruns", launch.run_id), settings_for(namespace)).overdue.message
    assert 'Tool "lookup" is in the cluster' in cause and "AGENT_CONTROLLER_PASSES_CREDENTIALS" in cause

    async with controlling(namespace):
        await assert_on_callers_token(namespace, launch)


async def test_a_probe_that_is_left_behind_is_cleaned_up(namespace, proxy):
    proxy.spoil("unavailable", "DELETE", "toolruns")
    with GoController(namespace), pytest.raises(LaunchRefused):
        await launch_as_caller(namespace, proxy=proxy)
    assert namespace.list("toolruns")

    async with open_cluster_backend(settings_for(namespace, agent_cluster_cleanup_seconds=0.5)):
        await until(lambda: not namespace.list("toolruns"))


async def test_the_clusters_tool_is_checked_and_not_the_catalogs(namespace):
    namespace.add("Tool", "lookup", **TOOL, secretEnv=OURS)
    async with open_cluster_backend(settings_for(namespace, **PROTECTED)) as backend:
        with pytest.raises(LaunchRefused, match='Tool "lookup" names the Secret "database"'):
            await backend.create(launch_of())
    assert namespace.list("toolruns") == namespace.list("secrets") == []


async def test_a_role_that_cannot_read_tools_launches_only_if_someone_checks(namespace):
    namespace.add_account("blind", documented_roles()[0]["rules"][1:])
    async with open_cluster_backend(settings_for(namespace, account="blind")) as unprotected:
        await unprotected.create(launch_of())

    async with open_cluster_backend(
        settings_for(namespace, None, "blind", **PROTECTED, **PATIENT)
    ) as backend:
        with GoController(namespace), pytest.raises(LaunchRefused, match=r"Cannot tell .* Grant the Role"):
            await backend.create(launch_of())
        async with controlling(namespace):
            await backend.create(launch_of())
    assert len(namespace.list("toolruns")) == 2


async def test_our_controller_refuses_them_in_a_run_that_anyone_made(namespace):
    callback = {"natsSubject": BY_NATS.subject, "natsUrl": BY_NATS.url}
    mine, theirs = f"run-{'1' * 32}", "0b9bd351-9a26-4341-89c9-5a8b0de0fc76"
    signed = {"url": "http://127.0.0.1:1", "secretRef": {"name": "keys", "key": "key"}}
    cases = {
        "tool": ({"secretEnv": OURS}, {}, "AGENT_PROTECTED_SECRETS"),
        "run": ({}, {"secretEnv": OURS}, "AGENT_PROTECTED_SECRETS"),
        "callback": ({}, {"callback": signed}, '"keys" in its callback'),
        "account": ({"serviceAccountName": "default"}, {}, "AGENT_PROTECTED_SERVICE_ACCOUNTS"),
        "no-account": ({"serviceAccountName": ""}, {}, 'service account "default"'),
        "helm": ({"secretEnv": from_secret("R", "sh.helm.release.v1.agents.v3", "release")}, {}, "Helm"),
        "ours": ({}, {"secretEnv": from_secret("T", f"{mine}-identity", "T")}, "another run's"),
        "theirs": ({"secretEnv": from_secret("T", f"{theirs}-identity", "T")}, {}, "another run's"),
        mine: ({}, {"secretEnv": from_secret("T", f"{mine}-identity", "T")}, None),
    }
    for name, (tool, run, _) in cases.items():
        namespace.add("Tool", name, **TOOL | {"serviceAccountName": "tools"} | tool)
        namespace.add("ToolRun", name, **{"toolRef": name, "callback": callback} | run)

    async with controlling(namespace, **PROTECTED | {"agent_protected_service_accounts": "default"}):
        for name, (_, _, cause) in cases.items():
            status = await reaches(namespace, "Failed" if cause else "Pending", name=name)
            assert not cause or cause in status["message"]
        await until(lambda: namespace.list("jobs"))
    assert [job["metadata"]["name"] for job in namespace.list("jobs")] == [f"toolrun-{mine}"]


async def test_doctor_names_each_entry_that_would_be_refused(namespace):
    namespace.add("Tool", "fine", **TOOL)
    namespace.add("Tool", "reader", **TOOL, secretEnv=OURS)
    namespace.add("Agent", "deputy", **TOOL, serviceAccountName="orchestrator")
    core = CoreSettings.model_construct(agent_launcher="kubernetes")
    with only_variables(namespace.environment() | PROTECTED):
        faults = [finding.text async for finding in check_cluster(core) if finding.level is Level.FAULT]

    assert [fault.split()[:2] for fault in faults] == [["Tool", '"reader"'], ["Agent", '"deputy"']]
