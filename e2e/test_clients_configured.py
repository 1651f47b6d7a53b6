"""Clients of a service that has PostgreSQL, a broker, a budget and settings of its own."""

import threading

import openai
import pytest

from e2e.agents.errands import Errand, peer_agent
from e2e.harness.messages import assistant, function, spoken, user
from e2e.harness.replies import Reply
from e2e.harness.users import MODEL
from e2e.harness.waiting import unique


@pytest.fixture(scope="module")
def stack(new_module_stack, engine):
    env = {
        "AGENT_OPENWEBUI_KEEP_TOOLS": "search_notes, view_note",
        "AGENT_DAILY_TOKENS_BY_SUBJECT": '{"customer-2": 1}',
        "AGENT_KEEPALIVE_SECONDS": 0.2,
    }
    return new_module_stack(engine, nats=True, postgres=True, manifests=[peer_agent("porter")], env=env)


def in_chat(chat_id: str, **headers) -> dict:
    return {"extra_headers": {"X-OpenWebUI-Chat-Id": chat_id, **headers}}


def test_a_pod_agent_is_a_model_whose_question_the_next_message_answers(stack):
    errand, chat = Errand(stack, "porter", ["ask", "Which port?"], ["reply", "open"]), in_chat(unique())
    history = [user(errand.input)]
    question = stack.customer.chat(history, model="porter", **chat)

    answer = stack.customer.chat([*history, assistant(question), user("8443")], model="porter", **chat)

    assert question.startswith("Which port?") and answer == "open | 8443"
    assert len(errand.events("started")) == 1 and not stack.model.requests_with(errand.input)


def test_the_built_in_tools_that_are_named_are_kept(stack):
    script = stack.model.script()
    stack.customer.chat(f"Go {script}", tools=[function("view_note"), function("write_note")], **in_chat("a"))
    assert {"view_note", "write_note"} & set(script.requests[0].tools) == {"view_note"}


def test_housekeeping_counts_against_the_budget(stack):
    title = in_chat(unique(), **{"X-OpenWebUI-Task": "title_generation"})
    assert stack.other_customer.chat("A title", **title) == "echo: A title"
    with pytest.raises(openai.APIStatusError, match="daily cap"):
        stack.other_customer.chat("A title", **title)


def test_an_edit_branches(stack):
    chat, script = in_chat(unique()), stack.model.script("One.")
    history = [user(str(script)), assistant("One.")]
    for messages in (history[:1], [*history, user("two")], [*history, user("deux")]):
        stack.customer.chat(messages, **chat)
    assert spoken(script.requests[-1]) == [str(script), "One.", "deux"]


@pytest.mark.parametrize("background", [False, True])
def test_a_quiet_response_is_kept_alive_and_its_items_are_listed(stack, background):
    client, go_on = stack.customer.openai, threading.Event()
    script, key = stack.model.script(Reply("One t\0wo", hold=go_on)), client.conversations.create().id
    asked = {"model": MODEL, "input": f"Go {script}", "conversation": key, "background": background}
    text = ""

    for event in client.responses.create(**asked, stream=True):
        if event.type == "keepalive" and text:
            go_on.set()
        text += event.delta if event.type == "response.output_text.delta" else ""

    items = [item.content[0].text for item in client.conversations.items.list(key, limit=1)]
    assert items == [text, f"Go {script}"] and text == "One t\0wo"
