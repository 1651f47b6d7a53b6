"""The lists of conversations: search, order, the filter, rename and delete."""

import re
import threading
from urllib.parse import urlencode

import pytest

from e2e.harness.browsing import Reader
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Reply, Stall, asking_for
from e2e.harness.takeovers import Desk
from e2e.harness.waiting import eventually, unique
from orchestrator.web.pages.renderer import TURNS_ON_A_PAGE


@pytest.fixture(scope="module")
def stack(new_module_stack, engine):
    manifests = [
        count_tool("confirm", approval="always"),
        count_tool("pay", approval="always", onFailure="compensate"),
        count_tool("book", compensatedBy="unbook"),
        count_tool("unbook", allowedRoles=[]),
    ]
    return new_module_stack(engine, manifests=manifests)


@pytest.fixture(scope="module")
def readers(stack):
    found = [Reader(stack.url) for _ in range(3)]
    for reader, user in zip(found, (stack.customer, stack.other_customer, stack.operator), strict=True):
        reader.sign_in(user.token)
    yield found
    for reader in found:
        reader.http.close()


def word():
    return unique("w").replace("-", "")


def rows(page):
    """The link of each row."""
    return [given["href"] for _, given in page.elements if "opens" in given.get("class", "")]


def sessions(page):
    return [re.split("[?#]", link)[0].rpartition("/")[2] for link in rows(page)]


def search(reader, query, path="/", **more):
    return reader.get(f"{path}?{urlencode({'q': query, **more})}")


def action(page, name):
    return next(href for href in page.values("href") if f"/{name}" in href)


def test_what_was_said_is_found_at_once_across_a_kill_and_only_by_those_who_may(stack, readers):
    (owner, other, operator), before, after = readers, word(), word()
    first = stack.customer.ask(f"<b>Where</b> is my {before}?", session := unique())
    assert sessions(search(owner, before.upper())) == [session]
    second = stack.customer.invoke(f"And my {after}?", session)
    stack.kill()
    stack.start()
    stack.customer.wait(second)

    assert rows(search(owner, f"echo {after}")) == [f"/sessions/c/{session}#{second}"]
    assert f"&lt;b&gt;Where&lt;/b&gt; is my <mark>{before}</mark>?" in search(owner, before).html
    for query in (before, session, first["id"]):
        assert "Nothing matches" in search(other, query).text
    assert search(other, before, "/all").status == 403

    def trail():
        found = stack.operator.get("/audit", actor=stack.operator.subject)["data"]
        return [(each["action"], each["outcome"], each["subject"], each["turn_id"]) for each in found]

    for query in ("", stack.customer.subject, first["id"]):
        page = search(operator, query, "/all")
        assert session in page.text and before not in page.text and trail() == []
    assert f"Where</b> is my {before}" in search(operator, before, "/all").text
    assert trail() == [
        ("conversation", "found", stack.customer.subject, first["id"]),
        ("search", "made", stack.operator.subject, None),
    ]
    assert before not in str(stack.operator.get("/audit"))


def test_the_list_is_by_activity_and_can_show_only_those_that_wait(stack, readers):
    owner, _, operator = readers
    old, waiting, new = names = [unique() for _ in range(3)]
    for session, message in zip(names, ("Hello", asking_for(Call("confirm")), "Hello"), strict=True):
        stack.customer.ask(message, session)
    stack.customer.ask("Hello again", old)

    assert sessions(owner.get("/"))[:3] == [old, new, waiting]
    assert set(sessions(owner.get("/?waiting=1"))) & set(names) == {waiting}
    assert sessions(search(owner, "hello", waiting=1)) == []
    everyones = operator.get("/all?waiting=1").text
    assert waiting in everyones and old not in everyones


def test_a_conversation_waits_for_its_person_whose_reply_is_then_found(stack, readers):
    owner, desk, asked, answered = readers[0], Desk.begun(stack), word(), word()
    desk.take()
    stack.customer.ask(asked, desk.session)
    assert sessions(search(owner, asked, waiting=1)) == [desk.session]

    reply = desk.reply(answered)

    assert rows(search(owner, answered)) == [f"/sessions/c/{desk.session}#{reply}"]
    assert desk.session not in sessions(owner.get("/?waiting=1"))


def test_a_steering_message_is_found_in_its_own_turn_and_the_reply_only_once(stack, readers):
    owner, session, hold = readers[0], unique(), threading.Event()
    steered, replied = word(), word()
    script = stack.model.script(Reply("To Rome, then.", hold=hold), replied)
    first = stack.customer.invoke(f"Book a trip. {script}", session)
    eventually(lambda: script.requests, "the model call")
    steer = stack.customer.invoke(steered, session, on_busy="steer")
    assert sessions(search(owner, steered)) == [session]
    hold.set()
    assert stack.customer.wait(steer)["read_by"] == first

    for query, turn in ((steered, steer), (replied, first)):
        page = search(owner, query)
        assert page.html.count("<mark>") == 1 and rows(page)[0].endswith(f"#{turn}")
        assert turn in owner.get(rows(page)[0]).values("id")


def test_an_id_opens_its_turn_and_an_older_open_approval_has_its_card(stack, readers):
    (owner, _, operator), session, label, needle = readers, unique(), unique(), word()
    asked = stack.customer.ask(asking_for(Call("confirm", label=label)), session)
    old, wait = stack.customer.ask(needle, session), asked["waits"][0]["id"]
    for _ in range(TURNS_ON_A_PAGE // 10):
        stack.customer.wait([stack.customer.invoke("More", session) for _ in range(10)][-1])

    as_clients_see_it = f"chatcmpl-{old['id']}", old["id"].replace("turn-", "resp_")
    queries = dict.fromkeys((old["id"], needle, *as_clients_see_it), old["id"]) | {wait: wait}
    for reader, path in ((owner, "/"), (operator, "/all")):
        for query, shown in queries.items():
            [link] = rows(search(reader, query, path))
            assert link.endswith(f"#{shown}") and shown in reader.get(link).values("id")
        assert session in search(reader, session, path).text and len(rows(search(reader, session, path))) == 1

    latest = owner.get(f"/c/{session}")
    assert wait in latest.values("id") and old["id"] not in latest.values("id")
    with owner.follow(f"{latest.values('data-events')[0]}&seen={latest.values('data-seen')[0]}") as stream:
        owner.submit(latest, wait, decision="approved")
        parts = (part for name, data in stream if name == "parts" for part in data["parts"])
        assert f'approved" id="{wait}"' in next(part for part in parts if f'id="{wait}"' in part)
    assert eventually(lambda: stack.runs(label))


def test_a_chat_without_a_session_is_one_row_with_its_first_message_as_title(stack, readers):
    owner, opening = readers[0], word()
    # It began elsewhere, so its first request here already has a history.
    history = [{"role": "user", "content": f"About\n{opening}"}, {"role": "assistant", "content": "**Yes?**"}]
    for message in ("One", "Two", "Three"):
        history.append({"role": "user", "content": f"{message} {opening}"})
        history.append({"role": "assistant", "content": stack.customer.chat(history)})

    listed = owner.get("/")
    assert listed.html.count(f">About {opening}</strong>") == 1 and f"One {opening}" not in listed.text
    assert len(rows(search(owner, opening))) == 1
    page = owner.get(rows(listed)[0])
    assert "<strong>Yes?</strong>" in page.html
    link = owner.submit(page, "/share", seconds=3600).values("value")[-1]
    assert f"About {opening}" not in owner.get(link).text


def test_only_its_owner_renames_a_conversation(stack, readers):
    (owner, other, _), session, title = readers, unique(), f"<i>{word()}</i> 🎉"
    stack.customer.ask("As it began", session)
    path = action(owner.get(f"/c/{session}"), "rename")
    form = owner.get(path)

    assert other.get(path).status == other.post(path.removeprefix("/sessions"), title="Mine").status == 404
    assert "at most 120" in owner.submit(form, "rename", title="x" * 121).text
    assert title in owner.submit(form, "rename", title=f" {title}\0").text and title in owner.get("/").text
    assert sessions(search(owner, title)) == [session]
    assert "As it began · agent" in owner.submit(form, "rename", title="").text
    assert sessions(search(owner, title)) == []


def test_delete_first_says_what_it_will_undo_and_acts_once(stack, readers):
    (owner, other, _), session, secret = readers, unique(), word()
    booked, later, done = unique(), unique(), unique()
    stack.customer.ask(f"{secret} {stack.model.script(Call('book', label=done), 'Done.')}", session)
    script = stack.model.script(Call("book", label=booked), Call("pay"))
    stack.customer.ask(f"Book it. {script}", session)
    yearly = {"cron": "0 9 29 2 *", "request": "Report", "session_id": session}
    stack.customer.http.post("/schedules", json=yearly).raise_for_status()
    path = action(search(owner, secret), "delete")
    stale = owner.get(path)
    assert "Will be undone" in stale.text and booked in stale.text and done not in stale.text
    assert "It ends 1 schedule." in stale.text
    assert other.get(path).status == 404
    assert other.post(path.removeprefix("/sessions"), shown=stale.form("delete")[1]["shown"]).status == 404

    script = stack.model.script(Call("book", label=later), Stall())
    stack.customer.invoke(f"And this. {script}", session)
    eventually(lambda: len(script.requests) == 2, "the second booking")
    again = owner.submit(stale, "delete")
    assert "nothing was deleted yet" in again.text and later in again.text and not stack.runs(tool="unbook")

    for _ in range(2):
        assert "The conversation is deleted" in owner.submit(again, "delete").text
    eventually(lambda: stack.runs(tool="unbook")[1:], "the undoing, for which the page waits only so long")
    undone = [run["arguments"]["input"]["label"] for run in stack.runs(tool="unbook")]
    assert sorted(undone) == sorted([booked, later]) and rows(search(owner, secret)) == []


def test_a_bad_query_gets_a_reason(readers):
    owner, _, operator = readers
    cases = {
        "q=*": "Punctuation",
        f"q={'x' * 501}": "at most 500",
        "after=nan~": "broken",
        "only=%00": "printable",
    }
    for reader, path in ((owner, "/"), (operator, "/all")):
        for query, reason in (cases | {"q=a&after=²": "broken"}).items():
            page = reader.get(f"{path}?{query}")
            assert page.status == 400 and reason in page.text, query
        assert reader.get(f"{path}?q=%00a%22%ff").status == 200
