"""The text of replies that are still being written, for the pages that are watching them."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from engines.background import Tasks
from engines.loop.events import Event, Narration, ReasoningDelta, StatusLine, TextDelta, TurnChanged
from engines.ports import Bus

UNWATCHED_SECONDS = 30
"""The life of an unwatched draft: long enough for a browser to follow a redirect and open its stream."""
LISTEN_SECONDS = 2
MAX_DRAFTS = 2000
MAX_CHARS = 100_000
"""A longer draft starts again from its newest text. The stored reply is whole."""


@dataclass
class Draft:
    wanted_until: float = 0
    status: str = ""
    changes: int = 0
    """The number of times that the turn's record was said to have changed."""
    listening: asyncio.Event = field(default_factory=asyncio.Event)
    _start: int = 0
    _chars: list[str] = field(default_factory=list)
    _narration: str = ""

    def on_event(self, event: Event) -> None:
        match event:
            case TextDelta(offset, text):
                if not 0 <= offset - self._start <= min(len(self._chars), MAX_CHARS):
                    self._start = offset
                    self._chars.clear()
                self._chars[offset - self._start :] = text
                self._narration = self.status = ""
            case ReasoningDelta():
                self.status = "Reasoning"
            case Narration(text=text):
                text = f"\n\n{text}" if event.begins_message and self._narration else text
                self._narration = (self._narration if len(self._narration) < MAX_CHARS else "… ") + text
            case StatusLine(text):
                self.status = text
            case TurnChanged(finished):
                self.changes += 1
                if finished:
                    self.wanted_until = 0

    def text_after(self, stored: int) -> str:
        """The text after the reply's first `stored` characters. Dots stand for a missed beginning."""
        text = "".join(self._chars[max(stored - self._start, 0) :]).lstrip()
        return ("… " if text and self._start > stored else "") + text + self._narration


class Drafts:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._drafts: dict[str, Draft] = {}
        self._tasks = Tasks()

    async def of(self, turn_id: str) -> Draft:
        """A turn's draft. It is listening when it is returned, and for as long as someone keeps asking."""
        if (draft := self._drafts.get(turn_id)) is None:
            if len(self._drafts) >= MAX_DRAFTS:
                return Draft()  # It hears nothing, so the text appears with each step.
            draft = self._drafts[turn_id] = Draft()
            self._tasks.start("draft", self._listen(turn_id, draft))
        draft.wanted_until = time.monotonic() + UNWATCHED_SECONDS
        with suppress(TimeoutError):  # A broker that hangs costs the first words, and not the page.
            async with asyncio.timeout(LISTEN_SECONDS):
                await draft.listening.wait()
        return draft

    async def _listen(self, turn_id: str, draft: Draft) -> None:
        try:
            async with self._bus.listen(turn_id, draft.on_event):
                draft.listening.set()
                while draft.wanted_until > time.monotonic():
                    await asyncio.sleep(1)
        finally:
            draft.listening.set()
            del self._drafts[turn_id]
