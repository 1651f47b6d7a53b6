"""`GET /conversations/{session_id}/messages`."""

import openai
from openai.types.chat import ChatCompletionMessageParam
from pydantic import TypeAdapter

from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call
from e2e.harness.waiting import unique
from e2e.test_open_webui import Chat

MESSAGE = TypeAdapter(ChatCompletionMessageParam)


def messages_of(stack, name, user=None, **query):
    """Every page of a conversation. Each must be one that OpenAI would take back."""
    pages, model = [], openai.OpenAI(base_url=stack.model.url, api_key="any", max_retries=0)
    with model:
        while not pages or pages[-1]["has_more"]:
            after = {"after": pages[-1]["next_after"]} if pages else {}
            pages.append((user or stack.customer).get(f"/conversations/{name}/messages", **query, **after))
            for message in pages[-1]["data"]:
                checked = MESSAGE.validate_python(message)
                calls = {"tool_calls": list(checked["tool_calls"])} if "tool_calls" in checked else {}
                assert checked | calls == message
            unscripted = {"role": "user", "content": str(stack.model.script())}
            model.chat.completions.create(model="scripted", messages=[*pages[-1]["data"], unscripted])
    assert pages[-1].keys() == {"data", "has_more"}
    return [message for page in pages for message in page["data"]]


def outline(messages):
    return [
        (
            each["role"],
            *(call["function"]["name"] for call in each.get("tool_calls", ())),
            each["content"][:13],
        )
        for each in messages
    ]


def test_messages_have_calls_with_their_results_even_late_or_summarised_ones(stack):
    session, pay, user = unique(), unique("pay"), stack.customer
    stack.add(count_tool(pay, approval="always", approverRoles=["manager"]))
    script = stack.model.script(
        [*[Call("count-python", size=49_000)] * 5, Call("no such tool", "{broken")],
        "Counted.",
        "They counted.",
        Call(pay),
        "Paid.",
        Call(pay),
        "Not yet.",
        "",
    )

    def decide(turn, approve):
        path = f"/approvals/{turn['waits'][0]['id']}"
        user.wait(stack.manager.http.post(path, json={"approve": approve}).json()["turn_id"])

    user.ask(f"Count, please. {script}", session)
    decide(user.ask(f"Pay it, please. {script}", session), True)
    waiting = user.ask("Again.", session)
    user.ask("Is it paid?", session)
    decide(waiting, False)

    messages = messages_of(stack, session)
    assert "They counted." in script.requests[-1].system
    assert outline(messages) == [
        ("user", "Count, please"),
        ("assistant", *["count-python"] * 5, "no_such_tool", ""),
        *[("tool", "count-python ")] * 5,
        ("tool", "Error (not_al"),
        ("assistant", "Counted."),
        ("user", "Pay it, pleas"),
        ("assistant", pay, ""),
        ("tool", f"{pay}"[:13]),
        ("assistant", "Paid."),
        ("user", "Again."),
        ("assistant", pay, ""),
        ("tool", "Waiting: this"),
        ("user", "Is it paid?"),
        ("assistant", "Not yet."),
        ("assistant", pay, ""),
        ("tool", "Error (approv"),
        ("assistant", "(No answer.)"),
    ]
    assert len(messages[2]["content"]) > 49_000
    assert messages_of(stack, session, limit=2) == messages
    assert len(user.get(f"/conversations/{session}/messages", limit=3)["data"]) == 1


def test_a_stateless_chat_has_each_message_once_and_an_edit_takes_back_what_followed(stack):
    script = stack.model.script(Call("count-python"), "One.", "Two.", "Uno.", "Dos.", "Otro.")
    history = [{"role": "user", "content": f"Count, please. {script}"}]
    history += [
        {"role": "assistant", "content": stack.customer.chat(history)},
        {"role": "user", "content": "More."},
    ]
    stack.customer.chat(history)
    stateless = stack.customer.get("/conversations")["data"][0]["session_id"]
    edited = Chat(stack)
    edited.say(f"First of all. {script}")
    edited.say("Second.")
    edited.say("Instead.", keep=2)

    said = [each[-1] for each in outline(messages_of(stack, stateless))]
    assert said == ["Count, please", "", "count-python ", "One.", "More.", "Two."]
    said = [each[-1] for each in outline(messages_of(stack, edited.id))]
    assert said == ["First of all.", "Uno.", "Instead.", "Otro."]


def test_they_are_the_owner_s_and_an_operator_s_reading_is_audited(stack):
    session = unique()
    linking = f"Open this link to sign in. (id: wait-{'0' * 32})"
    history = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": linking}]
    stack.customer.chat([*history, {"role": "user", "content": session}])
    found = stack.customer.get("/conversations")["data"][0]["session_id"]
    turn = stack.customer.get(f"/conversations/{found}")["turns"][0]["id"]
    key = stack.operator.get(f"/turns/{turn}/prompts")["data"][0]["conversation_id"]

    for user, name in ((stack.other_customer, found), (stack.other_customer, key), (stack.operator, found)):
        assert user.http.get(f"/conversations/{name}/messages").status_code == 404
    for query in ({"limit": 0}, {"limit": 1001}, {"after": -1}, {"after": "x"}):
        assert stack.customer.http.get(f"/conversations/{found}/messages", params=query).status_code == 400
    own = messages_of(stack, found)
    assert not stack.operator.get("/audit", conversation_id=key)["data"]
    read = messages_of(stack, key, stack.operator)

    assert own[1]["content"] == linking and read[1]["content"].startswith("(Not shown here")
    assert read[2:] == own[2:] and len(own) == 4
    [entry] = stack.operator.get("/audit", conversation_id=key)["data"]
    assert [entry[name] for name in ("action", "outcome", "subject", "actor")] == [
        *("conversation", "read", "customer-1", "operator-1")
    ]
    assert linking not in stack.operator.http.get(f"/turns/{turn}/prompts/1").text


def test_a_session_id_that_ends_in_messages_still_names_its_conversation(stack):
    session = f"{unique()}/messages"
    stack.customer.chat("Hello.", session)

    assert stack.customer.get(f"/conversations/{session}")["session_id"] == session
    assert outline(messages_of(stack, session))[0] == ("user", "Hello.")
