"""Whose accounts a caller's tools use."""

from engines.loop.runs import Run
from engines.loop.values import Outcome
from engines.loop.verdicts import Permit, Petition, Refusal
from orchestrator.wiring.parts import Parts


class _NoAccounts:
    """No account can be linked, so whatever needs one is refused."""

    async def check(self, petition: Petition, providers: tuple[str, ...]) -> Refusal:
        return Refusal(Outcome(f"No provider is configured for {', '.join(providers)}.", "misconfigured"))

    async def reveal(self, permit: Permit, run: Run) -> dict[str, str]:
        return {}

    async def mask(self, run: Run, text: str) -> str:
        return text


async def wire(parts: Parts) -> None:
    parts.preflight = parts.secrets = _NoAccounts()
