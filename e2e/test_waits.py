"""Approvals and questions: every pause ends the turn, and every resume is a new one."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from e2e.harness.catalog import agent, count_tool, manifest
from e2e.harness.reminders import reminder
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique

LARGE = {"properties": {"amount": {"minimum": 50}}, "required": ["amount"]}
PRICED = {"type": "object", "properties": {"label": {"type": "string"}, "amount": {"type": "number"}}}


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    route = {"match": {"source": "desk", "event": "refund"}, "promptTemplate": "Refund {{label}}"}
    stack.add(
        count_tool("confirmed", approval="always"),
        count_tool(
            "refund",
            approval="always",
            parameters=PRICED,
            approvalWhen=LARGE,
            approverRoles=["manager", "gateway"],
        ),
        count_tool("hurried", approval="always", approvalTimeoutSeconds=1),
        agent("clerk", agentPrompt="You are the clerk.", toolRefs=["count", "confirmed"]),
        manifest("IntegrationRoute", "desk-refund", toolRef="confirmed", **route),
    )


def decide(user, wait, approve=True, **more):
    return user.http.post(f"/approvals/{wait['id']}", json={"approve": approve, **more})


def resumed(user, response):
    assert response.status_code == 200, response.text
    return user.wait(response.json()["turn_id"])


def refund(stack, user=None):
    session, label = unique(), unique()
    turn = (user or stack.customer).ask(asking_for(Call("refund", label=label, amount=80)), session)
    return session, label, turn


def test_a_gated_call_ends_the_turn_and_runs_once_as_the_requester_when_approved(stack):
    session, label, turn = refund(stack)

    [wait] = turn["waits"]
    assert (turn["status"], wait["kind"]) == ("succeeded", "approval")
    assert wait["id"] in turn["result"] and f'"label": "{label}", "amount": 80' in turn["result"]
    assert datetime.fromisoformat(wait["deadline"]) > datetime.now(UTC) + timedelta(days=2)
    [listed] = [each for each in stack.manager.get("/approvals")["data"] if each["id"] == wait["id"]]
    assert (listed["tool"], listed["input"]) == ("refund", {"label": label, "amount": 80})
    assert stack.runs(label) == []

    first, again = decide(stack.manager, wait), decide(stack.manager, wait)

    assert again.json() == first.json()
    assert resumed(stack.customer, first)["result"] == f"refund ran {label}"
    assert decide(stack.manager, wait, False).status_code == 409
    assert [run["subject"] for run in stack.runs(label)] == ["customer-1"]
    assert stack.customer.get(f"/conversations/{session}")["waits"] == []


def test_arguments_outside_approval_when_need_no_approval(stack):
    assert stack.customer.chat(asking_for(Call("refund", label="small", amount=5))) == "refund ran small"


def test_only_an_approver_who_is_not_the_requester_decides(stack):
    session, label, turn = refund(stack, stack.gateway)
    [wait] = turn["waits"]

    assert decide(stack.gateway, wait).status_code == 403
    assert decide(stack.other_customer, wait).status_code == 404
    assert wait["id"] not in stack.gateway.http.get("/approvals").text
    assert stack.gateway.chat("approve", session) == "echo: approve"
    assert stack.runs(label) == []


def test_a_denial_reaches_the_model_with_its_reason(stack):
    _, label, turn = refund(stack)
    result = resumed(stack.customer, decide(stack.manager, turn["waits"][0], False, reason="Too old."))[
        "result"
    ]
    assert "approval_denied" in result and "Too old." in result
    assert stack.runs(label) == []


def test_contrary_decisions_at_once_have_one_winner(stack):
    session, label, turn = refund(stack)

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: decide(stack.manager, turn["waits"][0], n % 2 == 0), range(8)))

    assert sorted(answer.status_code for answer in answers) == [200] * 4 + [409] * 4
    resumed(stack.customer, next(answer for answer in answers if answer.is_success))
    assert len(stack.customer.get(f"/conversations/{session}")["turns"]) == 2
    assert len(stack.runs(label)) == answers[0].is_success


def test_one_round_can_run_a_call_and_open_two_approvals(stack):
    free, a, b = unique(), unique(), unique()
    calls = Call("count", label=free), Call("confirmed", label=a), Call("confirmed", label=b)
    session = unique()
    first, second = stack.customer.ask(asking_for(*calls), session)["waits"]

    reminders = [
        reminder(first, "confirmed", a, with_id=True),
        reminder(second, "confirmed", b, with_id=True),
    ]
    assert stack.customer.chat("yes", session).split("\n\n") == ["echo: yes", *reminders], "it is ambiguous"
    resumed(stack.customer, decide(stack.customer, first))
    assert "approval_denied" in stack.customer.chat(f"Deny {second['id']}", session)

    assert [len(stack.runs(label)) for label in (free, a, b)] == [1, 1, 0]


def test_the_customer_talks_on_and_sees_the_missed_reply_once(stack):
    session, label, turn = refund(stack)
    assert stack.customer.chat("Any news?", session) == "echo: Any news?"

    resumed(stack.customer, decide(stack.manager, turn["waits"][0]))

    stream = stack.customer.complete("And now?", session, stream=True)
    answer = "".join(chunk.choices[0].delta.content or "" for chunk in stream)
    assert answer.startswith("While you were away") and answer.endswith("echo: And now?")
    assert answer.count(f"refund ran {label}") == 1
    assert stack.customer.chat("Thanks", session) == "echo: Thanks"


@pytest.mark.parametrize(("word", "runs"), [("Approve.", 1), ("OK!", 1), ("no", 0), ("yes please", 0)])
def test_a_word_in_the_chat_decides(stack, word, runs):
    session, label = unique(), unique()
    stack.customer.chat(asking_for(Call("confirmed", label=label)), session)

    stack.customer.chat(word, session)

    assert len(stack.runs(label)) == runs
    assert len(stack.customer.get(f"/conversations/{session}")["waits"]) == (word == "yes please")


def test_a_yes_to_something_else_approves_nothing(stack):
    session, label = unique(), unique()
    for text in (asking_for(Call("confirmed", label=label)), "Is it raining?", "yes"):
        stack.customer.chat(text, session)
    assert stack.runs(label) == []


def test_a_stateless_client_approves_by_resending_its_history(stack):
    label = unique()
    history = [{"role": "user", "content": asking_for(Call("confirmed", label=label))}]
    history += [
        {"role": "assistant", "content": stack.customer.chat(history)},
        {"role": "user", "content": "approve"},
    ]

    assert stack.other_customer.chat(history) == "echo: approve"
    assert stack.customer.chat(history) == f"confirmed ran {label}"
    assert stack.customer.chat(history) == "echo: approve"
    assert len(stack.runs(label)) == 1


def test_an_approval_expires_and_the_model_is_told(stack):
    session, label = unique(), unique()
    turn = stack.customer.ask(asking_for(Call("hurried", label=label)), session)

    [later] = eventually(lambda: stack.customer.get(f"/conversations/{session}")["turns"][1:], "the expiry")

    assert "approval_expired" in stack.customer.wait(later["id"])["result"]
    assert decide(stack.customer, {"id": turn["result"].rpartition("id: ")[2][:-1]}).status_code == 409
    assert stack.runs(label) == []


def test_a_change_to_what_the_tool_runs_voids_the_approval(stack):
    name, label = unique("tool"), unique()
    path = stack.add(count_tool(name, approval="always"))
    turn = stack.customer.ask(asking_for(Call(name, label=label)))
    stack.catalog.write(
        path.stem, count_tool(name, approval="always", env=[{"name": "MODE", "value": "live"}])
    )
    stack.await_catalog()

    assert "approval_void" in resumed(stack.customer, decide(stack.customer, turn["waits"][0]))["result"]
    assert stack.runs(label) == []


def test_the_next_message_answers_a_sub_agents_question(stack):
    session = unique()
    clerk = stack.model.script(Call("ask_user", question="Which order?"), lambda r: f"Found {r.results[0]}.")
    top = stack.model.script(Call("clerk", input=f"Find it. {clerk}"), lambda r: f"The clerk: {r.results[0]}")
    # The sub-agent's marker is in the call's arguments, which are not message text.
    turn = stack.customer.ask(f"Help. {top}", session)

    assert [wait["kind"] for wait in turn["waits"]] == ["question"]
    assert turn["result"].startswith("Which order?")
    assert stack.customer.chat("no", session) == "The clerk: Found no."
    assert "You are the clerk." in clerk.requests[1].system


def test_a_sub_agents_approval_belongs_to_the_conversation(stack):
    session, label = unique(), unique()
    turn = stack.customer.ask(
        asking_for(Call("clerk", input=asking_for(Call("confirmed", label=label)))), session
    )
    reply = stack.customer.chat("Still there?", session)
    assert reply == f"echo: Still there?\n\n{reminder(turn['waits'][0], 'confirmed', label)}"

    assert (
        resumed(stack.customer, decide(stack.customer, turn["waits"][0]))["result"]
        == f"confirmed ran {label}"
    )
    assert len(stack.runs(label)) == 1


def test_a_routed_event_needs_no_model_and_never_decides(stack):
    session, label = unique(), unique()
    event = {"source": "desk", "event": "refund", "label": label}
    assert stack.customer.http.post("/invoke", json={"request": "x", "event": event}).status_code == 403

    turn = stack.gateway.ask("ignored", session, event=event)
    assert stack.model.requests_with(label) == []
    assert (
        stack.gateway.ask("yes", session, event={"source": "desk", "event": "comment"})["result"]
        == "echo: yes"
    )
    calls = len(stack.model.requests_with(label))

    assert (
        resumed(stack.gateway, decide(stack.gateway, turn["waits"][0]))["result"] == f"confirmed ran {label}"
    )
    assert len(stack.model.requests_with(label)) == calls
    assert len(stack.runs(label)) == 1


def test_the_agent_is_woken_when_it_asked_to_be(stack):
    session = unique()
    script = stack.model.script(
        Call("wake_me_later", seconds=2, note="Check the parcel."), "I will look.", None
    )

    turn = stack.customer.ask(f"Where is it? {script}", session)

    assert (turn["result"], turn["waits"]) == ("I will look.", [])
    [later] = eventually(lambda: stack.customer.get(f"/conversations/{session}")["turns"][1:], "the wake-up")
    assert "Check the parcel." in stack.customer.wait(later["id"])["result"]
    assert script.requests[2].at - script.requests[0].at >= 2


def test_a_wake_up_after_the_silence_deadline_is_refused(stack):
    assert "invalid_arguments" in stack.customer.chat(
        asking_for(Call("wake_me_later", seconds=1e12, note="n"))
    )


def approval_after_a_manager_decided(stack):
    """The manager's decision leads to a call that the customer must confirm, while the customer is away."""
    session, label = unique(), unique()
    script = stack.model.script(Call("refund", amount=80), Call("confirmed", label=label), None)
    turn = stack.customer.ask(f"Go {script}", session)
    assert resumed(stack.customer, decide(stack.manager, turn["waits"][0]))["waits"]
    return session, label


def test_a_word_decides_an_approval_only_once_the_chat_has_shown_it(stack):
    session, label = approval_after_a_manager_decided(stack)

    assert 'Reply "approve" or "deny"' in stack.customer.chat("ok", session)
    assert stack.runs(label) == []

    stack.customer.chat("approve", session)
    assert len(stack.runs(label)) == 1


def test_a_word_decides_what_a_reader_of_records_was_asked_in_a_later_turn(stack):
    session, label = approval_after_a_manager_decided(stack)
    stack.customer.ask("approve", session)
    assert len(stack.runs(label)) == 1
