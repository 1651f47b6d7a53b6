"""A `Schedule` manifest fires as its `runAs`, and the store follows the catalog."""

from e2e.harness.catalog import agent, manifest
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique
from e2e.test_schedules import FAR_MONTH


def schedule(name, request, cron="* * * * * *", subject="customer-1", **spec):
    run_as = {"subject": subject, "roles": ["customer"]}
    return manifest("Schedule", name, cron=cron, request=request, runAs=run_as, **spec)


def declared(stack):
    return {each["manifest"]: each for each in stack.operator.get("/schedules", all=True)["data"]}


def test_a_manifests_schedule_outlives_a_kill_and_follows_the_catalog(new_stack, engine, tmp_path):
    label, gate = unique(), tmp_path / "go"
    stack = new_stack(engine, manifests=[agent("clerk", agentPrompt="Be a clerk.", toolRefs=["count"])])
    yearly = schedule("yearly", "Report.", f"0 9 1 {FAR_MONTH} *", timeZone="Asia/Dubai", sessionId="reports")
    counting = asking_for(Call("count", label=label, until=str(gate)))
    stack.catalog.write("timers", yearly, schedule("often", counting, subject="robot", agentRef="clerk"))

    eventually(lambda: stack.runs(label), "the first firing")
    before = eventually(lambda: "yearly" in (found := declared(stack)) and found, "the other schedule")
    stack.restart()

    assert declared(stack)["yearly"] == before["yearly"]
    assert (before["yearly"]["session_id"], before["yearly"]["next_at"][4:19]) == (
        "reports",
        f"-{FAR_MONTH:02}-01T05:00:00",
    )
    assert stack.customer.http.delete(f"/schedules/{before['yearly']['id']}").status_code == 409
    # No token has ever named this subject, and yet its schedule has not lapsed.
    assert [run["subject"] for run in stack.runs(label)] == ["robot"]
    gate.touch()
    eventually(lambda: stack.runs(label)[1:], "a second firing")
    assert {"Be a clerk." in each.system for each in stack.model.requests_with(label)} == {True}

    yearly["spec"]["request"] = "Report briefly."
    stack.catalog.write("timers", yearly)
    eventually(lambda: "often" not in declared(stack), "the removal")
    eventually(lambda: declared(stack)["yearly"]["request"] == "Report briefly.", "the edit")
    after = declared(stack)
    assert (after["yearly"]["id"], after["yearly"]["next_at"]) == (
        before["yearly"]["id"],
        before["yearly"]["next_at"],
    )
