"""A button does what its user saw and meant, once: with a double click, late, or as the page moves."""

import pytest

from e2e.harness.browsing import Reader, chromium, signed_in_tab
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Stall, asking_for
from e2e.harness.waiting import eventually, unique

# Stops the clock of every animation, so that a test need not be quicker than the buttons' guard.
STOP_ANIMATIONS = "Animation.setPlaybackRate", {"playbackRate": 0}
LOOKS = {
    "desktop": {"viewport": {"width": 1200, "height": 800}},
    "phone-without-script": {"viewport": {"width": 375, "height": 720}, "java_script_enabled": False},
}


@pytest.fixture(scope="module", autouse=True)
def tools(stack):
    stack.add(
        count_tool("managed-refund", approval="always", approverRoles=["manager"]),
        count_tool("own-refund", approval="always", compensatedBy="take-back"),
        count_tool("own-payment", approval="always", onFailure="compensate"),
        count_tool("own-credit", compensatedBy="take-back"),
        count_tool("take-back", allowedRoles=[], parameters={"type": "object"}),
    )


@pytest.fixture
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def customer(stack):
    reader = Reader(stack.url)
    reader.sign_in(stack.customer.token)
    yield reader
    reader.http.close()


def open_approvals(user):
    return [each["id"] for each in user.get("/approvals")["data"]]


def middle_of(button):
    button.click(trial=True)
    box = button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def taken_back(stack, *labels):
    inputs = [run["arguments"]["input"].get("label") for run in stack.runs(tool="take-back")]
    return [label for label in inputs if label in labels]


def section(page, name):
    return page.html.partition(f'id="{name}"')[2].partition("</section>")[0]


@pytest.mark.parametrize("look", LOOKS)
def test_a_second_click_on_approve_decides_nothing_and_the_card_keeps_its_place(stack, browser, look):
    for left in open_approvals(stack.manager):
        stack.manager.http.post(f"/approvals/{left}", json={"approve": False})
    users = stack.customer, stack.other_customer, stack.customer, stack.other_customer
    first, second, *rest = (user.ask(asking_for(Call("managed-refund")))["waits"][0]["id"] for user in users)
    tab = signed_in_tab(browser, stack.manager, "/sessions/approvals", **LOOKS[look])
    assert (
        "customer-1, the model, operators and anyone with a share link"
        in tab.locator(f"#{first}").inner_text()
    )

    def tops():
        boxes = [card.bounding_box()["y"] for card in tab.get_by_role("article").all()]
        return [top - boxes[0] for top in boxes]

    before = tops()
    tab.locator(f"#{first}").get_by_role("button", name="Deny").click()
    tab.locator(f"#{first}").get_by_text("Denied.").wait_for()
    point = middle_of(tab.locator(f"#{second}").get_by_role("button", name="Approve"))
    tab.context.new_cdp_session(tab).send(*STOP_ANIMATIONS)
    tab.mouse.click(*point)
    tab.locator(f"#{second}").get_by_text("Approved.").wait_for()
    tab.mouse.click(*point)
    if "without-script" in look:  # The page is a new one, and may have opened with any card at that point.
        box = tab.locator(f"#{rest[0]}").get_by_role("button", name="Approve")
        box.scroll_into_view_if_needed()
        tab.mouse.click(box.bounding_box()["x"] + 5, box.bounding_box()["y"] + 5)

    assert tops() == pytest.approx(before, abs=1)
    tab.reload()
    assert open_approvals(stack.manager) == rest
    for wait_id in rest:
        assert "Approved." not in tab.locator(f"#{wait_id}").inner_text()
        stack.manager.http.post(f"/approvals/{wait_id}", json={"approve": False})
    assert tab.locator("main > .notice").count() == 0 and tab.complaints == []


def test_a_button_that_a_live_update_has_moved_takes_no_click_at_first(stack, browser):
    session = unique()
    calls = [Call("own-refund", label=label) for label in ("a", "b")]
    first, second = (wait["id"] for wait in stack.customer.ask(asking_for(*calls), session)["waits"])
    tab = signed_in_tab(
        browser, stack.customer, f"/sessions/c/{session}", viewport={"width": 1200, "height": 1400}
    )
    approve = tab.locator(f"#{second}").get_by_role("button", name="Approve")
    middle_of(approve)
    animations = tab.context.new_cdp_session(tab)
    animations.send(*STOP_ANIMATIONS)

    stack.customer.http.post(f"/approvals/{first}", json={"approve": False})
    tab.locator(".wait.denied").wait_for()
    tab.mouse.click(approve.bounding_box()["x"] + 5, approve.bounding_box()["y"] + 5)

    assert tab.locator("[data-sending]").count() == 0 and second in open_approvals(stack.customer)
    animations.send("Animation.setPlaybackRate", {"playbackRate": 1})
    approve.dblclick()
    tab.locator(".wait.approved").wait_for()
    tab.get_by_label("Message").fill("Thanks")
    tab.get_by_role("button", name="Send").dblclick()
    tab.locator(".prose", has_text="echo: Thanks").wait_for()
    tab.get_by_role("button", name="Make a link").dblclick()
    tab.get_by_role("link", name="Back to the conversation").click()
    assert "1 link in use" in tab.get_by_role("complementary").inner_text()
    assert len(stack.customer.get(f"/conversations/{session}")["turns"]) == 4 and tab.complaints == []


def test_cancel_first_says_what_it_would_undo_and_what_it_cannot(stack, customer):
    session, paid, unpaid, mailed = unique(), unique(), unique(), unique()
    refunds = [Call("own-refund", label=paid), Call("own-refund", label=unpaid)]
    script = stack.model.script(Call("count", label=mailed), refunds, "One is paid.")
    turn = stack.customer.ask(f"Go {script}", session)
    decided = stack.customer.http.post(f"/approvals/{turn['waits'][0]['id']}", json={"approve": True})
    stack.customer.wait(decided.json()["turn_id"])
    page = customer.get(f"/c/{session}")

    for _ in range(2):
        asked = customer.submit(page, "/cancel")

    assert paid in section(asked, "undone") and "take-back" in section(asked, "undone")
    assert mailed in section(asked, "kept") and unpaid in section(asked, "called-off")
    assert len(stack.customer.get(f"/conversations/{session}")["waits"]) == 1

    for _ in range(2):
        assert customer.submit(asked, "/cancel").path == page.path
    eventually(lambda: "was undone" in customer.get(page.path).text, "the undoing")
    assert taken_back(stack, paid) == [paid] and stack.runs(unpaid) == []


def test_cancel_asks_again_if_more_would_be_undone_than_was_shown(stack, customer, tmp_path):
    session, credit, later, busy = unique(), unique(), unique(), tmp_path / "busy"
    calls = [Call("own-credit", label=credit), Call("own-refund", label=later), Call("own-refund")]
    turn = stack.customer.ask(asking_for(*calls), session)
    asked = customer.submit(customer.get(f"/c/{session}"), "/cancel")
    # The decision queues behind this, and the cancel would queue behind the decision.
    stack.customer.invoke(asking_for(Call("count", until=str(busy))), session)
    stack.customer.http.post(f"/approvals/{turn['waits'][0]['id']}", json={"approve": True})

    again = customer.submit(asked, "/cancel")

    assert "More has happened" in again.text and later in section(again, "approved")
    assert len(stack.customer.get(f"/conversations/{session}")["waits"]) == 1
    assert customer.submit(again, "/cancel").path == f"/sessions/c/{session}"
    busy.touch()
    eventually(lambda: taken_back(stack, credit, later) == [later, credit], "both to be undone")


def test_cancel_asks_nothing_if_nothing_ran_and_says_when_it_is_too_late(stack, customer, tmp_path):
    session, label, gate = unique(), unique(), tmp_path / "gate"
    stalled = stack.customer.invoke(str(stack.model.script(Stall())), session)
    page = customer.get(f"/c/{session}")
    assert [customer.submit(page, "/cancel").path for _ in range(2)] == [page.path] * 2
    assert stack.customer.wait(stalled)["error"] == "cancelled"

    turn = stack.customer.invoke(
        asking_for(Call("own-credit", label=label, until=str(gate))), other := unique()
    )
    eventually(lambda: stack.runs(label), "the call to start")
    page = customer.get(f"/c/{other}")
    asked = customer.submit(page, "/cancel")
    assert label in section(asked, "stopped")
    gate.touch()
    assert stack.customer.wait(turn)["status"] == "succeeded"

    for late in (customer.submit(page, "/cancel"), customer.submit(asked, "/cancel")):
        assert late.status == 409 and "Too late to cancel" in late.text
    assert taken_back(stack, label) == []


@pytest.mark.parametrize(("tool", "warns"), [("own-payment", True), ("own-refund", False)])
def test_the_form_warns_if_deny_would_undo_earlier_calls(stack, customer, tool, warns):
    [wait] = stack.customer.ask(asking_for(Call(tool)), session := unique())["waits"]

    for path in (f"/c/{session}", f"/approvals/{wait['id']}"):
        assert ("Deny also undoes" in customer.get(path).text) is warns
    stack.customer.http.delete(f"/conversations/{session}").raise_for_status()
