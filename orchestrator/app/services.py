"""The parts of a running process, filled in by the modules beside this one in the order of `service`."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from fastapi import FastAPI
from prometheus_client import CollectorRegistry

from engines.ports import Gate, Launcher, Model, Observer, ToolSelector
from orchestrator.accounts.service import Accounts
from orchestrator.audit.budget import Budget
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.conversations.bus import TurnBus
from orchestrator.conversations.run_reports import RunReports
from orchestrator.conversations.service import Conversations
from orchestrator.gate.gate import Preflight
from orchestrator.health import Check
from orchestrator.identity.resolver import Resolver
from orchestrator.model.registry import Models
from orchestrator.runners.dispatch import Launchers
from orchestrator.runners.secrets import Secrets
from orchestrator.settings.core import CoreSettings
from orchestrator.store.database import Database
from orchestrator.store.journal import Journals
from orchestrator.web.context import ApiContext

if TYPE_CHECKING:
    from bridge.broker import Broker

log = logging.getLogger(__name__)

Role = Literal["serve", "worker", "trial"]


@dataclass
class Services:
    settings: CoreSettings
    role: Role
    resources: AsyncExitStack
    """Closed after the engines have drained."""
    registry: CollectorRegistry = field(default_factory=CollectorRegistry)
    journals: Journals = field(default_factory=Journals)
    checks: dict[str, Check] = field(default_factory=dict)
    """For `/readyz`."""
    routes: list[Callable[[FastAPI, ApiContext], None]] = field(default_factory=list)
    """Each adds routers or middleware to the app of `serve`."""
    jobs: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    """Started once everything is wired, and again if they raise; cancelled at the end."""
    launchers: Launchers = field(default_factory=lambda: Launchers({}))
    observer: Observer = field(default_factory=Observer)
    broker: "Broker | None" = None
    local_tokens: dict[str, str] = field(default_factory=dict)
    """Generated tokens by subject, to print at start."""

    database: Database = field(init=False)
    bus: TurnBus = field(init=False)
    conversations: Conversations = field(init=False)
    reports: RunReports = field(init=False)
    identity: Resolver = field(init=False)
    preflight: Preflight = field(init=False)
    secrets: Secrets = field(init=False)
    accounts: Accounts = field(init=False)
    catalog: CatalogSource = field(init=False)
    gate: Gate = field(init=False)
    selector: ToolSelector = field(init=False)
    models: Models = field(init=False)
    model: Model = field(init=False)
    """What the steps call: `models`, perhaps wrapped."""
    budget: Budget = field(init=False)
    launcher: Launcher = field(init=False)
    """What the steps call: `launchers`, perhaps wrapped."""

    def start_jobs(self) -> None:
        tasks = [asyncio.create_task(_keep_running(job)) for job in self.jobs]

        async def stop() -> None:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=5)

        self.resources.push_async_callback(stop)


async def _keep_running(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            return await job()
        except Exception:
            log.exception("A background job failed, and starts again.")
        await asyncio.sleep(1)
