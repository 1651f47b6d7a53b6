"""The `Model` port: one attempt at one reply, from any provider. docs/adr/model-client.md has the plan."""

from orchestrator.model.registry import open_model

__all__ = ["open_model"]
