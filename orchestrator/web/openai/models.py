"""`/v1/models`: the orchestrator, and each agent that the caller may use."""

from dataclasses import replace
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from engines.loop.arguments import call_with
from engines.loop.submissions import Submission
from engines.loop.threads import ADDRESSED
from engines.loop.values import Caller, Message
from orchestrator.catalog.entries import Agent
from orchestrator.catalog.snapshot import Catalog
from orchestrator.errors import NotFound
from orchestrator.web.context import ApiContext, CurrentCaller

MODEL = "agent-orchestrator"


class ModelView(BaseModel):
    id: str
    description: str = "Answers with every tool, skill and agent that you may use."
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = MODEL


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelView]


def router(api: ApiContext) -> APIRouter:
    routes = APIRouter(tags=["openai"])

    @routes.get("/v1/models")
    async def list_models(caller: CurrentCaller) -> ModelList:
        """The orchestrator, then each agent that the caller may use."""
        visible = api.catalog.current.visible(caller.roles)
        agents = [entry for entry in visible if isinstance(entry, Agent) and entry.name != MODEL]
        return ModelList(data=[_view(agent) for agent in (None, *agents)])

    @routes.get("/v1/models/{model}")
    async def read_model(caller: CurrentCaller, model: str) -> ModelView:
        return _view(agent_named(api.catalog.current, caller, model))

    return routes


def agent_named(catalog: Catalog, caller: Caller, model: str) -> Agent | None:
    """The agent that `model` names, or None for the orchestrator."""
    if model == MODEL:
        return None
    entry = catalog.entries.get(model)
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


def _view(agent: Agent | None) -> ModelView:
    return ModelView(id=agent.name, description=agent.description.strip()) if agent else ModelView(id=MODEL)
