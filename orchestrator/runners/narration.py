"""Passes a run's progress and streamed text on to whoever is watching its turn."""

import time
from dataclasses import dataclass

from engines.loop.events import Event, Narration, StatusLine
from engines.loop.runs import Run
from engines.ports import Bus
from orchestrator.runners.contract import Secrets
from orchestrator.runners.results import MAX_STATUS_CHARS

_MAX_HELD_CHARS = 16_384
MAX_NARRATED_CHARS = 2_000_000
MAX_NARRATED_PIECES = 200_000
MAX_STATUS_LINES = 10_000
"""After this many, a run gets one status line a second. A listener keeps all that it has not yet sent."""


@dataclass(slots=True)
class Narrator:
    """The narrator of one run."""

    bus: Bus
    secrets: Secrets
    pass_on: bool = False
    """Whether other processes must be told. They hear a pod agent over NATS by themselves."""
    _begins_message: bool = False
    _held: str = ""
    _chars: int = 0
    _pieces: int = 0
    _lines: int = 0
    _last_line_at: float = 0

    async def status(self, run: Run, text: str, *, pass_on: bool = False) -> None:
        if self._lines >= MAX_STATUS_LINES and time.monotonic() < self._last_line_at + 1:
            return
        self._lines, self._last_line_at = self._lines + 1, time.monotonic()
        if text := (await self.secrets.mask(run, text))[:MAX_STATUS_CHARS]:
            self._send(run, StatusLine(text), pass_on)

    async def write(self, run: Run, text: str, *, begins_message: bool = False) -> None:
        """Stream a piece of text. What could be the start of a credential waits for the next piece."""
        if begins_message:
            await self.flush(run)
            self._begins_message = True
        ready, self._held = await self.secrets.mask_piece(run, self._held + text)
        self._publish(run, ready)
        if len(self._held) > _MAX_HELD_CHARS:
            await self.flush(run)

    async def flush(self, run: Run) -> None:
        self._publish(run, self._held)
        self._held = ""

    def _publish(self, run: Run, text: str) -> None:
        if not text or self._is_spent():
            return
        self._chars, self._pieces = self._chars + len(text), self._pieces + 1
        self._send(run, Narration(run.id, text, begins_message=self._begins_message))
        self._begins_message = False
        if self._is_spent():
            self._send(run, StatusLine(f"{run.name} has written too much to stream any more"))

    def _send(self, run: Run, event: Event, pass_on: bool = False) -> None:
        (self.bus.publish if pass_on or self.pass_on else self.bus.deliver)(run.turn_id, event)

    def _is_spent(self) -> bool:
        return self._chars >= MAX_NARRATED_CHARS or self._pieces >= MAX_NARRATED_PIECES
