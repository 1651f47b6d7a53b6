"""What the model reads stays bounded and well formed, however a conversation grew."""

import json
from dataclasses import replace
from random import Random

import pytest

from engines.loop import context
from engines.loop.inputs import UserMessage
from engines.loop.limits import Limits
from engines.loop.opening import open_turn
from engines.loop.progress import TurnState
from engines.loop.tasks import TOP, Frame
from engines.loop.turn import Turn
from engines.loop.values import Call, Message, ModelError, Reply
from engines.loop.waits import Closing
from orchestrator.store import records, waits
from orchestrator.store.execution import TurnStore
from tests.loop.simulation import CALLER, ENGINE, LIMITS, World


class Scripted(World):
    async def reply(self, prompt, on_text, on_reasoning):
        self.prompts.append(prompt)
        return self.script(prompt)


@pytest.fixture
def world(database):
    world = Scripted(database, Random(0))
    world.calm = True
    return world


def is_for_a_summary(prompt):
    return prompt.messages[0].text == context.SUMMARIZE


async def test_an_agent_that_keeps_waking_itself_is_summarised_although_nobody_writes(world):
    def script(prompt):
        if is_for_a_summary(prompt):
            return Reply("The parcel is being watched.")
        if prompt.messages[-1].text.startswith("You will be woken"):
            return Reply("Not there yet.")
        return Reply(calls=(Call("", "wake_me_later", json.dumps({"seconds": 60, "note": "Look."})),))

    world.script = script
    await world.say("Watch my parcel.")
    for _ in range(20):
        await world.work()
        [wake] = await world.database.read(waits.open_in, world.conversation_id)
        await world.database.write(waits.close_wait, world.journal, wake, Closing.EXPIRED, None, "")

    assert max(len(prompt.messages) for prompt in world.prompts) < 2 * LIMITS.context_messages
    last = world.prompts[-1].messages
    assert "The parcel is being watched." in last[0].text and last[1].role == "user"
    assert [call.id for m in last for call in m.calls] == [m.call_id for m in last if m.role == "tool"]


async def test_a_summary_that_the_model_finds_too_long_is_asked_for_again_with_less(world):
    def script(prompt):
        if sum(len(message.text) for message in prompt.messages) > 5000:
            raise ModelError("context_too_long", "Too long.", retryable=False)
        return Reply("All about parcels." if is_for_a_summary(prompt) else "Noted.")

    world.script = script
    for _ in range(8):
        await world.say("parcel " * 170)
        await world.work()

    assert "All about parcels." in world.prompts[-1].messages[0].text


async def test_an_empty_reply_is_not_shown_to_the_model_as_an_empty_message(world):
    world.script = lambda prompt: Reply(truncated=True)
    for text in ("One", "Two"):
        await world.say(text)
        await world.work()

    assert [m.role for m in world.prompts[-1].messages if m.text] == ["system", "user", "assistant", "user"]
    assert (await world.database.read(records.turn, world.turns[0])).ending.result == ""


def test_the_request_for_a_summary_is_bounded_after_thousands_of_turns_without_a_model():
    turn = Turn(
        "t", "c", "s", 1, "e", "t", CALLER, UserMessage("hi"), Limits(), 0, progress=TurnState([Frame()])
    )
    turn.transcripts[TOP] = [Message("user", f"{number} {'x' * 300}") for number in range(5000)]

    text = context.summary_prompt(turn, context.messages_to_fold(turn)).messages[-1].text

    assert len(text) < 1.2 * turn.limits.context_chars and "user: 4979 " in text


async def test_routed_events_leave_a_bounded_transcript_to_read_and_the_newest_for_the_model(world):
    world.script = lambda prompt: Reply("Events came." if is_for_a_summary(prompt) else "Noted.")
    world.limits = limits = replace(LIMITS, context_chars=4000)
    for number in range(60):
        await world.say(f"event {number}", route=Call(f"call-{number}", "read", "{}"))
        await world.work()
    await world.say("What happened?")
    turn = await TurnStore(world.database, limits, world.journal).begin(world.conversation_id, ENGINE)
    await world.work()

    most = limits.context_chars // context.SHORTEST_RESULT + 2 * limits.context_messages
    assert turn.memory.folded + len(turn.transcripts[TOP]) == 4 * 60 > 2 * most
    assert len(turn.transcripts[TOP]) <= most + 4 and turn.transcripts[TOP][0].role == "user"
    summarised, answered = world.prompts
    assert "user: event 59" in summarised.messages[-1].text and "Events came." in answered.messages[0].text


@pytest.mark.parametrize(("stored", "sent", "folds"), [(100, 2, True), (0, 102, False)])
def test_a_clients_own_history_is_not_summarised_but_what_came_before_it_is(stored, sent, folds):
    earlier, history = [Message("user", "old")] * stored, (Message("user", "new"),) * sent
    turn = Turn("t", "c", "s", 1, "e", "t", CALLER, UserMessage("hi", history=history), Limits(), 0)
    turn.transcripts[TOP] = earlier
    open_turn(turn)

    assert bool(context.messages_to_fold(turn)) == folds
