"""The rules of schedules, on the real loop and store, with a clock that the tests move."""

import json
from datetime import datetime
from random import Random

import pytest
from sqlalchemy import select

from engines import clock
from engines.loop import cron
from engines.loop.schedules import LAPSED_KEPT_SECONDS, Schedule
from engines.loop.tasks import RequestOptions
from engines.loop.turn import Limits
from engines.loop.values import Call, ModelError, Reply, ToolSpec
from engines.loop.waits import Closing
from orchestrator.store import erasures, people, records, schedules, tables, waits
from orchestrator.store.execution import TurnStore
from orchestrator.store.firing import Firing
from tests.loop.simulation import CALLER, ENGINE, World

DAY = 86400


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("expression", "after", "expected"),
    [
        ("0 9 * * 1-5", "2027-03-26T09:00+01:00", "2027-03-29T09:00+02:00"),
        ("30 2 * * *", "2027-03-27T12:00+01:00", "2027-03-28T03:00+02:00"),  # 02:30 does not exist
        ("30 2 * * *", "2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"),  # 02:30 comes twice
        ("30 2 * * *", "2027-10-31T02:10+01:00", "2027-11-01T02:30+01:00"),
        ("0 30 2 * * *", "2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"),
        ("0 30 2 * * *", "2027-03-27T12:00+01:00", "2027-03-28T03:00+02:00"),
        ("30 * * * *", "2027-10-31T02:30+02:00", "2027-10-31T02:30+01:00"),
        ("0 9 * * Sat-Sun", "2027-01-02T09:00+01:00", "2027-01-03T09:00+01:00"),
        ("@Monthly", "2027-01-01T00:00+01:00", "2027-02-01T00:00+01:00"),
    ],
)
def test_times_follow_the_zones_clock(expression, after, expected):
    assert cron.check(expression, "Europe/Paris", at(after), 60) == at(expected)


@pytest.mark.parametrize(
    ("expression", "zone", "least", "cause"),
    [
        ("0 9 * *", "UTC", 60, "wrong number of fields"),
        ("0 9 * * 1\N{EN DASH}5", "UTC", 60, "'\N{EN DASH}' is not a plain"),
        ("0 24 * * *", "UTC", 60, "bad hour"),
        ("0 0 */32 * 1#5", "UTC", 60, "never fire"),
        ("0," * 100 + "0 * * * *", "UTC", 60, "at most 200"),
        ("0,59 0 9 * * *", "UTC", 60, "more often"),
        ("0,59 0,23 * * *", "UTC", 3000, "more often"),  # only across midnight
        *(("* * * * *", zone, 60, "not a time zone") for zone in ("Europe", "../UTC", "", "a\0", "x" * 300)),
        ("* * * * *", "Europe/__init__/x", 60, "not a time zone"),
    ],
)
def test_what_is_refused(expression, zone, least, cause):
    with pytest.raises(cron.InvalidSchedule, match=cause):
        cron.check(expression, zone, at("2027-01-01T00:00Z"), least)


class Desk(World):
    """A calm world whose model makes each of `calls`, a call or a list of them, and then answers."""

    def __init__(self, database):
        super().__init__(database, Random(0))
        self.calm, self.calls, self.limits, self.spent = True, [], Limits(), None

    async def reply(self, prompt, on_text, on_reasoning):
        self.prompts.append(prompt)
        if not self.calls:
            return Reply("Done.")
        if isinstance(call := self.calls.pop(0), Exception):
            raise call
        together = call if isinstance(call, list) else [call]
        return Reply(calls=tuple(Call("", name, json.dumps(arguments)) for name, arguments in together))

    def steps(self):
        steps = super().steps()
        steps._store = TurnStore(
            self.database, self.limits, self.journal, firing=Firing(1000, 30 * DAY, lambda *_: self.spent)
        )
        return steps

    async def seen(self):
        await self.database.write(people.record, [(people.Identity(CALLER, "static"), clock.now())])

    async def schedule(self, expression="* * * * *", name=None, zone="UTC"):
        schedule = Schedule("sched-1", CALLER, expression, zone, "Report.", name=name)
        first = cron.check(expression, zone, clock.now())
        await self.database.write(schedules.add, self.conversation_id, schedule, first)

    async def after(self, seconds):
        clock.offset += seconds
        await self.work()
        await self.work()  # An abandonment comes to rest first.
        return await self.database.read(schedules.get, "sched-1")

    async def ask(self, *calls, **more):
        self.calls += calls
        await self.say("Please.", **more)
        await self.work()
        return (await self.database.read(records.turn, self.turns[-1])).ending

    async def close_the_wait(self, closing):
        """As the inbox does, where no message comes with the decision."""
        [stored] = await self.database.read(waits.open_in, self.conversation_id)
        closed = await self.database.write(waits.close_wait, self.journal, stored, closing, CALLER, "")
        await self.work()
        return (await self.database.read(records.turn, closed.resumed_by)).ending

    async def made(self):
        return [each.schedule for each in await self.database.read(schedules.made_by, CALLER)]

    async def conversation(self):
        return await self.database.read(records.conversation_by_id, self.conversation_id)


@pytest.fixture
async def desk(database, monkeypatch):
    monkeypatch.setattr(clock, "offset", at("2027-01-04T08:00:01Z") - clock.now())
    desk = Desk(database)
    await desk.seen()
    await desk.ask()
    return desk


async def test_an_outage_costs_one_firing_and_it_counts_against_no_queue(desk):
    await desk.schedule()

    found = await desk.after(3 * DAY)

    assert found.firings == 1 and 0 < found.next_at - clock.now() <= 60
    query = select(tables.turns.c.person).where(tables.turns.c.id == found.last_turn_id)
    assert await desk.database.read(lambda connection: connection.execute(query).all()) == [(None,)]


async def test_a_clock_that_steps_back_repeats_no_firing(desk):
    await desk.schedule()

    counts = [(await desk.after(seconds)).firings for seconds in (60, -30, 30, 60)]

    assert counts == [1, 1, 1, 2]


async def test_a_firing_tells_the_model_the_day_in_the_schedules_zone(desk):
    await desk.schedule("0 9 * * *", zone="Pacific/Auckland")

    await desk.after(12 * 3600)

    assert "on Tuesday 2027-01-05 09:00:" in desk.prompts[-1].messages[-1].text


async def test_a_time_that_passes_during_a_firing_is_skipped(desk):
    await desk.schedule()
    clock.offset += 60
    assert (await desk.steps().begin(desk.conversation_id, ENGINE)).turn_id

    overran, next_one = await desk.after(120), await desk.after(60)

    assert [(each.firings, each.skipped) for each in (overran, next_one)] == [(1, "still_running"), (2, None)]


async def test_a_schedule_outlives_silence_and_retention_and_older_waits_do_not(desk):
    await desk.ask(("gated", {}))
    await desk.schedule("5 * * * *")
    assert (await desk.after(300)).firings == 1

    await desk.after(701)
    silent = await desk.conversation()
    erased = await desk.database.write(erasures.erase_abandoned, clock.now(), 10)
    desk.calls.append(("gated", {}))
    fired = await desk.after(3000)

    assert (silent.status, silent.waits, erased, fired.firings) == ("abandoned", (), 0, 2)
    assert len((await desk.conversation()).waits) == 1, "a firing's own wait gets its time"


async def test_a_denial_ends_the_hold_of_a_wait(desk):
    await desk.schedule()
    desk.calls.append(("gated", {}))
    await desk.after(60)
    assert (await desk.after(60)).skipped == "still_waiting"

    await desk.close_the_wait(Closing.DENIED)

    assert (await desk.after(60)).firings == 2


async def test_a_bare_yes_does_not_approve_what_an_unseen_firing_asked(desk):
    await desk.schedule()
    desk.calls.append(("gated", {}))
    await desk.after(60)

    await desk.say("yes")
    await desk.work()

    assert desk.launched == [] and len((await desk.conversation()).waits) == 1


async def test_a_schedule_lapses_resumes_and_in_the_end_is_removed(desk):
    told = []
    desk.journal.schedule_lapsed = lambda *_, removed: told.append(removed)
    await desk.schedule()
    assert (await desk.after(29 * DAY)).firings == 1
    assert (await desk.after(2 * DAY)).skipped == "lapsed", "its own firing is no sight of its maker"

    await desk.after(60)
    await desk.seen()
    assert (await desk.after(60)).firings == 2

    assert (await desk.after(31 * DAY)).skipped == "lapsed"
    assert await desk.after(LAPSED_KEPT_SECONDS + 60) is None
    assert await desk.database.write(erasures.erase_abandoned, clock.now(), 10) == 1
    assert told == [False, False, True]


async def test_a_manifests_schedule_never_lapses_and_obeys_the_budget(desk):
    await desk.schedule(name="report")
    assert (await desk.after(365 * DAY)).firings == 1

    desk.spent = "The cap is spent."

    assert (await desk.after(60)).skipped == "budget_spent"


CREATE = ("create_schedule", {"cron": "0 9 * * 1-5", "request": "Report.", "time_zone": None})


async def test_the_limit_holds_when_another_conversation_takes_the_last_place(desk, monkeypatch):
    desk.limits, read = Limits(max_schedules=1), TurnStore.plans

    async def overtaken(store, turn):
        found = await read(store, turn)
        if not found.schedules:
            await desk.schedule()
        return found

    monkeypatch.setattr(TurnStore, "plans", overtaken)
    ending = await desk.ask(CREATE)

    assert "too_many_schedules" in desk.prompts[-1].messages[-1].text and ending.result == "Done."
    assert len(await desk.database.read(schedules.made_by, CALLER)) == 1


async def test_a_turn_that_fails_takes_its_schedule_back(desk):
    ending = await desk.ask(CREATE, ModelError("model_rejected", "No.", retryable=False))

    assert "NOT kept" in ending.result and "Scheduled" not in ending.result
    assert await desk.database.read(schedules.made_by, CALLER) == []


async def test_undoing_a_saga_takes_back_the_schedule_of_an_earlier_turn(desk):
    await desk.ask(("create_schedule", {"cron": "@daily", "request": "Of another saga."}))
    await desk.ask(CREATE, ("gated", {}))

    ending = await desk.close_the_wait(Closing.CANCELLED)

    assert ending.result.count("NOT kept") == 1
    assert [each.cron for each in await desk.made()] == ["@daily"]


async def test_a_request_for_a_schedule_still_holds_after_an_approval(desk):
    await desk.ask(("gated", {}))
    desk.calls.append(CREATE)

    ending = await desk.close_the_wait(Closing.APPROVED)

    assert "Scheduled: " in ending.result and len(await desk.made()) == 1


@pytest.mark.parametrize("begun_by", ["wake-up", "firing"])
async def test_an_approval_does_not_let_other_work_make_a_schedule(desk, begun_by):
    await (
        desk.schedule() if begun_by == "firing" else desk.ask(("wake_me_later", {"seconds": 9, "note": "A"}))
    )
    desk.calls.append(("gated", {}))
    await desk.after(60)
    desk.calls.append(CREATE)

    await desk.close_the_wait(Closing.APPROVED)

    assert "not_the_user" in desk.prompts[-1].messages[-1].text


async def test_an_edited_request_replaces_its_schedule(desk):
    desk.limits = Limits(max_schedules=2)
    await desk.ask(("create_schedule", {"cron": "@daily", "request": "Before the edit."}))
    await desk.ask(CREATE)

    ending = await desk.ask(("create_schedule", CREATE[1] | {"cron": "0 10 * * 1-5"}), keep_through=2)

    assert [each.cron for each in await desk.made()] == ["@daily", "0 10 * * 1-5"]
    assert 'No longer scheduled: `"Report."`. At 09:00' in ending.result


async def test_a_repeated_call_makes_no_second_schedule_and_a_like_one_is_pointed_out(desk):
    await desk.ask(CREATE, CREATE)
    [first] = await desk.made()

    await desk.ask(("create_schedule", CREATE[1] | {"request": "Give a report."}))

    assert f"tell the user.\n{first.id}: " in desk.prompts[-1].messages[-1].text


async def test_a_client_with_no_session_is_told_where_the_replies_go(desk):
    desk.session = None

    assert (await desk.ask(CREATE)).result.endswith("open it on the Schedules page.")


async def test_a_schedule_is_made_beside_sub_agents(desk):
    ending = await desk.ask([CREATE, *[("agent", {"input": "Go."})] * 2])

    [made] = await desk.database.read(schedules.made_by, CALLER)
    assert ending.failure is None and made.schedule.id in ending.result


async def test_a_schedule_in_an_unknown_zone_holds_nothing_up_and_can_be_listed(desk):
    lost = Schedule("sched-1", CALLER, "* * * * *", "Mars/Olympus", "Report.")
    await desk.database.write(schedules.add, desk.conversation_id, lost, clock.now())

    await desk.ask(("list_schedules", {}))

    assert "(UTC), last time skipped (unreadable)" in desk.prompts[-1].messages[-1].text


async def test_deleting_a_schedule_cancels_its_queued_firing(desk):
    await desk.schedule()
    await desk.say("This one is ahead of it.")
    clock.offset += 60
    await desk.steps().begin(desk.conversation_id, ENGINE)
    queued = (await desk.database.read(schedules.get, "sched-1")).last_turn_id

    await desk.database.write(schedules.remove, "sched-1")

    assert (await desk.database.read(records.turn, queued)).ending.error == "cancelled"


async def test_a_wake_up_cannot_make_a_schedule(desk):
    await desk.ask(("wake_me_later", {"at": "2027-01-04T09:10+01:00", "note": "Then."}))
    desk.calls.append(CREATE)

    await desk.after(600)

    assert "not_the_user" in desk.prompts[-1].messages[-1].text


@pytest.mark.parametrize("when", ["tomorrow", "2027-01-04T07:00", "9999-12-31T23:59", "0001-01-01T00:00"])
async def test_a_wake_up_at_a_bad_time_is_told_the_time(desk, when):
    await desk.ask(("wake_me_later", {"at": when, "note": "Then."}))

    assert "now, which is Monday 2027-01-04 08:00:" in desk.prompts[-1].messages[-1].text


async def test_a_clients_tool_keeps_its_name(desk):
    theirs = ToolSpec("create_schedule", "Theirs.", {"type": "object"})

    await desk.ask(setup=RequestOptions(client_tools=(theirs,)))

    assert [spec for spec in desk.prompts[-1].tools if spec.name == theirs.name] == [theirs]
