"""A service changes its engine, in each direction, with work at every stage."""

import threading
from types import SimpleNamespace

import pytest

from e2e.harness.catalog import agent, count_tool
from e2e.harness.replies import Call, Reply, asking_for
from e2e.harness.waiting import eventually

OTHER = {"langgraph": "temporal", "temporal": "langgraph"}
SOON_SECONDS = 6
MANIFESTS = [
    count_tool("refund", approval="always", approverRoles=["manager"]),
    count_tool("hurried", approval="always", approvalTimeoutSeconds=SOON_SECONDS),
    agent("clerk", agentPrompt="You are the clerk.", toolRefs=["count"]),
]


@pytest.fixture(scope="module")
def change(engine, new_module_stack):
    """From `engine` to the other."""
    stack = new_module_stack(engine, manifests=MANIFESTS, env={"AGENT_DRAIN_SECONDS": 0})
    user, release, rest = stack.customer, stack.folder / "release", threading.Event()
    user.chat("My name is Ada.", "resting")
    user.ask(asking_for(Call("refund", label="approval")), "approval")
    user.ask(asking_for(Call("clerk", input=asking_for(Call("ask_user", question="Which?")))), "question")
    user.ask(asking_for(Call("wake_me_later", seconds=86400, note="Tomorrow.")), "tomorrow")
    before = {each["session_id"]: user.get(f"/conversations/{each['session_id']}") for each in listed(user)}
    user.invoke(asking_for(Call("sleep", label="in-flight", until=str(release))), "in-flight")
    user.invoke(asking_for(Call("count", label="queued")), "in-flight")
    thinking = stack.model.script(lambda _: Reply("Thought through.", hold=rest))
    user.invoke(f"Think. {thinking}", "thinking")
    eventually(lambda: stack.runs("in-flight") and thinking.requests, "the turns to be under way")
    user.ask(asking_for(Call("wake_me_later", seconds=SOON_SECONDS, note="Check the parcel.")), "wake-up")
    user.ask(asking_for(Call("hurried")), "expiry")

    stack.change_engine(OTHER[engine])
    rest.set()
    release.touch()
    return SimpleNamespace(stack=stack, before=before, old=engine, new=OTHER[engine])


def listed(user):
    return user.get("/conversations")["data"]


def results(user, session, count):
    """Those of the conversation's turns, once it has had `count`."""

    def turns():
        found = user.get(f"/conversations/{session}")["turns"]
        return len(found) >= count and found

    return [user.wait(turn["id"])["result"] for turn in eventually(turns, f"{count} turns in {session}")]


def test_resting_conversations_are_adopted_with_their_turns_waits_and_deadlines(change):
    for session, before in change.before.items():
        assert before["engine"] == change.old
        assert change.stack.customer.get(f"/conversations/{session}") == {**before, "engine": change.new}


def test_the_model_sees_the_transcript_from_before(change):
    script = change.stack.model.script()

    change.stack.customer.chat(f"Who am I? {script}", "resting")

    said = [message["content"] for message in script.requests[0].messages[1:3]]
    assert said == ["My name is Ada.", "echo: My name is Ada."]


def test_an_approval_and_a_question_are_closed_on_the_new_engine(change):
    stack, [wait] = change.stack, change.before["approval"]["waits"]

    stack.manager.http.post(f"/approvals/{wait['id']}", json={"approve": True})

    assert results(stack.customer, "approval", 2)[1:] == ["refund ran approval"]
    assert len(stack.runs("approval")) == 1
    assert stack.customer.chat("A-1001", "question") == "A-1001"


def test_a_turn_in_flight_finishes_and_then_the_one_behind_it(change):
    stack = change.stack

    assert results(stack.customer, "in-flight", 2) == ["sleep ran in-flight", "count ran queued"]
    assert results(stack.customer, "thinking", 1) == ["Thought through."]
    assert (len(stack.runs("in-flight")), len(stack.runs("queued"))) == (1, 1)
    eventually(lambda: f"The {change.old} engine has drained" in stack.logs(), "the old engine to stop")


def test_deadlines_that_the_old_engine_set_pass_once(change):
    [_, woken] = results(change.stack.customer, "wake-up", 2)
    [_, expired] = results(change.stack.customer, "expiry", 2)

    assert "Check the parcel." in woken and "approval_expired" in expired


def test_changing_back_finds_everything_and_a_timer_left_behind_does_nothing(change):
    stack = change.stack
    results(stack.customer, "wake-up", 2)
    [wait] = stack.customer.ask(asking_for(Call("refund", label="return")), "return")["waits"]

    stack.change_engine(change.old)

    stack.manager.http.post(f"/approvals/{wait['id']}", json={"approve": True})
    assert results(stack.customer, "return", 2)[1:] == ["refund ran return"]
    stack.customer.ask("Any news?", "wake-up")
    assert results(stack.customer, "wake-up", 3)[2:] == ["echo: Any news?"]
    assert stack.customer.get("/conversations/tomorrow") == change.before["tomorrow"]
