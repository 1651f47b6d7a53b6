"""The one way in which a launcher meets a credential."""

from typing import Protocol

from engines.loop.gate import Permit
from engines.loop.runs import Run


class Secrets(Protocol):
    async def reveal(self, permit: Permit, run: Run) -> dict[str, str]:
        """The run's linked credentials and local `secretEnv`, by variable. Raises `LaunchRefused`."""

    async def mask(self, run: Run, text: str) -> str:
        """Hide the run's credentials in what it printed. Call it before cutting the text short."""

    async def mask_piece(self, run: Run, text: str) -> tuple[str, str]:
        """For streamed text: what can be shown now, and what must wait for the next piece."""
