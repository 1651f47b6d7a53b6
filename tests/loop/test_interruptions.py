"""What is tried again after a crash or an error is bounded, or backs off."""

import random
from dataclasses import replace

import pytest
from sqlalchemy import text

from engines.loop.interruptions import MAX_MODEL_INTERRUPTIONS
from engines.loop.values import Call, Reply
from engines.steps.step import LONGEST_RETRY_SECONDS
from orchestrator.store import records
from tests.loop.simulation import ENGINE, Crash, World


@pytest.fixture
async def world(database):
    world = World(database, random.Random(0))
    world.calm = True
    await world.say("Go.")
    return world


def script(world, *replies):
    left = list(replies)

    async def reply(*_):
        if (given := left.pop(0)) is Crash:
            raise Crash
        return given

    world.reply = reply


async def as_an_activity(world):
    """As Temporal goes on: a new process is given the same position, without its revision."""
    position = await world.steps().begin(world.conversation_id, ENGINE)
    while position.turn_id:
        try:
            position = await world.steps().advance(position, ENGINE, 0)
        except Crash:
            position = replace(position, revision=0)


@pytest.mark.parametrize("work", [World.work, as_an_activity])
async def test_a_model_call_that_crashes_its_process_each_time_fails_its_turn(world, work):
    script(world, *[Crash] * MAX_MODEL_INTERRUPTIONS)

    await work(world)

    assert (await world.database.read(records.turn, world.turns[0])).ending.failure.code == "interrupted"


@pytest.mark.parametrize("work", [World.work, as_an_activity])
async def test_only_crashes_in_a_row_count(world, work):
    nearly = [Crash] * (MAX_MODEL_INTERRUPTIONS - 1)
    script(world, *nearly, Reply(calls=(Call("id", "plain", "{}"),)), *nearly, Reply("Done."))

    await work(world)

    assert (await world.database.read(records.turn, world.turns[0])).ending.result == "Done."


async def test_a_step_that_cannot_be_stored_is_tried_less_and_less_often(world):
    steps, delays = world.steps(), []
    position = await steps.begin(world.conversation_id, ENGINE)
    await world.database.write(lambda each: each.execute(text("ALTER TABLE messages RENAME TO gone")))

    for _ in range(15):
        position = await steps.step(position, ENGINE)
        delays.append(position.delay)

    assert delays == sorted(delays) and (delays[0], delays[-1]) == (1, LONGEST_RETRY_SECONDS)
    await world.database.write(lambda each: each.execute(text("ALTER TABLE gone RENAME TO messages")))
    assert (await steps.step(position, ENGINE)).ended_turn
