"""Who may call."""

from pydantic import BaseModel, ConfigDict, Field, Json

from orchestrator.settings.base import SettingsGroup


class StaticIdentity(BaseModel):
    model_config = ConfigDict(frozen=True)

    subject: str = Field(pattern=r"^[^\x00-\x1f]+$")
    roles: tuple[str, ...] = ()


class IdentitySettings(SettingsGroup):
    agent_static_identities: Json[dict[str, StaticIdentity]] | None = Field(None, repr=False)
    """JSON such as `{"<token>": {"subject": "customer-1", "roles": ["customer"]}}`. By default, tokens
    are generated for use on loopback."""
