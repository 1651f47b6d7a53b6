"""Limits on schedules."""

from pydantic import Field, PositiveFloat

from orchestrator.settings.base import SettingsGroup


class ScheduleSettings(SettingsGroup):
    agent_max_schedules_per_subject: int = Field(20, ge=0, le=1000)
    """The most schedules of one subject, or of one verified sender. With 0, only manifests make them."""
    agent_schedule_min_interval_seconds: int = Field(60, ge=1, le=86400)
    """The fewest seconds between two times of a user's new schedule."""
    agent_schedule_lapse_seconds: PositiveFloat = 30 * 86400.0
    """The seconds for which a schedule goes on firing after its maker was last seen with its roles."""
