"""Schedules fire exactly once, through kills and a change of engine, and only as far as their maker may."""

import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from e2e.harness.browsing import Reader
from e2e.harness.catalog import count_tool
from e2e.harness.inbox import Inbox
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique

EACH_SECOND = "* * * * * *"
FAR_MONTH = (datetime.now(UTC) + timedelta(days=180)).month
"""For a yearly schedule that must not come due while a test runs."""
OFTEN = {"AGENT_SCHEDULE_MIN_INTERVAL_SECONDS": 1}


@pytest.fixture(scope="module")
def inbox():
    with Inbox() as inbox:
        yield inbox


@pytest.fixture(scope="module")
def quick(new_module_stack, engine, inbox):
    """A stack that lets a schedule fire each second."""
    manifests = [count_tool("gated", approval="always")]
    return new_module_stack(engine, env=OFTEN | inbox.settings, manifests=manifests)


def create(user, request, cron=EACH_SECOND, **more):
    made = user.http.post("/schedules", json={"cron": cron, "request": request, **more})
    assert made.status_code == 201, made.text
    return made.json()


def listed(user, key, **query):
    return next((each for each in user.get("/schedules", **query)["data"] if each["id"] == key), None)


def when_it(user, made, check, what):
    return eventually(lambda: check(found := listed(user, made["id"])) and found, what, pause=0.1)


def end(user, made):
    """Deletes the schedule, and gives its conversation's turns when they have ended."""
    assert user.http.delete(f"/schedules/{made['id']}").status_code == 200
    return [user.wait(each["id"]) for each in user.get(f"/conversations/{made['session_id']}")["turns"]]


def seconds(turn, field="created_at"):
    return datetime.fromisoformat(turn[field]).timestamp()


def test_a_firing_survives_a_kill_and_none_begins_while_it_runs(quick, inbox, tmp_path):
    user, label, gate = quick.customer, unique(), tmp_path / "go"
    made = create(user, asking_for(Call("count", label=label, until=str(gate))))
    eventually(lambda: quick.runs(label), "the first firing")

    quick.restart()
    assert 'orchestrator_schedules{skipped="no"} 1.0' in quick.metrics()
    assert listed(user, made["id"])["firings"] == len(quick.runs(label)) == 1
    gate.touch()
    when_it(user, made, lambda each: each["firings"] >= 2, "a second firing")
    turns = [each for each in end(user, made) if each.get("error") != "cancelled"]

    assert {each["result"] for each in turns} == {f"count ran {label}"}
    assert [run["subject"] for run in quick.runs(label)] == ["customer-1"] * len(turns)
    assert seconds(turns[1]) >= seconds(turns[0], "finished_at")
    eventually(lambda: inbox.about(made["session_id"], "turn.finished"), "the webhook")
    metrics = user.http.get("/metrics").text
    assert re.search(r'schedule_firings_total{outcome="succeeded"} [1-9]', metrics)
    assert user.chat("I am back.", made["session_id"]).startswith("While you were away:\n\ncount ran")


def test_an_outage_costs_one_firing_even_if_an_old_release_dropped_the_deadline(quick):
    user = quick.customer
    made = create(user, "Report.", f"0 0 1 {FAR_MONTH} *")
    quick.kill()
    with closing(sqlite3.connect(quick.data_dir / "orchestrator.sqlite")) as store, store:
        # Three of its times have passed, and 0.1.0 has abandoned the conversation meanwhile.
        store.execute("UPDATE schedules SET next_at = ? WHERE id = ?", [time.time() - 1e8, made["id"]])
        abandon = "status = 'abandoned', due_at = NULL, silence_deadline = 0"
        store.execute(f"UPDATE conversations SET {abandon} WHERE session_id = ?", [made["session_id"]])
    quick.start()

    found = when_it(user, made, lambda each: each["firings"], "the catch-up")

    assert seconds(found, "next_at") > time.time()
    [turn] = end(user, made)
    assert turn["result"].startswith(f"echo: Report.\n\n(Sent by the schedule {made['id']} on ")


def test_an_open_approval_holds_later_firings_and_no_firing_decides_it(quick):
    user, label, session = quick.customer, unique(), unique()
    asking = create(user, asking_for(Call("gated", label=label)), session_id=session)
    held = when_it(user, asking, lambda each: each["skipped"] == "still_waiting", "a time to be skipped")
    agreeing = create(user, "yes", session_id=session)
    when_it(user, agreeing, lambda each: each["firings"], "the yes")
    end(user, agreeing)

    [wait] = user.get(f"/conversations/{session}")["waits"]
    assert (held["firings"], held["last_firing"]["status"], quick.runs(label)) == (1, "waiting", [])
    assert user.http.post(f"/approvals/{wait['id']}", json={"approve": True}).is_success
    when_it(user, asking, lambda each: each["firings"] == 2, "the next firing")
    end(user, asking)
    assert len(quick.runs(label)) == 1


def test_the_model_makes_a_schedule_whose_firings_cannot_make_more(quick):
    user, session = quick.other_customer, unique()
    breeding = asking_for(Call("create_schedule", cron=EACH_SECOND, request="More."))

    reply = user.chat(asking_for(Call("create_schedule", cron=EACH_SECOND, request=breeding)), session)

    [made] = user.get("/schedules")["data"]
    assert "Scheduled: `" in reply and reply.endswith(f"Every second (UTC). (id: {made['id']})")
    fired = when_it(user, made, lambda each: each["firings"], "a firing")
    assert "not_the_user" in user.wait(fired["last_firing"]["turn_id"])["result"]
    assert f"{made['id']}: cron {EACH_SECOND}" in user.chat(asking_for(Call("list_schedules")))
    assert "not_found" in quick.customer.chat(asking_for(Call("cancel_schedule", id=made["id"])))
    assert "No longer scheduled" in user.chat(asking_for(Call("cancel_schedule", id=made["id"])))
    assert user.get("/schedules")["data"] == []


def test_a_schedule_lapses_with_its_makers_role_and_erasure_ends_it(quick, inbox):
    user = quick.visitor
    made = create(user, "Hello.")
    when_it(user, made, lambda each: each["firings"], "a firing")
    quick.identities["visitor-1"] = ["guest"]
    quick.restart()

    lapsed = when_it(user, made, lambda each: each["skipped"] == "lapsed", "the lapse")
    later = when_it(user, made, lambda each: each["next_at"] > lapsed["next_at"], "its next time")

    assert (later["status"], later["firings"]) == ("lapsed", lapsed["firings"])
    told = eventually(lambda: inbox.about(made["session_id"], "schedule.lapsed"), "the webhook")
    assert [data["schedule_id"] for data in dict(told).values()] == [made["id"]]
    assert user.http.delete("/subjects/visitor-1").is_success
    assert listed(quick.operator, made["id"], all=True) is None
    entries = quick.operator.get("/audit", action="schedule", subject="visitor-1")["data"]
    assert {"created", "fired", "skipped", "ended"} == {each["outcome"] for each in entries}


def test_two_replicas_fire_each_time_once_across_a_kill_and_a_change_of_engine(new_stack, engine):
    stack, label = new_stack(engine, env=OFTEN, apis=2, postgres=True), unique()
    user = stack.user("customer-1", api=1)
    made = create(user, asking_for(Call("count", label=label)))

    def fires_again():
        before = len(stack.runs(label))
        eventually(lambda: len(stack.runs(label)) > before, "another firing")

    fires_again()
    stack.apis[0].kill()
    fires_again()
    stack.change_engine("temporal" if engine == "langgraph" else "langgraph")
    fires_again()
    fires_again()
    turns = [each for each in end(user, made) if each.get("error") != "cancelled"]

    assert len({int(seconds(each)) for each in turns}) == len(turns) >= 4
    # A kill between a run's claim and its start leaves its outcome unknown.
    ran = sum(each["result"] == f"count ran {label}" for each in turns)
    assert len(turns) - 1 <= ran <= len({run["run_id"] for run in stack.runs(label)}) <= len(turns)
    assert len(stack.runs(label)) <= len(turns)


def test_the_api_keeps_each_schedule_to_its_maker_and_an_operator(stack):
    user, key = stack.customer, {"Idempotency-Key": unique()}
    body = {"cron": "0 9 29 2 *", "time_zone": "Asia/Kolkata", "request": "Report."}

    made, again = (user.http.post("/schedules", json=body, headers=key).json() for _ in range(2))

    assert made == again == listed(user, made["id"]) == listed(stack.operator, made["id"], all=True)
    assert made["next_at"].endswith("-02-29T03:30:00Z") and made["description"] == "At 09:00 on February 29"
    assert user.http.post("/schedules", json=body | {"request": "Other."}, headers=key).status_code == 409
    assert listed(stack.other_customer, made["id"]) is None
    assert stack.other_customer.http.get("/schedules?all=true").status_code == 403
    assert stack.other_customer.http.delete(f"/schedules/{made['id']}").status_code == 404
    assert [stack.operator.http.delete(f"/schedules/{made['id']}").status_code for _ in "12"] == [200, 404]
    assert user.http.get(f"/conversations/{made['session_id']}").status_code == 404
    for wrong, cause in (
        ({"cron": EACH_SECOND}, "cron: it fires more often than every 60 s"),
        ({"time_zone": "Paris"}, "time_zone: 'Paris' is not a time zone"),
        ({"timezone": "UTC"}, "timezone: Extra inputs"),
        ({"request": " "}, "request: it is blank"),
    ):
        refused = user.http.post("/schedules", json=body | wrong)
        assert refused.status_code == 400 and cause in refused.json()["error"]


def test_an_event_cannot_make_a_schedule(stack):
    asked = asking_for(Call("create_schedule", cron="0 9 * * *", request="Report."))

    assert "not_the_user" in stack.gateway.ask(asked, event={"source": "nowhere"})["result"]
    assert stack.gateway.get("/schedules")["data"] == []


def test_the_model_sets_a_wake_up_by_date_and_cancels_it(stack):
    user, session = stack.customer, unique()
    at = datetime.now(UTC).replace(second=0, microsecond=0) + timedelta(days=2)
    user.ask(asking_for(Call("wake_me_later", at=f"{at:%Y-%m-%dT%H:%M}", note="Chase.")), session)
    [wake_up] = user.get(f"/conversations/{session}")["wake_ups"]
    assert abs(seconds(wake_up, "at") - at.timestamp()) < 0.001

    line = user.ask(asking_for(Call("list_schedules")), session)["result"].splitlines()[-1]
    user.ask(asking_for(Call("cancel_schedule", id=line.partition(":")[0])), session)

    assert line.endswith('"Chase."') and user.get(f"/conversations/{session}")["wake_ups"] == []


def test_the_page_makes_one_schedule_of_a_double_click_and_keeps_what_was_typed(quick):
    user, reader = quick.manager, Reader(quick.url)
    page = reader.sign_in(user.token, "/schedules")
    form = {
        "request": "<b>Report</b>",
        "repeat": "Every Sunday",
        "time": "07:30",
        "time_zone": "Europe/Paris",
    }

    refused = reader.submit(page, "/schedules", **form | {"time_zone": "Mars"})
    shown = [reader.submit(page, "/schedules", **form) for _ in range(2)][-1]

    assert refused.status == 400 and "not a time zone" in refused.text and "<b>Report</b>" in refused.text
    assert [each["cron"] for each in user.get("/schedules")["data"]] == ["30 7 * * 0"]
    assert "At 07:30 on Sunday Europe/Paris" in shown.text and "<b>" not in shown.html
    assert [reader.submit(shown, "/delete").status for _ in range(2)] == [200, 200]
    assert user.get("/schedules")["data"] == []

    made = create(user, "Hello.")
    when_it(user, made, lambda each: each["firings"], "a firing")
    end(user, made)
    assert "Sent by a schedule" in reader.get(f"/c/{made['session_id']}").text


def test_a_subject_has_only_so_many_schedules(stack):
    user, body = stack.manager, {"cron": "0 9 29 2 *", "request": "Report.", "session_id": unique()}

    with ThreadPoolExecutor(4) as pool:
        answers = [*pool.map(lambda _: user.http.post("/schedules", json=body).status_code, range(22))]

    assert sorted(answers) == [201] * 20 + [429] * 2
    first = user.get("/schedules", limit=15)
    assert first["has_more"] and len(user.get("/schedules", after=first["data"][-1]["id"])["data"]) == 5
    assert user.http.delete(f"/conversations/{body['session_id']}").is_success
    assert user.get("/schedules")["data"] == []
