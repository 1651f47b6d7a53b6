"""An edit under the real loop, gate and store, in this process."""

import pytest

from engines.loop import edits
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


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [(1, 1.0, True), (1, True, False), ([0], [False], False), ({"a": None}, {}, False), ("1", 1, False)],
)
def test_values_are_the_same_as_json_has_it(one, other, same):
    assert edits.is_same({"it": one}, {"it": other}) == same
