"""Every page is opened in Chromium, and every button is double-clicked, on a desktop and on a phone.

The tour finds them by itself. If it misses a new route, have `set_the_scene` make its link or form appear.
"""

import json

import pytest

from e2e.accounts.support import provider, using
from e2e.harness.browsing import Reader, chromium, signed_in_tab
from e2e.harness.catalog import agent, count_tool
from e2e.harness.replies import Call, Stall, asking_for
from e2e.harness.takeovers import Desk
from e2e.harness.touring import DESKTOP, PHONE, Tour, routes
from e2e.harness.waiting import eventually

NOT_PAGES = ("/files/", "/oidc/", "/events", ".csv")
APPROVALS = 7
"""Each way to decide a call, or to call it off, uses one up."""
SCREENS = {"langgraph": PHONE, "temporal": DESKTOP}
"""The pages do not depend on the engine, so two tours cover both engines and both screens."""


@pytest.fixture(scope="module")
def stack(engine, new_module_stack, oauth):
    manifests = [
        count_tool("refund", approval="always"),
        using("use-wiki", "wiki"),
        agent("asker", agentPrompt="Ask."),
    ]
    people = {name: ["customer", "operator"] for name in ("visitor", "colleague")}
    # One turn stalls for the whole tour, however slow the machine.
    env = {"AGENT_ASK_FOR_PERSON": "true", "AGENT_MODEL_TIMEOUT_SECONDS": "600"}
    stack = new_module_stack(engine, manifests=manifests, identities=people, env=env, start=False)
    providers = {
        "github": provider(oauth, oauth.add_client(device=True)),
        **dict.fromkeys(
            ("wiki", "drive"), provider(oauth, oauth.add_client(f"{stack.url}/connections/callback"))
        ),
    }
    stack.env["AGENT_LINK_PROVIDERS"] = json.dumps(providers)
    return stack.start()


def set_the_scene(stack, user):
    for number in range(APPROVALS):
        calls = Call("count-python"), Call("refund", label=f"order-{number}-" + "x" * 80)
        user.ask(
            f"A refund, please. {stack.model.script(calls[0], calls[1], lambda _: 'Done.')}",
            f"refund-{number}",
        )
    user.ask(asking_for(Call("use-wiki")), "link")
    question = stack.model.script(Call("ask_user", question="Which **order**?"), lambda _: "Thanks.")
    user.ask(str(stack.model.script(Call("asker", input=str(question)), lambda _: "Done.")), "question")
    asked = [user.ask(asking_for(Call("ask_for_person", reason="Upset.")), f"upset-{n}") for n in range(4)]
    Desk(stack.user("colleague"), asked[-1]["id"]).take()
    # The messages that are queued behind it get their answers.
    script = stack.model.script(Call("count-python"), lambda _: "Done." if script.requests[2:] else Stall())
    stalled = user.invoke(str(script), "running")
    eventually(lambda: script.requests[1:], "the call that stalls")
    return stalled


def share_link(stack, user):
    reader = Reader(stack.url)
    return reader.submit(reader.sign_in(user.token, "/c/link"), "/share", seconds=600).values("value")[-1]


def test_every_page_fits_and_every_button_acts_once(stack, oauth):
    user = stack.user("visitor")
    stalled = set_the_scene(stack, user)
    authorization = user.http.post("/connections/drive/link", json={}).json()["url"]
    with chromium() as browser:
        # A running turn's pulse would be painted all the time.
        tab = signed_in_tab(browser, user, reduced_motion="reduce", **SCREENS[stack.engine])
        tab.goto(oauth.authorize(authorization, oauth.add_user()))
        tour = Tour(tab, user.token, stack.data_dir / "orchestrator.sqlite", {"Confirm"}, stalled)

        tour.run(share_link(stack, user))

    assert tour.faults == [] and tab.complaints == []
    assert tour.seen - tour.pressed == set()
    assert set(routes("post")) - tour.posted == set()
    assert {
        path for path in routes("get") if not any(part in path for part in NOT_PAGES)
    } - tour.visited == set()
