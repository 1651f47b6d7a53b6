"""The app and the server around it."""

import asyncio
import json
import math
import socket
from contextlib import AbstractContextManager, nullcontext
from importlib.metadata import version
from typing import cast

import uvicorn
from fastapi import FastAPI

from orchestrator.app import telemetry
from orchestrator.app.services import Role, Services
from orchestrator.conversations.following import Follower
from orchestrator.errors import SetupError
from orchestrator.telemetry.requests import NO_TELEMETRY
from orchestrator.web import errors
from orchestrator.web.api import conversations, health, invoke
from orchestrator.web.context import ApiContext

BACKLOG = 4096


class Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Signals are the service's, which has more to drain than requests."""
        return nullcontext()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Streams that have no end of their own would otherwise use up the whole drain.
        cast(FastAPI, self.config.app).state.closing.set()
        await super().shutdown(sockets)


def bind(host: str, port: int, role: Role) -> list[socket.socket]:
    """Before anything else starts, so that a second copy of the service disturbs nothing."""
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


def build_app(services: Services) -> FastAPI:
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
    if services.role == "serve":
        follower = Follower(services.conversations, services.settings.agent_keepalive_seconds)
        context = ApiContext(
            services.settings, services.identity, services.catalog, services.conversations, follower
        )
        for add in services.routes:
            add(app, context)
        app.include_router(invoke.router(context))
        app.include_router(conversations.router(context))
    app.include_router(health.router(services.checks))
    app.include_router(telemetry.router(services))
    return app


def build_server(services: Services) -> Server:
    config = uvicorn.Config(
        build_app(services),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        backlog=BACKLOG,
        # Longer than clients and load balancers keep an idle connection, so that they close it first.
        timeout_keep_alive=75,
        timeout_lame_duck=services.settings.agent_lame_duck_seconds,
        timeout_graceful_shutdown=math.ceil(services.settings.agent_drain_seconds),
    )
    return Server(config)


def welcome(services: Services) -> str:
    settings = services.settings
    lines = [
        f"agent-orchestrator is listening at {settings.public_url} on the {settings.agent_engine} engine.",
        f"Its pages are at {settings.public_url}/sessions/",
    ]
    if services.local_tokens:
        lines += ["", "Tokens for this machine (set AGENT_STATIC_IDENTITIES to choose your own):"]
        lines += [f"  {subject:<9} {token}" for subject, token in services.local_tokens.items()]
    question = "What can you do?" if settings.agent_catalog else "Where is my order A-1001?"
    body = json.dumps({"model": "agent-orchestrator", "messages": [{"role": "user", "content": question}]})
    lines += [
        "",
        "Try it:",
        f"  curl {settings.public_url}/v1/chat/completions \\",
        f'    -H "Authorization: Bearer {services.local_tokens.get("customer", "$TOKEN")}" \\',
        f"    -H 'Content-Type: application/json' -d '{body}'",
        "",
    ]
    return "\n".join(lines)
