"""The inbox: the form for an edit, the message behind a call, and what became of past decisions."""

import threading

import pytest

from e2e.harness.browsing import Reader, chromium, signed_in_tab
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Reply, asking_for
from e2e.harness.takeovers import Desk
from e2e.harness.waiting import eventually, unique

PROPERTIES = {
    "label": {"type": "string"},
    "amount": {"type": "number", "maximum": 100},
    "speed": {"enum": ["slow", "fast"]},
    "note": {"type": ["string", "null"]},
    "left_out": {"type": "boolean"},
}


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    schema = {"type": "object", "properties": PROPERTIES}
    gated = {"approval": "always", "parameters": schema, "command": None, "python": "ledger_tools:count"}
    stack.add(count_tool("payout", **gated, approverRoles=["manager"]), count_tool("own-payout", **gated))


def signed_in(stack, user):
    reader = Reader(stack.url)
    reader.sign_in(user.token)
    return reader


def asked(stack, tool="payout", session=None, **arguments):
    return stack.customer.ask(asking_for(Call(tool, **arguments)), session)["waits"][0]["id"]


def test_without_a_script_an_error_stays_beside_what_was_typed(stack):
    session, label = unique(), unique()
    wait_id = asked(stack, "own-payout", session, label=label, amount=80)
    reader = signed_in(stack, stack.customer)
    [link] = [each for each in reader.get(f"/c/{session}").values("href") if "/edit" in each]
    page, typed = reader.get(link), {"argument-0": label, "reason": "Half of it"}

    for amount, cause in [("12,50", "Write a number"), ("500", "greater than the maximum of 100")]:
        page = reader.submit(page, "/edit", **typed, **{"argument-1": amount})
        [marked] = [each for _, each in page.elements if "aria-invalid" in each]
        assert (page.status, marked["value"], cause in page.text) == (400, amount, True)
        assert "Half of it" in page.values("value")
    assert reader.submit(page, "/edit", **typed, layout="older").status == 409
    first, again = (reader.submit(page, "/edit", **typed, **{"argument-1": "40"}) for _ in range(2))

    assert first.path == again.path == f"/sessions/c/{session}"
    eventually(lambda: "was approved with changes" in reader.get(f"/c/{session}").text)
    assert [run["arguments"] for run in stack.runs(label)] == [{"label": label, "amount": 40}]
    text = reader.get(f"/approvals/{wait_id}").text
    assert all(each in text for each in ("amount 80", "amount 40", "Half of it", "The call succeeded"))
    other = reader.submit(page, "/edit", **typed, **{"argument-1": "30"})
    assert (other.status, "with other arguments" in other.text) == (409, True)


def test_an_approver_sees_the_message_and_the_failure_but_not_the_conversation(stack):
    session, label = unique(), unique()
    stack.customer.chat("An earlier secret.", session)
    script = stack.model.script(Call("payout", label=label, fail="The card is closed."), "Sorry.")
    wait_id = stack.customer.ask(f"My <b>kettle</b> broke. {script}", session)["waits"][0]["id"]
    manager, customer = signed_in(stack, stack.manager), signed_in(stack, stack.customer)
    page = manager.get(f"/approvals/{wait_id}")
    assert "My <b>kettle</b> broke." in page.text and "earlier secret" not in page.text

    manager.submit(page, wait_id, decision="approved")

    eventually(lambda: "The call then failed (tool_failed)" in manager.get(f"/approvals/{wait_id}").text)
    assert manager.get(f"/approvals/{wait_id}").text.count("is closed.") == 1, "only as the argument"
    for path in ("/approvals", "/approvals/decided"):
        assert f"Approved by {stack.manager.subject}" in (text := manager.get(path).text.partition(label)[2])
        assert "call failed" in text
    assert label not in customer.get("/approvals/decided").text
    assert customer.get(f"/approvals/{wait_id}/edit").status == 403
    stack.customer.http.delete(f"/conversations/{session}").raise_for_status()
    assert label not in manager.get("/approvals/decided").text


def test_an_approver_sees_what_steered_the_request_and_that_a_takeover_holds_the_call(stack):
    session, hold = unique(), threading.Event()
    script = stack.model.script(Reply("Let me see.", hold=hold), Call("payout"), "Hello.", "Paid.")
    turn_id = stack.customer.invoke(f"Where is my kettle? {script}", session)
    eventually(lambda: script.requests)
    stack.customer.invoke("Just refund it.", session, on_busy="steer")
    hold.set()
    path = f"/approvals/{stack.customer.wait(turn_id)['waits'][0]['id']}"
    stack.customer.ask("A later secret.", session, on_busy="steer")
    Desk(stack.operator, turn_id).take()

    stack.manager.http.post(path, json={"approve": True}).raise_for_status()

    text = signed_in(stack, stack.manager).get(path).text
    assert f"Where is my kettle? {script} Just refund it." in text and "later secret" not in text
    assert "The call runs once a person has handed the conversation back." in text
    stack.customer.http.delete(f"/conversations/{session}").raise_for_status()


def test_a_browser_changes_nothing_but_what_is_typed(stack, tmp_path):
    label = unique()
    untouched = {
        "label": label,
        "speed": "fast",
        "note": None,
        "crlf": "a\r\nb",
        "lines": "\n a\n\nb \n",
        "blank": "",
        "digits": "007",
        "large": 2**70,
        "nested": {"whole": 1.0, "text": "\u202e</textarea>"},
        "until": str(tmp_path / "go"),
        "fail": "No funds.",
    }
    wait_id = asked(stack, amount=80, **untouched)
    with chromium() as browser:
        tab = signed_in_tab(browser, stack.manager, f"/sessions/approvals/{wait_id}")
        tab.get_by_role("link", name="Edit").click()
        tab.get_by_label("amount").fill("12.5")
        tab.keyboard.press("Enter")
        tab.get_by_role("button", name="Approve as edited").dblclick()
        tab.get_by_text("Approved with changes. The call is under way.").wait_for()
        (tmp_path / "go").touch()
        tab.get_by_text("The call then failed (tool_failed)").wait_for()
        assert tab.complaints == []

    [run] = stack.runs(label)
    assert repr(run["arguments"]) == repr({"amount": 12.5} | untouched)
