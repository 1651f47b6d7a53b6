"""A takeover on the pages: the operator's forms, the queue, and what the user and a link's holder see."""

import pytest

from e2e.harness.browsing import Reader, chromium, signed_in_tab
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.takeovers import Desk

pytestmark = pytest.mark.parametrize("engine", ["langgraph"], indirect=True, scope="module")


def reader(user) -> Reader:
    signed_in = Reader(user.url)
    signed_in.sign_in(user.token)
    return signed_in


def test_without_javascript_a_hand_back_never_overlooks_a_new_message(stack):
    desk, operator = Desk.begun(stack), reader(stack.operator)
    held = operator.submit(operator.get(f"/all/{desk.id}"), "take-over")
    for _ in range(2):
        operator.submit(held, "replies", text="Hello, <b>I am Sam</b>.")
    stack.customer.chat("One more thing", desk.session)

    warned = operator.submit(held, "hand-back")

    assert "One more thing" in warned.text and "has no answer" in warned.text
    assert warned.text.count("Hello, <b>I am Sam</b>.") == 1
    assert f"/sessions/all/{desk.id}" in operator.get("/queue").values("href")
    assert "The agent has this conversation" in operator.submit(warned, "hand-back").text
    late = operator.submit(warned, "replies", text="Too late")
    assert late.status == 409 and "Too late" in late.text
    assert desk.in_queue() is None


def test_only_operators_are_told_who_the_person_is_and_only_they_have_the_forms(stack):
    desk, customer = Desk.begun(stack), reader(stack.customer)
    shared = customer.submit(customer.get(f"/c/{desk.session}"), "/share", seconds=3600)
    [link] = [value for value in shared.values("value") if "/shared/" in value]
    desk.take()
    desk.reply("I can help.")

    for page in (customer.get(f"/c/{desk.session}"), Reader(stack.customer.url).get(link)):
        assert "A person from the team I can help." in page.text and "has taken over" in page.text
        assert "operator-1" not in page.html and "/all/" not in page.html
    assert customer.get("/queue").status == 403
    for form in ("take-over", "hand-back", "replies"):
        assert customer.post(f"/all/{desk.id}/{form}", text="Hi").status == 403
    desk.hand_back()


def test_a_customer_and_an_operator_talk_live(stack):
    stack.add(count_tool("signed", approval="always"))
    desk = Desk.begun(stack, asking_for(Call("signed", label="late")))
    [approval] = stack.customer.get(f"/conversations/{desk.session}")["waits"]
    with chromium() as browser:
        customer = signed_in_tab(browser, stack.customer, f"/sessions/c/{desk.session}")
        operator = signed_in_tab(browser, stack.operator, f"/sessions/all/{desk.id}")
        operator.get_by_role("button", name="Take over").dblclick()
        customer.get_by_text("A person has taken over").wait_for()
        stack.customer.http.post(f"/approvals/{approval['id']}", json={"approve": True})
        customer.get_by_label("Turn 2", exact=True).wait_for()
        box = operator.get_by_label("Reply")
        box.fill("Half a thought")
        customer.get_by_label("Message").fill("Are you real?")
        customer.keyboard.press("Enter")
        operator.get_by_role("button", name="Hand back unanswered").wait_for()
        assert box.input_value() == "Half a thought"

        box.fill("Quite real.")
        operator.get_by_role("button", name="Send").dblclick()
        customer.locator(".bubble.operator", has_text="Quite real.").wait_for()
        operator.get_by_role("button", name="Hand back", exact=True).dblclick()
        customer.get_by_text("A person has taken over").wait_for(state="detached")
        customer.locator(".turn:last-of-type", has_text="signed ran late").wait_for()

        assert customer.complaints == operator.complaints == []
    assert [outcome for outcome, _ in desk.audited()] == ["started", "replied", "ended"]
