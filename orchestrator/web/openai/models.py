"""`/v1/models`: the orchestrator, and each agent that the caller may use."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from orchestrator.catalog.entries import Agent
from orchestrator.web.agents import MODEL, agent_named
from orchestrator.web.context import ApiContext, CurrentCaller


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


def _view(agent: Agent | None) -> ModelView:
    return ModelView(id=agent.name, description=agent.description.strip()) if agent else ModelView(id=MODEL)
