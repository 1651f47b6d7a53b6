"""A takeover as each kind of client sees it, and what the agent knows afterwards."""

import pytest

from e2e.graphs.support import graph, write_graphs
from e2e.harness.catalog import count_tool
from e2e.harness.messages import assistant, function, spoken, user
from e2e.harness.replies import Call, asking_for
from e2e.harness.takeovers import NOTICE, Desk, away, from_a_person
from e2e.harness.users import MODEL
from e2e.harness.waiting import eventually, unique
from e2e.protocols import a2a_client, ag_ui_client, mcp_host
from e2e.test_open_webui import TITLE, Chat


@pytest.fixture(scope="module")
def stack(stack):
    write_graphs(stack, graph("plain"), count_tool("signed", approval="always"))
    stack.await_catalog()
    return stack


def desk_of(stack, answer) -> Desk:
    return Desk(stack.operator, answer.id.removeprefix("chatcmpl-"))


def test_the_agent_cannot_ask_for_a_person_unless_that_is_turned_on(stack):
    script = stack.model.script(Call("ask_for_person", reason="Help."), "No.")
    desk = Desk.begun(stack, str(script))

    assert "ask_for_person" not in script.requests[0].tools and desk.in_queue() is None


def test_every_protocol_has_the_notice_and_a_field_for_it(stack):
    customer, desk = stack.customer, Desk.begun(stack)
    desk.take()

    chat = customer.complete("One", desk.session)
    response = customer.openai.responses.create(
        model=MODEL, input="Two", extra_headers={"X-Session-Id": desk.session}
    )
    call = mcp_host.ask_agent(customer, "Three", desk.session)
    task = a2a_client.ask(customer, "Four", desk.session)
    events = ag_ui_client.send_message(customer, desk.session, "Five")

    assert chat.awaits_person and chat.choices[0].message.content == NOTICE
    assert response.awaits_person and response.output_text == NOTICE
    assert mcp_host.state_of(call)["awaits_person"] and NOTICE in mcp_host.text_of(call)
    assert task.metadata["awaitsPerson"] and a2a_client.text_of(*task.artifacts) == NOTICE
    assert events[-1]["metadata"] == {"awaitsPerson": True} and NOTICE in [e.get("delta") for e in events]
    desk.hand_back()
    script = stack.model.script("Hello again.")
    assert not hasattr(customer.complete(str(script), desk.session), "awaits_person")
    assert spoken(script.requests[0])[2:-1:2] == ["One", "Two", "Three", "Four", "Five"]


def test_a_clients_answer_to_a_wait_is_acknowledged_and_carried_out_after_the_hand_back(stack):
    desk = Desk.begun(stack, asking_for(Call("signed", label=(label := unique()))))
    [approval] = stack.customer.get(f"/conversations/{desk.session}")["waits"]
    desk.take()

    events = ag_ui_client.send_resume(stack.customer, desk.session, approval["id"])

    assert events[-1]["metadata"] == {"awaitsPerson": True} and stack.runs(label) == []
    desk.hand_back()
    eventually(lambda: stack.runs(label), "the approved call")


def test_the_result_of_a_clients_own_tool_is_kept(stack):
    session, script = unique(), stack.model.script(Call("locate"), "In Oslo.")
    asked = stack.customer.complete(str(script), session, tools=[function("locate")])
    [call], desk = asked.choices[0].message.tool_calls, desk_of(stack, asked)
    desk.take()

    assert (
        stack.customer.chat([{"role": "tool", "tool_call_id": call.id, "content": "Oslo"}], session) == NOTICE
    )

    desk.hand_back()
    stack.customer.chat("Where am I?", session)
    assert spoken(script.requests[1])[2:] == ["Oslo", NOTICE, "Where am I?"]


def test_open_webui_cannot_regenerate_a_persons_reply_away(stack):
    chat, script = Chat(stack), stack.model.script("Hello.", "Back.")
    chat.say(f"Hi {script}")
    desk = desk_of(stack, chat.chunks[0])
    desk.take()
    assert chat.say("Anyone?") == NOTICE
    desk.reply("Yes, me.")

    title = chat.post([user(TITLE.format("Hi"))]).choices[0].message.content
    assert title.startswith("echo: ### Task")
    assert chat.say("Anyone?", keep=2) == away("Yes, me.") + NOTICE
    desk.reply("Still me.")
    desk.hand_back()

    assert chat.say("Anyone at all?", keep=2) == away("Still me.") + "Back."
    first, second = from_a_person("Yes, me."), from_a_person("Still me.")
    assert spoken(script.requests[1])[2:] == [
        "Anyone?",
        NOTICE,
        first,
        "Anyone?",
        NOTICE,
        second,
        "Anyone at all?",
    ]


def test_a_chat_with_no_session_id_stays_with_the_person(stack):
    script, history = stack.model.script("Hello.", "Back.", "Yes."), []

    def say(text):
        history.append(user(text))
        answer = stack.customer.complete(history)
        reply = answer.choices[0].message.content
        history.append(assistant(reply.rpartition("---\n\n")[2]))  # It keeps none of the person's words.
        return answer, reply

    desk = desk_of(stack, say(f"Hi {script}")[0])
    desk.take()
    desk.reply("I am Sam.")
    assert say("Hello Sam")[1] == away("I am Sam.") + NOTICE
    desk.reply("Goodbye.")
    desk.hand_back()

    assert say("Who was that?")[1] == away("Goodbye.") + "Back."
    assert say("Really?")[1] == "Yes."
    said = [from_a_person("I am Sam."), "Hello Sam", NOTICE, from_a_person("Goodbye."), "Who was that?"]
    assert spoken(script.requests[2])[2:] == [*said, "Back.", "Really?"]


def test_a_chat_that_only_opens_alike_is_not_given_the_persons_words(stack):
    opening = [user(f"Hi {unique()}")]
    held, other = (stack.customer.complete(opening) for _ in range(2))
    desk = desk_of(stack, held)
    desk.take()
    desk.reply("Your PIN is 1234.")

    assert (
        stack.customer.chat([*opening, assistant(other.choices[0].message.content), user("So?")])
        == "echo: So?"
    )
    desk.hand_back()


def test_a_graph_is_told_what_was_said(stack):
    desk, script = Desk.begun(stack), stack.model.script("From the graph.", "Back.")
    stack.customer.chat(str(script), desk.session, model="plain")
    desk.take()
    assert stack.customer.chat("Anyone?", desk.session, model="plain") == NOTICE
    desk.reply("Yes, me.")
    desk.hand_back()

    assert stack.customer.chat("And you?", desk.session, model="plain") == away("Yes, me.") + "Back."
    said = ["From the graph.", "Anyone?", from_a_person("Yes, me."), "And you?"]
    assert spoken(script.requests[1])[3:] == said


def test_a_running_graph_ends_by_itself_and_its_reply_is_withheld(stack, tmp_path):
    desk, go_on = Desk.begun(stack), tmp_path / "go-on"
    script = stack.model.script(Call("look", label=desk.id, until=str(go_on)), "The graph's words.", "Back.")
    chunks = stack.customer.complete(str(script), desk.session, model="plain", stream=True)
    eventually(lambda: stack.runs(desk.id), "the graph's tool")

    desk.take()
    go_on.touch()

    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == NOTICE
    desk.hand_back()
    assert stack.customer.chat("And?", desk.session, model="plain") == "Back."
    assert len(script.requests) == 3 and len(stack.runs(desk.id)) == 1
