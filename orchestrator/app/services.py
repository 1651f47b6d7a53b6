"""Builds the services of `serve` and `worker`, each from those before it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from engines.engine import AgentGraphLike
from engines.ports import Model
from engines.steps.model import ModelCaller
from engines.steps.step import Steps
from engines.steps.tools import ToolCaller
from orchestrator.accounts.resuming import AwaitedLinks
from orchestrator.accounts.service import Accounts
from orchestrator.app import accounts, budget, catalog, engines, remote, runners, store, telemetry
from orchestrator.app.process import Process
from orchestrator.audit.budget import Budget
from orchestrator.audit.log import AuditLog
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.conversations.bus import TurnBus
from orchestrator.conversations.run_reports import RunReports
from orchestrator.conversations.service import Conversations
from orchestrator.model.registry import Caps, Models, open_model
from orchestrator.runners.contract import place_of
from orchestrator.settings.model import ModelSettings
from orchestrator.settings.oversight import OversightSettings
from orchestrator.store.database import Database
from orchestrator.store.execution import TurnStore
from orchestrator.store.intake import Intake
from orchestrator.store.journal import Journals
from orchestrator.store.sign_ins import SignOutErased


@dataclass(frozen=True)
class Services:
    database: Database
    bus: TurnBus
    catalog: CatalogSource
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
    accounts: Accounts


async def build_services(process: Process) -> Services:
    settings, limits = process.settings, OversightSettings.load()
    database = await store.open_store(process)
    broker = await store.open_broker(process)
    bus = store.build_bus(process, database, broker)
    tools = await catalog.open_catalog(process)
    credentials = accounts.build_credentials(process, database, tools)
    caps = Caps(limits.caps_tokens, limits.caps_cost)
    models = await process.resources.enter_async_context(open_model(ModelSettings.load(), tools, caps))
    observed = telemetry.build_telemetry(process, models)
    spending = budget.build_budget(process, database, limits)
    vault, notifiers = credentials.vault, store.build_notifiers(process, database)
    journal = Journals((*notifiers, vault, AwaitedLinks(vault), AuditLog(), SignOutErased()))

    # The one circle: the engine launches runs, and a run's report wakes the engine.
    reports = RunReports(database, journal, lambda conversation_id: engine.invoke(conversation_id))
    pods = await remote.open_remote(process, database, broker, bus, tools, credentials.secrets, reports)
    launcher = runners.build_launcher(process, database, tools, credentials.secrets, bus, pods.launcher)

    turns = TurnStore(database, engines.limits_of(settings), journal)
    selector = budget.capped(catalog.build_selector(process, tools), spending)
    gate, model = catalog.build_gate(tools, credentials.preflight), observed.model(models)
    steps = Steps(
        turns,
        ModelCaller(model, selector, bus, observed.observer, models.choices),
        ToolCaller(gate, observed.launcher(launcher), turns, bus, place_of(settings.agent_data_dir)),
        bus,
        observed.observer,
        engines.CatalogLabels(models, tools),
    )
    build_engine = partial(engines.build_engine, process, database, bus, steps)
    engine: AgentGraphLike = build_engine(settings.agent_engine if process.role == "serve" else "temporal")
    if engine.needs_server:
        process.checks[engine.name] = engine.reachable
    ttl, max_queued = settings.agent_session_ttl_seconds, settings.agent_max_queued_turns
    intake = Intake(journal, settings.agent_engine, ttl, max_queued)
    conversations = Conversations(database, intake, engine, spending.admit_turn)
    return Services(
        database=database,
        bus=bus,
        catalog=tools,
        models=models,
        model=model,
        budget=spending,
        telemetry=observed,
        remote=pods,
        steps=steps,
        build_engine=build_engine,
        engine=engine,
        conversations=conversations,
        accounts=accounts.build_accounts(process, credentials, conversations),
    )
