"""Settings for the database. `AGENT_DATABASE_URL`, which names it, is among the core settings."""

from pydantic import Field

from orchestrator.settings.base import SettingsGroup


class StoreSettings(SettingsGroup):
    agent_database_timeout_seconds: float = Field(10, ge=1, le=3600)
    """The seconds that a statement, or a wait for a lock, may take before the request gets 503."""
