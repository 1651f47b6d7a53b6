"""An edit under the real loop, gate and store, in this process."""

import json

import pytest

from engines.loop import edits, values
from engines.loop.runs import AgentRequest
from engines.loop.tasks import Task
from orchestrator.errors import RequestError
from orchestrator.example import EXAMPLE_DIR
from orchestrator.testing import Call, Harness

REFUND = Call("issue-credit", order_id="A-1002", amount=180)
SMALLER = REFUND.arguments | {"amount": 20}


@pytest.fixture
def desk():
    with Harness(EXAMPLE_DIR) as desk:
        desk.script(REFUND, "Done.")
        desk.say("Refund me.")
        yield desk


def test_the_harness_checks_an_edit_and_runs_it_even_if_it_would_need_no_approval(desk):
    with pytest.raises(RequestError, match="'order_id' is a required property"):
        desk.approve(arguments={"amount": 20})

    desk.approve(arguments=SMALLER)

    assert [run.arguments for run in desk.runs] == [SMALLER]


def test_a_release_that_knows_no_edits_runs_neither_version(desk, monkeypatch):
    monkeypatch.setattr(edits, "apply", lambda *_: None)

    desk.approve(arguments=SMALLER)

    assert desk.runs == [] and "approval_void" in desk.prompts[-1].text


def given_to_an_agent(outcome):
    task = Task("run-2", values.Call("1", "pay", '{"amount": 5}'), original={"amount": 9})
    task.word, task.outcome = AgentRequest("run-1", 1, "tool_call", "", "pay"), outcome
    return edits.answer_for(task).text


@pytest.mark.parametrize("result", ['{"paid": 1.10}', " {\n} ", "[1]", "42"])
def test_an_agents_json_result_stays_json(result):
    given, plain = json.loads(given_to_an_agent(values.Outcome(result))), json.loads(result)

    if isinstance(plain, dict):
        assert given.pop("approver_notice").endswith('New values: {"amount": 5}.')
    assert given == plain


@pytest.mark.parametrize("outcome", [values.Outcome("Paid."), values.Outcome("{}", "tool_failed")])
def test_an_agents_other_results_follow_the_notice(outcome):
    assert given_to_an_agent(outcome) == f'{edits.NOTICE} New values: {{"amount": 5}}.\n{outcome.text}'


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [(1, 1.0, True), (1, True, False), ([0], [False], False), ({"a": None}, {}, False), ("1", 1, False)],
)
def test_values_are_the_same_as_json_has_it(one, other, same):
    assert edits.is_same({"it": one}, {"it": other}) == same
