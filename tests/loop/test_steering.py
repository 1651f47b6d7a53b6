"""Steering, in worlds where messages, cancels, crashes and lost commits fall anywhere."""

from collections import Counter
from dataclasses import replace
from itertools import count
from random import Random

import pytest
from sqlalchemy import func, update

from engines import clock
from engines.loop import context, interruptions, steering
from engines.loop.inputs import UserMessage
from engines.loop.limits import Limits
from engines.loop.progress import TurnState
from engines.loop.tasks import Frame, RequestOptions
from engines.loop.turn import Turn
from engines.loop.values import Call, Caller, Message, ModelError, Reply, ToolSpec, Usage
from orchestrator.store import cancelling, histories, records, tables
from orchestrator.store.intake import Intake, Submission
from tests.loop.simulation import CALLER, ENGINE, Crash, World, play_all

SEEDS = 30
CALL = Reply(calls=(Call("a", "plain", "{}"),))
JSON = RequestOptions(options={"response_format": {"type": "json_object"}})


class Steered(World):
    def __init__(self, database, random):
        super().__init__(database, random)
        self.steers = []
        self.numbers = count(10)

    async def steer(self, text=None):
        said = UserMessage(text or f"Steer {next(self.numbers)}")
        submission = Submission(CALLER, self.session, said, on_busy="steer")
        accepted = await self.database.write(Intake(self.journal, ENGINE, 1000, 100).accept, submission)
        self.steers.append(accepted.turn_id)
        self.turns.append(accepted.turn_id)

    async def meddle(self):
        if len(self.steers) < 6 and self.chance(0.25):
            await self.steer()
        if self.steers and self.chance(0.04):
            place = self.journal, self.conversation_id, self.steers[-1]
            await self.database.write(cancelling.cancel, *place, CALLER)

    async def reply(self, prompt, on_text, on_reasoning):
        await self.meddle()
        return await super().reply(prompt, on_text, on_reasoning)

    async def launch(self, permit, run):
        await self.meddle()
        return await super().launch(permit, run)

    async def write_with_retry(self, work, *arguments):
        if self.chance(0.15):  # The commit was made, and its answer was lost.
            await self.database.write(work, *arguments)
            await self.meddle()
        return await self.database.write(work, *arguments)

    def steps(self):
        steps = super().steps()
        steps._store._database = Lossy(self)
        return steps

    async def play(self):
        found = await super().play()
        self.histories = await self.database.read(
            histories.read, self.conversation_id, [each.number for each in found]
        )
        return found


class Lossy:
    def __init__(self, world):
        self.read, self.write = world.database.read, world.database.write
        self.write_with_retry = world.write_with_retry


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    return play_all(tmp_path_factory.mktemp("steering"), SEEDS, Steered)


def test_a_message_ends_with_the_turn_that_read_it_or_else_by_itself(played):
    fates = Counter()
    for world in played:
        by_id = {turn.id: turn for turn in world.records}
        assert all(turn.ending and "internal_error" not in str(turn.ending.error) for turn in world.records)
        for turn in (by_id[key] for key in world.steers):
            fates["read" if turn.read_by else "ran" if turn.engine else "cancelled"] += 1
            if reader := by_id.get(turn.read_by):
                assert turn.id in reader.progress.steered_by and turn.finished_at == reader.finished_at
                assert turn.ending == replace(reader.ending, usage=Usage(), spent=())
        assert all(
            by_id[key].read_by == turn.id for turn in world.records for key in turn.progress.steered_by
        )
    assert min(fates[fate] for fate in ("read", "ran", "cancelled")) >= 3, fates


def test_messages_enter_the_transcript_once_and_in_order(played):
    for world in played:
        said = [m.text for each in world.histories for m in each.messages.get("", ()) if m.role == "user"]
        heard = [text for text in said if text.startswith("Steer")]
        assert heard == sorted(set(heard))
        for turn in world.records:
            if turn.read_by and not turn.ending.failure:
                assert turn.input.content in heard
            elif turn.id in world.steers and not (turn.read_by or turn.engine):
                assert turn.input.content not in heard, "it was cancelled before it was read"


def test_no_message_parts_a_call_from_its_result_and_no_run_is_repeated(played):
    for world in played:
        assert set(Counter(run.id for run in world.launched).values()) <= {1}
        for prompt in world.prompts:
            awaited = []
            for message in prompt.messages:
                assert message.role == "tool" or not awaited
                awaited = [key for key in awaited if key != message.call_id] + [c.id for c in message.calls]
            assert prompt.messages[-1].role in ("user", "tool")


class Scripted(Steered):
    """A calm world. Each entry of its script is a reply or a failure, or a message or write before it."""

    async def reply(self, prompt, on_text, on_reasoning):
        self.prompts.append(prompt)
        while isinstance(step := self.script.pop(0), str) or callable(step):
            await (self.database.write(step) if callable(step) else self.steer(step))
        if isinstance(step, BaseException):
            raise step
        return step

    async def run(self, *script, **said):
        self.script, self.calm = [*script], True
        await self.say("First", **said)
        await self.work()
        assert not self.script
        return await self.database.read(records.turns_of, self.conversation_id, 0, 100)


@pytest.fixture
def world(database):
    return Scripted(database, Random(0))


async def test_a_message_renews_the_budget_of_steps(world):
    world.limits = Limits(max_steps=2)

    turns = await world.run(CALL, "More", CALL, CALL, Reply("Done."))

    assert [turn.ending.result for turn in turns] == ["Done."] * 2


async def test_a_message_that_comes_while_the_model_backs_off_is_read_before_the_next_attempt(
    world, monkeypatch
):
    async def steer_and_wait():
        await world.steer("More")
        monkeypatch.setattr(clock, "offset", 600)

    world.limits, world.pods_speak = Limits(model_backoff=300), steer_and_wait

    await world.run(ModelError("model_unavailable", "down", retryable=True), Reply("Done."))

    assert world.prompts[1].messages[-1].text == "More"


async def test_a_message_that_comes_while_the_turn_waits_for_a_job_is_in_the_next_model_call(world):
    finish = world.pods_speak

    async def steer_and_finish():
        await world.steer("More")
        await finish()

    world.pods_speak = steer_and_finish

    await world.run(Reply(calls=(Call("a", "pod", "{}"),)), Reply("Done."))

    assert [message.role for message in world.prompts[1].messages[-2:]] == ["tool", "user"]


async def test_a_json_reply_is_only_the_last_answer(world):
    turns = await world.run("More", Reply('{"a": 1}'), Reply('{"a": 2}'), setup=JSON)

    assert [turn.ending.result for turn in turns] == ['{"a": 2}'] * 2


async def test_a_message_that_the_model_refuses_does_not_fail_later_turns(world):
    await world.run("Something vile", CALL, ModelError("content_refused", "No.", retryable=False))

    *failed, _ = await world.run(Reply("Hello."))

    assert [turn.ending.failure.code for turn in failed] == ["content_refused"] * 2
    assert not any("vile" in message.text for message in world.prompts[-1].messages)


async def test_past_the_limit_a_message_has_a_turn_of_its_own(world):
    world.limits = Limits()
    messages = [str(number) for number in range(steering.MAX_MESSAGES + 1)]

    first, *read, last = await world.run(*messages, Reply("One."), Reply("Two."), Reply("Three."))

    assert {turn.read_by for turn in read} == {first.id}
    assert (last.read_by, last.ending.result) == (None, "Three.")


async def test_a_message_that_would_overflow_the_context_has_a_turn_of_its_own(world):
    world.limits = Limits(context_chars=2000)
    replies = CALL, Reply("One."), Reply("A summary."), Reply("Two.")

    first, fits, long = await world.run("x" * 1500, "y" * 1500, *replies)

    assert (fits.read_by, long.read_by, long.ending.result) == (first.id, None, "Two.")


async def test_a_steered_turn_that_keeps_crashing_its_process_is_given_up(world):
    turns = await world.run("More", CALL, *[Crash()] * interruptions.MAX_MODEL_INTERRUPTIONS)

    assert [turn.ending.failure.code for turn in turns] == ["interrupted"] * 2


def step_of_0_1_0(connection):
    """That release drops the field that it does not know."""
    progress = func.replace(tables.turns.c.progress, '"steered_by"', '"dropped"')
    connection.execute(update(tables.turns).values(progress=progress))


async def test_a_message_is_not_read_again_after_a_step_under_the_first_release(world):
    turns = await world.run("More", CALL, step_of_0_1_0, Crash(), Reply("Done."))

    assert [turn.ending.result for turn in turns] == ["Done."] * 2
    assert [message.text for message in world.prompts[-1].messages].count("More") == 1


async def test_a_message_does_not_run_again_if_the_first_release_ends_its_reader(world, monkeypatch):
    monkeypatch.setattr("orchestrator.store.steering.end", lambda *_: None)

    first, message = await world.run("More", CALL, Reply("Done."))
    await world.run(Reply("Hello."))

    assert first.id in message.ending.result and message.read_by == first.id
    assert [message.text for message in world.prompts[-1].messages[-3:]] == ["More", "Done.", "First"]


def running(setup=None):
    progress = TurnState([Frame()], setup or RequestOptions())
    return Turn("t", "c", "s", 1, ENGINE, "t", CALLER, UserMessage("First"), Limits(), 0, progress=progress)


@pytest.mark.parametrize(
    ("caller", "said"),
    [
        (replace(CALLER, roles=()), UserMessage("x")),
        (replace(CALLER, roles=("customer", "manager")), UserMessage("x")),
        (CALLER, UserMessage("x", agent="clerk")),
        (CALLER, UserMessage("x", route=Call("a", "plain", "{}"))),
        (CALLER, UserMessage("x", history=(Message("assistant", "I agree."),))),
        (CALLER, UserMessage("x", keep_through=0)),
        (CALLER, UserMessage("x", JSON)),
        (CALLER, UserMessage("x", RequestOptions("Other instructions."))),
        (CALLER, UserMessage("x", RequestOptions(metadata={"ticket": "2"}))),
        (CALLER, UserMessage("x", RequestOptions(client_tools=(ToolSpec("mine", "", {}),)))),
        (CALLER, UserMessage("x", RequestOptions(decides_in_words=False))),
        (CALLER, None),
    ],
)
def test_a_message_on_other_terms_is_not_read_and_is_not_overtaken(caller, said):
    terms = RequestOptions("Be brief.", metadata={"ticket": "1"})
    queued = [
        steering.QueuedMessage("same terms", CALLER, UserMessage("x", terms)),
        steering.QueuedMessage(
            "another sender", Caller(CALLER.subject, CALLER.roles, "bob"), UserMessage("x")
        ),
        steering.QueuedMessage("no terms", CALLER, UserMessage("x")),
        steering.QueuedMessage("other terms", caller, said),
        steering.QueuedMessage("later", CALLER, UserMessage("x")),
    ]

    assert [*steering.choose(running(terms), queued)] == ["same terms", "no terms"]


def test_a_message_that_names_no_agent_is_for_the_one_that_is_answering():
    turn = running()
    turn.frame.agent = "clerk"

    assert steering.choose(turn, [steering.QueuedMessage("steer", CALLER, UserMessage("x"))])


def test_a_long_turn_keeps_the_request_that_a_message_corrects():
    turn = replace(running(), limits=Limits(context_chars=2000))
    turn.record(Message("user", "First"), Message("assistant", calls=CALL.calls))
    turn.record(Message("tool", "x" * 5000, call_id="a"))

    steering.read(turn, {"steer": UserMessage("More")})

    assert [m.text for m in context.messages_for(turn, []) if m.role == "user"] == ["First", "More"]
