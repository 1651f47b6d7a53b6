"""Pod agents and tool Jobs."""

from orchestrator.wiring.parts import Parts


async def wire(parts: Parts) -> None:
    if broker := parts.broker:

        async def connected() -> bool:
            return broker.connected

        parts.checks["nats"] = connected
