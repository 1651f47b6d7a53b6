"""Passes a run's progress and streamed text on to whoever is watching its turn."""

import string
from dataclasses import dataclass

from engines.loop.events import Narration, Progress
from engines.loop.runs import Run
from orchestrator.authorization.scope import agent_behind
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.conversations.bus import TurnBus
from orchestrator.launchers.results import MAX_STATUS_CHARS
from orchestrator.launchers.secrets import Secrets

_MAX_HELD_CHARS = 16_384
_IN_A_CREDENTIAL = string.ascii_letters + string.digits + string.punctuation


@dataclass(slots=True)
class Narrator:
    """For one run. Every process hears NATS, so each serves its own listeners only."""

    bus: TurnBus
    secrets: Secrets
    catalog: CatalogSource
    _held: str = ""

    async def status(self, run: Run, text: str, *, pass_on: bool = False) -> None:
        """`pass_on` is for what no other process has heard."""
        if text := (await self.secrets.mask(run, text))[:MAX_STATUS_CHARS]:
            (self.bus.publish if pass_on else self.bus.deliver)(run.turn_id, Progress(text))

    async def write(self, run: Run, text: str) -> None:
        """A credential can be split between two pieces, so an unfinished word waits for its end."""
        text = self._held + text
        end = len(text.rstrip(_IN_A_CREDENTIAL))
        if len(text) - end > _MAX_HELD_CHARS or not self._has_credentials(run):
            end = len(text)
        await self._publish(run, text[:end])
        self._held = text[end:]

    async def flush(self, run: Run) -> None:
        await self._publish(run, self._held)
        self._held = ""

    def _has_credentials(self, run: Run) -> bool:
        catalog = self.catalog.current
        agent = agent_behind(catalog, catalog.entries.get(run.name))
        return agent is None or bool(run.links or (agent.secret_env and not agent.image))

    async def _publish(self, run: Run, text: str) -> None:
        if text:
            self.bus.deliver(run.turn_id, Narration(run.id, await self.secrets.mask(run, text)))
