"""Which launcher a tool needs. The names are stored with each run."""

from orchestrator.catalog.entries import Tool
from orchestrator.catalog.servers import McpTool


def launcher_of(tool: Tool) -> str:
    if isinstance(tool, McpTool):
        return "mcp"
    if tool.agent_ref:
        return "agent"
    if tool.python:
        return "python"
    return "command" if tool.command else "job"
