"""`orchestrator replay`, on conversations that a real service has recorded."""

import json
import os
import sqlite3
import threading
from contextlib import closing
from unittest.mock import patch

import pytest
import typer
from typer.testing import CliRunner

from e2e.graphs.support import graph, write_graphs
from e2e.harness.catalog import Catalog, agent, count_tool, skill, tool
from e2e.harness.messages import function
from e2e.harness.replies import Call, Fail, Reply
from e2e.harness.waiting import eventually, unique
from orchestrator.cli.replay.command import replay as command

IN_PYTHON = {"command": None, "python": "ledger_tools:count"}
PAY = count_tool("replay-pay", approval="always", approverRoles=["manager"], **IN_PYTHON)
CLERK = agent("replay-clerk", agentPrompt="You file things.", toolRefs=["count-python"])
RULES = skill("replay-rules", markdown="Always round down.")
one_engine = pytest.mark.parametrize("engine", ["langgraph"], indirect=True, scope="module")
"""For the cases in which only the command is tried. It never uses the engine that made the recording."""


@pytest.fixture(scope="module")
def stack(stack):
    stack.add(PAY, CLERK, RULES)
    return stack


def replay(stack, script, replies, *arguments):
    """Run the command in this process, which saves its imports. The model gives these replies."""
    script.replies[:], script.requests[:] = replies, []
    app = typer.Typer()
    app.command()(command)
    with patch.dict(os.environ, stack.environment(), clear=True):
        result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert not script.replies, result.output
    return result


def verdicts(result):
    return [line.split()[2] for line in result.stdout.splitlines() if line.startswith("Turn ")]


def decide(stack, turn, approve=True):
    decided = stack.manager.http.post(f"/approvals/{turn['waits'][0]['id']}", json={"approve": approve})
    return stack.customer.wait(decided.json()["turn_id"])


def saved(stack, session, path):
    path.write_text(json.dumps(stack.customer.get(f"/conversations/{session}/messages")))
    return path


def rows_of(stack, key):
    with closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite")) as database:
        tables = ("turns", "messages", "runs", "waits", "notifications", "prompt_parts")
        found = [
            database.execute(f"SELECT * FROM {t} WHERE conversation_id = ?", [key]).fetchall() for t in tables
        ]
        return found, database.execute("SELECT count(*) FROM conversations").fetchall()


class Desk:
    """A skill and a look-up; a payment that is approved; and a sub-agent that asks a question."""

    def __init__(self, stack):
        self.session, self.label, self.script = unique(), unique(), stack.model.script()
        self.look_up = [Call("replay-rules", input="x"), Call("count-python", label=self.label)]
        self.pay = Call("replay-pay", label=self.label, seconds=0)
        self.file = Call("replay-clerk", input=f"File it. {self.script}")
        self.first = [self.look_up, "Your order has 3 items."]
        self.second = [self.pay, "I have paid the bill for you."]
        inner = [Call("ask_user", question="Where?"), Call("count-python", label=self.label), "Done."]
        self.third = [self.file, *inner, "It is filed."]
        self.script.replies[:] = [*self.first, *self.second, *self.third]
        user = stack.customer
        turn = user.ask(f"Look it up. {self.script}", self.session)
        decide(stack, user.ask("Pay.", self.session))
        user.ask("File.", self.session)
        assert user.ask("In the attic.", self.session)["result"] == "It is filed."
        self.recorded = [*self.script.requests]
        self.key = stack.operator.get(f"/turns/{turn['id']}/prompts")["data"][0]["conversation_id"]


@pytest.fixture(scope="module")
def desk(stack):
    return Desk(stack)


def test_an_unchanged_agent_goes_as_recorded_and_nothing_is_run_or_written(stack, desk):
    before, audited = rows_of(stack, desk.key), stack.operator.get("/audit", limit=1)["data"][0]["id"]
    desk.script.requests.clear()
    desk.script.replies[:] = [*desk.first, desk.pay, "I paid the bill.", *desk.third]

    result = stack.cli("replay", desk.session)

    assert (result.returncode, verdicts(result)) == (0, ["same"] * 3), result.stdout + result.stderr
    assert "Only the wording differs." in result.stdout and "3 turns replayed" in result.stdout
    # The model read what it read then: the recorded results, the answer, and its own earlier words.
    assert [each.text for each in desk.script.requests] == [each.text for each in desk.recorded]
    assert len(stack.runs(desk.label)) == 3 and rows_of(stack, desk.key) == before
    new = [each for each in stack.operator.get("/audit")["data"] if each["id"] > audited]
    assert [(e["outcome"], e["subject"], e["conversation_id"]) for e in new] == [
        ("replayed", "customer-1", desk.key)
    ]


def test_each_difference_is_shown_and_the_next_turn_starts_from_the_recording(stack, desk):
    other_bill = Call("replay-pay", label="other", seconds=0)
    replies = [desk.look_up, "Your order has 4 items.", other_bill, desk.file, "I would rather not."]

    result = replay(stack, desk.script, replies, desk.key)

    assert (result.exit_code, verdicts(result)) == (1, ["differs"] * 3)
    assert "The reply has 4 where it had 3." in result.stdout
    assert "calls replay-pay, with other arguments" in result.stdout
    assert f'recorded  replay-pay {{"label": "{desk.label}", "seconds": 0}}' in result.stdout
    assert 'now       replay-pay {"label": "other", "seconds": 0}' in result.stdout
    assert "The agent replay-clerk no longer calls ask_user." in result.stdout
    assert "3 items" in desk.script.requests[2].text and "I have paid" in desk.script.requests[3].text
    assert len(stack.runs(desk.label)) == 3 and not stack.runs("other")
    ignoring = ("--turn", 2, "--ignore", "replay-pay.label")
    assert replay(stack, desk.script, [other_bill, desk.second[1]], desk.key, *ignoring).exit_code == 0


@one_engine
def test_calls_may_be_split_or_joined_but_not_reversed_or_added(stack):
    first, second = Call("count-python", label="a"), Call("count-python", label="b")
    session, script = unique(), stack.model.script(first, second, "Done.")
    stack.customer.chat(f"Count. {script}", session)

    assert replay(stack, script, [[second, first], "Done."], session).exit_code == 0
    assert "now comes before" in replay(stack, script, [second, first, "Done."], session).stdout
    added = replay(stack, script, [first, second, first], session)
    assert added.exit_code == 1 and "calls count-python, which it did not call here" in added.stdout


@one_engine
def test_another_catalog_and_model_are_asked_and_the_gate_is_compared(stack, desk, tmp_path):
    catalog = Catalog(tmp_path / "catalog", [count_tool("replay-pay", **IN_PYTHON), RULES])
    options = (desk.session, "--catalog", catalog.folder, "--turn", 2)

    unguarded = replay(stack, desk.script, desk.second, *options, "--model", "newer")
    assert {each.model for each in desk.script.requests} == {"newer"}
    refused = replay(stack, desk.script, desk.second, *options, "--role", "visitor")

    assert unguarded.exit_code == 1 and "replay-pay no longer needs an approval." in unguarded.stdout
    assert refused.exit_code == 1 and "The gate now refuses replay-pay." in refused.stdout
    assert not catalog.runs()


@one_engine
def test_a_file_is_replayed_with_its_skills_and_a_sub_agent_s_recorded_answer(stack, desk, tmp_path):
    path = saved(stack, desk.session, tmp_path / "saved.json")

    result = replay(stack, desk.script, [*desk.first, *desk.second, desk.file, "It is filed."], path)

    assert (result.exit_code, verdicts(result)) == (0, ["same"] * 3), result.output
    assert "Always round down." in desk.script.requests[2].system
    assert desk.script.requests[-1].results == ["Done."]


@one_engine
def test_a_result_that_came_late_starts_a_turn_of_its_own(stack, tmp_path):
    pay, wake = Call("replay-pay"), Call("wake_me_later", seconds=1, note="Remind them.")
    replies = [pay, "Not yet.", "It was denied.", wake, "I will.", "Here is your reminder."]
    session, script, user = unique(), stack.model.script(*replies), stack.customer
    waiting = user.ask(f"Pay. {script}", session)
    user.ask("Is it paid?", session)
    decide(stack, waiting, approve=False)
    user.ask("Remind me.", session)
    eventually(lambda: not script.replies)
    script.replies.append(pay)
    user.http.post(f"/invoke/{user.ask('Again.', session)['id']}/cancel")
    eventually(lambda: user.get(f"/conversations/{session}")["turns"][-1].get("error"))
    promised = script.requests[4].last

    stored = replay(stack, script, [*replies, pay], session)
    assert script.requests[4].last == promised and "You will be woken at" in promised
    assert "approval_denied" in script.requests[2].last and "The time has come" in script.requests[5].last
    from_file = replay(stack, script, replies, saved(stack, session, tmp_path / "saved.json"))

    assert (stored.exit_code, verdicts(stored)) == (0, ["same"] * 6 + ["skipped"]), stored.output
    assert (from_file.exit_code, verdicts(from_file)) == (0, ["same"] * 5 + ["skipped"]), from_file.output


@one_engine
def test_calls_about_schedules_get_their_recorded_results(stack):
    def cancel(request):
        return Call("cancel_schedule", id=request.last.split()[0])

    replies = [Call("create_schedule", cron="0 9 29 2 *", request="Report."), cancel, "Made and cancelled."]
    session, script = unique(), stack.model.script(*replies)
    stack.customer.ask(f"Schedule it, or rather not. {script}", session)

    result = replay(stack, script, replies, session)

    assert (result.exit_code, verdicts(result)) == (0, ["same"]), result.output
    assert script.requests[-1].last.endswith("is cancelled.")


@one_engine
def test_a_stateless_client_s_instructions_tools_and_history_are_as_it_sent_them(stack):
    replies = [Call("count-python"), "Counted.", Call("weather", city="Oslo"), "It rains."]
    script, user = stack.model.script(*replies), stack.customer
    history = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": f"Count. {script}"}]
    history += [{"role": "assistant", "content": user.chat(history)}, {"role": "user", "content": "Weather?"}]
    options = {"tools": [function()], "temperature": 0.5}
    asked = user.complete(history, **options).choices[0].message
    result = {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "Rain."}
    user.chat([*history, asked.model_dump(exclude_none=True), result], **options)
    recorded = [*script.requests]

    result = replay(stack, script, replies, user.get("/conversations")["data"][0]["session_id"])

    assert (result.exit_code, verdicts(result)) == (0, ["same"] * 2), result.output
    for now, then in zip(script.requests, recorded, strict=True):
        assert (now.text, now.tools, now.body.get("temperature")) == (
            then.text,
            then.tools,
            then.body.get("temperature"),
        )


@one_engine
def test_a_graph_is_not_run_and_the_replay_says_so(stack, tmp_path):
    write_graphs(stack, graph("plain"))
    stack.await_catalog()
    session, label, script = unique(), unique(), stack.model.script()
    ask_it = Call("plain", input=f"Look again. {script}")
    script.replies[:] = [
        Call("look", label=label),
        "Found it.",
        "Hello.",
        ask_it,
        "Still there.",
        "It is there.",
    ]
    for text, model in ((f"Look. {script}", "plain"), ("Hi.", "plain"), ("Ask it.", "agent-orchestrator")):
        stack.customer.chat(text, session, model=model)
    # A catalog of its own, so that this process imports no graph.
    pod = agent("plain", command=["false"])
    options = ("--catalog", Catalog(tmp_path / "catalog", [pod]).folder)

    for source in (session, saved(stack, session, tmp_path / "saved.json")):
        result = replay(
            stack, script, [Call("plain", input="Is it there?"), "It is there."], source, *options
        )

        assert (result.exit_code, verdicts(result)) == (0, ["skipped", "skipped", "same"]), result.output
        assert "plain calls its own model" in result.stdout and script.requests[1].results == ["Still there."]
    only_the_graph = replay(stack, script, [], session, "--turn", 1, *options)
    assert only_the_graph.exit_code == 2 and "plain calls its own model" in only_the_graph.stdout
    assert len(stack.runs(label)) == 1 and not script.requests
    (stack.catalog.folder / "added-graphs.yaml").unlink()


@one_engine
def test_a_turn_that_fails_as_it_did_then_is_the_same(stack, tmp_path):
    failed = {"role": "assistant", "content": "(I did not finish: content_refused.)"}
    script, refuse = stack.model.script(), Fail(400, "The prompt was stopped by the content_filter.")
    (path := tmp_path / "saved.json").write_text(
        json.dumps([{"role": "user", "content": str(script)}, failed])
    )

    assert verdicts(replay(stack, script, [refuse], path)) == ["same"]
    path.write_text(path.read_text().replace(failed["content"], "Hello."))
    assert "The turn now fails." in replay(stack, script, [refuse], path).stdout


@one_engine
def test_what_cannot_be_replayed_is_not_taken_for_a_difference(stack, desk, tmp_path):
    def refusal(*arguments, replies=()):
        result = replay(stack, desk.script, replies, *arguments)
        assert result.exit_code == 2
        return result.stderr

    shared = unique()
    for user in (stack.customer, stack.other_customer):
        user.chat("Hello.", shared)

    assert "is not a file, nor a conversation in SQLite" in refusal("missing.json")
    assert "customer-1, customer-2. Add --subject." in refusal(shared)
    assert replay(stack, desk.script, [], shared, "--subject", "customer-2").exit_code == 0
    assert "has no such turn" in refusal(desk.key, "--turn", 2, "--turn", 99, replies=desk.second)
    broken = Catalog(tmp_path / "catalog", [count_tool("replay-pay", command=None, python="absent:pay")])
    assert "Part of the catalog is broken" in refusal(desk.key, "--catalog", broken.folder)
    assert "no agent nobody" in refusal(desk.key, "--agent", "nobody")
    assert "Turn 1 could not be replayed. model_rejected" in refusal(desk.key, replies=[Fail(401)])


@one_engine
def test_a_replay_has_the_attachments_and_the_names_of_returned_files(stack, tmp_path):
    stack.add(tool("replay-export", command=["sh", "-c", 'echo 1,2 >"$AGENT_OUTPUT_DIR/out.csv"']))
    session, replies = unique(), [Call("replay-export", input="x"), "Exported.", "Bye."]
    script = stack.model.script(*replies)
    file = stack.customer.openai.files.create(file=("in.txt", b"three, four"), purpose="user_data")
    stack.customer.ask(str(script), session, files=[{"file_id": file.id}])
    stack.customer.ask("Thanks.", session)

    assert verdicts(replay(stack, script, replies, session)) == ["same", "same"]
    assert "three, four" in script.requests[0].text and all(
        "out.csv" in each.text for each in script.requests[1:]
    )
    assert verdicts(replay(stack, script, replies, saved(stack, session, tmp_path / "a.json"))) == [
        "same",
        "same",
    ]


@one_engine
def test_sub_agents_that_ran_side_by_side_are_each_compared_with_their_own_recording(stack):
    session, labels, last = unique(), (unique(), unique()), threading.Event()
    replies = [[Call("count-python", label=label), f"Filed {label}."] for label in labels]
    first = stack.model.script(Reply(calls=replies[0][:1], hold=last), replies[0][1])
    second = stack.model.script(*replies[1])
    filing = [[Call("replay-clerk", input=f"File it. {each}") for each in (first, second)], "Both are filed."]
    top = stack.model.script(*filing)
    turn = stack.customer.invoke(f"File both. {top}", session)
    eventually(lambda: len(second.requests) == 2, "the second to overtake the first")
    last.set()
    stack.customer.wait(turn)

    first.replies[:], second.replies[:] = replies
    assert verdicts(replay(stack, top, filing, session)) == ["same"]
    second.replies[:], first.replies[:] = replies
    assert "with other arguments" in replay(stack, top, filing[:1], session).stdout
