"""A model that keeps asking to be woken is slowed down, and never keeps its user out."""

import sqlite3
from contextlib import closing
from datetime import datetime

from e2e.harness.catalog import count_tool
from e2e.harness.reminders import reminder
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique
from engines.loop.builtin import MAX_WAKE_UPS, WAKE_UP_BURST, WAKE_UP_INTERVAL_SECONDS
from engines.loop.waiting import MAX_OPEN_WAITS
from orchestrator.store.records import MAX_MISSED


def test_wake_ups_that_breed_are_held_to_their_rate(stack):
    def breed(request):
        if request.last.startswith("hello"):
            return "Hello."
        return "Noted." if len(request.results) == 2 else [Call("wake_me_later", seconds=0.001, note="n")] * 2

    session, script = unique(), stack.model.script(breed)
    stack.customer.ask(f"Go. {script}", session)

    def after_the_burst():
        found = stack.customer.get(f"/conversations/{session}", limit=100)
        return sum(turn["status"] != "pending" for turn in found["turns"]) > WAKE_UP_BURST and found

    found = eventually(after_the_burst, "the burst to end")
    due = sorted(datetime.fromisoformat(each["at"]).timestamp() for each in found["wake_ups"])
    assert len(due) >= WAKE_UP_BURST and due[-1] - due[0] > (len(due) - 2) * WAKE_UP_INTERVAL_SECONDS
    assert script.requests[2].at - script.requests[0].at >= 1
    assert stack.customer.ask("hello", session)["result"] == "Hello."
    assert stack.customer.http.delete(f"/conversations/{session}").is_success


def test_open_wake_ups_are_limited_and_a_cancel_makes_room(stack):
    user, session, later = stack.customer, unique(), Call("wake_me_later", seconds=86400, note="n")

    first = user.ask(asking_for(*[later] * (MAX_WAKE_UPS + 1)), session)

    assert (first["result"].count("will be woken"), first["result"].count("too_many_waits")) == (
        MAX_WAKE_UPS,
        1,
    )
    assert "too_many_waits" in user.ask(asking_for(later), session)["result"]
    user.http.post(f"/invoke/{first['id']}/cancel")
    assert "will be woken" in user.ask(asking_for(later), session)["result"]
    assert len(user.get(f"/conversations/{session}")["wake_ups"]) == 1


def test_past_the_limit_on_open_waits_a_call_fails_and_the_user_can_go_on(stack):
    stack.add(count_tool("gated", approval="always"))
    user, session, label = stack.customer, unique(), unique()
    for _ in range(4):
        last = user.ask(asking_for(*[Call("gated", label=label)] * (MAX_OPEN_WAITS // 4)), session)

    assert "too_many_waits" in user.ask(asking_for(Call("gated", label=label)), session)["result"]
    approved = user.ask(f"approve {last['waits'][0]['id']}", session)
    assert approved["result"].split("\n\n") == [
        f"gated ran {label}",
        *(reminder(each, "gated", label, with_id=True) for each in last["waits"][-3:]),
        f"Earlier calls that also await your approval: {MAX_OPEN_WAITS - 4}.",
    ]
    assert user.ask(asking_for(Call("gated", label=label)), session)["waits"]
    assert user.http.delete(f"/conversations/{session}").is_success


def test_only_the_newest_missed_replies_open_the_next(stack):
    user, session = stack.customer, unique()
    script = stack.model.script(lambda request: f"Reply {len(request.messages) // 2}.")
    turns = [user.invoke(f"Go. {script}", session) for _ in range(MAX_MISSED + 3)]
    user.wait(turns[-1])
    with closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite", timeout=20)) as store, store:
        # As if each had been a wake-up, which would take a quarter of an hour at their rate.
        store.executemany("UPDATE turns SET unseen = 1 WHERE id = ?", [[turn] for turn in turns])

    reply = user.chat("I am back.", session)

    assert reply.count("Reply") == MAX_MISSED + 1 and "Reply 3." not in reply and "left out" in reply
    assert "While you were away" not in user.chat("And now?", session)
