"""Builds the launchers for the tools that run beside the service."""

from engines.ports import Launcher
from orchestrator.app.catalog import Tools
from orchestrator.app.process import Process
from orchestrator.conversations.bus import TurnBus
from orchestrator.runners.command.launcher import CommandLauncher
from orchestrator.runners.command.leftovers import Leftovers
from orchestrator.runners.mcp.launcher import McpLauncher
from orchestrator.runners.python.launcher import PythonLauncher
from orchestrator.runners.secrets import Secrets
from orchestrator.settings.tools import ToolSettings
from orchestrator.store.database import Database


def local_launchers(
    process: Process, database: Database, tools: Tools, secrets: Secrets, bus: TurnBus
) -> dict[str, Launcher]:
    limits, data_dir = ToolSettings.load(), process.settings.agent_data_dir
    process.repeat("leftovers", Leftovers(database, limits, data_dir).remove, 30)
    return {
        "python": PythonLauncher(limits, data_dir, secrets),
        "command": CommandLauncher(limits, data_dir, secrets, bus),
        "mcp": McpLauncher(limits, data_dir, secrets, tools.source, tools.connector),
    }
