"""Settings for watching MCP servers."""

from pydantic import PositiveFloat

from orchestrator.settings.base import SettingsGroup


class McpSettings(SettingsGroup):
    agent_mcp_timeout_seconds: PositiveFloat = 30
    """The seconds that an MCP server has to start or connect, and again to list its tools."""
    agent_mcp_refresh_seconds: PositiveFloat = 15
    """The seconds between two looks at an MCP server's tools, and at most between attempts to reach it."""
