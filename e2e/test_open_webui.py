"""Requests as Open WebUI sends them. `python -m e2e.open_webui` drives the real thing."""

import pytest

from e2e.harness.catalog import count_tool
from e2e.harness.messages import assistant, function, spoken, user
from e2e.harness.replies import Call, Fail, asking_for
from e2e.harness.waiting import unique

TITLE = "### Task:\nGenerate a concise title.\n### Chat History:\n<chat_history>\nUSER: {}\n</chat_history>"
WITH_FILE = (
    '### Task:\nRespond to the user query.\n<context>\n<source id="1">A receipt</source>\n</context>\n\n{}'
)


@pytest.fixture(scope="module")
def stack(stack):
    stack.add(count_tool("signed", approval="always"))
    return stack


class Chat:
    def __init__(self, stack, chat_id=None):
        self.stack, self.id, self.history = stack, chat_id or unique(), []

    def post(self, messages, headers=(), **options):
        headers = {"X-OpenWebUI-Chat-Id": self.id, **dict(headers)}
        return self.stack.customer.complete(messages, extra_headers=headers, **options)

    def say(self, text, keep=None, wrapper="{}", **options) -> str:
        """`keep` is how many messages stay before this one, as in an edit."""
        earlier = self.history[:keep]
        self.chunks = list(self.post([*earlier, user(wrapper.format(text))], stream=True, **options))
        reply = "".join(chunk.choices[0].delta.content or "" for chunk in self.chunks)
        self.history = [*earlier, user(text), assistant(reply.strip())]
        return reply

    def record(self) -> dict:
        return self.stack.customer.get(f"/conversations/{self.id}")


def test_a_chat_remembers_tool_results_that_its_history_does_not_show(stack):
    chat, label = Chat(stack), unique()
    script = stack.model.script(Call("count-python", label=label), " Counted.\n")
    for text in (f"Go {script}", "two", "three"):
        chat.say(text)

    assert spoken(script.requests[-1])[2:] == [
        f"count-python ran {label}",
        " Counted.\n",
        "two",
        "echo: two",
        "three",
    ]


def test_status_lines_ride_on_empty_deltas_and_the_last_is_closed(stack):
    chat = Chat(stack)
    chat.say(asking_for(Call("count")))

    statuses = [chunk for chunk in chat.chunks if "event" in chunk.model_extra]
    assert "count" in statuses[0].event["data"]["description"]
    assert [chunk.event["data"]["done"] for chunk in (statuses[0], statuses[-1])] == [False, True]
    assert all(chunk.choices[0].delta.to_dict() == {} for chunk in statuses)


def test_an_edit_or_a_regenerate_branches_from_the_last_message_in_common(stack):
    chat, label = Chat(stack), unique()
    script = stack.model.script(Call("count-python", label=label), "Counted.", "First try.", "Second try.")
    chat.say(f"Go {script}")
    chat.say("two")
    first_version = chat.history

    def after_the_first_exchange():
        assert f"count-python ran {label}" in script.requests[-1].text
        return spoken(script.requests[-1])[4:]

    assert chat.say("two", keep=2) == "Second try." and after_the_first_exchange() == ["two"]
    chat.say("three")
    assert after_the_first_exchange() == ["two", "Second try.", "three"]
    chat.say("deux", keep=2)
    assert after_the_first_exchange() == ["deux"]
    chat.history = first_version
    chat.say("three")
    assert after_the_first_exchange() == ["two", "First try.", "three"]
    chat.history[-1] = assistant("Rewritten.")
    chat.say("four")
    assert after_the_first_exchange() == ["two", "First try.", "three", "Rewritten.", "four"]
    chat.say(f"Anew {script}", keep=0)
    assert spoken(script.requests[-1]) == [f"Anew {script}"]


def test_a_chat_that_began_with_another_model_keeps_its_past_through_a_failure(stack):
    chat, script = Chat(stack), stack.model.script(Fail(400))
    chat.history = [user(f"one {script}"), assistant("Elsewhere."), user("two")]
    with pytest.raises(Exception, match="scripted failure"):
        chat.post(chat.history)

    chat.say("three")

    assert spoken(script.requests[-1]) == [f"one {script}", "Elsewhere.", "two", "three"]


@pytest.mark.parametrize("wrapper", ["{}", WITH_FILE], ids=["plain", "with a file attached"])
def test_housekeeping_leaves_an_approval_for_the_next_yes(stack, wrapper):
    chat, label = Chat(stack), unique()
    request = asking_for(Call("signed", label=label))
    chat.say(request, wrapper=wrapper)
    before, script = chat.record(), stack.model.script(lambda _: "A title")

    for text, headers in (
        (TITLE.format(f"{script}\n{request}"), {}),
        (f"### Task:\nGive this chat a title. {script}", {}),
        (f"A template that the admin wrote. {script}", {"X-OpenWebUI-Task": "title_generation"}),
    ):
        assert chat.post(text, headers).choices[0].message.content == "A title"

    assert [each.tools for each in script.requests] == [{}] * 3
    assert chat.record() == before and len(before["waits"]) == 1
    assert chat.say("yes", wrapper=wrapper) == f"signed ran {label}"


def test_a_title_that_is_asked_for_first_stores_nothing(stack):
    chat = Chat(stack)
    chat.post(TITLE.format("hi"))
    assert stack.customer.http.get(f"/conversations/{chat.id}").status_code == 404


@pytest.mark.parametrize("options", [{"stream": True}, {"headers": {"X-OpenWebUI-Task": ""}}])
def test_a_user_may_write_task_too(stack, options):
    chat = Chat(stack)
    list(chat.post("### Task: count the stock", **options))
    assert len(chat.record()["turns"]) == 1


def test_editing_a_request_withdraws_its_approval(stack):
    chat, label = Chat(stack), unique()
    chat.say(asking_for(Call("signed", label=label)))
    asked = chat.history

    chat.say("Never mind.", keep=0)
    assert chat.record()["waits"] == []
    chat.history = asked
    assert chat.say("yes") == "echo: yes" and stack.runs(label) == []


def test_regenerating_an_approval_neither_repeats_the_call_nor_forgets_it(stack):
    chat, label = Chat(stack), unique()
    script = stack.model.script(Call("signed", label=label))
    chat.say(f"Go {script}")
    chat.say("yes")

    chat.say("yes", keep=2)

    assert len(stack.runs(label)) == 1 and f"signed ran {label}" in script.requests[-1].text


def test_a_decision_made_elsewhere_opens_the_next_reply_and_breaks_nothing(stack):
    chat, label = Chat(stack), unique()
    script = stack.model.script(Call("signed", label=label), "Signed.")
    chat.say(f"Go {script}")
    decided = stack.customer.http.post(
        f"/approvals/{chat.record()['waits'][0]['id']}", json={"approve": True}
    )
    stack.customer.wait(decided.json()["turn_id"])

    assert chat.say("News?").startswith("While you were away:\n\nSigned.")
    assert chat.say("Thanks") == "echo: Thanks"
    assert spoken(script.requests[-1])[-4:] == ["Signed.", "News?", "echo: News?", "Thanks"]


def test_two_temporary_chats_in_one_tab_never_meet(stack):
    chat_id, label = unique("temporary:"), unique()
    first, second = Chat(stack, chat_id), Chat(stack, chat_id)
    first.say(asking_for(Call("signed", label=label)))

    assert [second.say(text) for text in ("hello", "yes")] == ["echo: hello", "echo: yes"]
    assert first.say("yes") == f"signed ran {label}"


def test_its_unasked_tools_are_left_out_and_the_users_own_run(stack):
    chat, script = Chat(stack), stack.model.script(Call("search_web", city="Oslo"), "Sleet.")
    tools = [function(name) for name in ("delete_memory", "ask_user", "search_web")]
    history = [user(f"Go {script}")]
    reply = chat.post(history, tools=tools).choices[0].message
    history += [reply, {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "Found."}]
    chat.post(history, tools=tools)
    chat.history = [history[0], assistant("Sleet.")]

    chat.say("Thanks")

    assert {"delete_memory", "ask_user", "search_web", "count"} & set(script.requests[0].tools) == {
        "search_web",
        "count",
    }
    assert spoken(script.requests[-1])[1:] == ["", "Found.", "Sleet.", "Thanks"]
