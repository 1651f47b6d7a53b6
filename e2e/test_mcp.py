"""The tools of a real MCP server, over both transports, are catalog tools."""

import socket
import sys
from pathlib import Path

import pytest

from e2e.harness.catalog import agent, manifest, skill
from e2e.harness.replies import Call, asking_for
from e2e.harness.stack import clean_environment
from e2e.harness.waiting import eventually, unique
from scripts.process import Process, free_port, listening

SERVER = Path(__file__).parent / "agents" / "mcp_server.py"
BOTH_TRANSPORTS = pytest.mark.parametrize("server", ["web", "pipe"])
LISTING_TOKEN = "valid-token-of-the-service"


def mcp_server(name, **spec):
    return manifest("McpServer", name, **{"allowedRoles": ["customer"], **spec})


def with_terms(name, **spec):
    undoing = {"label": "{{input.label}}", "booking": "{{result.booking.id}}"}
    large = {"properties": {"amount": {"minimum": 50}}}
    tools = [
        {"name": "refund", "approval": "always", "approvalWhen": large, "approverRoles": ["manager"]},
        {"name": "book", "compensatedBy": f"{name}__cancel", "compensationArguments": undoing},
        {"name": "pay", "onFailure": "compensate"},
        {"name": "audit", "allowedRoles": ["manager"]},
        {"name": "recount", "idempotent": True},
        {"name": "hurry", "timeoutSeconds": 1},
    ]
    return mcp_server(name, tools=tools, **spec)


@pytest.fixture(scope="module")
def stack(new_module_stack, engine):
    env = {"MCP_LISTING": LISTING_TOKEN, "AGENT_MCP_TIMEOUT_SECONDS": 600, "AGENT_MCP_REFRESH_SECONDS": 2}
    env |= {"AGENT_TOOL_MAX_RESULT_CHARS": 1000, "AGENT_TOOL_MAX_OUTPUT_BYTES": 100_000}
    stack = new_module_stack(engine, env=env, start=False)
    port, command = free_port(), [sys.executable, str(SERVER), str(stack.catalog.ledger)]
    url = f"http://127.0.0.1:{port}"
    web = Process(
        "mcp",
        [*command, str(port)],
        stack.folder / "mcp.log",
        ready=lambda: listening(port),
        env=clean_environment(),
    )
    whoami = {"identityProviders": ["github"], "onlyListed": True, "tools": [{"name": "whoami"}]}
    two = [{"name": "count"}, {"name": "recount", "approval": "never"}]
    with socket.create_server(("127.0.0.1", 0)) as mute:
        stack.catalog.write(
            "servers",
            with_terms("web", url=f"{url}/open"),
            with_terms("pipe", command=command),
            mcp_server("careful", url=f"{url}/open", approval="always", onlyListed=True, tools=two),
            mcp_server("flaky", url=f"{url}/flaky", onlyListed=True, tools=two),
            mcp_server("mute", url=f"http://127.0.0.1:{mute.getsockname()[1]}/mcp"),
            mcp_server(
                "own",
                url=f"{url}/personal",
                headers={"Authorization": "Bearer ${GITHUB_TOKEN}"},
                listingCredentials={"GITHUB_TOKEN": "${MCP_LISTING}"},
                **whoami,
            ),
            skill("tallying", toolRefs=["flaky__count", "count"]),
            agent("clerk", agentPrompt="Count.", toolRefs=["careful", "pipe__count"]),
        )
        web.start(wait=False)
        stack.start()
        with web:
            ready = {"web__count", "pipe__count", "careful__count", "flaky__recount", "own__whoami"}
            eventually(lambda: ready <= offered(stack).keys(), "the servers' tools")
            yield stack
            stack.close()


def offered(stack, user=None):
    script = stack.model.script()
    (user or stack.customer).chat(f"Hello {script}")
    return script.requests[0].tools


def call(user, name, /, **arguments):
    """The unscripted model repeats the result."""
    return user.chat(asking_for(Call(name, **arguments)))


def approve(user, turn):
    decided = user.http.post(f"/approvals/{turn['waits'][0]['id']}", json={"approve": True})
    assert decided.status_code == 200, decided.text
    return decided.json()["turn_id"]


@BOTH_TRANSPORTS
def test_a_listed_tool_is_offered_checked_and_run_once(stack, server):
    label, name = unique(), f"{server}__count"

    function = offered(stack)[name]

    assert function["description"] == "Counts a label."
    assert function["parameters"]["required"] == ["label"]
    assert call(stack.customer, name, label=label) == f"counted {label}"
    assert "invalid_arguments" in call(stack.customer, name, label=label, size="large")
    assert len(stack.runs(label)) == 1
    assert "No such room" in call(stack.customer, name, label=unique(), fail="No such room.")


def test_roles_hold_per_server_and_per_tool(stack):
    label = unique()

    assert {name for name in offered(stack, stack.manager) if "__" in name} == {"web__audit", "pipe__audit"}
    assert not {"web__audit", "careful__refund", "web__book--undo"} & offered(stack).keys()
    for user, name in (
        (stack.visitor, "web__count"),
        (stack.visitor, "mute__count"),
        (stack.customer, "pipe__audit"),
        (stack.customer, "careful__pay"),
        (stack.customer, "web__book--undo"),
    ):
        assert "not_allowed" in call(user, name, label=label)
    assert stack.runs(label) == []


def test_approval_is_asked_per_server_and_per_tool(stack):
    label = unique()
    assert call(stack.customer, "pipe__refund", label=unique(), amount=5) == "refunded 5"
    assert call(stack.customer, "careful__recount", label="freely") == "counted freely"

    large = stack.customer.ask(asking_for(Call("pipe__refund", label=label, amount=80)))
    careful = stack.customer.ask(asking_for(Call("careful__count", label=label)))

    assert stack.runs(label) == []
    assert (
        stack.customer.http.post(f"/approvals/{large['waits'][0]['id']}", json={"approve": True}).status_code
        == 403
    )
    assert "refunded 80" in stack.customer.wait(approve(stack.manager, large))["result"]
    assert f"counted {label}" in stack.customer.wait(approve(stack.customer, careful))["result"]
    assert len(stack.runs(label)) == 2


def test_an_edit_is_checked_against_the_servers_schema(stack):
    label = unique()
    turn = stack.customer.ask(asking_for(Call("web__refund", label=label, amount=80)))

    def edit(amount):
        body = {"approve": True, "arguments": {"label": label, "amount": amount}}
        return stack.manager.http.post(f"/approvals/{turn['waits'][0]['id']}", json=body)

    assert edit("all").status_code == 400
    assert "refunded 60" in stack.customer.wait(edit(60).json()["turn_id"])["result"]


@BOTH_TRANSPORTS
def test_a_call_is_undone_by_another_tool_of_its_server(stack, server):
    label = unique()
    pay = Call(f"{server}__pay", label=unique(), fail="No funds.")
    script = stack.model.script(Call(f"{server}__book", label=label), pay, "Sorry.")

    assert f"`{server}__book` was undone" in stack.customer.chat(f"Go {script}")
    assert [run["arguments"] for run in stack.runs(label, "cancel")] == [{"label": label, "booking": 7}]


def test_an_agent_can_refer_to_a_server_or_to_one_of_its_tools(stack):
    inner = stack.model.script([Call("pipe__count", label="a"), Call("web__count", label="b")], "Done.")
    outer = stack.model.script(Call("clerk", input=f"Count {inner}"), "Done.")

    stack.customer.chat(f"Go {outer}")

    assert inner.requests[0].tools.keys() == {"careful__count", "careful__recount", "pipe__count", "ask_user"}
    assert inner.requests[1].results[0] == "counted a"
    assert "out_of_scope" in inner.requests[1].results[1]


def test_each_call_carries_its_callers_credential_and_no_other(stack):
    users = {stack.customer: unique("valid-first"), stack.other_customer: unique("valid-second")}
    unlinked = stack.customer.ask(asking_for(Call("own__whoami", label="early")))
    assert [wait["kind"] for wait in unlinked["waits"]] == ["link"]
    assert stack.runs("early") == []
    for user, token in users.items():
        assert user.http.put("/connections/github", json={"token": token}).is_success

    labels = {user: unique() for user in users}
    turns = [
        (user, user.invoke(asking_for(Call("own__whoami", label=labels[user]))))
        for _ in range(3)
        for user in users
    ]

    for user, turn in turns:
        result = user.wait(turn)["result"]
        assert result.startswith("You are Bearer ") and "valid-" not in result
    for user, token in users.items():
        assert [run["arguments"]["token"] for run in stack.runs(labels[user])] == [f"Bearer {token}"] * 3
    assert "valid-" not in stack.logs()


def test_a_credential_that_the_server_refuses_is_asked_for_again(stack):
    user = stack.gateway
    assert user.http.put("/connections/github", json={"token": "revoked-long-ago"}).is_success

    turn = user.ask(asking_for(Call("own__whoami", label="revoked")))

    assert [wait["kind"] for wait in turn["waits"]] == ["link"]
    assert stack.runs("revoked") == []


def test_a_server_that_is_down_hides_only_its_tools_and_comes_back(stack):
    before, switch = offered(stack).keys(), stack.folder / "flaky"

    switch.touch()
    eventually(lambda: offered(stack).keys() == before - {"flaky__recount"})
    assert "server_unavailable" in call(stack.customer, "flaky__recount", label="a")
    script = stack.model.script(Call("tallying"), "Loaded.")
    stack.customer.chat(f"Go {script}")
    assert {"count", "flaky__count"} & script.requests[1].tools.keys() == {"count"}

    switch.unlink()
    eventually(lambda: offered(stack).keys() == before)
    assert call(stack.customer, "flaky__recount", label="back") == "counted back"


def test_a_server_that_limits_its_rate_keeps_its_tools(stack):
    before, switch = offered(stack).keys(), stack.folder / "flaky"

    switch.write_text("429")
    eventually(lambda: stack.runs(tool="limited"), "a listing to be refused")
    eventually(lambda: "so its last list stays: 'it answered HTTP 429" in stack.logs())
    assert offered(stack).keys() == before
    assert "nothing ran: it answered HTTP 429, and asked for a pause of 3 s" in call(
        stack.customer, "flaky__recount", label="a"
    )

    switch.unlink()
    assert call(stack.customer, "flaky__recount", label="back") == "counted back"


@BOTH_TRANSPORTS
def test_a_changed_list_of_tools_is_noticed(stack, server):
    name = unique("new")

    call(stack.customer, f"{server}__grow", name=name)

    eventually(lambda: f"{server}__{name}" in offered(stack))
    assert call(stack.customer, f"{server}__{name}", label="a") == "counted a"


def test_a_time_out_and_a_cancel_stop_the_call_on_the_server(stack):
    never = str(stack.folder / "never")
    late, cancelled = {"web": unique(), "pipe": unique()}, {"web": unique(), "pipe": unique()}
    turns = [
        stack.customer.invoke(
            asking_for(*(Call(f"{s}__{tool}", label=labels[s], until=never) for s in labels))
        )
        for tool, labels in (("hurry", late), ("count", cancelled))
    ]
    eventually(lambda: all(map(stack.runs, cancelled.values())))

    stack.customer.http.post(f"/invoke/{turns[1]}/cancel")

    assert stack.customer.wait(turns[0])["result"].count("Error (timeout)") == 2
    assert stack.customer.wait(turns[1])["error"] == "cancelled"
    for label in (*cancelled.values(), *filter(stack.runs, late.values())):
        eventually(lambda label=label: stack.runs(label, "stopped"), "the server to stop the call")


def test_a_long_result_is_cut_and_an_endless_one_is_not_read(stack):
    for server in ("web", "pipe"):
        result = call(stack.customer, f"{server}__count", label="a", size=5000)
        assert "[Cut: only the first 1000" in result and len(result) < 1100
    assert "output_too_large" in call(stack.customer, "web__count", label="a", size=200_000)
    assert call(stack.customer, "web__count", label="a") == "counted a"


def test_after_a_crash_only_an_idempotent_call_is_made_again(stack):
    once, twice, approved, go = unique(), unique(), unique(), stack.folder / "go"
    waiting = stack.customer.ask(asking_for(Call("pipe__refund", label=approved, amount=80)))
    calls = Call("web__count", label=once, until=str(go)), Call("pipe__recount", label=twice, until=str(go))
    turn = stack.customer.invoke(asking_for(*calls))
    eventually(lambda: stack.runs(once) and stack.runs(twice))

    stack.kill()
    go.touch()
    stack.start()
    # Sooner than a stdio server can have started.
    resumed = approve(stack.manager, waiting)

    assert "refunded 80" in stack.customer.wait(resumed)["result"]
    result = stack.customer.wait(turn, timeout=120)["result"]
    assert "outcome_unknown" in result and f"counted {twice}" in result
    assert [len(stack.runs(label, "count")) for label in (once, twice)] == [1, 2]
