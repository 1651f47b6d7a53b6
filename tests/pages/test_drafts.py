"""Drafts have a bounded size and number, and never hold a page up."""

import asyncio
from contextlib import asynccontextmanager

from engines.loop.events import TextDelta
from orchestrator.web.pages import drafts


class SilentBus:
    """A bus whose broker never confirms a subscription."""

    def __init__(self):
        self.asked = []

    @asynccontextmanager
    async def listen(self, turn_id, listener):
        self.asked.append(turn_id)
        await asyncio.Event().wait()
        yield


def test_a_draft_that_grows_too_long_goes_on_from_its_newest_text():
    draft, piece = drafts.Draft(), "x" * 1000
    for offset in range(0, 3 * drafts.MAX_CHARS, len(piece)):
        draft.on_event(TextDelta(offset, piece))
    draft.on_event(TextDelta(3 * drafts.MAX_CHARS, "END"))

    text = draft.text_after(0)

    assert text.startswith("… x") and text.endswith("END") and len(text) < drafts.MAX_CHARS + 2000


async def test_a_silent_broker_delays_a_page_only_briefly_and_gets_no_more_than_the_limit(monkeypatch):
    monkeypatch.setattr(drafts, "LISTEN_SECONDS", 0.01)
    monkeypatch.setattr(drafts, "MAX_DRAFTS", 2)
    every = drafts.Drafts(bus := SilentBus())

    async with asyncio.timeout(30):
        for turn_id in "abc":
            await every.of(turn_id)

    assert bus.asked == ["a", "b"]
