"""What an operator can learn afterwards, and what nobody can make the log forget."""

from datetime import UTC, datetime, timedelta

import pytest

from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import unique


@pytest.fixture(scope="module")
def tool(stack):
    name = unique("audited")
    stack.add(count_tool(name, approval="always", approverRoles=["manager"]))
    return name


def entries(stack, **query):
    return stack.operator.get("/audit", **query)["data"]


def decided(stack, tool, approve, label="", session=None):
    turn = stack.customer.ask(asking_for(Call(tool, label=label)), session)
    decision = {"approve": approve, "reason": label}
    answer = stack.manager.http.post(f"/approvals/{turn['waits'][0]['id']}", json=decision)
    stack.customer.wait(answer.json()["turn_id"])
    return turn, entries(stack, turn_id=turn["id"])[0]["conversation_id"]


def test_verdicts_and_decisions_are_recorded_without_content_and_outlive_the_conversation(stack, tool):
    words, session = unique(), unique()
    turn, conversation = decided(stack, tool, True, words, session)
    stack.customer.http.delete(f"/conversations/{session}").raise_for_status()

    ran, approved, asked = found = entries(stack, conversation_id=conversation)

    assert [(each["action"], each["outcome"], each["actor"]) for each in found] == [
        ("gate", "permitted", None),
        ("approval", "approved", "manager-1"),
        ("gate", "approval_needed", None),
    ]
    assert {(each["subject"], each["name"]) for each in found} == {("customer-1", tool)}
    assert {each["detail"]["run_id"] for each in found} == {stack.runs(words)[0]["run_id"]}
    assert approved["detail"]["wait_id"] == turn["waits"][0]["id"]
    assert ran["detail"]["approved"] and asked["detail"]["approver_roles"] == ["manager"]
    assert words not in str(found) and session not in str(found)


def test_the_log_is_filtered_and_paged(stack, tool):
    began = datetime.now(UTC)
    decided(stack, tool, False)
    ours = {"name": tool, "since": began.isoformat()}
    denied, asked = entries(stack, **ours)

    assert stack.operator.get("/audit", **ours, limit=1) == {"data": [denied], "has_more": True}
    assert stack.operator.get("/audit", **ours, after=denied["id"]) == {"data": [asked], "has_more": False}
    for narrower in ({"action": "approval"}, {"outcome": "denied"}, {"actor": "manager-1"}):
        assert entries(stack, **ours, **narrower) == [denied]
    assert entries(stack, **ours, subject="customer-2") == []
    assert entries(stack, **ours, until=began.replace(tzinfo=None).isoformat()) == []
    assert len(entries(stack, **ours, until=(began + timedelta(hours=1)).isoformat())) == 2


def test_a_name_that_the_model_made_up_is_recorded_only_if_it_looks_like_one(stack):
    script = stack.model.script([Call("no-such-tool"), Call("what the user\x00said")], "Sorry.")
    found = entries(stack, turn_id=stack.customer.ask(f"Go {script}")["id"], outcome="refused")
    assert [each["name"] for each in found] == [None, "no-such-tool"]


def test_only_an_operator_reads_the_log_and_a_bad_filter_is_an_error(stack):
    assert stack.manager.http.get("/audit").status_code == 403
    for name, value in [
        ("subjct", "a"),
        ("subject", "\x00"),
        ("since", "soon"),
        ("after", 2**63),
        ("limit", 0),
    ]:
        refusal = stack.operator.http.get("/audit", params={name: value})
        assert refusal.status_code == 400 and refusal.json()["error"].startswith(name)


def test_an_operator_who_erases_a_subject_is_on_record(stack):
    subject = unique()
    stack.operator.http.delete(f"/subjects/{subject}").raise_for_status()

    found = entries(stack, subject=subject)

    assert [(each["outcome"], each["actor"]) for each in found] == [
        ("erased", None),
        ("ordered", stack.operator.subject),
    ]
    assert subject not in str(found)
    assert stack.operator.http.delete("/subjects/").status_code == 404
