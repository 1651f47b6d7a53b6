"""The routes that speak the OpenAI API, and the document that describes every route."""

from functools import cache, partial

from fastapi import FastAPI

from engines.loop.values import Json
from orchestrator.app.services import Services
from orchestrator.settings.clients import ClientSettings
from orchestrator.web.context import ApiContext
from orchestrator.web.openai import models
from orchestrator.web.openai.chat import routes as chat
from orchestrator.web.openai.chat.housekeeping import Housekeeper
from orchestrator.web.openai.responses import background, conversations
from orchestrator.web.openai.responses import routes as responses


async def wire(services: Services) -> None:
    kept_tools = ClientSettings.load().kept_tools
    recorder = background.Recorder()
    services.resources.push_async_callback(recorder.close)

    def add(app: FastAPI, context: ApiContext) -> None:
        housekeeper = Housekeeper(
            services.model,
            services.models.choices,
            services.budget,
            services.settings.agent_model_timeout_seconds,
        )
        app.include_router(chat.router(context, housekeeper, kept_tools))
        app.include_router(responses.router(context, recorder))
        app.include_router(models.router(context))
        app.include_router(conversations.router(context))
        app.openapi = cache(partial(_describe, app))  # type: ignore[method-assign]

    services.routes.append(add)


def _describe(app: FastAPI) -> Json:
    # It imports every route's module, and some of those load libraries that a plain install never needs.
    from orchestrator.web.openapi import describe

    return describe(app)
