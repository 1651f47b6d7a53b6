"""Limits on `command` and `python` tools."""

from pydantic import Field, PositiveFloat, PositiveInt

from orchestrator.settings.base import SettingsGroup


class ToolSettings(SettingsGroup):
    agent_tool_timeout_seconds: PositiveFloat = 300
    """The seconds that a tool may run, unless its manifest has `timeoutSeconds`."""
    agent_tool_stop_seconds: float = Field(2, ge=0)
    """The seconds between SIGTERM and SIGKILL when a command is stopped."""
    agent_tool_max_result_chars: PositiveInt = 50_000
    """The characters of a tool's result that are kept; the rest is cut, with a note."""
    agent_tool_max_output_bytes: int = Field(16 * 1024 * 1024, ge=4096)
    """The bytes that a command may print, on each of its two streams, before it is stopped."""
