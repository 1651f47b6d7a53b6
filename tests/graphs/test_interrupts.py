import pytest
from langgraph.types import Interrupt

from engines.loop.values import Outcome
from orchestrator.runners.graph.interrupts import UnfitAnswer, asks_of, resume_value
from orchestrator.tools import ToolError

DENIED = Outcome("No.", "approval_denied")


def reviewed(*allowed):
    configs = [{"action_name": "pay", "allowed_decisions": list(allowed)}]
    return Interrupt(
        {"action_requests": [{"name": "pay", "args": {"n": 1}}], "review_configs": configs}, "id"
    )


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        (None, "no", "no"),
        (None, "12", "12"),
        (None, "null", "null"),
        (None, "false", False),
        (None, '{"a": 1}', {"a": 1}),
        ({"type": "string"}, "true", "true"),
        ({"type": "integer"}, "12", 12),
        ({"type": "boolean"}, "Yes!", True),
        ({"type": "boolean"}, "no", False),
        ({"enum": ["yes", "later"]}, "yes", "yes"),
    ],
)
def test_an_answer_arrives_as_the_graph_can_take_it(schema, text, value):
    given = resume_value(Interrupt("?", "id", response_schema=schema), [Outcome(text)])

    assert (given, type(given)) == (value, type(value))


def test_a_yes_with_a_but_is_no_boolean():
    with pytest.raises(UnfitAnswer):
        resume_value(
            Interrupt("?", "id", response_schema={"type": "boolean"}), [Outcome("yes but not today")]
        )


@pytest.mark.parametrize(
    ("allowed", "answer", "kind", "decision"),
    [
        (["approve", "edit"], Outcome(""), "approval", "approve"),
        (["edit", "reject"], Outcome(""), "approval", "edit"),
        (["approve", "respond", "reject"], DENIED, "approval", "reject"),
        (["approve", "respond"], DENIED, "approval", "respond"),
        (["respond"], Outcome("Blue."), "question", "respond"),
    ],
)
def test_a_decision_is_one_that_the_middleware_allows(allowed, answer, kind, decision):
    assert [ask.kind for ask in asks_of(reviewed(*allowed))] == [kind]
    assert [each["type"] for each in resume_value(reviewed(*allowed), [answer])["decisions"]] == [decision]


def test_a_denial_is_never_turned_into_the_only_decision_allowed():
    with pytest.raises(ToolError, match="not approved"):
        resume_value(reviewed("approve"), [DENIED])


@pytest.mark.parametrize("value", [None, "", 0, b"\xff", {1, 2}, float("nan"), object(), {"message": "```"}])
def test_any_value_can_be_asked(value):
    [ask] = asks_of(Interrupt(value, "id"))

    assert ask.kind == "question" and ask.text
