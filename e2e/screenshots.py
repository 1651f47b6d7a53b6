"""Retakes docs/images/conversation.png: `python -m e2e.screenshots`.

With a folder as its argument, it puts there every page on a desktop, on a phone and in the dark instead.
The catalog is the bundled example, and its tools really run. The model's words are scripted.
"""

import json
import sys
import tempfile
import threading
from pathlib import Path

from e2e.harness.browsing import chromium, signed_in_tab
from e2e.harness.replies import Call, Fail, Reply
from e2e.harness.services import Servers
from e2e.harness.stack import Stack
from e2e.harness.takeovers import Desk
from e2e.harness.waiting import eventually
from scripts.servers import ROOT

README_PICTURE = ROOT / "docs" / "images" / "conversation.png"
SESSION = "ticket-4821"
LOOKS = {
    "desktop": {"viewport": {"width": 1200, "height": 800}},
    "dark": {"viewport": {"width": 1200, "height": 800}, "color_scheme": "dark"},
    "phone": {"viewport": {"width": 375, "height": 720}, "is_mobile": True, "has_touch": True},
}


def refund(stack: Stack) -> None:
    credit = {"order_id": "A-1002", "amount": 180, "reason": "Lost at the depot"}
    script = stack.model.script(
        Reply(calls=[Call("look-up-order", order_id="A-1002")], reasoning="First see where the order is."),
        Reply(
            "I'm sorry about that. A refund of **$180** needs a manager.", [Call("issue-credit", **credit)]
        ),
        "Your **$180** is on its way back to your card.",
    )
    # The script's marker goes where the page does not show it: in the service's instructions.
    stack.env["AGENT_SYSTEM_PROMPT"] = f"You work at a shop's support desk. {script}"
    stack.start()
    (wait,) = stack.user("customer").ask("My grinder, order A-1002, got lost. Can I have a refund?", SESSION)[
        "waits"
    ]
    decided = stack.user("manager").http.post(f"/approvals/{wait['id']}", json={"approve": True})
    stack.user("customer").wait(decided.json()["turn_id"])


def readme_picture(stack: Stack, browser, path: Path) -> None:
    size = {"viewport": {"width": 1120, "height": 900}, "device_scale_factor": 1.25}
    tab = signed_in_tab(browser, stack.user("customer"), f"/sessions/c/{SESSION}", **size)
    tab.locator("summary", has_text="issue-credit").click()
    tab.mouse.move(0, 0)
    # The composer sticks to the window's foot, and would cover the end of a taller page.
    tab.set_viewport_size({"width": 1120, "height": tab.evaluate("document.documentElement.scrollHeight")})
    tab.screenshot(path=path)


def troubles(stack: Stack, hold: threading.Event) -> None:
    """A conversation with a sub-agent, a failed call, a failed turn, an approval and a steered reply."""
    customer = stack.user("customer")
    tracer = stack.model.script(Call("list-orders"), "A-1002 is held at the depot.")
    answer = (
        "Here is where they are:\n\n| Order | Status |\n|---|--:|\n| `A-1002` | delayed |\n\n- One\n- Two"
    )
    script = stack.model.script(
        Call("refund-policy"),
        [
            Call("delivery-investigator", input=f"Late parcels {tracer}"),
            Call("look-up-order", order_id="Z-9"),
        ],
        answer,
        Fail(400, "The scripted model refuses."),
        Call(
            "issue-credit", order_id="A-1003", amount=64.5, reason="Too \u202elate\u200b, \nand <b>bent</b>"
        ),
        Reply("Checking that for you now.", hold=hold),
    )
    for message in (f"Where are my things? {script}", "And the other one?", "Refund the kettle."):
        customer.ask(message, "troubles")
    for message in ("Is that done?", "I mean the kettle."):
        customer.invoke(message, "troubles", on_busy="steer")


def every_page(stack: Stack, browser, folder: Path) -> None:
    hold = threading.Event()
    troubles(stack, hold)
    for look, options in LOOKS.items():

        def take(tab, name: str, path: str | None = None, look: str = look) -> None:
            if path:
                tab.goto(f"/sessions{path}")
            tab.screenshot(path=folder / f"{look}-{name}.png", full_page=True)

        tab = signed_in_tab(browser, stack.user("customer"), **options)
        take(tab, "conversations")
        take(tab, "search", "/?q=refund")
        for name in ("Rename", "Delete"):
            tab.goto("/sessions/")
            tab.get_by_role("link", name=name).first.click()
            take(tab, name.lower())
        for name in (
            "accounts",
            "catalog",
            "approvals",
            "audit",
            "usage",
            "c/missing",
            "c/troubles",
            f"c/{SESSION}",
        ):
            take(tab, name.replace("/", "-"), f"/{name}")
        if look == "phone":
            tab.get_by_role("button", name="Details").click()
        tab.get_by_role("button", name="Make a link").click()
        link = tab.get_by_label("The link").input_value()
        take(tab, "link")
        tab.goto(link)
        take(tab, "shared")

        tab = signed_in_tab(browser, stack.user("manager"), **options)
        take(tab, "conversations-empty")
        take(tab, "manager-search", "/all?q=refund")
        for name in ("approvals", "overview", "audit", "usage", "all"):
            take(tab, f"manager-{name}", f"/{name}")
        tab.get_by_text("troubles").click()
        tab.locator("summary", has_text="delivery-investigator").click()
        take(tab, "manager-conversation")
        tab.get_by_role("button", name="Sign out").click()
        tab.get_by_label("Token").fill("wrong")
        tab.keyboard.press("Enter")
        tab.get_by_role("alert").wait_for()
        take(tab, "sign-in")
    hold.set()


def takeover_pages(stack: Stack, browser, folder: Path) -> None:
    """A conversation that asks for a person, and one that a person holds."""
    customer, desks = stack.user("customer"), []
    for session in ("asks", "held"):
        script = stack.model.script(Call("ask_for_person", reason="A complaint."), "I have asked the team.")
        desks.append(Desk(stack.user("manager"), customer.ask(f"Get me a human. {script}", session)["id"]))
    asks, held = desks
    held.take()
    held.reply("Hello, this is Sam.\nWhat has gone wrong?")
    customer.ask("My grinder is lost, for the second time.", "held")
    seen = {"queue": "/queue", "asks": f"/all/{asks.id}", "held": f"/all/{held.id}"}
    for look, options in LOOKS.items():
        for who, paths in (("manager", seen), ("customer", {"held": "/c/held"})):
            tab = signed_in_tab(browser, stack.user(who), **options)
            for name, path in paths.items():
                tab.goto(f"/sessions{path}#end")
                tab.screenshot(path=folder / f"{look}-takeover-{who}-{name}.png")
            tab.close()


def approval_pages(stack: Stack, browser, folder: Path) -> None:
    """A manager edits a refund, makes a mistake on the way, and looks back."""
    for look, options in LOOKS.items():
        credit = Call("issue-credit", order_id="Z-9", amount=180, reason="Lost at the depot")
        request = f"My grinder never came. I want my money back. {stack.model.script(credit, 'Sorry.')}"
        [wait] = stack.user("customer").ask(request)["waits"]
        tab = signed_in_tab(browser, stack.user("manager"), "/sessions/approvals", **options)
        tab.screenshot(path=folder / f"{look}-inbox.png", full_page=True)
        tab.locator(f"#{wait['id']}").get_by_role("link", name="Edit").click()
        for amount, name, shown in (("$9", "edit", "Nothing was approved"), ("90", "edited", "then failed")):
            tab.get_by_label("amount").fill(amount)
            tab.get_by_role("button", name="Approve as edited").dblclick()
            tab.get_by_text(shown).wait_for()
            tab.screenshot(path=folder / f"{look}-inbox-{name}.png", full_page=True)
        tab.goto("/sessions/approvals/decided")
        tab.screenshot(path=folder / f"{look}-inbox-decided.png", full_page=True)
        tab.close()


def schedule_pages(stack: Stack, browser, folder: Path) -> None:
    """A schedule whose firing waits for an approval, and one that is made, mistyped first, and deleted."""
    customer = stack.user("customer")
    credit = Call("issue-credit", order_id="A-1002", amount=180, reason="Late")
    request = f"Refund whatever is late. {stack.model.script(credit)}"
    made = customer.http.post("/schedules", json={"cron": "*/2 * * * * *", "request": request}).json()
    eventually(lambda: customer.get("/schedules")["data"][0]["skipped"], "a time to be skipped")
    for look, options in LOOKS.items():

        def take(tab, name: str, look: str = look) -> None:
            tab.screenshot(path=folder / f"{look}-schedules{name}.png", full_page=True)

        tab = signed_in_tab(browser, customer, "/sessions/schedules", timezone_id="Europe/Paris", **options)
        tab.get_by_text("New schedule").click()
        tab.get_by_label("What the agent should do").fill("List my orders that are late.\nBe brief.")
        tab.get_by_label("Repeat").select_option("cron")
        tab.get_by_label("Cron expression", exact=True).fill("0 25 * * *")
        tab.get_by_role("button", name="Create schedule").dblclick()
        tab.get_by_role("alert").wait_for()
        take(tab, "-refused")
        tab.get_by_label("Repeat").select_option("Every weekday")
        tab.get_by_role("button", name="Create schedule").dblclick()
        new = tab.locator(".schedule:target")
        new.get_by_text("Delete", exact=True).click()
        take(tab, "")
        new.get_by_role("button", name="Delete it for good").dblclick()
        new.wait_for(state="detached")
        assert len(customer.get("/schedules")["data"]) == 1
        tab.get_by_role("link", name="Open its conversation").click()
        tab.get_by_text("Sent by a schedule").wait_for()
        take(tab, "-firing")
        tab.close()
        tab = signed_in_tab(browser, stack.user("manager"), "/sessions/schedules", **options)
        take(tab, "-empty")
        tab.goto("/sessions/schedules?all=1")
        take(tab, "-everyones")
        tab.close()
    customer.http.delete(f"/schedules/{made['id']}")


def main() -> None:
    people = {"customer": ["customer"], "manager": ["manager", "operator"]}
    with tempfile.TemporaryDirectory() as scratch, Servers(Path(scratch)) as servers, chromium() as browser:
        # Never visited: it is there so that the accounts page has an OAuth provider to show.
        here = {"client_id": "none", "token_url": servers.model.url, "authorization_url": servers.model.url}
        env = {"AGENT_CATALOG": None, "AGENT_LINK_PROVIDERS": json.dumps({"tracker": here})}
        if sys.argv[1:]:
            env["AGENT_MODEL"] = "gpt-5.4-mini"  # A name that has a price, so that costs show.
            env["AGENT_ASK_FOR_PERSON"] = "true"
            env["AGENT_SCHEDULE_MIN_INTERVAL_SECONDS"] = 1
        stack = Stack(servers, "temporal", env=env, identities=people)
        try:
            refund(stack)
            folder = Path(sys.argv[1]) if sys.argv[1:] else README_PICTURE.parent
            folder.mkdir(parents=True, exist_ok=True)
            readme_picture(stack, browser, folder / README_PICTURE.name)
            if sys.argv[1:]:
                every_page(stack, browser, folder)
                takeover_pages(stack, browser, folder)
                approval_pages(stack, browser, folder)
                schedule_pages(stack, browser, folder)
        finally:
            stack.close()
    print(f"Written to {folder}")


if __name__ == "__main__":
    main()
