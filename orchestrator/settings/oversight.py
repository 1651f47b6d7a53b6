"""Settings for budgets, and for how long the audit log is kept."""

from typing import Annotated

from pydantic import Field, Json, NonNegativeInt, PositiveFloat, PositiveInt

from orchestrator.settings.base import SettingsGroup
from orchestrator.settings.core import DAY

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class OversightSettings(SettingsGroup):
    agent_daily_tokens: NonNegativeInt | None = None
    """The most tokens that all subjects together may spend in a UTC day. By default there is no cap."""
    agent_daily_tokens_per_subject: NonNegativeInt | None = None
    """The most tokens that one subject may spend in a UTC day. By default there is no cap."""
    agent_daily_tokens_by_subject: Json[dict[str, NonNegativeInt | None]] | None = None
    """JSON such as `{"gateway": 5000000, "ada": null}`: subjects with a cap of their own, or none."""
    agent_daily_cost: Dollars | None = None
    """The most US dollars that all subjects together may spend in a UTC day. By default there is no cap."""
    agent_daily_cost_per_subject: Dollars | None = None
    """The most US dollars that one subject may spend in a UTC day. By default there is no cap."""
    agent_daily_cost_by_subject: Json[dict[str, Dollars | None]] | None = None
    """JSON such as `{"gateway": 200, "ada": null}`: subjects with a cap in dollars of their own, or none."""
    agent_requests_per_minute: PositiveInt | None = None
    """The most messages that one subject may send in a minute. By default there is no limit."""
    agent_audit_retention_seconds: PositiveFloat = 365 * DAY
    """The seconds for which audit entries and daily usage are kept."""

    @property
    def caps_tokens(self) -> bool:
        return any(cap is not None for name, cap in self if name.startswith("agent_daily_tokens"))

    @property
    def caps_cost(self) -> bool:
        return any(cap is not None for name, cap in self if name.startswith("agent_daily_cost"))

    @property
    def has_caps(self) -> bool:
        return self.caps_tokens or self.caps_cost

    def caps_of(self, subject: str | None) -> tuple[int | None, float | None]:
        """A subject's caps, in tokens and in dollars. With no subject, the whole service's."""
        if subject is None:
            return self.agent_daily_tokens, self.agent_daily_cost
        return (
            (self.agent_daily_tokens_by_subject or {}).get(subject, self.agent_daily_tokens_per_subject),
            (self.agent_daily_cost_by_subject or {}).get(subject, self.agent_daily_cost_per_subject),
        )
