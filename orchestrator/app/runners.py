"""Builds the launcher of each runner."""

from engines.ports import Bus, Launcher
from orchestrator.app.process import Process
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.runners.contract import RunnerContext, Secrets
from orchestrator.runners.dispatch import Launchers
from orchestrator.runners.table import RUNNERS
from orchestrator.settings.tools import ToolSettings
from orchestrator.store.database import Database


def build_launcher(
    process: Process,
    database: Database,
    catalog: CatalogSource,
    secrets: Secrets,
    bus: Bus,
    remote: Launcher | None,
) -> Launcher:
    limits, data_dir = ToolSettings.load(), process.settings.agent_data_dir
    context = RunnerContext(limits, data_dir, database, secrets, bus, catalog, process.repeat, remote)
    return Launchers({each.launcher: built for each in RUNNERS if (built := each.build_launcher(context))})
