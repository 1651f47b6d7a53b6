"""An agent on the A2A SDK's server as an entry of the catalog, through the whole service."""

import json
import re

import pytest

from e2e.accounts.support import browse, confirmation, paste, provider
from e2e.agents.a2a_agent import PIXEL, RemoteAgent
from e2e.harness.browsing import Reader
from e2e.harness.catalog import agent, count_tool, tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique


@pytest.fixture(scope="module")
def remote():
    with RemoteAgent() as remote:
        yield remote


@pytest.fixture(scope="module")
def service(engine, new_module_stack, remote, oauth):
    def at(way, variable=None):
        return {
            "url": f"{remote.url}/{way}",
            "headers": {"Authorization": f"Bearer ${{{variable}}}"} if variable else {},
        }

    manifests = [
        agent("clerk", a2a=at("streaming")),
        agent("polled-clerk", a2a=at("polled")),
        agent("my-clerk", a2a=at("streaming", "GITHUB_TOKEN"), identityProviders=["github"]),
        agent("brief-clerk", a2a=at("streaming", "BRIEF_TOKEN"), identityProviders=["brief"]),
        tool("hurried", agentRef="clerk", timeoutSeconds=1),
        tool("book", agentRef="clerk", approval="always", parameters=None),
    ]
    stack = new_module_stack(engine, manifests=manifests, start=False)
    # Its tokens are always within a minute of their expiry.
    brief = oauth.add_client(f"{stack.url}/connections/callback", lifetime=59)
    stack.env["AGENT_LINK_PROVIDERS"] = json.dumps({"brief": provider(oauth, brief)})
    # The service's own /a2a, as the other customer.
    stack.env["MCP_PEER_TOKEN"] = stack.other_customer.token
    peer = {"url": f"{stack.url}/a2a", "headers": {"Authorization": "Bearer ${MCP_PEER_TOKEN}"}}
    signed = count_tool("signed", approval="always", approverRoles=["manager"])
    stack.catalog.write("peer", agent("peer", a2a=peer), count_tool("confirmed", approval="always"), signed)
    return stack.start()


def calling(name, goal):
    return asking_for(Call(name, input=goal))


def test_as_the_model_it_streams_and_keeps_one_context_for_each_conversation(service, remote):
    label, session, text, lines = unique(), unique(), "", []

    for chunk in service.customer.complete(f"hold {label}", session, model="clerk", stream=True):
        text += chunk.choices[0].delta.content or ""
        lines += [event["data"]["description"]] if (event := getattr(chunk, "event", None)) else []
        if text:  # The agent goes on only once its first piece is here.
            remote.released.add(label)
    for each in (session, unique()):
        assert service.customer.chat(f"greet {label}", each, model="clerk") == "Hello."

    assert text == "Found it." and "Looking it up" in lines
    first, same, other = (context for _, _, context in remote.heard[label])
    assert first == same != other


def test_one_kill_loses_no_task_that_works_or_asks_nor_the_cancel_that_an_edit_causes(service, remote):
    streamed, polled, asking, edited, session = (unique() for _ in range(5))
    customer = service.customer
    for text in (calling("clerk", f"ask {edited} day"), "Never mind."):
        customer.complete(text, extra_headers={"X-OpenWebUI-Chat-Id": edited})
    assert customer.ask(calling("book", f"ask {asking} day room"), session)["waits"][0]["kind"] == "approval"
    [wait] = customer.ask("approve", session)["waits"]
    turns = [
        customer.invoke(calling(name, f"hold {label}"))
        for name, label in (("clerk", streamed), ("polled-clerk", polled))
    ]
    eventually(lambda: remote.heard[streamed] and remote.heard[polled], "both goals to arrive")

    service.kill()
    remote.released.add(polled)
    service.start()

    assert wait["kind"] == "question" and "Which room?" in customer.ask("Monday", session)["result"]
    remote.released.add(streamed)
    assert customer.ask("Attic", session)["result"] == "Booked: Monday, Attic"
    assert [customer.wait(turn)["result"] for turn in turns] == ["Found it."] * 2
    assert [len(remote.heard[label]) for label in (streamed, polled, asking)] == [1, 1, 3]
    assert len({task for _, task, _ in remote.heard[asking]}) == 1
    eventually(lambda: edited in remote.cancelled, "the task to be cancelled")


@pytest.mark.parametrize("goal", ["hold", "ask"])
@pytest.mark.parametrize("how", ["cancel", "erase"])
def test_a_cancel_or_an_erasure_cancels_the_task_as_the_caller(service, remote, goal, how):
    label, session, token = unique(), unique(), paste(service.customer, "github")
    turn = service.customer.invoke(calling("my-clerk", f"{goal} {label} day"), session)
    [(_, task, _)] = eventually(lambda: remote.heard[label], "the goal to arrive")
    if goal == "ask":
        assert token not in service.customer.wait(turn)["result"]

    if how == "cancel":
        service.customer.http.post(f"/invoke/{turn}/cancel").raise_for_status()
    else:
        service.customer.http.delete(f"/conversations/{session}").raise_for_status()

    eventually(lambda: label in remote.cancelled, "the task to be cancelled")
    cancels = {sent for _, sent, body in remote.requests if "CancelTask" in body and task in body}
    assert cancels == {f"Bearer {token}"} and token not in service.logs()


def test_a_cancel_refreshes_a_token_that_has_expired_since_the_question(service, remote, oauth):
    customer, label, account = service.customer, unique(), oauth.add_user()
    url = customer.http.post("/connections/brief/link", json={}).json()["url"]
    code = confirmation(browse(oauth.authorize(url, account)))
    customer.http.post("/connections/brief/confirm", json={"code": code}).raise_for_status()
    turn = customer.ask(calling("brief-clerk", f"ask {label} day"), unique())

    customer.http.post(f"/invoke/{turn['id']}/cancel").raise_for_status()

    eventually(lambda: label in remote.cancelled, "the task to be cancelled")
    [(_, task, _)] = remote.heard[label]
    [first], [last] = ([sent for _, sent, body in remote.requests if x in body] for x in (label, task))
    assert first != last and oauth.holder(last.removeprefix("Bearer ")) == account


def test_a_time_out_cancels_the_task(service, remote):
    label = unique()
    service.customer.chat(f"greet {unique()}", model="clerk")  # Loading the SDK counts against the time-out.

    assert "timeout" in service.customer.chat(calling("hurried", f"hold {label}"))
    eventually(lambda: label in remote.cancelled, "the task to be cancelled")


def test_an_answer_does_not_follow_the_manifest_to_another_server(service, remote):
    label, session = unique(), unique()
    service.catalog.write("moving", agent("moving", a2a={"url": f"{remote.url}/streaming"}))
    service.await_catalog()
    service.customer.chat(calling("moving", f"ask {label} day"), session)
    service.catalog.write("moving", agent("moving", a2a={"url": f"{remote.url}/rest"}))
    service.await_catalog()

    assert "outcome_unknown" in service.customer.chat("Monday", session)
    assert not any(path.startswith("/rest") for path, _, _ in remote.requests)


def test_a_file_artifact_becomes_the_callers_file(service):
    reply = service.customer.chat(f"draw {unique()}", unique(), model="clerk")

    [file_id] = re.findall(r"^Here it is\.\s+Download: \[dot\.png\]\(\S+/([\w-]+)\)$", reply)
    assert service.customer.http.get(f"/v1/files/{file_id}/content").content == PIXEL


def test_it_is_only_for_its_roles_and_the_catalog_page_labels_it(service, remote):
    label = unique()

    assert "not_allowed" in service.visitor.chat(calling("clerk", f"greet {label}"))
    assert "A2A" in Reader(service.url).sign_in(service.customer.token, "/catalog").text
    assert label not in remote.heard


def test_another_orchestrator_is_such_an_agent_and_its_approval_is_a_question(service):
    label, session = unique(), unique()

    asked = service.customer.chat(asking_for(Call("confirmed", label=label)), session, model="peer")
    assert "Waiting for approval to run `confirmed`" in asked and service.runs(label) == []
    assert "Waiting for approval" in service.customer.chat("Is it safe?", session, model="peer")

    assert service.customer.chat("approve", session, model="peer") == f"confirmed ran {label}"
    assert [run["subject"] for run in service.runs(label)] == ["customer-2"]


def test_a_users_refusal_that_comes_after_the_remote_managers_approval_is_said_to_be_too_late(service):
    label, session, manager = unique(), unique(), service.manager
    service.customer.chat(asking_for(Call("signed", label=label)), session, model="peer")
    [approval] = manager.get("/approvals")["data"]
    manager.http.post(f"/approvals/{approval['id']}", json={"approve": True}).raise_for_status()

    reply = service.customer.chat("deny", session, model="peer")

    assert reply.startswith(f"signed ran {label}") and reply.endswith("so the answer was not sent.")
