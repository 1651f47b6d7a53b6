"""What a message has done is undone, newest first, when it cannot be finished."""

import pytest

from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Fail, Stall
from e2e.harness.waiting import eventually, unique

ANYTHING = {"type": "object"}


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    stack.add(
        count_tool("book", compensatedBy="unbook"),
        count_tool("unbook", allowedRoles=[], parameters=ANYTHING, approval="always"),
        count_tool("book-for-good", compensatedBy="broken-undo"),
        count_tool("broken-undo", allowedRoles=[], parameters=ANYTHING, command=["false"]),
        count_tool("book-slowly", compensatedBy="unbook", timeoutSeconds=1),
        count_tool("pay", onFailure="compensate"),
        count_tool("pay-later", onFailure="compensate", approval="always"),
    )


def undone(stack, *labels):
    inputs = [run["arguments"]["input"]["label"] for run in stack.runs(tool="unbook")]
    return [label for label in inputs if label in labels]


def test_a_failure_marked_compensate_undoes_earlier_calls_newest_first(stack):
    hotel, car = unique(), unique()
    script = stack.model.script(
        Call("book", label=hotel), Call("book", label=car), Call("pay", fail="No funds."), "Sorry."
    )

    turn = stack.customer.ask(f"Go {script}")

    assert undone(stack, hotel, car) == [car, hotel]
    assert stack.runs(tool="unbook")[-1]["arguments"] == {
        "input": {"label": hotel},
        "result": f"book ran {hotel}",
    }
    assert "No funds." in script.requests[-1].last and "undone" in script.requests[-1].last
    assert turn["status"] == "succeeded" and turn["result"].count("was undone by `unbook`") == 2


def test_an_ordinary_failure_undoes_nothing(stack):
    label = unique()
    script = stack.model.script(Call("book", label=label), Call("count", fail="Oops."), "Fine.")
    assert stack.customer.chat(f"Go {script}") == "Fine."
    assert undone(stack, label) == []


@pytest.mark.parametrize(
    ("then", "error"), [(Fail(400), "model_rejected"), (Call("no-such-tool"), "step_budget_spent")]
)
def test_a_failed_turn_is_undone_but_an_earlier_message_is_not(stack, then, error):
    session, earlier, label = unique(), unique(), unique()
    stack.customer.chat(str(Call("book", label=earlier)), session)

    turn = stack.customer.ask(f"Go {stack.model.script(Call('book', label=label), lambda _: then)}", session)

    assert turn["error"].startswith(error) and "was undone" in turn["result"]
    assert undone(stack, earlier, label) == [label]


def test_cancel_undoes_once_and_reports_a_compensation_that_failed(stack):
    label = unique()
    script = stack.model.script([Call("book", label=label), Call("book-for-good")], Stall())
    turn = stack.customer.invoke(f"Go {script}")
    eventually(lambda: len(script.requests) == 2, "the second model call")

    for _ in range(3):
        stack.customer.http.post(f"/invoke/{turn}/cancel")

    record = stack.customer.wait(turn)
    assert record["error"] == "cancelled"
    assert "`book-for-good` was NOT undone" in record["result"]
    assert undone(stack, label) == [label]


def test_a_saga_spans_its_resumptions(stack):
    session, label = unique(), unique()
    script = stack.model.script(Call("book", label=label), Call("pay-later"), "Called off.")
    stack.customer.chat(f"Go {script}", session)

    assert "was undone" in stack.customer.chat("deny", session)
    assert undone(stack, label) == [label]


def test_cancelling_a_waiting_turn_closes_its_waits_and_undoes_it(stack):
    session, label, payment = unique(), unique(), unique()
    script = stack.model.script(Call("book", label=label), [Call("pay-later", label=payment)] * 2)
    turn = stack.customer.ask(f"Go {script}", session)

    undoing = stack.customer.http.post(f"/invoke/{turn['id']}/cancel").json()

    for wait in turn["waits"]:
        assert stack.customer.http.post(f"/approvals/{wait['id']}", json={"approve": True}).status_code == 409
    assert stack.customer.wait(undoing["id"])["error"] == "cancelled"
    assert (undone(stack, label), stack.runs(payment)) == ([label], [])
    assert stack.customer.chat("hello", session).endswith("echo: hello")


def test_a_decision_that_was_called_off_does_not_undo_what_the_model_did_instead(stack, tmp_path):
    session, first, instead, busy = unique(), unique(), unique(), tmp_path / "busy"
    script = stack.model.script(
        *(Call("book", label=first), [Call("pay-later")] * 2),
        *(Call("count", until=str(busy)), "Counted."),
        *(Call("book", label=instead), "Booked another."),
    )
    turn = stack.customer.ask(f"Go {script}", session)
    # Both decisions queue behind this.
    stack.customer.invoke("Meanwhile, count.", session)
    denials = [
        stack.customer.http.post(f"/approvals/{wait['id']}", json={"approve": False}).json()["turn_id"]
        for wait in turn["waits"]
    ]
    busy.touch()

    carried_on, called_off = map(stack.customer.wait, denials)

    assert "Booked another." in carried_on["result"] and called_off["error"] == "cancelled"
    assert len(stack.runs(instead)) == 1 and undone(stack, first, instead) == [first]


def test_a_call_that_ran_out_of_time_is_reported_as_not_undone(stack):
    script = stack.model.script(Call("book-slowly", seconds=60), Fail(400))
    assert "`book-slowly` may have taken effect" in stack.customer.ask(f"Go {script}")["result"]
