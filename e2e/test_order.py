"""Turns run once and in order, however they are sent, resent, interrupted or cancelled."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import psutil
import pytest

from e2e.harness.replies import Call, Fail, Reply, Stall, asking_for
from e2e.harness.users import MODEL
from e2e.harness.waiting import eventually, unique


def events(user, turn_id, last=None):
    headers = {"Last-Event-ID": last} if last else {}
    with user.http.stream("GET", f"/invoke/{turn_id}/events", headers=headers) as response:
        fields = {}
        for line in response.iter_lines():
            if line:
                name, _, value = line.partition(": ")
                fields[name] = value
            elif fields:
                yield fields.get("id"), fields["event"], json.loads(fields["data"])
                fields = {}


def stalled(stack, session):
    script = stack.model.script(Stall(), None)
    turn = stack.customer.invoke(f"Think. {script}", session)
    eventually(lambda: script.requests, "the model call")
    return turn, script


def test_messages_sent_at_once_are_answered_one_at_a_time_in_order(stack):
    session, script = unique(), stack.model.script()

    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda n: stack.customer.invoke(f"{n} {script}", session), range(8)))
    for turn in ids:
        stack.customer.wait(turn)

    turns = stack.customer.get(f"/conversations/{session}")["turns"]
    assert sorted(turn["id"] for turn in turns) == sorted(ids)
    assert [turn["result"] for turn in turns] == [f"echo: {request.last}" for request in script.requests]
    assert [len(request.messages) for request in script.requests] == list(range(2, 18, 2))


def test_turns_are_paged(stack):
    session = unique()
    stack.customer.wait([stack.customer.invoke(str(n), session) for n in range(3)][-1])

    first = stack.customer.get(f"/conversations/{session}", limit=2)
    rest = stack.customer.get(f"/conversations/{session}", limit=2, after=first["turns"][-1]["number"])

    assert (first["has_more"], rest["has_more"]) == (True, False)
    assert [turn["result"] for turn in first["turns"] + rest["turns"]] == ["echo: 0", "echo: 1", "echo: 2"]


def test_a_busy_conversation_rejects_or_is_interrupted_as_asked(stack):
    session = unique()
    running, script = stalled(stack, session)
    queued = stack.customer.invoke("second", session)

    rejected = stack.customer.http.post(
        "/invoke", json={"request": "x", "session_id": session, "on_busy": "reject"}
    )
    last = stack.customer.ask("Instead, this.", session, on_busy="interrupt")

    assert rejected.status_code == 409
    assert last["result"] == "echo: Instead, this."
    assert [stack.customer.wait(turn)["error"] for turn in (running, queued)] == ["cancelled"] * 2
    eventually(lambda: script.requests[0].abandoned, "the model call to be dropped")


def test_cancel_jumps_the_queue(stack):
    session = unique()
    running, _ = stalled(stack, session)
    queued = stack.customer.invoke("never", session)

    assert stack.customer.http.post(f"/invoke/{queued}/cancel").json()["error"] == "cancelled"

    assert stack.customer.get(f"/invoke/{running}")["status"] == "pending"
    stack.customer.http.post(f"/invoke/{running}/cancel")
    assert stack.customer.wait(running)["error"] == "cancelled"


@pytest.mark.parametrize("tool", ["sleep", "count-python"])
def test_cancel_ends_a_running_call_and_leaves_it_a_result(stack, tool):
    session, label = unique(), unique()
    turn = stack.customer.invoke(asking_for(Call(tool, label=label, seconds=600)), session)
    [run] = eventually(lambda: stack.runs(label), "the tool to start")

    stack.customer.http.post(f"/invoke/{turn}/cancel")

    assert {"status": "failed", "error": "cancelled"}.items() <= stack.customer.wait(turn).items()
    if tool == "sleep":
        eventually(lambda: not _alive(run["pid"]), "the command to end")
    script = stack.model.script()
    assert stack.customer.chat(f"hello {script}", session).startswith("echo: hello")
    assert "Error (cancelled)" in script.requests[0].text


def _alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_disconnect_cancels_nothing_and_the_reply_comes_with_the_next(stack, tmp_path):
    session, label, release = unique(), unique(), tmp_path / "release"
    with stack.customer.complete(
        asking_for(Call("sleep", label=label, until=str(release))), session, stream=True
    ):
        eventually(lambda: stack.runs(label), "the tool to start")
    release.touch()

    answer = stack.customer.chat("hello", session)

    assert f"sleep ran {label}" in answer and answer.endswith("echo: hello")


def test_one_idempotency_key_is_one_turn(stack):
    label, key = unique(), {"Idempotency-Key": unique()}
    request = asking_for(Call("count", label=label))

    with ThreadPoolExecutor(4) as pool:
        [turn] = set(pool.map(lambda _: stack.customer.invoke(request, headers=key), range(4)))

    stack.customer.wait(turn)
    assert len(stack.runs(label)) == 1
    assert stack.customer.http.post("/invoke", json={"request": "other"}, headers=key).status_code == 409
    assert stack.other_customer.invoke("other", headers=key) != turn


def test_the_sdk_does_not_retry_a_turn_that_failed_after_a_side_effect(stack):
    label = unique()
    script = stack.model.script(lambda request: Fail(500) if request.results else Call("count", label=label))
    messages = [{"role": "user", "content": f"Go {script}"}]

    with pytest.raises(openai.APIStatusError) as failed:
        stack.customer.openai.with_options(max_retries=2).chat.completions.create(
            model=MODEL, messages=messages
        )

    assert (failed.value.status_code, failed.value.response.headers["x-should-retry"]) == (424, "false")
    assert len(stack.runs(label)) == 1


@pytest.mark.parametrize("keyed", [False, True], ids=["as a retry", "with a key"])
def test_a_client_that_timed_out_gets_the_first_turns_answer(stack, keyed):
    label, answer = unique(), threading.Event()
    script = stack.model.script(Call("count", label=label), Reply("Counted once.", hold=answer))
    first = {"Idempotency-Key": label} if keyed else {}
    with pytest.raises(openai.APITimeoutError):
        stack.customer.complete(f"Go {script}", timeout=1, extra_headers=first)
    answer.set()

    again = first or {"x-stainless-retry-count": "1"}

    assert stack.customer.chat(f"Go {script}", extra_headers=again) == "Counted once."
    assert len(stack.runs(label)) == 1


def test_events_resume_after_the_last_one_seen_and_end_with_the_answer(stack, tmp_path):
    release = tmp_path / "release"
    turn = stack.customer.invoke(asking_for(Call("sleep", label="a", until=str(release))))
    stream = events(stack.customer, turn)
    last = next(event_id for event_id, kind, _ in stream if kind == "tool_started")
    stream.close()
    release.touch()

    rest = [event for event in events(stack.customer, turn, last) if event[0]]

    assert [kind for _, kind, _ in rest] == ["tool_finished", "done"]
    assert rest[-1][2]["result"] == "sleep ran a"
    assert list(events(stack.customer, turn, rest[-1][0]))[-1] == rest[-1]
