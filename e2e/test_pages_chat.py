"""The conversation page in Chromium: what is typed stays, what it says is true, and it fits a phone."""

import threading

import pytest

from e2e.harness.browsing import chromium, signed_in_tab
from e2e.harness.catalog import agent, count_tool
from e2e.harness.replies import Call, Reply, Stall, asking_for
from e2e.harness.takeovers import Desk
from e2e.harness.waiting import eventually, unique

PHONE = {"viewport": {"width": 340, "height": 700}, "is_mobile": True, "has_touch": True}
one_engine = pytest.mark.parametrize("engine", ["langgraph"], indirect=True, scope="module")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    def visit(user, session=None, **options):
        return signed_in_tab(browser, user, f"/sessions/c/{session}" if session else "/", **options)

    yield visit
    for context in browser.contexts:
        context.close()


def box_of(tab):
    return tab.get_by_role("textbox", name="Message", exact=True)


def holds(tab, text):
    tab.wait_for_function("text => document.querySelector('.composer textarea').value === text", arg=text)


def is_in_sight(tab, element):
    box = element.bounding_box()
    return box is not None and 0 <= box["y"] <= tab.viewport_size["height"] - box["height"]


@one_engine
def test_what_is_typed_survives_approve_cancel_and_a_reload(stack, visit):
    stack.add(count_tool("typed-refund", approval="always"))
    session, calls = unique(), [Call("typed-refund", label=label) for label in "ab"]
    first, second = (wait["id"] for wait in stack.customer.ask(asking_for(*calls), session)["waits"])
    tab = visit(stack.customer, session)
    box_of(tab).fill("Half a\nthought")
    reason = tab.locator(f"#{second}").get_by_label("Reason").first
    reason.fill("Too dear")

    tab.locator(f"#{first}").get_by_role("button", name="Approve", exact=True).click()
    tab.locator(".wait.approved").wait_for()
    assert (box_of(tab).input_value(), reason.input_value()) == ("Half a\nthought", "Too dear")
    tab.get_by_text("typed-refund ran a").last.wait_for()
    tab.get_by_role("button", name="Cancel").click()
    tab.get_by_role("button", name="Cancel the request").click()
    tab.get_by_text("This turn was cancelled.").wait_for()
    holds(tab, "Half a\nthought")
    tab.reload()
    holds(tab, "Half a\nthought")

    # It is this person's, and for this conversation.
    tab.goto("/sessions/")
    holds(tab, "")
    tab.get_by_role("button", name="Sign out").click()
    tab.get_by_label("Token").wait_for()
    assert tab.evaluate("sessionStorage.length") == 0 and tab.complaints == []


@one_engine
def test_what_is_typed_before_the_script_arrives_is_kept_too(stack, visit):
    tab, held = visit(stack.customer), []

    for typed, kept in [("Half", "Half"), (" a thought", "Half a thought")]:
        tab.route("**/pages.js", lambda route: held.append(route), times=1)
        tab.reload(wait_until="commit")
        box_of(tab).fill(typed)
        eventually(lambda: tab.evaluate("true") and held, "the request for the script").pop().continue_()
        tab.wait_for_load_state()
        tab.reload()

        assert box_of(tab).input_value() == kept


@one_engine
def test_a_message_whose_answer_was_lost_is_kept_and_then_sent_once(stack, visit):
    tab, text = visit(stack.customer), unique("hello")

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    tab.route("**/messages", lose_the_answer, times=1)
    box_of(tab).fill(text)
    box_of(tab).press("Enter")
    tab.get_by_text("The service did not answer.").wait_for()
    tab.reload()
    holds(tab, text)
    box_of(tab).press("Enter")

    tab.locator(".prose", has_text=f"echo: {text}").wait_for()
    assert len(stack.model.requests_with(text)) == 1
    tab.goto("/sessions/")
    holds(tab, "")


def test_a_turn_that_nothing_runs_yet_says_that_it_is_queued(new_stack, visit):
    stack = new_stack("temporal", workers=1)
    stack.workers[0].kill()
    stack.customer.invoke(str(stack.model.script(Stall())), "waiting")
    tab = visit(stack.customer, "waiting")
    box_of(tab).fill("And another")
    box_of(tab).press("Enter")
    doing = tab.locator(".doing")
    doing.nth(1).wait_for()
    tab.evaluate("new Promise(requestAnimationFrame)")

    assert doing.all_inner_texts() == ["Queued", "Queued"] and "Working" not in tab.inner_text("main")
    stack.workers[0].start()
    eventually(lambda: doing.all_inner_texts() == ["Working", "Queued"], "the first to begin")


@one_engine
def test_an_erased_conversation_says_so_sends_nothing_and_keeps_the_text(stack, visit):
    stack.customer.ask("A secret", session := unique())
    tab, plain = visit(stack.customer, session), visit(stack.customer, session, java_script_enabled=False)
    for each in (tab, plain):
        box_of(each).fill("One more thing")

    stack.customer.http.delete(f"/conversations/{session}").raise_for_status()

    box_of(plain).focus()
    plain.keyboard.press("Tab")
    with plain.expect_navigation():
        plain.keyboard.press("Enter")
    assert "was erased" in plain.inner_text("main")
    assert plain.get_by_role("textbox").input_value() == "One more thing"
    tab.get_by_text("This conversation was erased").wait_for()
    box_of(tab).press("Enter")
    assert tab.get_by_role("button", name="Send").is_disabled() and "A secret" not in tab.content()
    tab.reload()
    assert tab.get_by_role("textbox").input_value() == "One more thing"
    tab.get_by_role("link", name="Start a new conversation").click()
    holds(tab, "One more thing")
    assert stack.customer.http.get(f"/conversations/{session}").status_code == 404


@one_engine
def test_each_open_question_is_answered_from_its_own_card(stack, visit):
    stack.add(agent("card-asker", agentPrompt="Ask."))
    scripts = [
        stack.model.script(Call("ask_user", question=f"**{what}**?"), "Noted.") for what in ("Size", "Hue")
    ]
    top = stack.model.script([Call("card-asker", input=str(each)) for each in scripts], lambda _: "Good.")
    size, _ = stack.customer.ask(str(top), session := unique())["waits"]
    tab = visit(stack.customer, session)
    card = tab.locator(".wait", has=tab.locator("strong", has_text="Hue"))

    card.get_by_label("Your answer").fill("Green")
    card.get_by_role("button", name="Answer").click()

    tab.locator(".prose", has_text="Good.").wait_for()
    assert scripts[1].requests[1].results == ["Green"]
    assert [wait["id"] for wait in stack.customer.get(f"/conversations/{session}")["waits"]] == [size["id"]]


@one_engine
def test_on_a_phone_the_chat_comes_first_and_the_rest_is_one_tap_away(stack, visit):
    stack.customer.ask("A long one.\n" * 150, session := unique())
    tab = visit(stack.customer, session, **PHONE)
    tab.wait_for_function("() => scrollY > 3000")

    assert is_in_sight(tab, box_of(tab)) and not tab.get_by_text("Engine").is_visible()
    for button, shown in [("Details", tab.get_by_text("Engine")), ("Menu", tab.get_by_text("Approvals"))]:
        assert is_in_sight(tab, tab.get_by_role("button", name=button))
        tab.get_by_role("button", name=button).tap()
        assert is_in_sight(tab, shown)
    tab.evaluate("scrollTo(0, 0)")
    assert tab.locator(".bubble").first.bounding_box()["y"] < 150 and tab.complaints == []


@one_engine
def test_a_reply_shows_no_markdown_marks_while_it_streams_or_afterwards(stack, visit):
    hold = threading.Event()
    script = stack.model.script("Hello.", Reply(r"**Order A\_1** costs \$5 &amp; <b>tax</b>", hold=hold))
    stack.customer.ask(str(script), session := unique())
    tab = visit(stack.customer, session)
    box_of(tab).fill("And?")
    box_of(tab).press("Enter")

    try:
        tab.locator(".draft", has_text="Order").wait_for()
        assert tab.locator(".draft").inner_text().strip() == "Order"
    finally:
        hold.set()
    tab.locator(".draft").wait_for(state="detached")
    assert tab.locator(".prose").last.inner_text() == "Order A_1 costs $5 & <b>tax</b>"


@one_engine
def test_an_operator_arrives_at_the_end_and_goes_on_to_decide_by_keyboard_alone(stack, visit):
    stack.add(count_tool(tool := unique("gated"), approval="always", approverRoles=["operator"]))
    turn = stack.customer.ask("A long one.\n" * 150 + asking_for(Call(tool, label=(label := unique()))))
    tab = visit(stack.operator)

    def reach(name):
        for _ in range(40):
            tab.keyboard.press("Tab")
            if tab.locator(":focus-visible").all_inner_texts() == [name]:
                return tab.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {name}")

    tab.goto(f"/sessions/all/{Desk(stack.operator, turn['id']).id}")

    assert is_in_sight(tab, tab.get_by_text("You may decide this."))
    reach("Review it")
    tab.wait_for_url("**/approvals/*")
    reach("Approve")
    tab.locator("[role=status]:focus").wait_for()
    eventually(lambda: stack.runs(label), "the approved call to run")
