"""The `Model` port: one attempt at one reply, from a chat-completions server or any LangChain chat model."""

from orchestrator.model.opening import open_model

__all__ = ["open_model"]
