"""The protocols of pod agents and tools, the NATS channel that carries them, and an SDK for agent authors."""
