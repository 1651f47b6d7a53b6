"""A canary credential is used by tools that print it and then crash. It must be found nowhere."""

import asyncio
import base64
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from temporalio.client import Client

from e2e.accounts.account_tools import fingerprint
from e2e.accounts.leaks import Scan
from e2e.accounts.support import ANYTHING, from_secret, install_tools, paste, program, using
from e2e.agents.errands import Errand, peer_agent
from e2e.harness.catalog import tool
from e2e.harness.cluster import cluster_of
from e2e.harness.node import Node
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique
from e2e.replacing.link_api import LinkApi

BOTH = "github", "claude-remote"
JOB = tool(
    "leak-job",
    image="leaky",
    serviceAccountName="default",
    parameters=ANYTHING,
    identityProviders=BOTH,
    secretEnv=from_secret("KEY", "keys", "api"),
)
MANIFESTS = [
    using("leak-command", *BOTH, mode="leak"),
    using("leak-events", *BOTH, mode="leak-events"),
    using("leak-python", *BOTH, command=None, python="account_tools:leak"),
    using("leak-key", command=program("leak", "KEY"), secretEnv=from_secret("KEY", "keys", "api")),
    using("leak-bearer", command=None, python="account_tools:leak_gateways_bearer"),
    JOB,
    peer_agent("leak-agent", identityProviders=BOTH),
]


def canary():
    return f"canary_{secrets.token_urlsafe(60)}"


@pytest.fixture(scope="module")
def cluster(servers):
    namespace = cluster_of(servers).namespace()
    namespace.create(JOB)
    namespace.create({"kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"api": "in-cluster"}})
    images = {"leaky": program("leak", "GITHUB_TOKEN", "CLAUDE_LOGIN_CREDENTIALS_JSON", "KEY")}
    with Node(namespace, images) as node, namespace.controller(AGENT_NATS_URL=servers.nats.url) as controller:
        yield namespace, controller, node


@pytest.fixture(scope="module")
def links():
    with LinkApi() as server:
        yield server


@pytest.fixture(scope="module")
def scan(new_module_stack, engine, cluster, links, collector):
    collector.bodies.clear()
    namespace, controller, _ = cluster
    stack = new_module_stack(engine, nats=True, manifests=MANIFESTS, env=namespace.environment(), start=False)
    stack.env |= {"AGENT_CATALOG": stack.catalog.folder, "AGENT_SECRETS_DIR": stack.folder / "secrets"}
    stack.env |= links.settings | collector.settings
    install_tools(stack)
    return Scan(stack.start(), namespace, controller)


def test_a_credential_that_is_printed_before_a_crash_is_found_nowhere(scan, cluster, links, collector):
    stack, user, node = scan.stack, scan.stack.customer, cluster[2]
    token, key, private_words = canary(), canary(), canary()
    # One account is in our own store, and the other at the gateway.
    paste(user, "github", token)
    document = links.store("claude-remote", user.subject)
    inner = json.loads(document)["oauth"]["accessToken"]
    scan.responses.append(stack.manager.http.post("/connections/github/link", json={}).text)
    device_code = links.flow_in(scan.responses[-1], "github")["device_code"]

    def every_secret():
        return token, inner, key, device_code, links.bearer, *links.grants

    (stack.folder / "secrets/keys").mkdir(parents=True)
    (stack.folder / "secrets/keys/api").write_text(key)
    gates = {each["metadata"]["name"]: stack.folder / unique("gate") for each in MANIFESTS[:-1]}
    calls = [Call(name, until=str(gate), note=private_words) for name, gate in gates.items()]
    turn_id = user.invoke(f"{private_words}\n{asking_for(*calls)}", session := unique())

    with ThreadPoolExecutor() as pool, ExitStack() as letting_go:
        for gate in gates.values():
            letting_go.callback(gate.touch)
        events = pool.submit(lambda: user.http.get(f"/invoke/{turn_id}/events").text)
        eventually(lambda: all(gate.with_suffix(".reached").exists() for gate in gates.values()))
        # A Secret lasts only as long as its run. Of the engines, only Temporal records anything.
        recorded = stack.engine == "temporal"
        eventually(lambda: (b"conv-" in scan.engine_state()) == recorded, "the engine's position")
        assert scan.find(*every_secret()) <= {"files"}, "only a run's own output may hold it, while it runs"
        assert "engine" not in scan.find(private_words)
        [run] = [run for run in scan.namespace.list("toolruns") if private_words in run["spec"]["args"][0]]
        name = f"{run['metadata']['name']}-identity"
        secret = eventually(lambda: owned(scan.namespace.get("secrets", name)), "the run to own its Secret")
        assert secret["metadata"]["ownerReferences"][0]["uid"] == run["metadata"]["uid"]
        assert base64.b64decode(secret["data"]["GITHUB_TOKEN"]).decode() == token
    result = user.wait(turn_id)["result"]
    scan.responses.append(events.result())

    assert result.count("RuntimeError: ") == 5 and result.count("outcome_unknown") >= 1
    assert all(fingerprint(each) in result for each in (token, document, key, links.bearer))
    assert any(fingerprint(grant) in result for grant in links.grants) and "[redacted]" in result
    assert fingerprint(token) in stack.logs() and fingerprint("in-cluster") in node.logs()

    steps = (
        ["spell", "GITHUB_TOKEN"],
        ["env", "CLAUDE_LOGIN_CREDENTIALS_JSON"],
        ["ask", "Go on?"],
        ["exit", 1],
    )
    errand = Errand(stack, "leak-agent", *steps)
    streamed = user.complete(errand.request, errand.session, stream=True)
    scan.responses.append("".join(chunk.choices[0].delta.content or "" for chunk in streamed))
    assert "Go on?" in scan.responses[-1]
    assert "outcome_unknown" in errand.answer("Yes").result()

    for path in ("/connections", f"/conversations/{session}", f"/conversations/{errand.session}"):
        scan.responses.append(user.http.get(path).text)
    scan.responses += [stack.operator.http.get(path).text for path in ("/audit", "/metrics")]
    eventually(lambda: not list(stack.data_dir.glob("runs/*/live/*")), "the runs' folders to go")
    eventually(lambda: not scan.namespace.get("secrets", name), "the Secret to go")
    eventually(lambda: "leak-agent" in repr(collector.bodies), "the spans")
    scan.responses.append(repr(collector.bodies))
    assert scan.find(*every_secret()) == set()
    assert "engine" not in scan.find(private_words)


def owned(secret):
    return secret if secret and secret["metadata"].get("ownerReferences") else None


def test_the_scan_finds_a_planted_leak_in_every_place(scan):
    stack, planted = scan.stack, canary()
    assert scan.find(planted) == set()

    # A user's own words are nobody's credential, so they go everywhere that a leak could.
    paste(stack.other_customer, "github")
    paste(stack.other_customer, "claude-remote")
    calls = Call("leak-job", note=planted), Call("count-python", fail=planted)
    turn_id = stack.other_customer.invoke(asking_for(*calls))
    scan.responses.append(stack.other_customer.wait(turn_id)["result"])
    assert scan.find(planted) == {"database", "logs", "prompts", "responses", "resources", "files"}

    in_history = canary()
    encoded = base64.b64encode(in_history.encode()).decode()

    async def plant_in_a_history():
        client = await Client.connect(stack.servers.temporal.address)
        workflow = await client.start_workflow("none", encoded, id=unique(), task_queue=stack.task_queue)
        await workflow.terminate()

    asyncio.run(plant_in_a_history())
    eventually(lambda: scan.find(in_history) == {"engine"}, "Temporal to list the workflow")
