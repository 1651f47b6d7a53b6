"""Builds the services of `serve` and `worker`, each from those before it."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

from engines import ENGINES
from engines.engine import AgentGraphLike, EngineContext
from engines.loop.limits import Limits
from engines.ports import Bus, Gate, Model, SuspendingLauncher, ToolSelector
from engines.steps.model import ModelCaller
from engines.steps.step import Steps
from engines.steps.tools import ToolCaller
from orchestrator.accounts.resuming import AwaitedLinks
from orchestrator.accounts.service import Accounts
from orchestrator.accounts.vault import Vault
from orchestrator.app import accounts, catalog, remote, store, telemetry
from orchestrator.app.process import Process
from orchestrator.audit.budget import Budget, CappedSelector
from orchestrator.audit.log import PRUNE_SECONDS, AuditLog, enforce_retention
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.conversations.approvals import Approvals
from orchestrator.conversations.bus import TurnBus
from orchestrator.conversations.edits import Edits
from orchestrator.conversations.files import EXPIRY_SECONDS, Files
from orchestrator.conversations.prompt_files import ModelWithFiles
from orchestrator.conversations.run_reports import RunReports
from orchestrator.conversations.schedules import Schedules
from orchestrator.conversations.service import Conversations
from orchestrator.gate.gate import Preflight
from orchestrator.model.registry import Caps, Models, open_model
from orchestrator.runners.contract import place_of
from orchestrator.runners.mcp.source import McpCatalog
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.files import FileSettings
from orchestrator.settings.model import ModelSettings
from orchestrator.settings.oversight import OversightSettings
from orchestrator.settings.schedules import ScheduleSettings
from orchestrator.store import maintenance
from orchestrator.store.database import Database
from orchestrator.store.execution import TurnStore
from orchestrator.store.firing import Firing
from orchestrator.store.handoffs import Handoffs
from orchestrator.store.intake import Intake
from orchestrator.store.journal import Journals
from orchestrator.store.lock import EngineLock
from orchestrator.store.people import ForgetErased
from orchestrator.store.sign_ins import SignOutErased
from orchestrator.telemetry.turns import ObservedModel


@dataclass(frozen=True)
class Services:
    database: Database
    bus: TurnBus
    catalog: McpCatalog
    models: Models
    model: Model
    """The same as `models`, with its calls counted and traced."""
    budget: Budget
    telemetry: telemetry.Telemetry
    remote: remote.Remote
    steps: Steps
    build_engine: Callable[[str], AgentGraphLike]
    engine: AgentGraphLike
    conversations: Conversations
    schedules: Schedules
    accounts: Accounts
    vault: Vault


class Overrides:
    """The parts that `orchestrator.testing` replaces or watches. No setting selects another set of them."""

    def models(self, tools: CatalogSource, caps: Caps) -> AbstractAsyncContextManager[Models]:
        return open_model(ModelSettings.load(), tools, caps)

    def model(self, real: Model) -> Model:
        return real

    def preflight(self, real: Preflight) -> Preflight:
        return real

    def gate(self, real: Gate) -> Gate:
        return real

    def launcher(self, real: SuspendingLauncher) -> SuspendingLauncher:
        return real


async def build_services(process: Process, overrides: Overrides | None = None) -> Services:
    settings, limits, overrides = process.settings, OversightSettings.load(), overrides or Overrides()
    database = await store.open_store(process)
    broker = await store.open_broker(process)
    bus = store.build_bus(process, database, broker)
    tools = await catalog.open_catalog(process)
    credentials = accounts.build_credentials(process, database, tools)
    await credentials.upgrade()
    caps = Caps(limits.caps_tokens, limits.caps_cost)
    models = await process.resources.enter_async_context(overrides.models(tools, caps))
    observed = telemetry.build_telemetry(process, models)
    budget = build_budget(process, database, limits)
    vault, notifiers = credentials.vault, store.build_notifiers(process, database)
    journal = Journals((*notifiers, vault, AwaitedLinks(vault), AuditLog(), SignOutErased(), ForgetErased()))

    # The one circle: the engine launches runs, and a run's report wakes the engine.
    reports = RunReports(database, journal, lambda conversation_id: engine.invoke(conversation_id))
    pods = await remote.open_remote(process, database, broker, bus, tools, credentials.secrets, reports)
    files = Files(database, FileSettings.load())
    if process.role == "serve":
        kept = settings.agent_retention_seconds
        process.repeat(
            "file_expiry", partial(files.expire, kept), min(kept or EXPIRY_SECONDS, EXPIRY_SECONDS)
        )
    launcher = catalog.build_launcher(
        process, database, tools, credentials.secrets, bus, pods.launcher, files, reports
    )

    handoffs = Handoffs()
    timetable = ScheduleSettings.load()
    firing = Firing(
        settings.agent_session_ttl_seconds, timetable.agent_schedule_lapse_seconds, budget.spent_cap
    )
    turns = TurnStore(database, _limits_of(settings, files.limits, timetable), journal, handoffs, firing)
    selector = capped(catalog.build_selector(process, tools), budget)
    gate = catalog.build_gate(tools, overrides.preflight(credentials.preflight))
    model = ObservedModel(overrides.model(models), models.describe, observed.metrics, observed.tracing)
    steps = Steps(
        turns,
        ModelCaller(ModelWithFiles(model, database), selector, bus, observed.observer, models.choices),
        ToolCaller(
            overrides.gate(gate),
            observed.launcher(overrides.launcher(launcher)),
            turns,
            bus,
            place_of(settings.agent_data_dir),
        ),
        bus,
        observed.observer,
        CatalogLabels(models, tools),
    )
    build_engine = partial(_build_engine, process, database, bus, steps)
    engine: AgentGraphLike = build_engine(settings.agent_engine if process.role == "serve" else "temporal")
    if engine.needs_server:
        process.checks[engine.name] = engine.reachable
    ttl, max_queued = settings.agent_session_ttl_seconds, settings.agent_max_queued_turns
    per_subject = settings.agent_max_turns_per_subject, settings.agent_max_chars_per_subject
    intake = Intake(journal, settings.agent_engine, ttl, max_queued, *per_subject, handoffs, engine.is_eager)
    approvals = Approvals(database, journal, engine, Edits(database, gate))
    conversations = Conversations(
        database, intake, engine, budget.admit_turn, files, approvals, release=launcher.release
    )
    return Services(
        database=database,
        bus=bus,
        catalog=tools,
        models=models,
        model=model,
        budget=budget,
        telemetry=observed,
        remote=pods,
        steps=steps,
        build_engine=build_engine,
        engine=engine,
        conversations=conversations,
        schedules=Schedules(conversations, settings, timetable),
        accounts=accounts.build_accounts(process, credentials, conversations),
        vault=vault,
    )


def build_budget(process: Process, database: Database, settings: OversightSettings) -> Budget:
    """Build the budgets, and prune what they and the audit log have stored."""
    if process.role == "serve":
        kept = settings.agent_audit_retention_seconds
        process.repeat(
            "audit_retention", partial(enforce_retention, database, kept), min(kept, PRUNE_SECONDS)
        )
    return Budget(database, settings)


def capped(selector: ToolSelector, budget: Budget) -> ToolSelector:
    """Wrap the selector in a check of the daily caps, if any is set."""
    return CappedSelector(selector, budget) if budget.settings.has_caps else selector


def _build_engine(process: Process, database: Database, bus: Bus, steps: Steps, name: str) -> AgentGraphLike:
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


def _limits_of(settings: CoreSettings, files: FileSettings, schedules: ScheduleSettings) -> Limits:
    return Limits(
        max_steps=settings.agent_max_steps,
        # The default is too few for eight sub-agents. A figure that was set bounds cost, so it holds.
        sibling_steps=0 if "agent_max_steps" in settings.model_fields_set else 3 * settings.agent_max_steps,
        parallel_agents=settings.agent_max_parallel_agents,
        model_attempts=settings.agent_model_attempts,
        model_timeout=settings.agent_model_timeout_seconds,
        model_backoff=settings.agent_model_backoff_seconds,
        context_messages=settings.agent_context_messages,
        context_chars=settings.agent_context_chars,
        wait_timeout=settings.agent_wait_timeout_seconds,
        wakeups=settings.agent_wakeups,
        ask_for_person=settings.agent_ask_for_person,
        context_file_bytes=files.agent_context_file_bytes,
        files_url=f"{settings.public_url}/sessions/files",
        time_zone=settings.agent_time_zone.key,
        max_schedules=schedules.agent_max_schedules_per_subject,
        schedule_interval=schedules.agent_schedule_min_interval_seconds,
    )
