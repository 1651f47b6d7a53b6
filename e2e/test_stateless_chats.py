"""A client with no session id resends its history. Its chat is stored once, and never mixed with another."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Reply, asking_for, text_of, unscripted
from e2e.harness.users import MODEL
from e2e.harness.waiting import eventually, unique

WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}


@pytest.fixture(scope="module", autouse=True)
def tools(stack):
    stack.add(count_tool("confirmed", approval="always"))


class Chat:
    """A client that keeps nothing but its messages."""

    def __init__(self, user, messages=(), **options):
        self.user, self.messages, self.options, self.turns = user, list(messages), options, []

    def send(self, *messages):
        self.messages += messages
        completion = self.user.complete(self.messages, **self.options)
        self.turns.append(completion.id.removeprefix("chatcmpl-"))
        reply = completion.choices[0].message
        self.messages.append(reply.model_dump(include={"role", "content", "tool_calls"}, exclude_none=True))
        return reply

    def say(self, text):
        return self.send({"role": "user", "content": text}).content

    @property
    def sessions(self):
        return [self.user.get(f"/invoke/{turn}")["session_id"] for turn in self.turns]

    @property
    def sent(self):
        """The last request's messages, as `read` gives them."""
        return [(each["role"], text_of(each)) for each in self.messages[:-1]]


def read(request):
    return [(each["role"], text_of(each)) for each in request.messages[1:]]


def with_hidden_results(request):
    """A model that gives every chat the same words, after a call whose result differs each time."""
    if request.last.startswith("Look"):
        return Call("count", label=unique("secret"))
    return "Done." if request.results else "Fine."


def stored_bytes(stack, session):
    with closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite")) as store:
        [[key]] = store.execute("SELECT id FROM conversations WHERE session_id = ?", [session])
        tables = ("turns", "messages", "resent_messages")
        rows = (store.execute(f"SELECT * FROM {table} WHERE conversation_id = ?", [key]) for table in tables)
        return sum(len(str(row)) for each in rows for row in each)


def test_a_growing_history_is_one_conversation_of_linear_size_and_is_never_summarised(stack):
    script, sizes = stack.model.script(lambda _: "r" * 1000), {}
    # Longer than a session's transcript gets before its summary.
    chat = Chat(
        stack.customer, [{"role": role, "content": str(script)} for role in ("user", "assistant")] * 41
    )
    for number in range(1, 10):
        chat.say(f"{number} {'q' * 1000}")
        assert read(script.requests[-1]) == chat.sent
        if number % 3 == 0:
            [session] = set(chat.sessions)
            sizes[number] = stored_bytes(stack, session)

    assert len(script.requests) == 9
    assert sizes[9] - sizes[6] < 1.05 * (sizes[6] - sizes[3]) < 3 * 10_000


@pytest.mark.parametrize(("order", "opening"), [("abab", "Look."), ("aabb", "Look."), ("abba", "Hello.")])
def test_chats_that_are_alike_word_for_word_read_only_their_own_messages(stack, order, opening):
    script = stack.model.script(with_hidden_results)
    chats = {name: Chat(stack.customer) for name in "ab"}
    for name in order:
        chats[name].say("Look again." if chats[name].turns else f"{opening} {script}")
    assert chats["a"].messages == chats["b"].messages

    for name in "baab":
        chats[name].say(f"I am {name}.")
        assert read(script.requests[-1]) == chats[name].sent

    assert all(request.text.count("secret-") <= 1 for request in script.requests)
    # No page shows one chat's calls beside the other's messages.
    a, b = (chat.sessions[opening == "Hello." :] for chat in chats.values())
    assert not set(a) & set(b) and (a[-1], b[-1]) == (a[-2], b[-2])


def test_alike_chats_that_go_on_at_once_each_get_a_conversation(stack):
    script = stack.model.script(with_hidden_results)
    first = Chat(stack.customer)
    first.say(f"Look it up. {script}")
    chats = [Chat(stack.customer, first.messages) for _ in range(4)]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: chats[number].say(f"I am {number}."), range(4)))

    assert sorted(map(read, script.requests[2:])) == [chat.sent for chat in chats]
    assert len({chat.sessions[0] for chat in chats}) == 4


def test_another_subject_never_joins(stack):
    mine = Chat(stack.customer)
    mine.say(unique())
    theirs = Chat(stack.other_customer, mine.messages)
    theirs.say("More.")
    mine.say("More.")

    assert mine.sessions[0] == mine.sessions[1] != theirs.sessions[0]


def test_an_approval_is_decided_only_by_the_chat_that_was_asked(stack):
    label, opening = unique(), unique()
    asked, other = Chat(stack.customer), Chat(stack.customer)
    assert asked.say(opening) == other.say(opening)
    assert "Waiting for approval" in asked.say(asking_for(Call("confirmed", label=label)))

    assert other.say("yes") == "echo: yes" and stack.runs(label) == []
    assert asked.say("yes") == f"confirmed ran {label}"
    asked.say("Thanks.")

    assert len(set(asked.sessions[1:])) == 1 and len(stack.runs(label)) == 1


def test_a_chat_stays_with_its_open_approval(stack):
    label, chat = unique(), Chat(stack.customer)
    wait_id = chat.say(asking_for(Call("confirmed", label=label))).split("id: ")[1].rstrip(")")
    chat.say("What does that mean?")
    chat.say("I see.")

    assert chat.say(f"approve {wait_id}") == f"confirmed ran {label}"
    assert len(set(chat.sessions)) == 1


def test_a_wake_up_and_its_reply_are_never_another_chats(stack):
    def model(request):
        if request.last.startswith("Remind"):
            return Call("wake_me_later", seconds=2, note="secret")
        return "Fine."

    script, chat = stack.model.script(model), Chat(stack.customer)
    chat.say(f"Remind me. {script}")
    Chat(stack.customer, chat.messages).say("Before it, from another chat.")
    woken = eventually(
        lambda: [each for each in script.requests if "time has come" in each.last], "the wake-up"
    )
    after = Chat(stack.customer, chat.messages)

    assert after.say("After it.") == "Fine." and "secret" not in script.requests[-1].text
    assert "another chat" not in woken[0].text


def test_an_edit_or_a_regeneration_is_a_copy_and_both_versions_go_on(stack):
    script, chat = stack.model.script(unscripted), Chat(stack.customer)
    for text in (f"One {script}", "Two", "Three"):
        chat.say(text)
    edited, regenerated = Chat(stack.customer, chat.messages[:2]), Chat(stack.customer, chat.messages[:4])
    rewritten = Chat(stack.customer, [*chat.messages[:5], {"role": "assistant", "content": "Other words."}])

    for each, text in ((edited, "Deux"), (regenerated, "Three"), (rewritten, "Four")):
        each.say(text)
        assert read(script.requests[-1]) == each.sent and each.sessions[0] != chat.sessions[0]
    for each in (edited, rewritten):
        each.say("More")
        assert read(script.requests[-1]) == each.sent and len(set(each.sessions)) == 1
    chat.say("Four")
    assert read(script.requests[-1]) == chat.sent


def test_the_clients_own_tools_keep_the_chat_in_one_conversation(stack):
    script = stack.model.script("Hello.", Reply("Let me see.", [Call("weather")]), None)
    chat = Chat(stack.customer, tools=[WEATHER])
    chat.say(f"Hello. {script}")
    [call] = chat.send({"role": "user", "content": "Is it sunny?"}).tool_calls

    assert chat.send({"role": "tool", "tool_call_id": call.id, "content": "Sunny."}).content == "Sunny."
    assert chat.say("Thanks.") == "echo: Thanks."
    assert read(script.requests[-1]) == chat.sent and len(set(chat.sessions)) == 1


def test_responses_are_joined_too_and_a_fork_of_one_has_only_its_own_history(stack):
    script, create = stack.model.script(with_hidden_results), stack.customer.openai.responses.create
    items = [{"role": "user", "content": f"Look it up. {script}"}]
    first = create(model=MODEL, input=items)
    second = create(model=MODEL, input=[*items, *first.output, {"role": "user", "content": "More."}])
    sessions = {stack.customer.get(f"/invoke/turn-{each.id[5:]}")["session_id"] for each in (first, second)}

    for text in ("Go on.", "Fork."):
        create(model=MODEL, input=text, previous_response_id=second.id)
        assert [said for _, said in read(script.requests[-1])[1:]] == ["Done.", "More.", "Fine.", text]
    assert len(sessions) == 1


def test_an_earlier_release_reads_the_whole_of_a_joined_chat(stack):
    script, chat = stack.model.script(with_hidden_results), Chat(stack.customer)
    chat.say(f"Look it up. {script}")
    chat.say("More.")
    [session] = set(chat.sessions)
    with closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite", timeout=20)) as store, store:
        # These are the fields that 0.1.0 ignores, and drops if it writes.
        known = "json_remove(memory, '$.resent', '$.resent_until', '$.digest')"
        store.execute(f"UPDATE conversations SET memory = {known} WHERE session_id = ?", [session])

    stack.customer.chat("Go on.", session)

    roles = [role for role, _ in read(script.requests[-1])]
    assert roles == ["user", "assistant", "tool", "assistant", "user", "assistant", "user"]


def test_a_joined_chat_that_goes_on_as_a_session_is_summarised(stack):
    script = stack.model.script(with_hidden_results)
    chat = Chat(
        stack.customer, [{"role": role, "content": str(script)} for role in ("user", "assistant")] * 41
    )
    for text in ("Look it up.", "More."):
        chat.say(text)
    [session] = set(chat.sessions)

    for text in ("Go on.", "And on."):
        stack.customer.chat(text, session)

    before, last = map(read, script.requests[-2:])
    assert last == [*before, ("assistant", "Fine."), ("user", "And on.")] and len(last) < 30
    assert [text for _, text in before[-5:]] == ["Look it up.", "Done.", "More.", "Fine.", "Go on."]
