"""What MCP servers give and ask beyond a tool's text, from servers on the official SDKs.

`new` speaks the revision of 2026, and `old` that of 2025-11-25. `-web` is HTTP, and `-pipe` is stdio.
"""

import json
import re
import sys

import pytest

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
EVERY_SERVER = pytest.mark.parametrize("server", SERVERS)


@pytest.fixture(scope="module")
def stack(new_module_stack, engine):
    stack = new_module_stack(engine, env={"AGENT_MCP_TIMEOUT_SECONDS": 600, "MCP_KEY": KEY}, start=False)
    source, ledger = ROOT / "e2e/agents/mcp_features", str(stack.catalog.ledger)
    commands = {
        "new": [sys.executable, f"{source}.py", ledger],
        "old": [str(find("node")), f"{source}.mjs", str(packages()), ledger],
    }
    manifests, processes = [], []
    for era, command in commands.items():
        port, log = free_port(), stack.folder / f"{era}.log"
        options = {"ready": lambda port=port: listening(port), "env": clean_environment()}
        processes.append(Process(era, [*command, str(port)], log, **options))
        web = {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-Key": "${env:MCP_KEY}"}}
        undoing = {
            "compensatedBy": f"{era}-terms__reserve",
            "compensationArguments": {"label": "{{input.label}}"},
        }
        terms = [
            {"name": "reserve", "approval": "always"},
            {"name": "export", "onFailure": "compensate", **undoing},
        ]
        specs = {
            "web": web,
            "pipe": {"command": command},
            "terms": web | {"onlyListed": True, "tools": terms},
        }
        if era == "new":
            specs["pinned"] = web | {
                "protocolVersion": "2025-11-25",
                "onlyListed": True,
                "tools": [{"name": "hold"}],
            }
        for name, spec in specs.items():
            manifests.append(manifest("McpServer", f"{era}-{name}", allowedRoles=["customer"], **spec))
    stack.catalog.write("servers", *manifests)
    write_graphs(stack, graph("with_tools", toolRefs=["new-web__reserve", "old-web__reserve"]))
    with processes[0], processes[1]:
        stack.start()
        await_servers(stack)
        yield stack
        stack.close()


def request_of(stack, user=None):
    script = stack.model.script()
    (user or stack.customer).chat(f"Hello {script}")
    return script.requests[0]


def await_servers(stack):
    tools = {f"{each}__export" for each in (*SERVERS, "new-terms", "old-terms")} | {"new-pinned__hold"}
    eventually(lambda: tools <= request_of(stack).tools.keys(), "the servers' tools")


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
    assert system().count("\n> Amounts are in cents.\n> # Skill: none") == 4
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


@EVERY_SERVER
def test_a_form_is_a_question_that_is_asked_again_until_the_answer_fits(stack, server):
    chat = Chat(stack.customer, f"{server}__reserve")

    assert f"`{server}` asks:\n\n> Who comes to {chat.label}?" in chat.question
    assert "- `guests` (a whole number): How many will come" in chat.question
    assert "does not fit. guests: 0 is less than the minimum of 1" in chat.say("guests: 0")
    assert chat.question and not stack.runs(chat.label, "reserve")
    assert chat.say("Guests: 3") == "reserved small for 3"
    assert [run["arguments"]["guests"] for run in stack.runs(chat.label, "reserve")] == [3]


@pytest.mark.parametrize("server", ["new-web", "old-pipe"])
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
    ("server", "arguments"),
    [*((each, {}) for each in SERVERS), ("old-web", {"related": True})],
    ids=str,
)
def test_two_users_each_get_their_own_question(stack, server, arguments):
    chats = []
    for user in (stack.customer, stack.other_customer):
        chats.append(chat := Chat(user, f"{server}__reserve", **arguments))
        assert f"Who comes to {chat.label}?" in chat.question

    for guests, chat in enumerate(reversed(chats), 1):
        assert chat.say(f"guests: {guests}") == f"reserved small for {guests}"
        assert [run["arguments"]["guests"] for run in stack.runs(chat.label, "reserve")] == [guests]


@pytest.mark.parametrize("first_is", ["under way", "cancelled"])
def test_a_question_that_could_be_anothers_reaches_nobody(stack, first_is):
    name, go, go_on = f"new{unique()[-8:]}", stack.folder / unique(), stack.folder / unique()
    command = [find("node"), ROOT / "e2e/agents/mcp_features.mjs", packages(), stack.catalog.ledger]
    server = manifest("McpServer", name, command=[*map(str, command)], allowedRoles=["customer"])
    added = stack.catalog.write(name, server)
    stack.await_catalog()
    first = Chat(stack.customer, f"{name}__reserve", until=str(go))
    eventually(lambda: stack.runs(first.label))
    if first_is == "cancelled":
        first.cancel()
        eventually(lambda: stack.runs(first.label, "stopped"))
    second = Chat(stack.other_customer, f"{name}__reserve", until=str(go_on))
    eventually(lambda: stack.runs(second.label))
    assert stack.runs(first.label)[0]["pid"] == stack.runs(second.label)[0]["pid"]

    go.touch()

    [refused] = eventually(lambda: stack.runs(first.label, "refused"))
    assert refused["arguments"]["action"] == "cancel"
    assert stack.other_customer.get(f"/invoke/{second.turn_id}")["status"] == "pending"
    if first_is == "under way":
        assert "so no user was asked" in first.turn["result"]
    # The server is now known to ask like this, so the next call gets a process that has no other.
    again = Chat(stack.customer, f"{name}__reserve")
    assert again.label in again.question and again.say("guests: 2") == "reserved small for 2"
    second.cancel()
    added.unlink()


@pytest.mark.parametrize("server", ["new-web", "old-web"])
def test_a_graph_gets_the_result_of_a_tool_that_asked(stack, server):
    label, name = unique(), f"{server}__reserve"

    def say(text):
        return stack.customer.chat(text, label, model="with_tools")

    assert "Who comes" in say(asking_for(Call(name, label=label)))
    assert "does not fit" in say("guests: 0")
    assert say("guests: 2") == "reserved small for 2"


def test_a_tool_that_can_ask_only_in_the_earlier_way_is_not_run_twice_unasked(stack):
    first = Chat(stack.customer, "new-web__hold")
    assert "so call it again" in first.turn["result"] and len(stack.runs(first.label)) == 1

    for name in ("new-web__hold", "new-pinned__hold"):
        chat = Chat(stack.customer, name)
        assert chat.question and chat.say("guests: 5") == "held for 5"
        assert len(stack.runs(chat.label)) == 1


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


@pytest.mark.parametrize("server", ["old-web", "old-pipe"])
def test_a_cancel_ends_the_call_that_asks(stack, server):
    chat = Chat(stack.customer, f"{server}__reserve")
    assert chat.question

    chat.cancel()

    eventually(lambda: stack.runs(chat.label, "stopped"), "the server to stop the call")
    chat.say("guests: 2")
    assert stack.runs(chat.label, "reserve") == []


@EVERY_SERVER
def test_a_task_is_followed_through_its_question_to_its_result_or_failure(stack, server):
    chat = Chat(stack.customer, f"{server}__export", asks=True)

    assert "> Which?" in chat.question
    assert chat.say("csv") == f"exported {chat.label} csv"
    assert len(stack.runs(chat.label, "export")) == 1
    failure = call(stack, f"{server}__export", label=unique(), fail="The disk is full.")
    assert "tool_failed" in failure and "The disk is full." in failure


@EVERY_SERVER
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
    stack.env["AGENT_WAIT_TIMEOUT_SECONDS"] = 0.5
    stack.start()

    # The new stdio process refuses the state that the old one signed, and is given the answer afresh.
    for server in ("new-web", "new-pipe"):
        assert asking[server].say("guests: 4") == "reserved small for 4"
        assert len(stack.runs(asking[server].label, "reserve")) == 1
    assert halfway["new-web"].say("yes") == "transferred"
    assert "Invalid or expired requestState" in halfway["new-pipe"].say("yes")
    assert [len(stack.runs(chat.label, "debit")) for chat in halfway.values()] == [1, 1]
    assert "outcome_unknown" in asking["old-web"].say("guests: 4")
    assert len(stack.runs(asking["old-web"].label, "began")) == 1
    for server in ("new-web", "old-web"):
        assert working[server].turn["result"] == f"exported {working[server].label}"
    assert "outcome_unknown" in working["new-pipe"].turn["result"]
    assert [len(stack.runs(chat.label, "export")) for chat in working.values()] == [1, 1, 1]

    unanswered = Chat(user, "old-web__reserve"), Chat(user, "new-web__export", asks=True)
    eventually(lambda: all(stack.runs(chat.label, "stopped") for chat in unanswered), "the calls to be ended")
