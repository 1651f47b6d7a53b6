"""Builds the app and the server around it."""

import asyncio
import json
import math
import socket
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property, partial
from importlib.metadata import version
from typing import cast

import uvicorn
from fastapi import Depends, FastAPI
from fastapi.responses import PlainTextResponse

from engines import background
from orchestrator.app import telemetry
from orchestrator.app.connection import Connection
from orchestrator.app.pages import add_pages
from orchestrator.app.process import Process, Role
from orchestrator.app.services import Services
from orchestrator.audit.service import Audit
from orchestrator.catalog.entries import Agent
from orchestrator.catalog.snapshot import Catalog
from orchestrator.conversations.following import Follower
from orchestrator.conversations.responses import Responses
from orchestrator.errors import SetupError
from orchestrator.identity.people import People
from orchestrator.identity.resolver import Resolver
from orchestrator.settings.clients import ClientSettings
from orchestrator.settings.core import CoreSettings
from orchestrator.telemetry.requests import NO_TELEMETRY, ObservedRequests
from orchestrator.web import errors
from orchestrator.web.a2a import routes as a2a
from orchestrator.web.ag_ui import routes as ag_ui
from orchestrator.web.agents import MODEL
from orchestrator.web.api import (
    audit,
    callbacks,
    connections,
    conversations,
    health,
    invoke,
    live,
    schedules,
    takeovers,
)
from orchestrator.web.context import ApiContext, authenticate
from orchestrator.web.cors import CrossOrigin
from orchestrator.web.mcp import routes as mcp
from orchestrator.web.openai import files, models
from orchestrator.web.openai.chat import routes as chat
from orchestrator.web.openai.chat.housekeeping import Housekeeper
from orchestrator.web.openai.responses import conversations as item_lists
from orchestrator.web.openai.responses import routes as responses
from orchestrator.web.openai.responses.reply import output_of
from orchestrator.web.openapi import describe
from orchestrator.web.pages.context import PREFIX

BACKLOG = 4096
IDLE_SECONDS = 75
"""Longer than clients and load balancers keep an idle connection, so that they close it first."""


class Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, client_timeout: int) -> None:
        super().__init__(config)
        self._client_timeout = client_timeout

    @cached_property
    def woken(self) -> asyncio.Event:
        return asyncio.Event()

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Leave signals to the service, which has more to drain than requests."""
        return nullcontext()

    async def main_loop(self) -> None:
        """Tick once a second, for `Date` and deadlines. Uvicorn's ten are much of an idle process's CPU."""
        while not await self.on_tick(0):
            for connection in list(self.server_state.connections):
                cast(Connection, connection).tick(self._client_timeout)
            await background.sleep(1, self.woken)

    def stop(self) -> None:
        self.should_exit = True
        self.woken.set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Streams that have no end of their own would otherwise use up the whole drain.
        cast(FastAPI, self.config.app).state.closing.set()
        await super().shutdown(sockets)


def bind(host: str, port: int, role: Role) -> list[socket.socket]:
    """Bind the port. This comes first, so that a second copy of the service disturbs nothing."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        setting = "AGENT_HTTP_PORT" if role == "serve" else "AGENT_WORKER_HTTP_PORT"
        raise SetupError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Set AGENT_HTTP_HOST or {setting}."
        ) from None
    return [listener]


def build_app(process: Process, services: Services, identity: Resolver | None) -> FastAPI:
    """Build the app. Without `identity`, as in a worker, it serves only health and metrics."""
    # FastAPI's documentation pages load their scripts from a CDN; the document itself is served.
    app = FastAPI(
        title="agent-orchestrator",
        version=version("agent-orchestrator"),
        docs_url=None,
        redoc_url=None,
        telemetry=NO_TELEMETRY,
    )
    app.state.closing = asyncio.Event()
    errors.install(app)
    if identity:
        _add_protocols(app, process, services, identity)
    app.include_router(health.router(process.checks))
    app.include_router(telemetry.router(process, services.database), default_response_class=PlainTextResponse)
    return app


def _add_protocols(app: FastAPI, process: Process, services: Services, identity: Resolver) -> None:
    settings, remote = process.settings, services.remote
    follower = Follower(services.conversations, settings.agent_keepalive_seconds)
    auditing = Audit(services.database, settings.agent_operator_role)
    people = People(services.database)
    identity.on_seen = people.saw
    process.resources.push_async_callback(people.close)
    api = app.state.api = ApiContext(
        settings, identity, services.catalog, services.conversations, follower, auditing, people
    )
    stored = Responses(services.conversations, follower, output_of)
    process.resources.push_async_callback(stored.tasks.cancel)
    clients = ClientSettings.load()
    housekeeper = Housekeeper(
        services.model, services.models.choices, services.budget, settings.agent_model_timeout_seconds
    )
    # A request is matched against each in turn, so the busiest come first.
    for router in (
        chat.router(api, housekeeper, clients.kept_tools),
        invoke.router(api, gateway_resends=services.accounts.has_gateway),
        responses.router(api, stored),
        item_lists.router(api, stored),
        models.router(api),
        files.router(api),
        takeovers.router(api),  # Before the routes whose session id takes the rest of the path.
        conversations.router(api),
        connections.router(services.accounts),
        live.router(api, remote.reports, remote.tunnel),
        audit.router(api),
        schedules.router(api, services.schedules),
    ):
        app.include_router(router, dependencies=[Depends(authenticate)])
    # These two take no token: one checks a signature, and the other is public.
    app.include_router(callbacks.router(remote.tracker, remote.messages, remote.dropped))
    app.include_router(connections.oauth_client(settings.public_url))
    # Each of these asks for a token itself, in its protocol's way.
    for router in (ag_ui.router(api), mcp.router(api), a2a.router(api)):
        app.include_router(router)
    add_pages(app, api, services)
    if clients.cors_origins:
        app.add_middleware(CrossOrigin, clients.cors_origins, (PREFIX, "/metrics"), errors.handle)
    app.add_middleware(ObservedRequests, services.telemetry.metrics, services.telemetry.tracing)
    app.openapi = cache(partial(describe, app))  # type: ignore[method-assign]


def build_server(app: FastAPI, settings: CoreSettings) -> Server:
    config = uvicorn.Config(
        app,
        http=Connection,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_lame_duck=settings.agent_lame_duck_seconds,
        timeout_graceful_shutdown=math.ceil(settings.agent_drain_seconds),
    )
    return Server(config, ClientSettings.load().agent_client_timeout_seconds)


def welcome(settings: CoreSettings, local_tokens: dict[str, str], catalog: Catalog) -> str:
    lines = [
        f"agent-orchestrator is listening at {settings.public_url} on the {settings.agent_engine} engine.",
        f"Its pages are at {settings.public_url}/sessions/",
    ]
    if local_tokens:
        lines += ["", "Tokens for this machine (set AGENT_STATIC_IDENTITIES to choose your own):"]
        lines += [f"  {subject:<9} {token}" for subject, token in local_tokens.items()]
    question = "What can you do?" if settings.agent_catalog else "Where is my order A-1001?"
    # Someone who has brought only agents may have set no model for ours.
    only_agents = not catalog.servers and all(isinstance(each, Agent) for each in catalog.entries.values())
    model = min(catalog.entries, default=MODEL) if only_agents else MODEL
    body = json.dumps({"model": model, "messages": [{"role": "user", "content": question}]})
    lines += [
        "",
        "Try it:",
        f"  curl {settings.public_url}/v1/chat/completions \\",
        f'    -H "Authorization: Bearer {local_tokens.get("customer", "$TOKEN")}" \\',
        f"    -H 'Content-Type: application/json' -d '{body}'",
        "",
    ]
    return "\n".join(lines)
