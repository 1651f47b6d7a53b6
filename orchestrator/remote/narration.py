"""Passes a run's progress and streamed text on to whoever is watching its turn."""

import string
from dataclasses import dataclass

from engines.loop.events import Narration, Progress
from engines.loop.runs import Run
from engines.ports import Bus
from orchestrator.launchers.secrets import Secrets

MAX_STATUS_CHARS = 500
_MAX_HELD_CHARS = 16_384
_IN_A_CREDENTIAL = string.ascii_letters + string.digits + string.punctuation


@dataclass(slots=True)
class Narrator:
    """For one run."""

    bus: Bus
    secrets: Secrets
    _held: str = ""

    async def status(self, run: Run, text: str) -> None:
        if text := (await self.secrets.mask(run, text))[:MAX_STATUS_CHARS]:
            self.bus.publish(run.turn_id, Progress(text))

    async def write(self, run: Run, text: str) -> None:
        """A credential can be split between two pieces, so an unfinished word waits for its end."""
        text = self._held + text
        end = len(text.rstrip(_IN_A_CREDENTIAL))
        if len(text) - end > _MAX_HELD_CHARS:
            end = len(text)
        await self._publish(run, text[:end])
        self._held = text[end:]

    async def flush(self, run: Run) -> None:
        await self._publish(run, self._held)
        self._held = ""

    async def _publish(self, run: Run, text: str) -> None:
        if text:
            self.bus.publish(run.turn_id, Narration(run.id, await self.secrets.mask(run, text)))
