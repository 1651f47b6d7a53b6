"""Agents and tools on nats.js, which sends no login, against the server that docs/pod-agents.md sets up."""

import asyncio
import json
import re
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import nats
import pytest
import yaml

from bridge.broker import Broker
from bridge.protocol import SendResult
from e2e.harness.catalog import agent, tool
from e2e.harness.clients import packages
from e2e.harness.cluster import checked, cluster_of
from e2e.harness.node import Node
from e2e.harness.replies import Call, asking_for
from e2e.harness.secured_nats import SecuredNats
from e2e.harness.waiting import unique
from orchestrator.cli.doctor.nats import check_nats
from scripts.servers import ROOT, find

PASSWORD = "hush-hush"
POD = {"serviceAccountName": "default"}


def documented(language: str) -> str:
    [block] = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/pod-agents.md").read_text(), re.DOTALL)
    return block


def on_node(kind: str) -> list[str]:
    program = Path(__file__).with_name("node_pod.cjs")
    return ["env", f"NODE_PATH={packages() / 'node_modules'}", str(find("node")), str(program), kind]


def nats_with(configuration: str, folder: Path) -> SecuredNats:
    return SecuredNats(folder).configure_from(configuration, SERVICE_PASSWORD=PASSWORD)


def as_service(server) -> str:
    return server.url.replace("//", f"//service:{PASSWORD}@")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with nats_with(documented("nats"), tmp_path_factory.mktemp("nats")) as server:
        yield server


@pytest.fixture(scope="module")
def node(servers, server):
    namespace = cluster_of(servers).namespace()
    namespace.create(agent("asker", image="agent", toolRefs=["shout"], **POD))
    namespace.create(tool("shout", image="tool", **POD))
    images = {kind: on_node(kind) for kind in ("agent", "tool")}
    with Node(namespace, images) as node, namespace.controller(AGENT_NATS_URL=server.url):
        yield node


def test_an_agent_and_a_tool_that_send_no_login_do_their_work(new_stack, engine, server, node):
    env = {"AGENT_NATS_URL": as_service(server), "AGENT_CALLBACK_NATS_URL": server.url}
    stack, session = new_stack(engine, env=node.namespace.environment() | env), unique()

    assert "Which word?" in stack.customer.ask(asking_for(Call("asker", input="go")), session)["result"]
    assert "The tool said HELLO" in stack.customer.ask("hello", session)["result"]

    assert node.pods and PASSWORD not in json.dumps([pod.job for pod in node.pods])
    assert stack.customer.http.get("/readyz").json()["checks"]["nats"] == "ok"
    assert "JetStream is not available" not in stack.logs() and "violation" not in stack.logs()


def test_the_api_server_accepts_the_network_policy(node):
    path = f"/apis/networking.k8s.io/v1/namespaces/{node.namespace.name}/networkpolicies"
    policy = yaml.safe_load(documented("yaml"))

    created = checked(
        node.namespace.cluster.http.post(path, json=policy, params={"fieldValidation": "Strict"})
    )

    assert created["spec"]["ingress"][0]["from"] == policy["spec"]["ingress"][0]["from"]


async def test_the_right_password_in_the_url_does_not_get_nats_js_in(tmp_path):
    with nats_with(documented("nats").replace("no_auth_user: runs", ""), tmp_path) as server:
        url = as_service(server)
        env = [f"AGENT_NATS_URL={url}", f"RECIPE_NATS_URL={url}"]
        async with await nats.connect(url) as in_python:
            assert in_python.is_connected

        for kind in ("agent", "tool"):
            pod = subprocess.run(["env", *env, *on_node(kind)], capture_output=True, text=True, timeout=60)
            assert pod.returncode and "Authorization Violation" in pod.stderr


@asynccontextmanager
async def listening(url: str, *subjects: str):
    """A client, and the subscriptions that it asked for, whether or not it was given them."""

    async def ignore(_): ...

    async with await nats.connect(url, error_cb=ignore) as client:
        subscriptions = [await client.subscribe(subject) for subject in subjects]
        await settle(client)
        yield client, subscriptions


async def settle(*clients) -> None:
    for client in clients:
        await client.flush()
        await client.flush()  # The first ping can overtake what was buffered.


async def heard(subscriptions) -> set[tuple[str, str]]:
    messages = [await each.next_msg() for each in subscriptions for _ in range(each.pending_msgs)]
    return {(message.subject, message.data.decode()) for message in messages}


async def test_what_a_pod_with_no_login_can_read_and_send(tmp_path):
    theirs = ["agent.other.up", "callbacks.other"]
    ours = ["agent.other.down", "orchestrator.turns.other", "orchestrator.runs.other"]
    asked_for = [
        *theirs,
        *ours,
        ">",
        "*.*.*",
        "agent.>",
        "agent.*.*",
        "agent.*.>",
        "agent.*.down",
        "_INBOX.>",
    ]
    with nats_with(documented("nats"), tmp_path) as server:
        async with (
            listening(server.url, *asked_for, "_INBOX.*.*") as (pod, by_pod),
            listening(server.url) as (other_pod, _),
            listening(as_service(server), *theirs, *ours[1:]) as (service, by_service),
        ):
            stream = service.jsm()
            await stream.add_stream(name="runs", subjects=theirs, no_ack=True)
            for client, name in ((other_pod, "pod"), (service, "service")):
                for subject in [*theirs, *ours]:
                    await client.publish(subject, name.encode())
            await other_pod.publish("$JS.API.STREAM.DELETE.runs", reply="_INBOX.mine")
            await settle(other_pod, service)
            while (await stream.stream_info("runs")).state.messages < len(theirs):
                await asyncio.sleep(0)
            assert (await stream.get_last_msg("runs", theirs[0])).data == b"pod"
            await settle(pod)

            assert await heard(by_pod) == {("agent.other.down", "service")}
            assert {subject for subject, by in await heard(by_service) if by == "pod"} == set(theirs)


async def test_the_python_sdk_still_learns_whether_anyone_heard_it(tmp_path):
    with nats_with(documented("nats"), tmp_path) as server:
        async with Broker(server.url) as pod:
            connection = await pod.connection()

            assert await pod.send("agent.mine.up", b"") is SendResult.UNHEARD
            async with listening(as_service(server), "agent.*.up"):
                assert await pod.send("agent.mine.up", b"") is SendResult.HEARD
            assert not connection.denied


@pytest.mark.parametrize(
    ("old", "new", "level", "text"),
    [
        ("", "", "ok", "keeps it from the service's subjects"),
        ("no_auth_user: runs", "", "-", "refuses a client with no login"),
        ("no_auth_user: runs", "no_auth_user: service", "warning", "publish to agent.*.down"),
        ('"_INBOX.*"], deny: ["_INBOX.*.>"]', '"_INBOX.>"]', "warning", "login subscribe to _INBOX.*.*."),
        ('allow: ["agent.*.down", ', "allow: [", "warning", "denies agent.*.down"),
    ],
)
async def test_doctor_says_what_a_client_with_no_login_gets(tmp_path, monkeypatch, old, new, level, text):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AGENT_LAUNCHER", "kubernetes")
    with nats_with(documented("nats").replace(old, new), tmp_path) as server:
        own, without_login = [finding async for finding in check_nats(as_service(server))]

    assert own.level == "ok" and without_login.level == level
    assert text in without_login.text and PASSWORD not in without_login.text
