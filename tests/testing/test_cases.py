"""How `eval` reads a file of cases, and how it judges an attempt."""

import pytest
import yaml

from orchestrator.cli.eval.cases import Expect
from orchestrator.cli.eval.judging import Attempt, faults
from orchestrator.cli.eval.reading import read_cases
from orchestrator.errors import SetupError
from orchestrator.testing import Call, Turn

GOOD = "cases:\n  - messages: Hi\n    expect:\n      calls: []\n"
CALLS = [
    Call("look-up", id="a-1"),
    Call("refund", amount=18.0, to={"card": 1, "fast": True}),
    Call("look-up"),
]


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        ("", "1: This has no cases"),
        ("- messages: Hi", "1: This has no cases"),
        ("cases: []", "1: cases: this is empty"),
        (f"{GOOD}---\n{GOOD}", "6: A second document"),
        (f"{GOOD}      reply: a: b\n", "5: Not valid YAML"),
        (f"{GOOD}      calls: []\n", '5: The key "calls" is already on line 4'),
        (
            f"{GOOD}      never_calls: a\n",
            '5: expect.never_calls: "never_calls" is not a field. Did you mean "neverC',
        ),
        (
            f"{GOOD}      reply:\n        matches:\n          - a\n          - (\n",
            "8: expect.reply.matches: this is not",
        ),
        (f"{GOOD}      runs: {{name: a,\n        times: 0}}\n", "6: expect.runs.times: this must be greater"),
        (f"{GOOD}    decision: yes\n", "5: decision: this must be 'approve', 'deny' or 'none'"),
        (f"{GOOD}  - messages: Bye\n", "5: expect: this is missing"),
        (f"{GOOD}  - Bye\n", "5: cases: this must be a mapping"),
        (f"{GOOD}  - messages: Bye\n    expect: {{calls: }}\n", "6: expect.calls: this has no value"),
        (f"{GOOD}  - messages: Bye\n    expect: {{reply: {{}}}}\n", "6: expect: this expects nothing"),
        (f"{GOOD}      reply: #1 seller\n", "5: expect.reply: this has no value"),
        (f"{GOOD}      reply: 10.00\n", "5: expect.reply.contains: YAML reads this as the number 10.0"),
        (f"{GOOD}      neverCalls: []\n", "5: expect.neverCalls: this is empty"),
        (f"{GOOD}  - messages: ' '\n    expect: {{reply: a}}\n", "5: messages.content: this is blank"),
        (
            f"{GOOD}  - messages: Hi\n    expect: {{reply: a}}\n",
            '5: cases: an earlier case is also called "Hi"',
        ),
        (
            GOOD.replace("Hi", "{role: assistant, content: Hi}"),
            "2: cases: the last message must be the user's",
        ),
        (
            f"{GOOD}stubs:\n  - {{name: a, result: 1, error: No}}\n",
            "6: stubs: a stub has a result or an error",
        ),
        (f"{GOOD}accounts:\n  shop: secret\n", "6: accounts.shop: a token does not belong"),
        (f"{GOOD}catalog: nowhere\n", "5: catalog: "),
    ],
)
def test_a_mistake_is_given_with_its_line_and_cause(tmp_path, text, mistake):
    (path := tmp_path / "cases.yaml").write_text(text)

    with pytest.raises(SetupError) as refusal:
        read_cases(path)

    assert str(refusal.value).startswith(f"{path}:{mistake}") and "\n" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_as_a_clean_one(tmp_path, encoding):
    text = "# Mine\n---\ncases:\n  - &one\n    messages: no\n    expect: {reply: [007, 12:30]}\n"
    text += "  - {<<: *one, name: Two, decision: Approve}\n"
    (path := tmp_path / "cases.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))

    file = read_cases(path)

    assert [case.title for case in file.suite.cases] == ["no", "Two"] and file.case_lines() == [4, 7]
    assert file.suite.cases[1].decision == "approve"
    assert file.suite.cases[1].expect.reply.contains == ["007", "12:30"]


@pytest.mark.parametrize(
    ("expect", "fault"),
    [
        ("calls: [look-up, refund, look-up]", None),
        ("calls: {name: [other, ref*], arguments: {amount: 18, to: {fast: true}}}", None),
        ("calls: {name: look-up, matches: {id: ^A-1$}, times: 1}", None),
        ("{approvals: [], runs: [], neverCalls: {name: refund, arguments: {amount: 19}}}", None),
        ("reply: {contains: [it's PAID, $18], excludes: denied, matches: '\\d+'}", None),
        ("calls: []", 'No call is expected, but there was look-up {"id": "a-1"}.'),
        ("calls: [refund, refund]", "There was no call of refund after the one that is listed before it."),
        ("calls: {name: look-up, times: 1}", "The number of calls of look-up was 2, not 1."),
        ("calls: {name: refund, arguments: {amount: '18'}}", 'There was no call of refund with amount "18".'),
        ("calls: {name: refund, arguments: {to: {card: true}}}", "There was no call of refund with to"),
        ("calls: {name: refund, arguments: {note: null}}", "There was no call of refund with note null."),
        ("calls: {name: refund, matches: {id: .*}}", "There was no call of refund with id /.*/."),
        ("runs: refund", "There was no run of refund."),
        ("approvals: refund", "There was no approval of refund."),
        ("neverCalls: refund", "It called refund"),
        ("reply: $19", 'The reply does not contain "$19".'),
        ("reply: {excludes: Paid}", 'The reply contains "Paid".'),
        ("reply: {matches: ^paid}", "The reply does not match /^paid/."),
    ],
)
def test_an_expectation_holds_or_has_its_fault(expect, fault):
    turn = Turn(reply="It\u2019s\npaid: $18.", error=None, calls=CALLS, waits=[], tokens=0, cost=None)

    found = [*faults(Expect.model_validate(yaml.safe_load(expect)), Attempt([turn]))]

    assert len(found) == bool(fault) and all(each.startswith(fault) for each in found)


def test_a_failed_turn_fails_even_a_case_that_expects_no_call():
    turn = Turn(reply="", error="too_many_steps: It went on.", calls=[], waits=[], tokens=0, cost=None)

    assert [*faults(Expect(calls=[]), Attempt([turn]))] == ["A turn failed: too_many_steps: It went on."]
