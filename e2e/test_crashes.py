"""`kill -9` to every process. One crash serves all these tests: each has a conversation at another point."""

import os
from types import SimpleNamespace

import pytest

from e2e.harness.browsing import Reader
from e2e.harness.catalog import agent, count_tool
from e2e.harness.inbox import Inbox
from e2e.harness.replies import Call, Fail, Stall, asking_for
from e2e.harness.waiting import eventually

IN_PROCESS = {"command": None, "python": "ledger_tools:count"}
MANIFESTS = [
    count_tool("upsert", idempotent=True, **IN_PROCESS),
    count_tool("refund", approval="always", approverRoles=["manager"]),
    count_tool("reserve", compensatedBy="release"),
    count_tool("decline", onFailure="compensate"),
    count_tool("release", allowedRoles=[]),
    agent("clerk", agentPrompt="You are the clerk.", toolRefs=["count"]),
]


@pytest.fixture(scope="module")
def inbox():
    with Inbox() as server:
        yield server


@pytest.fixture(scope="module")
def crash(engine, new_module_stack, inbox):
    inbox.received.clear()
    stack = new_module_stack(engine, env=inbox.settings, manifests=[*MANIFESTS, count_tool("retired")])
    user, model, turns = stack.customer, stack.model, {}
    meanwhile, afterwards = stack.folder / "meanwhile", stack.folder / "afterwards"

    def begin(session, request):
        turns[session] = user.invoke(request, session, headers={"Idempotency-Key": session})

    def hold(session, tool, until, **more):
        begin(session, asking_for(Call(tool, label=session, until=str(until), **more)))

    for session in ("approval-1", "approval-2"):
        begin(session, asking_for(Call("refund", label=session)))
    begin("question", asking_for(Call("clerk", input=asking_for(Call("ask_user", question="Which order?")))))
    waits = {session: user.wait(turn)["waits"][0] for session, turn in turns.items()}
    thinking = model.script(Call("count", label="thinking"), Stall(), None)
    begin("thinking", f"Think. {thinking}")
    queued = [user.invoke(asking_for(Call("count", label=f"queued-{n}")), "thinking") for n in range(3)]
    hold("running", "sleep", afterwards)
    hold("ended", "sleep", meanwhile)
    hold("vanished", "sleep", afterwards)
    hold("python", "count-python", afterwards)
    hold("idempotent", "upsert", afterwards)
    declined = Call("decline", label="saga", until=str(afterwards), fail="No.")
    begin("saga", f"Buy it. {model.script(Call('reserve', label='saga'), declined, None)}")
    eventually(lambda: len(stack.runs()) == 8 and len(thinking.requests) == 2, "every turn to be under way")
    throttled = model.script(Fail(429, retry_after=3), "At last.")
    begin("throttled", f"Hurry. {throttled}")
    begin("flaky", asking_for(Call("refund", label="flaky")))
    eventually(lambda: throttled.requests and inbox.about("flaky", "wait.opened"), "the first attempts")

    stack.kill()
    meanwhile.touch()
    os.killpg(os.getpgid(stack.runs("vanished")[0]["pid"]), 9)
    stack.catalog.write("extra", *MANIFESTS, count_tool("newcomer"))
    stack.start()
    eventually(lambda: len(stack.runs("idempotent")) == 2, "the turns to resume")
    audited = stack.operator.get("/audit", name="upsert")["data"]
    afterwards.touch()

    def ended(session):
        return user.wait(turns[session])

    return SimpleNamespace(
        stack=stack, ended=ended, turns=turns, waits=waits, queued=queued, thinking=thinking, audited=audited
    )


def test_a_model_call_is_made_again_but_not_the_tool_before_it(crash):
    assert crash.ended("thinking")["result"] == "count ran thinking"
    assert len(crash.stack.runs("thinking")) == 1
    assert crash.thinking.requests[2].messages == crash.thinking.requests[1].messages


def test_queued_messages_are_answered_once_and_in_order(crash):
    labels = [f"queued-{number}" for number in range(3)]

    results = [crash.stack.customer.wait(turn)["result"] for turn in crash.queued]

    assert results == [f"count ran {label}" for label in labels]
    assert [run["arguments"]["label"] for run in crash.stack.runs(tool="count")] == ["thinking", *labels]


@pytest.mark.parametrize("session", ["running", "ended"])
def test_a_command_outlives_the_service_and_its_result_is_picked_up(crash, session):
    assert crash.ended(session)["result"] == f"sleep ran {session}"
    assert len(crash.stack.runs(session)) == 1


@pytest.mark.parametrize(("session", "tool"), [("python", "count-python"), ("vanished", "sleep")])
def test_a_tool_that_died_too_has_an_unknown_outcome_and_is_not_run_again(crash, session, tool):
    result = crash.ended(session)["result"]

    assert "may or may not have taken effect" in result, "the model is told"
    assert f"The outcome of `{tool}` is unknown (outcome_unknown)" in result, "and so is the user"
    assert len(crash.stack.runs(session)) == 1


def test_an_idempotent_tool_is_run_again_under_the_same_id(crash):
    assert crash.ended("idempotent")["result"] == "count-python ran idempotent"
    first, second = crash.stack.runs("idempotent")
    assert first["run_id"] == second["run_id"]


def test_a_second_launch_is_on_record_before_it_starts(crash):
    assert [entry["outcome"] for entry in crash.audited] == ["permitted", "permitted"]


def test_a_saga_is_undone_once(crash):
    assert "reserve" in crash.ended("saga")["result"]
    assert [len(crash.stack.runs(tool=tool)) for tool in ("reserve", "decline", "release")] == [1, 1, 1]


def test_a_turn_that_was_backing_off_goes_on(crash):
    assert crash.ended("throttled")["result"] == "At last."


def test_a_notification_that_was_refused_is_sent_again_under_the_same_id(crash, inbox):
    eventually(lambda: len(inbox.about("flaky", "wait.opened")) > 1, "a second try")

    first, second = inbox.about("flaky", "wait.opened")[:2]
    assert first == second


def test_approvals_given_after_a_crash_and_a_change_of_catalog_each_run_once(crash):
    for session in ("approval-1", "approval-2"):
        decided = crash.stack.manager.http.post(
            f"/approvals/{crash.waits[session]['id']}", json={"approve": True}
        )

        assert crash.stack.customer.wait(decided.json()["turn_id"])["result"] == f"refund ran {session}"
        assert [run["subject"] for run in crash.stack.runs(session)] == ["customer-1"]
        offered = crash.stack.model.requests_with(f"refund ran {session}")[-1].tools
        assert "newcomer" in offered and "retired" not in offered
    assert "nondeterminism" not in crash.stack.logs().lower()


def test_a_question_is_still_answered_by_the_next_message(crash):
    assert crash.stack.customer.chat("A-1001", "question") == "A-1001"


def test_an_idempotency_key_still_names_its_turn(crash):
    request, key = asking_for(Call("refund", label="approval-1")), {"Idempotency-Key": "approval-1"}

    assert crash.stack.customer.invoke(request, "approval-1", headers=key) == crash.turns["approval-1"]


def test_a_notification_links_to_its_approval(crash, inbox):
    _, data = inbox.about("flaky", "wait.opened")[0]
    manager = Reader(crash.stack.url)

    with manager.http:
        assert manager.sign_in(crash.stack.manager.token, data["url"]).form(data["wait"]["id"])
