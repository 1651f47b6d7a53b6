"""The steps, and an engine to run them. An engine's libraries load only if it is used."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from engines.engine import AgentGraphLike
from engines.loop.turn import Limits
from engines.ports import Bus
from engines.steps.step import Steps
from orchestrator.app.process import Process
from orchestrator.settings.core import CoreSettings
from orchestrator.store import upkeep
from orchestrator.store.database import Database
from orchestrator.store.lock import EngineLock, libpq_url


def limits_of(settings: CoreSettings) -> Limits:
    return Limits(
        max_steps=settings.agent_max_steps,
        model_attempts=settings.agent_model_attempts,
        model_timeout=settings.agent_model_timeout_seconds,
        model_backoff=settings.agent_model_backoff_seconds,
        context_messages=settings.agent_context_messages,
        context_chars=settings.agent_context_chars,
        wait_timeout=settings.agent_wait_timeout_seconds,
        wakeups=settings.agent_wakeups,
    )


def build_engine(process: Process, database: Database, bus: Bus, steps: Steps, name: str) -> AgentGraphLike:
    return _temporal(process, bus, steps) if name == "temporal" else _langgraph(process, database, bus, steps)


def _langgraph(process: Process, database: Database, bus: Bus, steps: Steps) -> AgentGraphLike:
    from engines.langgraph.checkpoints import Checkpoints, open_postgres, open_sqlite
    from engines.langgraph.engine import LangGraphEngine

    lock = EngineLock(database)

    @asynccontextmanager
    async def acquire() -> AsyncIterator[Checkpoints]:
        if database.is_sqlite:
            # A file of its own, so that its writes do not queue behind the store's.
            opening = open_sqlite(Path(database.url.database or "").with_suffix(".checkpoints.sqlite"))
        else:
            opening = open_postgres(libpq_url(database))
        async with lock.held(), opening as checkpoints:
            yield checkpoints

    in_flight = partial(database.read, upkeep.in_flight, LangGraphEngine.name)
    return LangGraphEngine(steps, bus, acquire, in_flight, process.settings.agent_drain_seconds)


def _temporal(process: Process, bus: Bus, steps: Steps) -> AgentGraphLike:
    from engines.temporal.engine import TemporalEngine, TemporalOptions

    settings = process.settings
    # While it only drains, nothing says that any other worker is left.
    draining = settings.agent_engine != TemporalEngine.name
    options = TemporalOptions(
        address=settings.temporal_address,
        namespace=settings.temporal_namespace,
        task_queue=settings.task_queue,
        turns_per_run=settings.agent_turns_per_run,
        concurrency=settings.agent_worker_concurrency,
        drain_seconds=settings.agent_drain_seconds,
        with_worker=process.role == "worker" or settings.agent_embedded_worker or draining,
    )
    return TemporalEngine(steps, bus, options)
