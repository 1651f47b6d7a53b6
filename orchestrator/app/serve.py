"""Puts a process together, runs it until a signal, and takes it apart."""

import asyncio
import gc
import logging
import signal
from contextlib import AsyncExitStack
from functools import partial

from orchestrator.app import http, schedule_manifests
from orchestrator.app.identity import open_identity
from orchestrator.app.process import Process, Role
from orchestrator.app.services import build_services
from orchestrator.conversations.indexer import Indexer
from orchestrator.conversations.service import Conversations
from orchestrator.conversations.sweep import Sweep, release_dropped
from orchestrator.settings.core import CoreSettings
from orchestrator.store import people
from orchestrator.store.polling import IDLE_SECONDS

log = logging.getLogger(__name__)


async def run(settings: CoreSettings, role: Role) -> None:
    port = settings.agent_http_port if role == "serve" else settings.agent_worker_http_port
    sockets = http.bind(settings.agent_http_host, port, role) if port else []
    async with AsyncExitStack() as resources:
        process = Process(settings, role, resources)
        identity, local_tokens = await open_identity(process) if role == "serve" else (None, {})
        services = await build_services(process)
        if identity:  # Before the engine runs, or a withdrawn token's schedule would fire once more.
            await services.database.write_with_retry(people.withdraw_static, identity.static_callers)
        engine = services.engine
        server = http.build_server(http.build_app(process, services, identity), settings) if sockets else None
        signalled, stop = _on_signal(), asyncio.Event()
        if role == "serve":
            process.repeat("erasures", partial(_finish_erasures, services.conversations), IDLE_SECONDS)
            process.repeat("search_index", Indexer(services.database).work)
            schedule_manifests.follow(process, services)
            if release := services.conversations.release:
                process.repeat(
                    "dropped_runs", partial(release_dropped, services.database, release), IDLE_SECONDS
                )
        process.start_loops()
        # What is loaded by now stays, so the collector need not walk it again in the middle of a turn.
        gc.freeze()
        gc.enable()
        async with asyncio.TaskGroup() as group:
            group.create_task(engine.run(stop))
            if role == "serve":
                workflows = services.remote.reports.workflows_open
                sweep = Sweep(services.database, engine, services.build_engine, settings, workflows)
                await sweep.adopt()
                group.create_task(sweep.run(stop))
                sockets[0].listen(http.BACKLOG)
                print(http.welcome(settings, local_tokens, services.catalog.current), flush=True)
            else:
                log.info("Working for Temporal at %s, on %s.", settings.temporal_address, settings.task_queue)
            serving = group.create_task(server.serve(sockets)) if server else None
            await signalled.wait()
            log.info("Draining for up to %g s. Signal again to stop at once.", settings.agent_drain_seconds)
            # One allowance for requests and steps together, although they drain one after the other.
            allowed = settings.agent_drain_seconds + (settings.agent_lame_duck_seconds if server else 0)
            asyncio.get_running_loop().call_later(allowed, services.steps.give_up)
            if server and serving:
                server.stop()
                # Those who are still listening need the engine for their answers.
                await serving
            stop.set()


async def _finish_erasures(conversations: Conversations) -> None:
    await conversations.finish_erasures()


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
