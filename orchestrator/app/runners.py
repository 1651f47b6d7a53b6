"""Builds the launcher of each runner."""

from engines.ports import Bus, Launcher
from orchestrator.app.catalog import Tools
from orchestrator.app.process import Process
from orchestrator.runners.contract import RunnerContext, Secrets
from orchestrator.runners.table import RUNNERS
from orchestrator.settings.tools import ToolSettings
from orchestrator.store.database import Database


def local_launchers(
    process: Process, database: Database, tools: Tools, secrets: Secrets, bus: Bus
) -> dict[str, Launcher]:
    limits, data_dir = ToolSettings.load(), process.settings.agent_data_dir
    context = RunnerContext(limits, data_dir, database, secrets, bus, tools.source, process.repeat, None)
    return {runner.launcher: built for runner in RUNNERS if (built := runner.build_launcher(context))}
