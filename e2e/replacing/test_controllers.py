"""Runs in a namespace apart from the service's, under our controller and under agent-controller's."""

import base64
import json
from types import SimpleNamespace
from uuid import uuid4

import nats
import pytest

from e2e.accounts.support import from_secret, paste
from e2e.agents.errands import Errand, dropped, peer_command
from e2e.harness.catalog import agent, tool
from e2e.harness.cluster import cluster_of
from e2e.harness.node import Node
from e2e.harness.waiting import eventually
from e2e.replacing.go_controller import GoController
from orchestrator.runners.remote.cluster.manifests import MANAGED_BY, MANAGER

OTHER_RUN = f"run-{'0' * 32}-identity"
SHARED = from_secret("GITHUB_TOKEN", "bot-identity", "token")
OURS = from_secret("URL", "database", "url")
PROTECTED = {"AGENT_PROTECTED_SECRETS": "keys,database", "AGENT_PROTECTED_SERVICE_ACCOUNTS": "orchestrator"}
REFUSED = {
    'Secret "database" in secretEnv': tool("reader", image="tool", secretEnv=OURS),
    'Secret "database" in the init container "seed"': agent(
        "seeded", image="agent", initContainers=[{"name": "seed", "image": "tool", "secretEnv": OURS}]
    ),
    'service account "orchestrator"': tool("deputy", image="tool", serviceAccountName="orchestrator"),
    "another run's credentials": tool("borrower", image="tool", secretEnv=from_secret("T", OTHER_RUN, "T")),
}
SHOW_TOKEN = ["env", "GITHUB_TOKEN"], ["succeed", "token"]


def visitor(home, runs, account):
    """Settings for an account of `home`, whose only rights are the documented Role in `runs`."""
    home.add_account(name := f"visiting-{account}")
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": home.name}]
    role = {"kind": "Role", "name": account}
    runs.create({"kind": "RoleBinding", "metadata": {"name": name}, "subjects": subjects, "roleRef": role})
    with home.cluster.client(home.token(name)) as http:
        eventually(lambda: http.get(runs.path("toolruns")).is_success, f"{name}'s Role")
    return {"KUBECONFIG": str(home.kubeconfig(name)), "AGENT_NAMESPACE": runs.name, **PROTECTED}


@pytest.fixture(scope="module")
def site(servers, engine, new_module_stack):
    cluster = cluster_of(servers)
    home, runs = cluster.namespace(), cluster.namespace()
    token = base64.b64encode(b"the-shared-token").decode()
    runs.create({"kind": "Secret", "metadata": {"name": "bot-identity"}, "data": {"token": token}})
    runs.create(tool("as-bot", image="tool", secretEnv=SHARED))
    runs.create(tool("as.you", image="tool", secretEnv=SHARED, identityProviders=["github"]))
    for manifest in REFUSED.values():
        runs.create(manifest)
    with Node(runs, {"tool": peer_command("tool")}) as node:
        env = runs.environment() | visitor(home, runs, "orchestrator")
        # A probe must be answered in this time, however busy the machine is.
        stack = new_module_stack(engine, nats=True, env=env | {"AGENT_CLUSTER_TIMEOUT_SECONDS": 60})
        paste(stack.customer, "github")
        controller = runs.controller(**visitor(home, runs, "controller"))
        yield SimpleNamespace(stack=stack, runs=runs, node=node, controller=controller)
        stack.kill()


def test_a_tool_gets_its_callers_token_or_does_not_start(site):
    with GoController(site.runs):
        refusal = Errand(site.stack, "as_you", *SHOW_TOKEN).run()
        assert "launch_failed" in refusal and "not known to pass a caller's credentials" in refusal
        assert site.runs.list("jobs") == site.runs.list("toolruns") == []

        assert Errand(site.stack, "as-bot", *SHOW_TOKEN).run() == "token | the-shared-token"

    with site.controller:
        assert Errand(site.stack, "as_you", *SHOW_TOKEN).run() == "token | [redacted]"
    assert len(site.node.pods) == 2


def test_the_services_own_secrets_are_refused_before_any_controller_hears_of_the_run(site):
    def launched():
        return [run["metadata"]["name"] for kind in ("toolruns", "agentruns") for run in site.runs.list(kind)]

    before = launched()
    for cause, manifest in REFUSED.items():
        result = Errand(site.stack, manifest["metadata"]["name"]).run()
        assert "launch_failed" in result and cause in result.replace('\\"', '"')
    assert launched() == before


async def test_the_runs_of_an_orchestrator_beside_us_are_left_alone(site, servers):
    theirs, ours = str(uuid4()), str(uuid4())
    for name, labels in ((theirs, {}), (ours, {MANAGED_BY: MANAGER})):
        # Long over, so whoever takes it for their own deletes it.
        metadata = {"name": name, "labels": labels, "annotations": {"controller-agent.dev/released-at": "1"}}
        spec = {"agentRef": "coder", "goal": "Mend it.", "callback": {}}
        site.runs.create({"kind": "AgentRun", "metadata": metadata, "spec": spec})
        site.runs.set_status("agentruns", name, phase="Succeeded")
    before = dropped(site.stack, "unknown_run")
    reply = {"type": "reply", "agent_run_id": theirs, "seq": 1, "ts": "", "message": "Done.", "final": True}

    async with await nats.connect(servers.nats.url) as pod:
        answers = await pod.subscribe(f"agent.{theirs}.down")
        await pod.publish(f"agent.{theirs}.up", json.dumps(reply).encode())
        await pod.flush()
        eventually(lambda: dropped(site.stack, "unknown_run") > before, "the reply to be heard")
        eventually(lambda: site.runs.get("agentruns", ours) is None, "our own run to be cleaned up")
        await pod.flush()

        assert answers.pending_msgs == 0
    assert site.runs.get("agentruns", theirs)
    site.runs.delete("agentruns", theirs)
