"""What MCP servers give and ask beyond a tool's text, from servers on the official SDKs.

`new` speaks the revision of 2026, and `old` that of 2025-11-25. `-web` is HTTP, and `-pipe` is stdio.
"""

import json
import re
import sqlite3
import sys
from contextlib import ExitStack, closing

import pytest

from e2e.agents.errands import Errand, peer_agent
from e2e.graphs.support import graph, write_graphs
from e2e.harness.catalog import manifest
from e2e.harness.clients import packages
from e2e.harness.replies import Call, asking_for
from e2e.harness.stack import clean_environment
from e2e.harness.waiting import eventually, unique
from scripts.process import Process, free_port, listening
from scripts.servers import ROOT, find

SERVERS = ("new-web", "new-pipe", "old-web", "old-pipe")
KEY = "key-of-the-service"


@pytest.fixture(params=["new", "old"])
def server(request, engine):
    """Each engine meets both revisions and both transports, and each server meets an engine."""
    is_web = (request.param == "new") == (engine == "temporal")
    return f"{request.param}-{'web' if is_web else 'pipe'}"


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    (path := tmp_path_factory.mktemp("mcp-features") / "ledger.jsonl").touch()
    return path


@pytest.fixture(scope="module")
def transports(ledger):
    """How to reach each server. Those on HTTP serve both engines."""
    source = ROOT / "e2e/agents/mcp_features"
    commands = {
        "new": [sys.executable, f"{source}.py", str(ledger)],
        "old": [str(find("node")), f"{source}.mjs", str(packages()), str(ledger)],
    }
    specs = {}
    with ExitStack() as running:
        for era, command in commands.items():
            port, log = free_port(), ledger.with_name(f"{era}.log")
            options = {"ready": lambda port=port: listening(port), "env": clean_environment()}
            running.callback(running.enter_context(Process(era, [*command, str(port)], log, **options)).kill)
            web = {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-Key": "${env:MCP_KEY}"}}
            specs |= {f"{era}-web": web, f"{era}-pipe": {"command": command}}
        yield specs


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, transports, ledger):
    def only(era, *tools, **spec):
        own = {"headers": {"X-Copy": unique()}}  # or what is learned of one copy would hold for all
        return transports[f"{era}-web"] | {"onlyListed": True, "tools": tools, **own, **spec}

    def few(server, *names):
        return transports[server] | {"onlyListed": True, "tools": [{"name": name} for name in names]}

    def terms(era):
        undoing = {
            "compensatedBy": f"{era}-terms__reserve",
            "compensationArguments": {"label": "{{input.label}}"},
        }
        export = {"name": "export", "onFailure": "compensate", **undoing}
        return only(era, {"name": "reserve", "approval": "always"}, export)

    specs = transports | {
        # With more tools in all, only some would be offered.
        "new-pipe": few("new-pipe", "names", "crunch", "reserve", "export", "transfer"),
        "old-pipe": few("old-pipe", "reserve", "export"),
        "new-terms": terms("new"),
        "old-terms": terms("old"),
        "plain": only("new", {"name": "hold"}),
        "pinned": only("new", {"name": "hold"}, protocolVersion="2025-11-25"),
        "harmless": only("new", {"name": "hold", "idempotent": True}),
        "managed": only("new", {"name": "hold", "approval": "always", "approverRoles": ["manager"]}),
        # The service has yet to learn how these ask.
        **{name: few("old-web", "reserve") for name in ("related", "busy", "cancelled")},
    }
    askers = ["new-web__reserve", "old-web__reserve"]
    manifests = [
        manifest("McpServer", name, allowedRoles=["customer"], **spec) for name, spec in specs.items()
    ]
    env = {"AGENT_MCP_TIMEOUT_SECONDS": 600, "MCP_KEY": KEY, "AGENT_CANCEL_GRACE_SECONDS": 1}
    manifests.append(peer_agent("pod", toolRefs=askers))
    stack = new_module_stack(engine, env=env, manifests=manifests, nats=True, start=False)
    stack.catalog.ledger = ledger
    write_graphs(stack, graph("with_tools", toolRefs=askers))
    stack.start()
    eventually(lambda: specs.keys() <= {name.split("__")[0] for name in request_of(stack).tools}, "the tools")
    yield stack
    stack.close()


def request_of(stack, user=None):
    script = stack.model.script()
    (user or stack.customer).chat(f"Hello {script}")
    return script.requests[0]


def call(stack, name, /, **arguments):
    """The unscripted model repeats the result."""
    return stack.customer.chat(asking_for(Call(name, **arguments)))


class Chat:
    """A conversation that begins with one call, which has a label of its own."""

    def __init__(self, user, name, /, **arguments):
        self.user, self.label = user, unique()
        self.turn_id = user.invoke(asking_for(Call(name, label=self.label, **arguments)), self.label)

    @property
    def turn(self):
        return self.user.wait(self.turn_id)

    @property
    def question(self):
        assert [wait["kind"] for wait in self.turn.get("waits", ())] == ["question"], self.turn
        return self.turn["result"]

    def say(self, text):
        self.turn_id = self.user.invoke(text, self.label)
        return self.turn["result"]

    def cancel(self):
        assert self.user.http.post(f"/invoke/{self.turn_id}/cancel").is_success


def test_structured_content_reaches_the_model_once(stack):
    beside_a_summary = call(stack, "new-web__stock", summary=True)

    assert beside_a_summary == 'Found one item.\nStructured content: {"item": "kettle", "left": 417}'
    assert json.loads(call(stack, "new-web__stock")) == {"item": "kettle", "left": 417}
    assert call(stack, "new-pipe__names") == "Ada\nGrace"


def test_the_model_sees_an_image_and_the_user_gets_every_file(stack):
    script = stack.model.script(Call("new-web__media"), "There.")

    reply = stack.customer.chat(f"Show me {script}")

    assert "data:image/png;base64,iVBOR" in json.dumps(script.requests[1].messages)
    links = dict(re.findall(r"\[([\w.-]+)\]\(\S+/files/([\w-]+)\)", reply))
    contents = {
        name: stack.customer.http.get(f"/v1/files/{each}/content").content for name, each in links.items()
    }
    assert {name: content[:4] for name, content in contents.items()} == {
        "image-1.png": b"\x89PNG",
        "audio-2.wav": b"RIFF",
        "data.bin": b"\xff\0",
    }


def test_a_failure_keeps_its_image(stack):
    script = stack.model.script(Call("new-web__crash"), "Sorry.")

    stack.customer.chat(f"Try {script}")

    assert "tool_failed" in json.dumps(script.requests[1].messages)
    assert "data:image/png;base64,iVBOR" in json.dumps(script.requests[1].messages)


def test_a_resource_link_is_shown_with_what_the_server_has_there(stack):
    assert call(stack, "new-web__policy").splitlines() == [
        "[returns: notes://returns (The policy)]",
        "Returns are free for 30 days.",
        "[gone: notes://gone]",
    ]


def test_a_servers_instructions_come_with_its_tools_as_its_words_and_do_not_change(stack):
    def system(user=None):
        return request_of(stack, user).messages[0]["content"]

    assert "tools new-web__* says this" in system()
    assert system().count("\n> Amounts are in cents.\n> # Skill: none") == 7
    assert system() == system()
    assert "cents" not in system(stack.visitor)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("new-web__crunch", "Crunching (1 of 4)"),
        ("new-pipe__crunch", "Crunching (1 of 4)"),
        ("old-web__export", "Still exporting"),
    ],
)
def test_progress_is_a_status_line(stack, name, line):
    go = stack.folder / unique()
    arguments = {"until": str(go)} | ({"label": unique()} if "export" in name else {})

    for chunk in stack.customer.complete(asking_for(Call(name, **arguments)), stream=True):
        if line in chunk.model_dump_json():
            go.touch()

    assert go.exists()


def test_progress_after_an_answer_is_shown_with_that_answer(stack, server):
    go = stack.folder / unique()
    chat = Chat(stack.customer, f"{server}__reserve", linger=str(go))
    assert chat.question

    for chunk in stack.customer.complete("guests: 2", chat.label, stream=True, timeout=30):
        if "Making the beds" in chunk.model_dump_json():
            go.touch()

    assert go.exists()


def test_a_form_is_a_question_that_is_asked_again_until_the_answer_fits(stack, server):
    chat = Chat(stack.customer, f"{server}__reserve")

    assert f"`{server}` asks:\n\n> Who comes to {chat.label}?" in chat.question
    assert "- `guests` (a whole number): How many will come" in chat.question
    assert "does not fit. guests: 0 is less than the minimum of 1" in chat.say("guests: 0")
    assert chat.question and not stack.runs(chat.label, "reserve")
    assert chat.say("Guests: 3") == "reserved small for 3"
    assert [run["arguments"]["guests"] for run in stack.runs(chat.label, "reserve")] == [3]


def test_the_server_is_told_of_a_refusal(stack, server):
    chat = Chat(stack.customer, f"{server}__reserve")

    assert chat.question and chat.say("decline") == "not reserved: decline"


@pytest.mark.parametrize(
    ("server", "arguments"), [("new-web", {}), ("old-web", {}), ("old-web", {"first": True})], ids=str
)
def test_a_page_to_open_is_a_question(stack, server, arguments):
    chat = Chat(stack.customer, f"{server}__checkout", **arguments)

    assert f"on `pay.example`, if you trust that site:\n\n<https://pay.example/{chat.label}>" in chat.question
    assert chat.say("Done.") == "page: accept"


@pytest.mark.parametrize(
    ("server", "related"), [("new", False), ("old", False), ("old", True)], indirect=["server"]
)
def test_two_users_each_get_their_own_question(stack, server, related):
    chats, go = [], stack.folder / unique()
    # A question that comes in its call's own response is placed even if both calls began before either asks.
    server, at_once = ("related", {"related": True, "until": str(go)}) if related else (server, {})
    for user in (stack.customer, stack.other_customer):
        chats.append(chat := Chat(user, f"{server}__reserve", **at_once))
        eventually(lambda chat=chat: stack.runs(chat.label) if at_once else chat.question)
    go.touch()

    assert all(f"Who comes to {chat.label}?" in chat.question for chat in chats)
    for guests, chat in enumerate(reversed(chats), 1):
        assert chat.say(f"guests: {guests}") == f"reserved small for {guests}"
        assert [run["arguments"]["guests"] for run in stack.runs(chat.label, "reserve")] == [guests]


@pytest.mark.parametrize("name", ["busy", "cancelled"])
def test_a_question_that_could_be_anothers_reaches_nobody(stack, name):
    go, go_on = stack.folder / unique(), stack.folder / unique()
    first = Chat(stack.customer, f"{name}__reserve", until=str(go))
    eventually(lambda: stack.runs(first.label))
    if name == "cancelled":
        first.cancel()
        eventually(lambda: stack.runs(first.label, "stopped"))
    second = Chat(stack.other_customer, f"{name}__reserve", until=str(go_on))
    eventually(lambda: stack.runs(second.label))

    go.touch()

    [refused] = eventually(lambda: stack.runs(first.label, "refused"))
    assert refused["arguments"]["action"] == "cancel"
    assert stack.other_customer.get(f"/invoke/{second.turn_id}")["status"] == "pending"
    if name == "busy":
        assert "so no user was asked" in first.turn["result"]
    # The server is now known to ask like this, so the next call gets a session that has no other.
    again = Chat(stack.customer, f"{name}__reserve")
    assert again.label in again.question and again.say("guests: 2") == "reserved small for 2"
    second.cancel()


@pytest.mark.parametrize("server", ["new-web", "old-web"])
def test_a_graph_gets_the_result_of_a_tool_that_asked(stack, server):
    label, name = unique(), f"{server}__reserve"

    def say(text):
        return stack.customer.chat(text, label, model="with_tools")

    assert "Who comes" in say(asking_for(Call(name, label=label)))
    assert "does not fit" in say("guests: 0")
    assert say("guests: 2") == "reserved small for 2"


@pytest.mark.parametrize("server", ["new-web", "old-web"])
def test_a_pod_agent_gets_the_result_of_a_tool_that_asked(stack, server):
    label = unique()
    asks = [f"{server}__reserve", json.dumps({"label": label})]
    errand = Errand(stack, "pod", ["call", asks], ["reply", "done"])

    assert "Who comes" in errand.run()
    assert "does not fit" in errand.answer("guests: 0").result()
    assert "ok: reserved small for 2" in errand.answer("guests: 2").result()
    assert len(stack.runs(label, "reserve")) == 1


def test_a_tool_that_can_ask_only_in_the_earlier_way_starts_again_only_with_consent(stack):
    agreed, declined = Chat(stack.customer, "new-web__hold"), Chat(stack.customer, "plain__hold")
    assert "Shall `new-web__hold` start again?" in agreed.question and declined.question
    assert "not started again" in declined.say("no")
    assert [len(stack.runs(chat.label)) for chat in (agreed, declined)] == [1, 1]
    assert "Who comes?" in agreed.say("yes") and agreed.say("guests: 5") == "held for 5"

    for server, runs in {"new-web": 1, "plain": 1, "pinned": 1, "harmless": 2}.items():
        chat = Chat(stack.customer, f"{server}__hold")
        assert "Who comes?" in chat.question and chat.say("guests: 5") == "held for 5"
        assert len(stack.runs(chat.label)) == runs


def test_a_call_that_its_server_has_forgotten_starts_again_only_with_consent(stack):
    chat = Chat(stack.customer, "new-web__transfer", forgets=True)

    assert "> first" in chat.question and "start again?" in chat.say("yes")
    assert len(stack.runs(chat.label, "began")) == 1
    assert "> second" in chat.say("yes") and chat.say("yes") == "transferred"
    assert [len(stack.runs(chat.label, step)) for step in ("began", "debit")] == [2, 1]


def test_a_call_that_another_has_approved_never_starts_again(stack):
    chat = Chat(stack.customer, "managed__hold")
    [wait] = chat.turn["waits"]

    chat.turn_id = stack.manager.http.post(f"/approvals/{wait['id']}", json={"approve": True}).json()[
        "turn_id"
    ]

    assert "not started again" in chat.turn["result"] and len(stack.runs(chat.label)) == 1


def test_an_approval_holds_through_a_question(stack):
    chat = Chat(stack.customer, "new-terms__reserve")
    assert [wait["kind"] for wait in chat.turn["waits"]] == ["approval"]

    assert "Who comes" in chat.say("approve")
    assert chat.say("guests: 2, room: Large") == "reserved large for 2"


@pytest.mark.parametrize("server", ["new-terms", "old-terms"])
def test_a_compensation_that_asks_fails_since_nobody_waits_for_it(stack, server):
    label, name = unique(), f"{server}__export"
    script = stack.model.script(Call(name, label=label), Call(name, label=unique(), fail="Full."), "Sorry.")

    turn = stack.customer.ask(f"Go {script}")

    assert not turn.get("waits") and stack.runs(label, "reserve") == []
    assert f"`{name}` was undone" not in turn["result"] and "cannot wait for" in turn["result"], turn


def test_a_key_in_a_question_is_neither_shown_nor_stored(stack):
    chat = Chat(stack.customer, "new-web__confirm")

    assert "> Use [masked]?" in chat.question
    stored = b"".join(path.read_bytes() for path in stack.data_dir.rglob("*") if path.is_file())
    assert b"Use [masked]?" in stored and KEY.encode() not in stored
    assert chat.say("yes") == "confirmed: accept"


def test_a_question_ends_when_its_server_gives_up(stack):
    chat = Chat(stack.customer, "old-web__reserve", timeout=500, related=True)

    eventually(
        lambda: "Request timed out" in str(stack.customer.get(f"/conversations/{chat.label}/messages"))
    )
    chat.say("guests: 2")
    assert stack.runs(chat.label, "reserve") == []


@pytest.mark.parametrize("server", ["old"], indirect=True)
def test_a_cancel_ends_the_call_that_asks(stack, server):
    chat = Chat(stack.customer, f"{server}__reserve")
    assert chat.question

    chat.cancel()

    eventually(lambda: stack.runs(chat.label, "stopped"), "the server to stop the call")
    chat.say("guests: 2")
    assert stack.runs(chat.label, "reserve") == []


def test_a_task_is_followed_through_its_question_to_its_result_or_failure(stack, server):
    chat = Chat(stack.customer, f"{server}__export", asks=True)

    assert "> Which?" in chat.question
    assert chat.say("csv") == f"exported {chat.label} csv"
    assert len(stack.runs(chat.label, "export")) == 1
    failure = call(stack, f"{server}__export", label=unique(), fail="The disk is full.")
    assert "tool_failed" in failure and "The disk is full." in failure


def test_a_task_is_cancelled_with_its_turn(stack, server):
    chat = Chat(stack.customer, f"{server}__export", until=str(stack.folder / "never"))
    eventually(lambda: stack.runs(chat.label, "polled"))

    chat.cancel()

    assert chat.turn["error"] == "cancelled"
    eventually(lambda: stack.runs(chat.label, "stopped"), "the server to stop the task")


def test_questions_and_tasks_through_a_kill_and_then_an_expiry(stack):
    user, go = stack.customer, stack.folder / unique()
    asking = {server: Chat(user, f"{server}__reserve") for server in ("new-web", "new-pipe", "old-web")}
    working = {server: Chat(user, f"{server}__export", until=str(go)) for server in SERVERS[:3]}
    halfway = {server: Chat(user, f"{server}__transfer") for server in ("new-web", "new-pipe")}
    assert all(chat.question for chat in asking.values())
    assert all(chat.question and "> second" in chat.say("yes") for chat in halfway.values())
    eventually(lambda: all(stack.runs(chat.label, "polled") for chat in working.values()))

    stack.kill()
    go.touch()
    with closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite")) as store, store:  # Time passes.
        store.execute("UPDATE runs SET body = json_replace(body, '$.checkpoint.held_until', 0)")
    stack.env["AGENT_WAIT_TIMEOUT_SECONDS"] = 0.5
    stack.start()

    assert asking["new-web"].say("guests: 4") == "reserved small for 4"
    # The new stdio process refuses the state that the old one signed.
    assert "start again?" in asking["new-pipe"].say("guests: 4")
    assert [len(stack.runs(chat.label, "reserve")) for chat in asking.values()] == [1, 0, 0]
    assert halfway["new-web"].say("yes") == "transferred"
    assert "not started again" in halfway["new-pipe"].say("yes")
    assert [len(stack.runs(chat.label, "debit")) for chat in halfway.values()] == [1, 1]
    assert "outcome_unknown" in asking["old-web"].say("guests: 4")
    assert len(stack.runs(asking["old-web"].label, "began")) == 1
    for server in ("new-web", "old-web"):
        assert working[server].turn["result"] == f"exported {working[server].label}"
    assert "outcome_unknown" in working["new-pipe"].turn["result"]
    assert [len(stack.runs(chat.label, "export")) for chat in working.values()] == [1, 1, 1]

    unanswered = Chat(user, "old-web__reserve"), Chat(user, "new-web__export", asks=True)
    eventually(lambda: all(stack.runs(chat.label, "stopped") for chat in unanswered), "the calls to be ended")
