"""Settings for signing in to the pages, and for sharing from them."""

from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from orchestrator.settings.base import SettingsGroup
from orchestrator.settings.core import DAY
from orchestrator.settings.identity import IdentitySettings


class PageSettings(SettingsGroup):
    agent_pages_sign_in_seconds: float = Field(DAY / 2, gt=0, le=365 * DAY)
    """The seconds for which a browser stays signed in to the pages, up to a year."""
    agent_pages_share_seconds: float = Field(7 * DAY, ge=0, le=365 * DAY)
    """The most seconds for which a link shares a conversation, up to a year. 0 turns sharing off."""
    agent_pages_client_id: str | None = None
    """The pages' client id at the OIDC issuer. Without it, people sign in by pasting a token."""
    agent_pages_client_secret: SecretStr | None = None
    """That client's secret, unless it is a public client."""
    agent_pages_scopes: str = "openid profile email"
    """The scopes that signing in asks for, separated by spaces."""
    agent_pages_token: Literal["id_token", "access_token"] = "id_token"
    """Which of the issuer's tokens says who has signed in, `id_token` or `access_token`."""
    agent_pages_renew_seconds: float = Field(300, gt=0, le=DAY)
    """The most seconds, up to a day, before a sign-in's tokens are refreshed, and so how long a role that
    the issuer has withdrawn still works."""

    @model_validator(mode="after")
    def _somebody_can_sign_in(self) -> Self:
        if self.agent_pages_client_id is None:
            return self
        identity = IdentitySettings.load()
        if not identity.uses_oidc:
            raise ValueError("AGENT_PAGES_CLIENT_ID is set, so set AGENT_OIDC_ISSUER to the provider's URL")
        is_audience = self.agent_pages_client_id in identity.agent_oidc_audience
        if self.agent_pages_token == "id_token" and not is_audience:
            raise ValueError(
                "Nobody could sign in: add AGENT_PAGES_CLIENT_ID to AGENT_OIDC_AUDIENCE, or set "
                "AGENT_PAGES_TOKEN to access_token"
            )
        return self
