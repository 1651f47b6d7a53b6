"""Builds an engine by its name, and what the steps need to know of the settings and the catalog."""

from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

from engines import ENGINES
from engines.engine import AgentGraphLike, EngineContext
from engines.loop.turn import Limits
from engines.ports import Bus
from engines.steps.step import Steps
from orchestrator.app.process import Process
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.model.registry import Models
from orchestrator.settings.core import CoreSettings
from orchestrator.store import maintenance
from orchestrator.store.database import Database
from orchestrator.store.lock import EngineLock


def build_engine(process: Process, database: Database, bus: Bus, steps: Steps, name: str) -> AgentGraphLike:
    lock, in_flight = EngineLock(database), partial(database.read, maintenance.in_flight, name)
    context = EngineContext(steps, bus, process.settings, process.role == "worker", lock, in_flight)
    engine: AgentGraphLike = resolve_name(ENGINES[name])(context)
    return engine


@dataclass(frozen=True)
class CatalogLabels:
    models: Models
    catalog: CatalogSource

    def model(self, name: str) -> str:
        return self.models.describe(name).name

    def is_tool(self, name: str) -> bool:
        return name in self.catalog.current.entries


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
