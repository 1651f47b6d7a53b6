"""What an AG-UI client lacks of a reply, and how long a run waits."""

import asyncio
import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from engines import clock
from engines.loop.turn import Ending
from orchestrator.conversations.following import ReplyText, TurnEnded
from orchestrator.conversations.values import TurnRecord
from orchestrator.web.ag_ui.events import TurnEvents
from orchestrator.web.ag_ui.history import Shown
from orchestrator.web.ag_ui.intake import Plan
from orchestrator.web.ag_ui.run import Run
from orchestrator.web.sse import KEEP_ALIVE

WHOLE = "Looking.\n\nIt is paid."
RECORD = TurnRecord("t", "c", 1, "succeeded", None, Ending(WHOLE), None, False, 0, 0, None, "user", "thread")


def replayed(texts: list[str], is_own: bool) -> list[str]:
    """The messages that a client shows after the turn is sent to it again."""
    messages = {f"t:{number}": text for number, text in enumerate(texts, 1)}
    events = TurnEvents("t", Shown(set(messages), texts={("t", "assistant"): dict(messages)}), is_own)
    for update in (ReplyText([WHOLE[:3]]), ReplyText([WHOLE[3:]]), TurnEnded(RECORD, RECORD.ending, "")):
        for event in (each for each in events.of(update) if each.type == "TEXT_MESSAGE_CONTENT"):
            messages[event.message_id] = messages.get(event.message_id, "") + event.delta
    return [*messages.values()]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["Look"], [WHOLE]),
        (["Looking."], ["Looking.", "It is paid."]),
        (["Looking.", "It is "], ["Looking.", "It is paid."]),
        (["Looking.", "I have"], ["Looking.", "I have", "It is paid."]),
        ([f"While you were away: …\n\n{WHOLE}"], [f"While you were away: …\n\n{WHOLE}"]),
    ],
)
def test_a_turn_that_is_sent_again_adds_only_what_is_lacking(before, after):
    assert replayed(before, is_own=True) == after
    assert replayed(after, is_own=True) == after


def test_a_turn_that_the_run_did_not_ask_for_is_completed_but_not_told_anew():
    assert replayed(["Look"], is_own=False) == [WHOLE]
    assert replayed(["Looking.", "I have"], is_own=False) == ["Looking.", "I have"]


async def test_a_run_waits_for_five_minutes_at_most(monkeypatch):
    async def a_minute_passes(*_):
        monkeypatch.setattr(clock, "offset", clock.offset + 61)
        return False

    api = SimpleNamespace(sagas=SimpleNamespace(await_closing=a_minute_passes))
    request = SimpleNamespace(app=SimpleNamespace(state=SimpleNamespace(closing=asyncio.Event())))
    intake = AsyncMock(thread_id="thread", **{"closed_meanwhile.return_value": Plan()})
    turns = AsyncMock(**{"of.return_value": [], "conversation.return_value": None})

    frames = Run(api, request, "run", intake, turns, Shown()).frames(Plan(awaited=["wait"]))
    _, *meanwhile, last = [each async for each in frames]

    assert meanwhile == [KEEP_ALIVE] * 4
    assert json.loads(last.removeprefix(b"data: "))["type"] == "RUN_FINISHED"
