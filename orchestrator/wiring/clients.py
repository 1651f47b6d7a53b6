"""The routes that speak the OpenAI API."""

from orchestrator.api.openai import chat
from orchestrator.wiring.parts import Parts


async def wire(parts: Parts) -> None:
    parts.routes.append(lambda app, door: app.include_router(chat.router(door)))
