"""Settings for authentication."""

import json
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    PositiveFloat,
    SecretStr,
    field_validator,
    model_validator,
)

from orchestrator.settings.base import SettingsGroup
from orchestrator.settings.core import Lowercase


def _split(value: object) -> object:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [name.strip() for name in value.split(",") if name.strip()]


Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
"""A JSON list, or names with commas between them."""


class StaticIdentity(BaseModel):
    model_config = ConfigDict(frozen=True)

    subject: str = Field(pattern=r"^[^\x00-\x1f]+$")
    roles: tuple[str, ...] = ()


class IdentitySettings(SettingsGroup):
    agent_identity_resolver: Annotated[Literal["static", "oidc"] | None, Lowercase] = None
    """How bearer tokens are checked, `static` or `oidc`. By default `oidc` if an issuer is set."""
    agent_static_identities: Json[dict[str, StaticIdentity]] | None = Field(None, repr=False)
    """JSON such as `{"<token>": {"subject": "customer-1", "roles": ["customer"]}}`. By default, tokens
    are generated for use on loopback."""

    agent_oidc_issuer: str | None = Field(None, pattern=r"^https?://\S+$")
    """The http(s) URL of the OpenID provider, exactly as its tokens give it in `iss`."""
    agent_oidc_audience: Names = ()
    """The `aud` that a token must have, or several with commas between them."""
    agent_oidc_scopes: Names = ()
    """The scopes that MCP clients are told to ask the provider for, with commas between them."""
    agent_oidc_jwks_uri: str | None = Field(None, pattern=r"^https?://\S+$")
    """The http(s) URL of the provider's keys. By default it is discovered from the issuer."""
    agent_oidc_subject_claim: str = "sub"
    """The claim that is a user's subject, as a dotted path. With Entra ID, use `oid`. If you change it, every
    user becomes a new subject."""
    agent_oidc_roles_claim: str = "roles"
    """The claim that lists a user's roles, as a dotted path such as `realm_access.roles`."""
    agent_oidc_default_roles: Names = ()
    """The roles of a user whose token names none, with commas between them."""
    agent_oidc_roles_by_subject: Json[dict[str, tuple[str, ...]]] | None = None
    """JSON such as `{"<subject>": ["manager"]}`: further roles for some of the provider's users."""
    agent_oidc_refresh_seconds: PositiveFloat = 300
    """The seconds between fetches of the provider's keys, and so how long a withdrawn key still works."""
    agent_oidc_cooldown_seconds: PositiveFloat = 5
    """The fewest seconds between two fetches that tokens with an unknown key can cause."""

    agent_openwebui_user_jwt_secret: SecretStr | None = None
    """The value of Open WebUI's `FORWARD_USER_INFO_HEADER_JWT_SECRET`."""
    agent_openwebui_subject: str | None = None
    """The subject of the bearer token that Open WebUI sends. By default `openwebui`, or the subject of
    the only static identity."""
    agent_openwebui_user_roles: Names = ()
    """The roles of every Open WebUI user, with commas between them."""
    agent_openwebui_roles_by_user: Json[dict[str, tuple[str, ...]]] | None = None
    """JSON such as `{"<user id>": ["manager"], "ada@example.com": ["manager"], "role:admin": ["operator"]}`:
    further roles for some Open WebUI users."""

    agent_gateway_subjects: Names = ()
    """The subjects of webhook gateways, with commas between them. Their tokens get the role in
    `AGENT_GATEWAY_ROLE`, so the issuer need not give it."""
    agent_sender_assertion_secret: SecretStr | None = None
    """The key with which the webhook gateway signs `x-gateway-user-assertion`."""

    @property
    def uses_oidc(self) -> bool:
        chosen = self.agent_identity_resolver
        return chosen == "oidc" if chosen else self.agent_oidc_issuer is not None

    @field_validator("agent_gateway_subjects")
    @classmethod
    def _are_no_users(cls, subjects: tuple[str, ...]) -> tuple[str, ...]:
        if any(subject.startswith(("openwebui:", "github:")) for subject in subjects):
            raise ValueError("a subject that starts `openwebui:` or `github:` is a person, not a gateway")
        return subjects

    @model_validator(mode="after")
    def _oidc_is_whole(self) -> Self:
        if self.uses_oidc and not self.agent_oidc_issuer:
            raise ValueError(
                "AGENT_IDENTITY_RESOLVER is oidc, so set AGENT_OIDC_ISSUER to the provider's URL"
            )
        if self.uses_oidc and not self.agent_oidc_audience:
            raise ValueError(
                "Set AGENT_OIDC_AUDIENCE to the `aud` of this service's tokens, or tokens that the provider "
                "issued for any other service would do"
            )
        return self
