"""The pages under `/sessions`."""

from orchestrator.wiring.parts import Parts


async def wire(parts: Parts) -> None:
    pass
