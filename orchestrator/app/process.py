"""Puts a process together, runs it until a signal, and takes it apart."""

import asyncio
import gc
import logging
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from orchestrator.app import (
    accounts,
    audit,
    catalog,
    clients,
    http,
    identity,
    pages,
    remote,
    store,
    telemetry,
)
from orchestrator.app.engines import build_engine, build_steps
from orchestrator.app.services import Role, Services
from orchestrator.conversations.sweep import Sweep
from orchestrator.model import open_model
from orchestrator.model.registry import Caps
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.model import ModelSettings
from orchestrator.settings.oversight import OversightSettings

log = logging.getLogger(__name__)


@asynccontextmanager
async def open_services(settings: CoreSettings, role: Role) -> AsyncIterator[Services]:
    async with AsyncExitStack() as resources:
        services = Services(settings, role, resources)
        services.launcher = services.launchers
        for area in (store, identity, accounts, catalog, remote):
            await area.wire(services)
        if role != "trial":
            limits = OversightSettings.load()
            opening = open_model(
                ModelSettings.load(), services.catalog, Caps(limits.caps_tokens, limits.caps_cost)
            )
            services.model = services.models = await resources.enter_async_context(opening)
            await audit.wire(services)
            for area in (clients, pages, telemetry) if role == "serve" else (telemetry,):
                await area.wire(services)
        yield services


async def run(settings: CoreSettings, role: Role) -> None:
    port = settings.agent_http_port if role == "serve" else settings.agent_worker_http_port
    sockets = http.bind(settings.agent_http_host, port, role) if port else []
    async with open_services(settings, role) as services:
        steps = build_steps(services)
        build = partial(build_engine, services, steps)
        engine = services.conversations.engine = build(
            settings.agent_engine if role == "serve" else "temporal"
        )
        if engine.needs_server:
            services.checks[engine.name] = engine.reachable
        server = http.build_server(services) if sockets else None
        signalled, stop = _on_signal(), asyncio.Event()
        services.start_jobs()
        # What is loaded by now stays, so the collector need not walk it again in the middle of a turn.
        gc.freeze()
        gc.enable()
        async with asyncio.TaskGroup() as group:
            group.create_task(engine.run(stop))
            if role == "serve":
                sweep = Sweep(services.database, engine, build, settings)
                await sweep.adopt()
                group.create_task(sweep.run(stop))
                sockets[0].listen(http.BACKLOG)
                print(http.welcome(services), flush=True)
            else:
                log.info("Working for Temporal at %s, on %s.", settings.temporal_address, settings.task_queue)
            serving = group.create_task(server.serve(sockets)) if server else None
            await signalled.wait()
            log.info("Draining for up to %g s. Signal again to stop at once.", settings.agent_drain_seconds)
            # One allowance for requests and steps together, although they drain one after the other.
            allowed = settings.agent_drain_seconds + (settings.agent_lame_duck_seconds if server else 0)
            asyncio.get_running_loop().call_later(allowed, steps.give_up)
            if server and serving:
                server.should_exit = True
                # Those who are still listening need the engine for their answers.
                await serving
            stop.set()


def _on_signal() -> asyncio.Event:
    signalled, loop = asyncio.Event(), asyncio.get_running_loop()

    def first() -> None:
        signalled.set()
        # Stopping at once is as safe as any crash.
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, first)
    return signalled
