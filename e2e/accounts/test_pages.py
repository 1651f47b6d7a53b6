"""The accounts page and the OAuth callback's, in Chromium."""

import json

import pytest

from e2e.accounts.support import authorization_url, linked, parked, provider, resumed, user_code, using
from e2e.harness.browsing import chromium, signed_in_tab
from e2e.harness.waiting import eventually

PHONE = {"viewport": {"width": 340, "height": 700}}


@pytest.fixture(scope="module")
def stack(new_module_stack, oauth):
    manifests = [using(f"use-{name}", name) for name in ("github", "wiki", "brief")]
    stack = new_module_stack("langgraph", manifests=manifests, start=False)
    back = f"{stack.url}/connections/callback"
    providers = {
        "github": provider(oauth, oauth.add_client(device=True)),
        "wiki": provider(oauth, oauth.add_client(back)),
        "brief": provider(oauth, oauth.add_client(back, lifetime=1)),
    }
    stack.env["AGENT_LINK_PROVIDERS"] = json.dumps(providers)
    return stack.start()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def is_styled(tab):
    script = "getComputedStyle(document.querySelector('.card')).borderRadius"
    fits = tab.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    return fits and tab.evaluate(script) != "0px"


def test_a_device_code_can_be_refused_cancelled_and_entered_and_the_page_says_what_waits(
    stack, oauth, browser
):
    user, account = stack.customer, oauth.add_user()
    turn = parked(user, "use-github")
    tab = signed_in_tab(browser, user, f"/sessions/c/{turn['session_id']}", **PHONE)
    tab.get_by_role("link", name="Link it on the accounts page").click()
    card = tab.locator("#github")
    assert f"use-github in {turn['session_id']}" in card.inner_text() and user_code(turn) in card.inner_text()

    oauth.enter_device_code(user_code(turn), account, accept=False)
    card.get_by_text("Access was refused at github").wait_for()
    card.get_by_role("button", name="Link with a code").click()
    cancelled = card.locator("[data-awaits-link] code").inner_text()
    assert "refused" not in card.inner_text()
    card.get_by_role("button", name="Cancel the code").click()
    card.get_by_role("button", name="Link with a code").click()
    code = card.locator("[data-awaits-link] code").inner_text()
    assert code != cancelled and is_styled(tab)
    oauth.enter_device_code(code, account)

    card.get_by_role("button", name="Unlink").wait_for()
    assert resumed(user, turn)["status"] == "succeeded" and "Waiting" not in card.inner_text()
    assert tab.complaints == []


def test_the_callback_has_a_way_back_for_someone_who_is_not_signed_in(stack, oauth, browser):
    user, tab = stack.other_customer, browser.new_page(**PHONE)
    turn = parked(user, "use-wiki")
    callback = oauth.authorize(authorization_url(turn), oauth.add_user())

    tab.goto(callback)
    assert is_styled(tab) and "Go back to the chat" in tab.inner_text("main")
    user.ask(tab.locator("#code").inner_text(), turn["session_id"])
    assert linked(user) == ["wiki"]

    assert tab.goto(callback).status == 400 and is_styled(tab) and "reply link" in tab.inner_text("main")
    tab.get_by_role("link", name="Sign in to see my accounts").click()
    tab.get_by_label("Token").fill(user.token)
    tab.keyboard.press("Enter")
    tab.locator("#wiki").get_by_role("button", name="Unlink").wait_for()


def test_only_the_flows_owner_can_confirm_with_a_button_and_a_dead_grant_reads_expired(stack, oauth, browser):
    user, account = stack.customer, oauth.add_user()
    mine, theirs = (signed_in_tab(browser, each, **PHONE) for each in (user, stack.other_customer))
    for tab, buttons in [(theirs, 0), (mine, 1)]:
        url = user.http.post("/connections/brief/link", json={}).json()["url"]
        tab.goto(oauth.authorize(url, account))
        assert tab.get_by_role("button", name="Link this account").count() == buttons
    mine.get_by_role("button", name="Link this account").click()
    mine.locator("#brief[data-state=linked]").wait_for()

    oauth.revoke(account)

    eventually(lambda: mine.reload() and mine.locator("#brief[data-state=expired]").count(), "the expiry")
    assert mine.locator("#brief").get_by_role("button", name="Link in this browser").is_visible()
