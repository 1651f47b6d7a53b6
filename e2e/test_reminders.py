"""While an approval that the user may decide is open, each reply says how, and that way then works."""

import json

import pytest

from e2e.harness.catalog import count_tool
from e2e.harness.messages import assistant, user
from e2e.harness.reminders import HOW, HOW_WITH_ID, reminder
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import unique
from e2e.protocols import a2a_client, ag_ui_client, mcp_host
from engines.loop.waits import WAIT_ID


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    stack.add(count_tool("pending", approval="always", command=None, python="ledger_tools:count"))


def client(kind, caller):
    """A function that sends one chat's next message, and gives the reply."""
    session, history, previous = unique(), [], {}

    def resending(text, **headers):
        history.append(user(text))
        history.append(assistant(caller.chat(history, extra_headers=headers)))
        return history[-1]["content"]

    def responding(text):
        response = caller.openai.responses.create(model="agent-orchestrator", input=text, **previous)
        previous["previous_response_id"] = response.id
        return response.output_text

    def running(text):
        events = ag_ui_client.send_message(caller, session, text)
        return "".join(each["delta"] for each in events if each["type"] == "TEXT_MESSAGE_CONTENT")

    def streaming(text):
        return "".join(
            each.choices[0].delta.content or "" for each in caller.complete(text, session, stream=True)
        )

    return {
        "session": streaming,
        "invoke": lambda text: caller.ask(text, session)["result"],
        "stateless": resending,
        "open-webui": lambda text: resending(text, **{"X-OpenWebUI-Chat-Id": session}),
        "responses": responding,
        "ag-ui": running,
    }[kind]


@pytest.mark.alternating
@pytest.mark.parametrize("with_id", [False, True], ids=["bare", "id"])
@pytest.mark.parametrize("kind", ["session", "invoke", "stateless", "open-webui", "responses", "ag-ui"])
def test_the_reply_says_how_and_that_way_works(stack, kind, with_id):
    say, label = client(kind, stack.customer), unique()
    wait = {"id": WAIT_ID.search(say(asking_for(Call("pending", label=label))))[0]}

    for text in ("yes please", "yes"):
        assert say(text) == f"echo: {text}\n\n{reminder(wait, 'pending', label)}"
    assert stack.runs(label) == []

    assert say(f"approve (id: {wait['id']})" if with_id else "Approve.") == f"count-python ran {label}"
    assert say("Thanks") == "echo: Thanks" and len(stack.runs(label)) == 1


def test_a_bare_word_decides_none_of_several_and_then_the_one_that_is_left(stack):
    say, first, second = client("session", stack.customer), unique(), unique()
    say(asking_for(Call("pending", label=first), Call("pending", label=second)))

    reply = say("approve")
    assert reply.count(HOW_WITH_ID) == 2 and say("approve") == reply
    reply = say(f"approve {WAIT_ID.search(reply)[0]}")

    assert HOW in reply and second in reply and "approval_denied" in say("deny")
    assert (len(stack.runs(first)), stack.runs(second)) == (1, [])


def test_a_bare_word_needs_the_reminder_in_the_history_that_it_follows(stack):
    session, label = unique(), unique()
    headers = {"X-OpenWebUI-Chat-Id": session}
    history = [user(asking_for(Call("pending", label=label)))]
    history += [assistant(stack.customer.chat(history, extra_headers=headers)), user("Well?")]
    assert HOW in stack.customer.chat(history, extra_headers=headers)

    stack.customer.chat([*history, assistant("echo: Well?"), user("approve")], extra_headers=headers)

    assert stack.runs(label) == []


def test_a_message_that_a_stateless_client_has_replaced_is_not_read_and_the_approval_goes_on(stack):
    label = unique()
    script = stack.model.script(Call("pending", label=label), "One.", "Two.", "Three.", "Four.", "Done.")
    history = [user(f"Go. {script}")]
    for text in ("Well?", "A slip"):
        history += [assistant(stack.customer.chat(history)), user(text)]
    stack.customer.chat(history)

    history[-1] = user("What I meant")
    for text in ("And?", "approve"):
        history += [assistant(stack.customer.chat(history)), user(text)]

    assert stack.customer.chat(history) == "Done." and len(stack.runs(label)) == 1
    read = [each.text for each in script.requests[3:]]
    assert [("What I meant" in each, "A slip" in each) for each in read] == [(True, False)] * 3


def test_a_json_reply_stays_json_and_its_record_says_how(stack):
    session, label = unique(), unique()
    stack.customer.chat(asking_for(Call("pending", label=label)), session)
    script = stack.model.script('{"fine": true}', "Pardon?")

    reply = stack.customer.chat(f"Well? {script}", session, response_format={"type": "json_object"})

    assert json.loads(reply) == {"fine": True}
    assert HOW_WITH_ID in stack.customer.get(f"/conversations/{session}")["turns"][-1]["notes"][0]
    assert HOW in stack.customer.chat("approve", session) and stack.runs(label) == [], "it was not shown"


def test_whoever_cannot_decide_in_words_is_not_told_to(stack):
    session = unique()
    stack.customer.chat(asking_for(Call("pending")), session)

    assert HOW not in mcp_host.text_of(mcp_host.ask_agent(stack.customer, "Well?", session))
    assert a2a_client.text_of(*a2a_client.ask(stack.customer, "Well?", session).artifacts) == "echo: Well?"
