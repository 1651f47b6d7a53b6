"""Talks to a provider, through Authlib. What a provider says is never repeated, beyond its error's code."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, SecretStr

from engines import clock
from engines.loop.values import Json
from orchestrator.accounts.providers import AccountProvider
from orchestrator.accounts.vault import AccountToken
from orchestrator.errors import RequestError

TIMEOUT_SECONDS = 10
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_JSON = {"Accept": "application/json"}


class ProviderError(RequestError):
    """The provider could not be reached, or answered with the OAuth error in `refusal`."""

    status = 502
    code = "provider_unavailable"

    def __init__(self, provider: AccountProvider, refusal: str | None = None, cause: str = "") -> None:
        what = f"refused the request ({refusal})" if refusal else f"gave no usable answer ({cause})"
        super().__init__(f"{provider.name} {what}.")
        self.refusal = refusal


class DeviceCode(BaseModel):
    device_code: str = Field(repr=False)
    # These two are shown to the user, in Markdown.
    user_code: str = Field(pattern=r"^[\w -]{1,64}$")
    url: str = Field(
        pattern=r"^https?://[^\s<>`]+$", validation_alias=AliasChoices("verification_uri", "verification_url")
    )
    expires_in: float = Field(gt=0, allow_inf_nan=False)
    interval: float = Field(5, ge=0, allow_inf_nan=False)


class _Granted(BaseModel):
    access_token: str = Field(pattern=r"^[^\x00]+$")
    refresh_token: str | None = None
    expires_in: float | None = Field(None, allow_inf_nan=False)


async def ask_device_code(provider: AccountProvider) -> DeviceCode:
    async with _client(provider) as client:
        asked = {"client_id": provider.oauth.client_id, "scope": " ".join(provider.oauth.scopes)}
        answer = await client.post(
            provider.oauth.device_authorization_url,
            data={name: value for name, value in asked.items() if value},
            headers=_JSON,
            auth=client.client_auth(client.token_endpoint_auth_method),
        )
        return DeviceCode.model_validate(dict(client.parse_response_token(answer)))


async def poll(provider: AccountProvider, device_code: str) -> AccountToken:
    async with _client(provider) as client:
        asked = {"grant_type": DEVICE_GRANT, "device_code": device_code}
        return _token(await client.fetch_token(provider.oauth.token_url, **asked))


async def authorization(provider: AccountProvider, redirect_uri: str) -> tuple[str, str, str]:
    """The URL for the user, its `state`, and its PKCE verifier."""
    verifier = secrets.token_urlsafe(48)
    async with _client(provider) as client:
        url, state = client.create_authorization_url(
            provider.oauth.authorization_url,
            code_verifier=verifier,
            redirect_uri=redirect_uri,
            scope=provider.oauth.scopes or None,
        )
    return url, state, verifier


async def exchange(provider: AccountProvider, code: str, verifier: str, redirect_uri: str) -> AccountToken:
    async with _client(provider) as client:
        asked = {"code": code, "code_verifier": verifier, "redirect_uri": redirect_uri}
        granted = await client.fetch_token(provider.oauth.token_url, grant_type="authorization_code", **asked)
        return _token(granted)


async def refresh(provider: AccountProvider, refresh_token: str) -> AccountToken:
    async with _client(provider) as client:
        return _token(await client.refresh_token(provider.oauth.token_url, refresh_token))


async def revoke(provider: AccountProvider, token: AccountToken) -> None:
    async with _client(provider) as client:
        hint = "refresh_token" if token.refresh else "access_token"
        answer = await client.revoke_token(provider.oauth.revocation_url, token.refresh or token.value, hint)
        answer.raise_for_status()


async def login_of(provider: AccountProvider, token: AccountToken) -> str | None:
    if provider.oauth.user_url is None:
        return None
    if not (token.value.isascii() and token.value.isprintable()):
        # No header can carry it, and that is not the provider's outage.
        raise ProviderError(provider, "invalid_token")
    async with _client(provider) as client:
        headers = _JSON | {"Authorization": f"Bearer {token.value}"}
        answer = await client.request("GET", provider.oauth.user_url, withhold_token=True, headers=headers)
        if answer.status_code == 401:
            raise ProviderError(provider, "invalid_token")
        login = answer.raise_for_status().json()[provider.oauth.login_field]
        if not (isinstance(login, str) and login and login.isprintable()):
            raise ProviderError(provider, cause=f"no {provider.oauth.login_field}")
        return login


def error_code(value: object) -> str:
    return value if isinstance(value, str) and re.fullmatch(r"[a-z_]{1,40}", value) else "unknown_error"


def _token(answer: dict[str, Any]) -> AccountToken:
    granted = _Granted.model_validate(dict(answer))
    expires_at = clock.now() + granted.expires_in if granted.expires_in else None
    return AccountToken(granted.access_token, granted.refresh_token, expires_at, granted=True)


def oauth_client(client_id: str | None, secret: SecretStr | None, auth_method: str | None = None) -> Any:
    """An Authlib client with PKCE. Without a secret, it is a public client."""
    from authlib.integrations.httpx_client import AsyncOAuth2Client

    from orchestrator.http_client import trusted_certificates

    given = (secret.get_secret_value(), auth_method, auth_method) if secret else (None, "none", "none")
    transport: Json = {"timeout": TIMEOUT_SECONDS, "verify": trusted_certificates()}
    return AsyncOAuth2Client(client_id, *given, code_challenge_method="S256", **transport)


@asynccontextmanager
async def _client(provider: AccountProvider) -> AsyncIterator[Any]:
    from authlib.integrations.httpx_client import OAuthError

    oauth = provider.oauth
    try:
        client = oauth_client(oauth.client_id, oauth.client_secret, oauth.client_auth)
        async with asyncio.timeout(TIMEOUT_SECONDS), client:
            yield client
    except ProviderError:
        raise
    except OAuthError as error:
        raise ProviderError(provider, error_code(error.error)) from None
    except Exception as error:
        # Only its kind: the text of an HTTP or validation error can quote a token.
        status = getattr(getattr(error, "response", None), "status_code", None)
        raise ProviderError(provider, cause=f"status {status}" if status else type(error).__name__) from None
