"""Linked accounts: the providers, and the keys that protect what is stored."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, Json, SecretStr, model_validator

from orchestrator.settings.base import SettingsGroup, is_http_url

# How this service is known as an OAuth client. The paths are under AGENT_PUBLIC_URL.
CLIENT_NAME = "agent-orchestrator"
CALLBACK_PATH = "/connections/callback"
CLIENT_METADATA_PATH = "/connections/client-metadata.json"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _private(url: str) -> str:
    parts = urlsplit(url)
    host = parts.hostname or ""
    if not host or not (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(host))):
        raise ValueError("a provider's URL must be https, or http on loopback")
    return url


def _base_url(url: str) -> str:
    if not is_http_url(url) or any(mark in url for mark in "@?# "):
        raise ValueError("it must be an http(s) URL with no user, query or fragment")
    return url.rstrip("/")


def _bearer(token: SecretStr) -> SecretStr:
    # A Secret that was made from a file ends with a line break.
    text = token.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("it must be one line of ASCII")
    return SecretStr(text)


Endpoint = Annotated[str, AfterValidator(_private)]
ProviderName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,62}$")]


class ProviderSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    env_var: str | None = Field(None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    keyed_by: Literal["subject", "principal"] | None = None
    client_id: str | None = None
    client_secret: SecretStr | None = None
    client_auth: Literal["client_secret_basic", "client_secret_post"] | None = None
    scopes: tuple[str, ...] = ()
    authorization_url: Endpoint | None = None
    device_authorization_url: Endpoint | None = None
    token_url: Endpoint | None = None
    revocation_url: Endpoint | None = None
    user_url: Endpoint | None = None
    login_field: str = "login"


class AccountSettings(SettingsGroup):
    identity_link_encryption_key: SecretStr | None = None
    """The key that encrypts linked credentials: 32 bytes in hex or base64, as from `openssl rand -hex 32`.
    By default, one is generated on loopback with SQLite, and elsewhere no account can be linked."""
    identity_link_decryption_keys: SecretStr | None = None
    """More such keys, separated by commas, that are only used for reading during a rotation."""
    identity_link_gateway_url: Annotated[str, AfterValidator(_base_url)] | None = None
    """The http(s) URL of an agent-controller integration gateway, whose linked `github`, `claude` and
    `claude-remote` accounts are then used."""
    identity_link_gateway_token: Annotated[SecretStr, AfterValidator(_bearer)] | None = None
    """The bearer token of that gateway's link API, which is its `GATEWAY_IDENTITY_LINK_TOKEN`."""
    agent_link_providers: Json[dict[ProviderName, ProviderSettings]] | None = Field(None, repr=False)
    """JSON that maps a provider's lower-case name to any of `env_var`, `keyed_by`, `client_id`,
    `client_secret`, `client_auth`, `scopes` (a list), `authorization_url`, `device_authorization_url`,
    `token_url`, `revocation_url`, `user_url` and `login_field`."""
    agent_secrets_dir: Path | None = None
    """The folder that holds `<name>/<key>` for each `secretEnv` of a tool or agent that runs beside the
    service. By default, `secrets` in the data folder."""

    @model_validator(mode="after")
    def _gateway_is_whole(self) -> Self:
        if bool(self.identity_link_gateway_url) != bool(self.identity_link_gateway_token):
            raise ValueError("Set both IDENTITY_LINK_GATEWAY_URL and IDENTITY_LINK_GATEWAY_TOKEN, or neither")
        return self
