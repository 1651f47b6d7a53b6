"""`on_busy: steer`: the running turn reads the message before its next model call, and answers both."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from e2e.harness.browsing import Reader, chromium, signed_in_tab
from e2e.harness.catalog import agent, count_tool
from e2e.harness.inbox import Inbox
from e2e.harness.replies import Call, Fail, Reply, Stall, asking_for, text_of
from e2e.harness.takeovers import Desk
from e2e.harness.users import MODEL
from e2e.harness.waiting import eventually, unique
from e2e.protocols import a2a_client, ag_ui_client, mcp_host
from e2e.test_order import events
from e2e.test_replay import one_engine, replay, verdicts

STEER = {"on_busy": "steer"}
MANIFESTS = [
    count_tool("steered-book", compensatedBy="steered-release"),
    count_tool("steered-release", allowedRoles=[]),
    count_tool("steered-refund", approval="always"),
    agent("steered-clerk", agentPrompt="You are the clerk.", toolRefs=["sleep"]),
]


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    stack.add(*MANIFESTS)


class Busy:
    """A conversation whose first model call is held after one word."""

    def __init__(self, stack, *replies, first=None, begin=None):
        self.user, self.session, self.hold = stack.customer, unique(), threading.Event()
        self.script = stack.model.script(Reply("To Rome, then.", first or [], hold=self.hold), *replies)
        self.turn = (begin or self.user.invoke)(f"Book a trip. {self.script}", self.session)
        self.called(1)

    def called(self, times):
        eventually(lambda: len(self.script.requests) >= times, "the model call")

    def steer(self, text="Make it Paris.", **fields):
        return self.user.invoke(text, self.session, **STEER, **fields)

    def has_turns(self, count):
        eventually(lambda: len(self.user.get(f"/conversations/{self.session}")["turns"]) == count, "a turn")

    def roles(self):
        return [each["role"] for each in self.user.get(f"/conversations/{self.session}/messages")["data"]]


def test_messages_that_come_while_a_tool_runs_follow_its_result_and_overtake_the_queue(stack, tmp_path):
    user, session, label, release = stack.customer, unique(), unique(), tmp_path / "release"
    script = stack.model.script(
        Call("steered-book", label=label, until=str(release)), "Paris, for two.", None
    )
    first = user.invoke(f"Book a trip. {script}", session)
    eventually(lambda: stack.runs(label), "the tool to start")
    queued = user.invoke("And the weather?", session)
    note = {"filename": "dates.txt", "file_data": base64.b64encode(b"In May").decode()}
    steers = [user.invoke("To Paris.", session, headers={"Idempotency-Key": label}, **STEER) for _ in "12"]
    steers.append(user.invoke("For two.", session, files=[note], **STEER))
    release.touch()

    ended, *read = [user.wait(turn) for turn in (first, *steers[1:])]

    assert steers[0] == steers[1]
    result, one, two = map(text_of, script.requests[1].messages[-3:])
    assert (
        (result, one) == (f"steered-book ran {label}", "To Paris.") and "For two." in two and "In May" in two
    )
    assert [turn["result"] for turn in (ended, *read)] == ["Paris, for two."] * 3
    assert {(turn["read_by"], turn["finished_at"]) for turn in read} == {(first, ended["finished_at"])}
    assert ended["usage"]["input_tokens"] > 0 and {turn["usage"]["input_tokens"] for turn in read} == {0}
    assert user.wait(queued)["result"] == "echo: And the weather?"
    assert len(stack.runs(label)) == 1 and len(script.requests) == 3
    assert not [run for run in stack.runs(tool="steered-release") if label in str(run)]


def test_a_message_during_the_last_model_call_has_the_turn_go_on_and_both_streams_get_the_reply(stack):
    finish = threading.Event()
    busy = Busy(stack, Reply("Paris it is.", hold=finish))
    streams = [events(busy.user, turn) for turn in (busy.turn, busy.steer())]
    assert [next(stream)[1] for stream in streams] == ["accepted"] * 2
    stream = busy.user.complete("By train.", busy.session, stream=True, extra_body=STEER)
    next(stream)
    busy.hold.set()

    text = ""
    for chunk in stream:
        text += chunk.choices[0].delta.content or ""
        if "Paris" in text:  # It streams: the model has not finished.
            finish.set()

    assert text == "To Rome, then.\n\nParis it is."
    assert [list(each)[-1][2]["result"] for each in streams] == [text] * 2
    assert busy.roles() == ["user", "assistant", "user", "user", "assistant"]
    assert len(busy.script.requests) == 2 and not busy.script.requests[0].abandoned


def by_ag_ui(user, text, session):
    return "".join(each.get("delta", "") for each in ag_ui_client.send_message(user, session, text))


def by_mcp(user, text, session):
    return mcp_host.text_of(mcp_host.ask_agent(user, text, session))


def by_a2a(user, text, session):
    return a2a_client.text_of(*a2a_client.ask(user, text, session).artifacts)


@pytest.mark.alternating
@pytest.mark.parametrize("ask", [by_ag_ui, by_mcp, by_a2a])
def test_a_turn_of_a_protocol_with_no_on_busy_is_steered_and_tells_its_reply_once(stack, ask):
    with ThreadPoolExecutor() as pool:
        busy = Busy(stack, "Paris it is.", None, begin=partial(pool.submit, ask, stack.customer))
        steer = busy.steer()
        busy.hold.set()

    assert busy.turn.result().startswith("To Rome, then.\n\nParis it is.")
    assert busy.turn.result().count("Paris") == 1 and busy.user.wait(steer)["read_by"]
    assert "Paris" not in ask(busy.user, "Thanks.", busy.session)
    assert "Make it Paris." in busy.script.requests[-1].text


@one_engine
def test_the_openai_routes_ignore_any_other_on_busy_as_they_always_have(stack):
    busy = Busy(stack, None, None, None, None)
    create = partial(busy.user.openai.responses.create, model=MODEL, input="Next.", background=True)
    for value in ("interrupt", "reject"):
        create(extra_headers={"X-Session-Id": busy.session}, extra_body={"on_busy": value})
    for value in ("reject", {"wait": 3}):
        busy.user.complete("Next.", busy.session, stream=True, extra_body={"on_busy": value}).close()
    busy.hold.set()

    assert busy.user.wait(busy.turn)["result"] == "To Rome, then."
    busy.called(5)


def test_only_the_top_frame_reads_a_message(stack, tmp_path):
    user, session, label, release = stack.customer, unique(), unique(), tmp_path / "release"
    inner = stack.model.script(Call("sleep", label=label, until=str(release)), "Found.")
    outer = stack.model.script(Call("steered-clerk", input=f"Look. {inner}"), None)
    user.invoke(f"Ask the clerk. {outer}", session)
    eventually(lambda: stack.runs(label), "the sub-agent's tool")
    steer = user.invoke("Be brief.", session, **STEER)
    release.touch()

    assert user.wait(steer)["result"] == "echo: Be brief."
    assert "Be brief." not in inner.requests[1].text and len(outer.requests) == 2


def test_in_an_idle_conversation_it_is_an_ordinary_message_or_an_answer(stack):
    user, session, label = stack.customer, unique(), unique()

    asked = user.ask(asking_for(Call("steered-refund", label=label)), session, **STEER)

    assert asked["waits"] and "read_by" not in asked
    assert user.ask("yes", session, **STEER)["result"] == f"steered-refund ran {label}"


@pytest.mark.parametrize("ending", ["wait", "failure", "cancel"])
def test_a_turn_that_ends_before_it_can_read_a_message_leaves_it_to_run_next(stack, ending):
    user, session, hold = stack.customer, unique(), threading.Event()
    replies = {"wait": Call("steered-refund"), "failure": Fail(400), "cancel": Stall()}
    script = stack.model.script(lambda _: hold.wait(60) and replies[ending], None)
    first = user.invoke(f"Go. {script}", session)
    eventually(lambda: script.requests, "the model call")
    steer = user.invoke("Next.", session, **STEER)
    hold.set()
    if ending == "cancel":
        user.http.post(f"/invoke/{first}/cancel")

    ended = user.wait(steer)

    assert ended["result"].startswith("echo: Next.") and "read_by" not in ended
    assert user.wait(first)["status"] == ("succeeded" if ending == "wait" else "failed")


def test_a_cancel_takes_back_a_message_that_is_unread_and_stops_the_turn_that_has_read_one(stack):
    label = unique()
    busy = Busy(stack, Stall(), first=[Call("steered-book", label=label)])
    unread, read = busy.steer("Never mind this."), busy.steer()
    assert busy.user.http.post(f"/invoke/{unread}/cancel").json()["error"] == "cancelled"
    busy.hold.set()
    busy.called(2)

    assert busy.user.http.post(f"/invoke/{read}/cancel").json()["id"] == busy.turn

    assert "Never mind" not in busy.script.requests[1].text
    for turn in map(busy.user.wait, (busy.turn, read)):
        assert turn["error"] == "cancelled" and "was undone" in turn["result"]
    assert len([run for run in stack.runs(tool="steered-release") if label in str(run)]) == 1


def test_a_bare_yes_decides_the_approval_in_a_shared_reply(stack):
    label = unique()
    busy = Busy(stack, Call("steered-refund", label=label), None)
    steer = busy.steer()
    busy.hold.set()

    assert busy.user.wait(steer)["waits"] == busy.user.wait(busy.turn)["waits"] != []
    assert busy.user.chat("yes", busy.session) == f"steered-refund ran {label}"


def test_a_shared_reply_is_missed_once_and_only_if_nobody_heard_it(stack):
    def stream(text, session, **options):
        return stack.customer.complete(text, session, stream=True, **options)

    busy = Busy(stack, "Paris it is.", None, begin=stream)
    stream("Make it Paris.", busy.session, extra_body=STEER).close()
    busy.turn.close()
    heard = Busy(stack, "Paris it is.", None, begin=stream)
    heard.turn.close()
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(heard.user.chat, "Make it Paris.", heard.session, extra_body=STEER)
        heard.has_turns(2)
        busy.hold.set()
        heard.hold.set()

    assert reply.result() == "To Rome, then.\n\nParis it is."
    eventually(lambda: busy.roles()[-2:] == ["user", "assistant"] and len(busy.roles()) == 4, "the reply")
    assert busy.user.chat("Thanks.", busy.session).count("Paris it is.") == 1
    assert heard.user.chat("Thanks.", heard.session) == "echo: Thanks."


def test_responses_steer_by_their_previous_one_and_either_id_continues_the_conversation(stack):
    def create(text, **more):
        return stack.customer.openai.responses.create(model=MODEL, input=text, **more)

    def sessions(*responses):
        return {stack.customer.wait(each.id.replace("resp_", "turn-"))["session_id"] for each in responses}

    busy = Busy(stack, "Paris it is.", None, begin=lambda text, _: create(text, background=True))
    after = {"previous_response_id": busy.turn.id}
    steers = [create(text, background=True, extra_body=STEER, **after) for text in ("Paris.", "By train.")]
    busy.hold.set()
    [session] = sessions(busy.turn, *steers)

    assert stack.customer.openai.responses.retrieve(steers[1].id).output_text.endswith("Paris it is.")
    assert sessions(create("Thanks.", **after)) == {session}
    assert sessions(create("A fork.", previous_response_id=steers[0].id)) != {session}
    fork = [text_of(each) for each in busy.script.requests[-1].messages[2:]]
    assert fork == ["To Rome, then.", "Paris.", "By train.", "Paris it is.", "A fork."]


def test_a_conversations_items_have_the_shared_reply_once(stack):
    client = stack.customer.openai
    listed = client.conversations.create().id

    def create(text, _=None, **more):
        return client.responses.create(model=MODEL, input=text, conversation=listed, background=True, **more)

    busy = Busy(stack, "Paris it is.", begin=create)
    steer = create("Paris.", extra_body=STEER)
    busy.hold.set()
    stack.customer.wait(steer.id.replace("resp_", "turn-"))

    items = client.conversations.items.list(listed, order="asc").data
    assert [item.role for item in items] == ["user", "user", "assistant"]


def test_erasure_ends_a_steered_turn_and_its_messages(stack):
    busy = Busy(stack, Stall())
    read = busy.steer()
    busy.hold.set()
    busy.called(2)
    unread = busy.steer()

    assert busy.user.http.delete(f"/conversations/{busy.session}").status_code == 200

    assert {busy.user.http.get(f"/invoke/{turn}").status_code for turn in (busy.turn, read, unread)} == {404}
    assert len(busy.script.requests) == 2


def test_a_kill_before_or_after_a_message_is_read_has_it_read_once(engine, new_stack):
    with Inbox() as inbox:
        stack = new_stack(engine, env=inbox.settings, manifests=MANIFESTS, postgres=True)
        user, release = stack.customer, stack.folder / "release"
        after = Busy(stack, Stall(), None, first=[Call("steered-book", label="after")])
        read = after.steer()
        after.hold.set()
        after.called(2)
        before = Busy(stack, None, first=[Call("steered-book", label="before", until=str(release))])
        before.hold.set()
        eventually(lambda: stack.runs("before"), "the tool to start")
        unread = before.steer()

        stack.kill()
        stack.start()
        release.touch()

        for busy, steer in ((after, read), (before, unread)):
            assert user.wait(steer)["result"] == user.wait(busy.turn)["result"]
            assert user.wait(steer)["result"].endswith("echo: Make it Paris.")
            assert busy.roles() == ["user", "assistant", "tool", "user", "assistant"]
            eventually(lambda busy=busy: inbox.about(busy.session, "turn.finished"), "the webhook")
        for busy, steer in ((after, read), (before, unread)):
            [(_, told)] = inbox.about(busy.session, "turn.finished")
            assert (told["turn_id"], told["steered_by"]) == (busy.turn, [steer])
        assert sorted(run["arguments"]["label"] for run in stack.runs()) == ["after", "before"]


@one_engine
def test_a_replay_gives_the_model_each_message_where_it_was_read(stack):
    label = unique()
    busy = Busy(stack, "Paris it is.", first=[Call("count-python", label=label)])
    steer = busy.steer()
    busy.hold.set()
    busy.user.wait(steer)
    recorded = [each.text for each in busy.script.requests]

    result = replay(stack, busy.script, [Call("count-python", label=label), "Paris it is."], busy.session)

    assert (result.exit_code, verdicts(result)) == (0, ["same"] * 2), result.output
    assert [each.text for each in busy.script.requests] == recorded


def test_a_takeover_ends_a_message_that_was_read_with_its_turn_and_holds_one_that_was_not(stack):
    busy = Busy(stack, Stall())
    read = busy.steer()
    busy.hold.set()
    busy.called(2)
    unread = busy.steer("By train.")

    Desk(stack.operator, busy.turn).take()

    assert [busy.user.wait(turn).get("read_by") for turn in (read, unread)] == [busy.turn, None]
    said = busy.user.get(f"/conversations/{busy.session}/messages")["data"]
    assert [each["content"] for each in said if each["role"] == "user"][1:] == ["Make it Paris.", "By train."]


@one_engine
def test_the_page_offers_to_steer_while_a_turn_runs_and_shows_where_the_message_was_read(stack):
    busy = Busy(stack, "Paris it is.", None)
    with chromium() as browser:
        tab = signed_in_tab(browser, busy.user, f"/sessions/c/{busy.session}")
        box, steer = tab.get_by_label("Message"), tab.get_by_role("button", name="Steer")
        box.fill("And the weather?")
        tab.get_by_role("button", name="Queue").click()
        tab.get_by_text("Queued").wait_for()
        box.fill("Make it <b>Paris</b>.")
        steer.dblclick()
        tab.get_by_text("Waits to be read").wait_for()
        busy.hold.set()

        tab.get_by_role("button", name="Send").wait_for()

        shown = tab.locator(".bubble :is(.plain, .prose):visible").all_inner_texts()[1:]
        steered = ["To Rome, then.", "Make it <b>Paris</b>.", "Paris it is."]
        assert [*map(str.strip, shown)] == [*steered, "And the weather?", "echo: And the weather?"]
        assert not steer.is_visible()
        message = busy.user.get(f"/conversations/{busy.session}")["turns"][2]
        tab.goto(f"/sessions/c/{busy.session}#{message['id']}")
        tab.get_by_role("link", name="turn 1").click()
        tab.wait_for_url("**?turn=1")
        assert tab.complaints == []


def test_the_page_shows_a_message_that_was_taken_back_with_its_turn(stack):
    user, session, hold = stack.customer, unique(), threading.Event()
    script = stack.model.script(lambda _: hold.wait(60) and Fail(429, retry_after=0), Fail(400))
    first = user.invoke(f"Go. {script}", session)
    eventually(lambda: script.requests, "the model call")
    steer = user.invoke("Something refused.", session, **STEER)
    hold.set()

    assert user.wait(steer)["read_by"] == first and user.wait(steer)["status"] == "failed"
    assert user.get(f"/conversations/{session}/messages")["data"] == []
    page = Reader(user.url).sign_in(user.token, f"/c/{session}?turn=1")
    assert "Something refused. Steered the turn here" in page.text
