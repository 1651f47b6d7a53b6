"""A commit's rows go straight to the engine and to a follower, and the store serves when they do not."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from engines.loop.inputs import UserMessage
from engines.loop.limits import Limits
from engines.loop.submissions import RequestInfo, Submission
from orchestrator.conversations import service
from orchestrator.conversations.following import Follower
from orchestrator.example import EXAMPLE_DIR
from orchestrator.store import cancelling, records
from orchestrator.store.execution import TurnStore
from orchestrator.testing.opening import open_sandbox
from orchestrator.testing.sandbox import DEFAULT_CALLER

SUBMISSION = Submission(DEFAULT_CALLER, "mine", UserMessage("Hello."), RequestInfo("key", "body"))


@pytest.fixture
async def conversations(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    async with open_sandbox(EXAMPLE_DIR) as box:
        box.recording.script.add(None, ["Hi.", "Hi again."])
        while not box.services.engine.is_eager():
            await asyncio.sleep(0.01)
        yield box.services.conversations


async def ended(conversations, accepted):
    # Sooner than the sweep looks at a turn that has begun.
    async with asyncio.timeout(20):
        while not (record := await conversations.turn(DEFAULT_CALLER, accepted.turn_id)).ending:
            await asyncio.sleep(0.01)
    return record


async def test_a_follower_gets_the_record_that_is_stored_without_reading_it(conversations, monkeypatch):
    accepted = await conversations.submit(SUBMISSION, following=True)
    assert (await conversations.turn(DEFAULT_CALLER, accepted.turn_id)).status == "running"

    with monkeypatch.context() as patch:
        patch.setattr("orchestrator.conversations.bus.POLL_SECONDS", 60)
        patch.delattr(Follower, "_read")
        followed = await Follower(conversations, 60).result(accepted)

    assert followed.ending.result == "Hi."
    assert followed.record == replace(await ended(conversations, accepted), stored_input=None)


async def test_a_begun_turn_runs_although_nobody_comes_to_listen(conversations, monkeypatch):
    monkeypatch.setattr(service, "LISTEN_SECONDS", 0)
    accepted = replace(await conversations.submit(SUBMISSION, following=True), begun=None)

    assert (await ended(conversations, accepted)).ending.result == "Hi."


async def test_rows_that_the_engine_did_not_take_in_time_are_read_afresh(conversations, monkeypatch):
    monkeypatch.setattr(service, "LISTEN_SECONDS", 0)
    told = asyncio.Event()
    # As when the engine has lost its lock. Another process may then run, cancel or erase the turn.
    monkeypatch.setattr(conversations.engine, "invoke", lambda *_: told.set())
    accepted = await conversations.submit(SUBMISSION, following=True)
    await told.wait()
    await conversations.database.write(cancelling.cancel_all, accepted.conversation_id)

    intake = conversations.intake
    store = TurnStore(conversations.database, Limits(), intake.journal, intake.handoffs)
    turn = await store.begin(accepted.conversation_id, "langgraph")

    assert turn.cancel_requested


async def test_a_retry_runs_a_turn_that_was_begun_by_a_commit_whose_answer_was_lost(conversations):
    await conversations.database.write(
        lambda connection: bool(conversations.intake.accept(connection, SUBMISSION))
    )
    assert not conversations.intake.handoffs.begun

    accepted = await conversations.submit(SUBMISSION, following=True)

    assert accepted.repeated and (await ended(conversations, accepted)).ending.result == "Hi."


async def test_a_reply_is_not_missed_while_the_mark_that_it_was_seen_is_on_its_way(
    conversations, monkeypatch
):
    async def is_disconnected():
        return False

    async def overtaken(work, *arguments):
        if work is records.mark_seen:  # On PostgreSQL, each write has a connection of its own.
            await ended(conversations, await following)
        return await write(work, *arguments)

    follower, client = Follower(conversations, 60), SimpleNamespace(is_disconnected=is_disconnected)
    write, following = conversations.database.write, asyncio.Future()
    monkeypatch.setattr(conversations.database, "write", overtaken)
    await follower.result(await conversations.submit(SUBMISSION, following=True), client)

    following.set_result(
        await conversations.submit(replace(SUBMISSION, request=RequestInfo()), following=True)
    )
    second = await follower.result(following.result())

    assert (second.missed, second.ending.result) == ("", "Hi again.")
