"""Which launcher a tool needs. The names are stored with each run."""

from orchestrator.catalog.entries import Tool


def launcher_of(tool: Tool) -> str:
    if tool.agent_ref:
        return "agent"
    if tool.python:
        return "python"
    return "command" if tool.command else "job"
