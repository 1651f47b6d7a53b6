"""The pages in Chromium, with their script, under their content security policy."""

import threading

import pytest

from e2e.harness.browsing import chromium, signed_in_tab
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Reply
from e2e.harness.waiting import unique

PHONE = {"viewport": {"width": 340, "height": 700}}


@pytest.fixture
def browser():
    # Not for longer: Playwright keeps an event loop running, which async tests cannot share.
    with chromium() as browser:
        yield browser


def test_a_customer_sees_the_refund_that_a_manager_approves(stack, browser):
    stack.add(count_tool("browser-refund", approval="always", approverRoles=["manager"]))
    label, hold = unique(), threading.Event()
    script = stack.model.script(
        "Hello.",
        Call("browser-refund", label=label, note="x" * 300),
        "Your refund is on its way.",
        Reply("Thinking it over.", hold=hold),
    )
    customer = signed_in_tab(browser, stack.customer, **PHONE)
    box = customer.get_by_label("Message")
    box.fill(f"Hi <b>there</b> {script}")
    box.press("Enter")
    customer.get_by_role("log").get_by_text("Hello.", exact=True).wait_for()
    customer.wait_for_load_state()
    customer.evaluate("window.neverReloaded = true")
    box.fill("Please refund my order.")
    box.press("Enter")
    wait_id = customer.locator(".wait.open").get_attribute("id")
    customer.wait_for_function("() => document.querySelector('textarea').value === ''")
    box.fill("Half a thought")

    # The manager follows the notification's link, and has to sign in first.
    manager = signed_in_tab(browser, stack.manager, f"/sessions/approvals/{wait_id}", **PHONE)
    card = manager.get_by_role("article")
    assert label in card.inner_text()
    card.get_by_label("Reason").fill("Fair enough")
    card.get_by_label("Reason").press("Enter")
    assert wait_id in [each["id"] for each in stack.manager.get("/approvals")["data"]]
    assert manager.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    manager.keyboard.press("Tab")
    manager.keyboard.press("Enter")

    customer.locator(".prose", has_text="Your refund is on its way.").wait_for()
    customer.locator(".wait.approved").wait_for()
    assert customer.get_by_text("Fair enough").is_visible()
    assert len(stack.runs(label)) == 1
    assert box.input_value() == "Half a thought" and customer.evaluate("window.neverReloaded")

    box.press("Enter")
    customer.locator(".draft", has_text="Thinking").wait_for()
    customer.get_by_role("button", name="Cancel").click()
    customer.get_by_text("This turn was cancelled.").wait_for()
    hold.set()
    assert customer.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    assert customer.complaints == manager.complaints == []
