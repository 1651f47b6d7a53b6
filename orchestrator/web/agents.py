"""Who answers a request, on any route: the orchestrator, or the agent of the catalog that it names."""

from dataclasses import replace

from engines.loop.arguments import call_with, callable_name
from engines.loop.gate import ADDRESSED
from engines.loop.submissions import Submission
from engines.loop.values import Caller, Message
from orchestrator.catalog.entries import Agent
from orchestrator.catalog.snapshot import Catalog
from orchestrator.errors import NotFound

MODEL = "agent-orchestrator"


def agent_named(catalog: Catalog, caller: Caller, model: str) -> Agent | None:
    """The agent that `model` names, or None for the orchestrator."""
    if model == MODEL:
        return None
    entry = catalog.entries.get(callable_name(model))
    if isinstance(entry, Agent) and catalog.admits(entry, caller.roles):
        return entry
    message = f"There is no model {model[:100]!r}. GET /v1/models lists those that you may use."
    raise NotFound(message, code="model_not_found", param="model")


def addressed(submission: Submission, agent: Agent | None) -> Submission:
    if agent is None:
        return submission
    # A launch and a linked account are the gate's to grant, so such an agent is called like a tool.
    if agent.is_launched or agent.identity_providers:
        call = call_with(
            ADDRESSED, agent.name, {"input": Message("user", submission.message.content or "").text}
        )
        return replace(submission, message=replace(submission.message, route=call))
    return replace(submission, message=replace(submission.message, agent=agent.name))
