"""What the existing platform's catalog relies on: instance keys, and results that are the reply."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from e2e.harness.catalog import agent, count_tool, tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique
from e2e.protocols import a2a_client, ag_ui_client, mcp_host

PANCAKES, CHILI = "https://food.example/pancakes", "https://food.example/chili"
WHEN_BARE = {"properties": {"input": {}}, "additionalProperties": False}


class Book:
    """What `publisher.py` has written."""

    def __init__(self, path):
        self.path = path
        path.touch()

    def tool(self, name, **spec):
        script = str(Path(__file__).with_name("publisher.py"))
        return tool(name, command=[sys.executable, "-IS", script, str(self.path)], **spec)

    def lines(self):
        return [json.loads(line) for line in self.path.read_text().splitlines()]

    def pages(self):
        return sorted({line["page"]: line["text"] for line in self.lines()}.values())


@pytest.fixture(scope="module")
def shelf(stack):
    book = Book(stack.folder / unique("book"))
    stack.add(
        book.tool("publish", compensatedBy="withdraw"),
        book.tool("withdraw", allowedRoles=[]),
        book.tool("publish-gated", approval="always", approvalWhen=WHEN_BARE, returnDirect=True),
        book.tool("publish-direct", returnDirect=True),
        count_tool("direct", returnDirect=True),
        count_tool("direct-linked", returnDirect=True, identityProviders=["github"]),
        count_tool("pay", onFailure="compensate"),
        agent("editor", agentPrompt="You edit.", toolRefs=["publish", "direct"]),
        agent("speaker", agentPrompt="You speak.", toolRefs=["direct"], returnDirect=True),
    )
    return book


@pytest.fixture
def book(shelf):
    shelf.path.write_text("")
    return shelf


def publishing(text, key, name="publish"):
    return Call(name, input=text, tool_instance_key=key)


def say(stack, session, *calls):
    return stack.customer.chat(asking_for(*calls), session)


def approve(stack, name, **fields):
    [wait] = [each for each in stack.customer.get("/approvals")["data"] if each["tool"] == name]
    decided = stack.customer.http.post(f"/approvals/{wait['id']}", json={"approve": True, **fields})
    return stack.customer.wait(decided.raise_for_status().json()["turn_id"])["result"]


def streamed(stack, text, session=None):
    chunks = stack.customer.complete(text, session, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


def test_each_instance_key_has_a_continuation_of_its_own_and_is_not_passed_on(stack, book):
    session, long = unique(), "x" * 5000

    say(stack, session, Call("publish", input="Toast"), publishing("Pancakes", PANCAKES))
    say(stack, session, publishing("Chili", CHILI), publishing("Soup", f"{long}::1"))
    say(stack, session, publishing("Stew", f"{long}::2"), publishing("Toast 2", None))
    mcp_host.call_tool(
        stack.customer, "publish", {"input": "Soup 2", "tool_instance_key": f"{long}::1"}, session
    )
    inner = stack.model.script(publishing("Pancakes 2", PANCAKES), "Edited.")
    say(stack, session, Call("editor", input=str(inner)))

    assert book.pages() == ["Chili", "Pancakes 2", "Soup 2", "Stew", "Toast 2"]
    assert "food.example" not in book.path.read_text()


def test_an_approver_sees_the_key_and_can_change_it_and_the_result_is_the_reply(stack, book):
    session, name = unique(), "publish-gated"
    for dish, key in (("Pancakes", PANCAKES), ("Chili", CHILI)):
        assert key in say(stack, session, publishing(dish, key, name))
        assert approve(stack, name) == f"{dish}\n\n---\nPublished."
    script = stack.model.script(publishing("Pancakes 2", CHILI, name), "Retold.")
    stack.customer.chat(str(script), session)

    reply = approve(stack, name, arguments={"input": "Pancakes 2", "tool_instance_key": PANCAKES})

    assert reply.startswith("Pancakes 2\n\n---\nUpdated.\n\n`publish-gated` was approved with changes")
    assert book.pages() == ["Chili", "Pancakes 2"] and len(script.requests) == 1


def test_a_compensation_has_the_key_of_the_call_that_it_undoes_and_is_not_given_it(stack, book):
    both = [publishing("Pancakes", PANCAKES), publishing("Chili", CHILI)]

    stack.customer.chat(str(stack.model.script(both, Call("pay", fail="declined"), "Undone.")))

    undoings = book.lines()[2:]
    assert len({each["page"] for each in undoings}) == 2
    assert [json.loads(each["text"]).keys() for each in undoings] == [{"input", "result"}] * 2


def over_responses(stack, text):
    with stack.customer.openai.responses.stream(model="agent-orchestrator", input=text) as events:
        sent = "".join(each.delta for each in events if each.type == "response.output_text.delta")
        assert events.get_final_response().output_text == sent
    return sent


def over_a2a(stack, text):
    async def sent():
        async with a2a_client.connected(stack.customer, streaming=True) as client:
            return [each async for each in client.send_message(a2a_client.message(text))]

    return "".join(a2a_client.assembled(asyncio.run(sent())).values())


def over_ag_ui(stack, text):
    events = ag_ui_client.send_message(stack.customer, unique(), text)
    return "".join(each["delta"] for each in events if each["type"] == "TEXT_MESSAGE_CONTENT")


def test_a_direct_result_is_the_reply_on_every_protocol(stack, book):
    user = stack.customer
    for ask in (
        lambda _, text: user.chat(text),
        lambda _, text: user.ask(text)["result"],
        lambda _, text: user.openai.responses.create(model="agent-orchestrator", input=text).output_text,
        lambda _, text: mcp_host.ask_agent(user, text).content[0].text,
        *(streamed, over_responses, over_a2a, over_ag_ui),
    ):
        script = stack.model.script(Call("publish-direct", input="# Pancakes\n\n* Eggs"), "Retold.")

        assert ask(stack, str(script)) == "# Pancakes\n\n* Eggs\n\n---\nPublished."
        assert len(script.requests) == 1


def test_the_model_reads_a_round_unless_each_call_is_direct_and_succeeds(stack, book):
    one, two = Call("direct", label="one"), Call("direct", label="two")

    def reply(*calls):
        return stack.customer.chat(str(stack.model.script([*calls], "Retold.")))

    assert reply(one, two) == "direct ran one\n\ndirect ran two"
    assert reply(one, Call("direct", fail="no")) == "Retold."


def test_a_call_that_waits_loses_no_other_result_of_its_round(stack, book):
    gated = Call("publish-gated", input="Pie")

    first = stack.customer.chat(str(stack.model.script([Call("direct", label="now"), gated])), unique())
    assert first.startswith("direct ran now\n\n")
    assert approve(stack, "publish-gated") == "Pie\n\n---\nPublished."

    stack.customer.chat(str(stack.model.script([Call("count"), gated], "Both are done.")), unique())
    assert approve(stack, "publish-gated") == "Both are done."


def test_a_direct_result_is_the_reply_once_the_account_is_linked(stack, book):
    user, session = stack.other_customer, unique()
    script = stack.model.script(Call("direct-linked", label="linked"), "Retold.")
    assert "github" in user.chat(str(script), session).lower()

    user.http.put("/connections/github", json={"token": unique("token")}).raise_for_status()

    try:
        [resumed] = eventually(lambda: user.get(f"/conversations/{session}")["turns"][1:])
        assert user.wait(resumed["id"])["result"] == "direct-linked ran linked"
    finally:
        user.http.delete("/connections/github")


def test_a_direct_result_is_a_sub_agents_answer_and_goes_up_only_through_direct_agents(stack, book):
    def reply(name):
        inner = stack.model.script(Call("direct", label="inner"), "Retold inside.")
        outer = stack.model.script(Call(name, input=str(inner)), lambda got: f"Read: {got.results[0]}")
        return stack.customer.chat(str(outer))

    assert (reply("speaker"), reply("editor")) == ("direct ran inner", "Read: direct ran inner")


def test_a_steering_message_is_answered_after_the_direct_result(stack, book):
    session, label, gate = unique(), unique(), stack.folder / unique("gate")
    script = stack.model.script(Call("direct", label=label, until=str(gate)), "In French, then.")
    first = stack.customer.invoke(str(script), session)
    eventually(lambda: stack.runs(label))
    second = stack.customer.invoke("In French.", session, on_busy="steer")

    gate.touch()

    replies = {stack.customer.wait(each)["result"] for each in (first, second)}
    assert replies == {f"direct ran {label}\n\nIn French, then."}
    assert [each["role"] for each in script.requests[1].messages[-3:]] == ["tool", "assistant", "user"]
