"""The error that a graph gets for what cannot be stored."""

from orchestrator.errors import OrchestratorError


class UnsavableState(OrchestratorError):
    """A graph's state, or an item for its store, cannot be serialised or is past a limit."""
