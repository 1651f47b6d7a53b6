"""Deadlines, notifications, compaction and erasure."""

import contextlib
import sqlite3
from datetime import datetime

import pytest

from e2e.harness.browsing import Reader
from e2e.harness.catalog import agent, count_tool
from e2e.harness.inbox import Inbox
from e2e.harness.replies import Call, Stall, asking_for
from e2e.harness.waiting import eventually, unique


@pytest.fixture(scope="module")
def inbox():
    with Inbox() as server:
        yield server


@pytest.fixture(scope="module")
def brief(engine, new_module_stack, inbox):
    env = {
        "AGENT_SESSION_TTL_SECONDS": 4,
        "AGENT_RETENTION_SECONDS": 4,
        "AGENT_WAIT_TIMEOUT_SECONDS": 0.5,
        "AGENT_MODEL_TIMEOUT_SECONDS": 2,
        **inbox.settings,
    }
    manifests = [
        count_tool("confirmed", approval="always", approvalTimeoutSeconds=600),
        count_tool("book", compensatedBy="unbook"),
        count_tool("unbook", allowedRoles=[], parameters={"type": "object"}),
        count_tool("pay", approval="always", approvalTimeoutSeconds=600, onFailure="compensate"),
        agent("clerk", agentPrompt="You are the clerk."),
    ]
    return new_module_stack(engine, env=env, manifests=manifests)


def rows_holding(stack, text):
    with contextlib.closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite")) as database:
        return [line for line in database.iterdump() if text in line]


def test_silence_ends_in_abandonment_and_then_erasure_unless_a_message_comes(brief, inbox):
    user, session, forgotten = brief.customer, unique(), unique()

    def read():
        return user.get(f"/conversations/{session}")

    user.chat("one", forgotten)
    user.chat("one", session)
    first = datetime.fromisoformat(read()["deadline"])
    announcement = user.chat(asking_for(Call("confirmed")), session)
    assert datetime.fromisoformat(read()["deadline"]) > first

    eventually(lambda: read()["status"] == "abandoned", "the silence deadline")

    script = brief.model.script()
    assert read()["waits"] == []
    assert user.chat(f"approve {script}", session).startswith("echo")
    assert read()["status"] == "open" and script.requests[0].messages[1]["content"] == "one"
    [(_, opened)] = inbox.about(session, "wait.opened")
    assert opened["wait"]["id"] in announcement and opened["wait"]["tool"] == "confirmed"
    eventually(lambda: inbox.about(session, "conversation.abandoned"), "its notification")
    assert inbox.about(session, "turn.finished") == [], "someone was listening"
    eventually(lambda: user.http.get(f"/conversations/{forgotten}").status_code == 404, "retention")


def test_abandonment_undoes_a_saga_whose_payment_was_never_approved(brief, inbox):
    session = unique()
    script = brief.model.script([Call("book"), Call("pay")])
    brief.customer.chat(f"Go {script}", session)

    eventually(lambda: inbox.about(session, "conversation.abandoned"), "the silence deadline")

    assert [len(brief.runs(tool=name)) for name in ("book", "unbook", "pay")] == [1, 1, 0]
    assert len(script.requests) == 1


def test_a_turn_that_nobody_hears_is_notified_until_it_gets_through(brief, inbox):
    session = unique("flaky")
    turn = brief.customer.invoke("hello", session)

    eventually(lambda: len(inbox.about(session, "turn.finished")) == 2, "a second try")

    first, second = inbox.about(session, "turn.finished")
    assert first == second
    assert {"turn_id": turn, "status": "succeeded", "result": "echo: hello"}.items() <= first[1].items()


def test_a_question_expires_and_the_sub_agent_is_told(brief):
    session, question = unique(), asking_for(Call("ask_user", question="Which order?"))
    brief.customer.ask(asking_for(Call("clerk", input=question)), session)

    [later] = eventually(lambda: brief.customer.get(f"/conversations/{session}")["turns"][1:], "the expiry")

    assert "question_expired" in brief.customer.wait(later["id"])["result"]


def test_a_model_call_that_never_answers_is_dropped_and_made_again(brief):
    script = brief.model.script(Stall(), lambda _: "Awake.")

    assert brief.customer.chat(f"Hello? {script}") == "Awake."
    assert script.requests[0].abandoned


def test_a_long_conversation_is_summarised_and_grows_the_store_linearly(stack):
    session, sizes, indexed = unique(), {}, {}
    summaries = []

    def answer(request):
        if request.system.startswith("Summarise"):
            summaries.append(request)
            return f"Summary {len(summaries)} {script}"
        return "Noted."

    def await_index(number):
        with contextlib.closing((reader := Reader(stack.url)).http):
            reader.sign_in(stack.customer.token)
            eventually(lambda: "<mark>" in reader.get(f"/?q={session}+{number}").html, "the index")

    script = stack.model.script(answer)
    for number in range(1, 201):
        stack.customer.chat(f"Message {number}. {session} {'x' * 2000} {script}", session)
        if number in (50, 100, 200):
            await_index(number)
            rows = rows_holding(stack, session)
            indexed[number] = sum(len(row) for row in rows if row.startswith('INSERT INTO "search_'))
            sizes[number] = sum(map(len, rows)) - indexed[number]

    assert max(len(request.messages) for request in script.requests) <= 81
    assert 4 <= len(summaries) <= 7
    assert "Message 1." in summaries[0].last and "Summary 1" in summaries[1].last
    assert f"Summary {len(summaries)}" in script.requests[-1].system
    # It grows in steps, since each summary's prompt keeps one more copy of the messages that it folds.
    assert all(size < 4.5 * 2100 * number for number, size in sizes.items())
    # Search keeps one more copy, and its words.
    assert all(2000 * number < size < 1.5 * 2100 * number for number, size in indexed.items())


def test_a_huge_conversation_and_a_hundred_calls_stay_within_the_context(stack):
    session, label = unique(), unique()
    for _ in range(4):
        stack.customer.chat(f"{'x' * 200_000} {stack.model.script(lambda _: 'Read.')}", session)
    script = stack.model.script([Call("count-python", label=label, size=5000)] * 100, "All done.")

    assert stack.customer.chat(f"Go {script}", session) == "All done."

    assert len(stack.runs(label)) == len(script.requests[-1].results) == 100
    assert len(script.requests[-1].text) < 260_000, "the context limit, and a quarter of it for the summary"
    assert stack.customer.chat(f"And now? {stack.model.script(lambda _: 'Fine.')}", session) == "Fine."


def test_erasing_a_conversation_stops_its_turn_and_leaves_no_row(stack):
    session, label = unique(), unique()
    stack.customer.chat(f"My secret is {label}", session)
    turn = stack.customer.invoke(asking_for(Call("sleep", label=label, seconds=600)), session)
    eventually(lambda: stack.runs(label), "the tool to start")
    assert rows_holding(stack, label)

    assert stack.customer.http.delete(f"/conversations/{session}").status_code == 200

    assert stack.customer.http.get(f"/invoke/{turn}").status_code == 404
    assert rows_holding(stack, label) == []
    script = stack.model.script()
    stack.customer.chat(f"What was it? {script}", session)
    assert label not in script.requests[0].text


def test_an_operator_erases_all_of_one_subject_and_nothing_else(stack):
    theirs, kept = unique(), unique()
    for session in (unique(), None):
        stack.visitor.chat(theirs, session)
    stack.customer.chat(kept, kept)

    assert stack.customer.http.delete("/subjects/visitor-1").status_code == 404
    assert stack.operator.http.delete("/subjects/visitor-1").json()["conversations"] >= 2

    assert rows_holding(stack, theirs) == [] and stack.visitor.get("/conversations")["data"] == []
    assert len(stack.customer.get(f"/conversations/{kept}")["turns"]) == 1
