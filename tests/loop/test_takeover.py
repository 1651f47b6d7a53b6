"""Takeovers at random moments of simulated conversations, and the hold's deadline."""

import asyncio
import json
import random
from dataclasses import replace

import pytest
from sqlalchemy import select

from engines import clock
from engines.loop import takeover
from engines.loop.gate import ADDRESSED
from engines.loop.inputs import UserMessage
from engines.loop.schedules import Schedule
from engines.loop.submissions import Rejected, Submission
from engines.loop.values import Call, Caller, Message, Reply
from orchestrator.store import held_turns, queue, records, schedules, takeovers
from orchestrator.store.codec import MESSAGE
from orchestrator.store.intake import Intake
from orchestrator.store.tables import messages, runs
from tests.loop.simulation import CALLER, ENGINE, World, play_all

OPERATOR = Caller("operator-1", ("operator",))
HOLD_SECONDS = 600


class WithAPerson(World):
    """A person comes in, writes and leaves, in the middle of model calls, checks and runs."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.is_held, self.said, self.takeovers, self.broken = False, [], 0, []
        self.acts, self.acting = set(), asyncio.Lock()

    async def under_lock(self, change):
        return await self.database.write(lambda c: change(c, queue.lock(c, self.conversation_id)))

    async def begun(self):
        """How many runs are on record, other than those that undo."""
        ours = select(runs.c.body).where(runs.c.conversation_id == self.conversation_id)
        return await self.database.read(
            lambda c: sum(json.loads(b)["name"] != "unbook" for b in c.scalars(ours))
        )

    async def take(self):
        def take(connection, conversation):
            takeovers.renew(connection, conversation, HOLD_SECONDS, 1000)
            takeovers.take(connection, self.journal, conversation, OPERATOR)

        await self.under_lock(take)
        self.is_held, self.takeovers, self.begun_before = True, self.takeovers + 1, await self.begun()

    async def answer_as_a_person(self, text):
        await self.under_lock(lambda c, row: held_turns.add_reply(c, self.journal, row, text))
        self.said.append(takeover.labelled(text))

    async def hand_back(self):
        if await self.begun() != self.begun_before:
            self.broken.append("a run began")
        await self.under_lock(lambda c, row: takeovers.hand_back(c, self.journal, row, OPERATOR))
        self.is_held = False

    async def say(self, text, **more):
        await super().say(text, **more)
        self.said += [text] if self.is_held else []

    async def maybe_cancel(self, turn_id):
        """The person does one thing at a time, and finishes it even if that cuts short the step that asks."""

        async def in_turn():
            async with self.acting:
                await self.act()

        self.acts.add(act := asyncio.create_task(in_turn()))
        await asyncio.shield(act)
        self.acts.discard(act)

    async def act(self):
        if self.is_held:
            if self.chance(0.5):
                await self.say(f"To the person {len(self.said)}")
            if self.chance(0.5):
                await self.answer_as_a_person(f"Reply {len(self.said)}")
            if self.chance(0.3):
                await self.hand_back()
        elif self.chance(0.15):
            await self.take()

    async def reply(self, *arguments):
        if self.is_held:
            self.broken.append("a model was called")
        await self.maybe_cancel(None)
        return await super().reply(*arguments)

    async def come_to_rest(self):
        await super().work()
        while self.acts:
            await self.acts.pop()
            await super().work()

    async def work(self):
        await self.come_to_rest()
        while self.is_held:
            await self.decide_something()
            await self.pods_speak()
            await self.come_to_rest()
            await self.act()
            if self.is_held:
                await self.hand_back()
            await self.come_to_rest()

    async def play(self):
        played, ours = await super().play(), messages.c.conversation_id == self.conversation_id
        top = select(messages).where(ours, messages.c.frame == "").order_by(messages.c.position)
        self.rows = await self.database.read(lambda connection: connection.execute(top).all())
        return played


def test_a_takeover_at_any_moment_loses_nothing_and_repeats_nothing(tmp_path):
    worlds = play_all(tmp_path, 50, WithAPerson)

    assert sum(world.takeovers for world in worlds) > 30 and sum(len(w.said) for w in worlds) > 30
    for world in worlds:
        assert world.broken == []
        assert all(record.ending for record in world.records)
        assert not any("internal_error" in (record.ending.error or "") for record in world.records)
        assert len({run.id for run in world.launched}) == len(world.launched)
        assert [row.position for row in world.rows] == list(range(len(world.rows)))
        assert (numbers := [row.turn_number for row in world.rows]) == sorted(numbers)
        texts = [MESSAGE.load(row.body).text for row in world.rows]
        assert [text for text in texts if text in world.said] == world.said


@pytest.fixture
async def world(database):
    world = WithAPerson(database, random.Random(0))
    world.calm = True
    await world.say("Go.")
    return world


async def standing(world):
    return await world.database.read(records.conversation_by_id, world.conversation_id)


async def test_a_forgotten_hold_lapses_and_the_wake_up_that_fell_due_comes_once(world, monkeypatch):
    replies = [Reply(calls=(Call("1", "wake_me_later", '{"seconds": 60, "note": "Look."}'),))]

    async def reply(prompt, *_):
        world.prompts.append(prompt)
        return replies.pop() if replies else Reply("Done.")

    world.reply = reply
    await world.work()
    await world.take()
    await world.say("Anyone?")

    monkeypatch.setattr(clock, "offset", HOLD_SECONDS - 10)
    position = await world.steps().begin(world.conversation_id, "simulated")
    assert position.turn_id is None and 0 < position.delay <= 10 and len(world.prompts) == 2

    monkeypatch.setattr(clock, "offset", HOLD_SECONDS)
    await World.work(world)
    lapsed = await standing(world)
    assert lapsed.held_by is None and lapsed.awaits_person_since and len(world.prompts) == 3

    monkeypatch.setattr(clock, "offset", 2000)
    await World.work(world)
    assert (await standing(world)).status == "abandoned"
    assert await world.database.read(takeovers.entries, 10) == []


async def test_a_schedule_fires_once_for_all_the_times_that_a_hold_covers(world, monkeypatch):
    await world.work()
    each_minute = Schedule("sched-1", CALLER, "* * * * *", "UTC", "Report.", name="report")
    await world.database.write(schedules.add, world.conversation_id, each_minute, clock.now() + 60)
    await world.take()

    for minutes in (1, 2, 3):
        monkeypatch.setattr(clock, "offset", minutes * 61)
        await World.work(world)
    await world.answer_as_a_person("Hello.")
    assert len(world.prompts) == 1
    await world.hand_back()
    await world.work()

    assert world.prompts[1].messages[-2].text == takeover.labelled("Hello.")
    turns = await world.database.read(records.turns_of, world.conversation_id, 0, 10)
    assert [turn.ending.result for turn in turns[:3]] == ["An answer.", "Hello.", "An answer."]
    assert sum(turn.created_at < turns[1].created_at for turn in turns) == 2


@pytest.mark.parametrize("limit", [{"max_queued": 3}, {"max_chars": 25_000}])
async def test_the_messages_that_the_person_has_yet_to_answer_are_limited(world, limit):
    await world.work()
    await world.take()
    intake = replace(Intake(world.journal, ENGINE, 1000, 100), **limit)

    def say(text):
        return world.database.write(intake.accept, Submission(CALLER, world.session, UserMessage(text)))

    for _ in range(2):
        for letter in "abc":
            await say(letter * 10_000)

        with pytest.raises(Rejected, match="yet to answer"):
            await say("One more")
        await world.answer_as_a_person("The person is never refused.")


def test_an_addressed_agent_with_no_thread_is_told_what_it_missed():
    route, notice = Call(ADDRESSED, "clerk", "{}"), Message("assistant", takeover.NOTICE)
    before = [Message("user", "Old"), Message("assistant", "Old reply")]
    reply = Message("assistant", takeover.labelled("Me."), from_person=True)
    held = [Message("user", f"Anyone?\n\n{takeover.LABEL}"), notice, reply]

    told = takeover.with_recap(route, [*before, *held], UserMessage("And you?"))

    assert json.loads(told.arguments)["input"].split("\n\n") == [
        "While a person had taken over from you:",
        *("The user wrote:", "> Anyone?", f"> {takeover.HEARSAY}", takeover.LABEL, "Me."),
        *("The user now writes:", "And you?"),
    ]
    assert takeover.with_recap(route, [*held, *before], UserMessage("And you?")) is route
