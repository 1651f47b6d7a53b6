"""Talks to a provider, through Authlib. What a provider says is never repeated, beyond its error's code."""

import asyncio
import math
import random
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, SecretStr

from engines import clock
from engines.loop.values import Json
from orchestrator.accounts.providers import AccountProvider
from orchestrator.accounts.vault import AccountToken
from orchestrator.errors import RequestError

TIMEOUT_SECONDS = 10
MAX_BYTES = 1024 * 1024
MAX_BACKOFF_SECONDS = 60
MAX_RETRY_AFTER_SECONDS = 3600
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_JSON = {"Accept": "application/json"}
_TEMPORARY = ("slow_down", "server_error", "temporarily_unavailable")


class TryLater(Exception):
    """The server is busy or down. Its answer says nothing of the grant, whatever its body holds."""

    def __init__(self, status: int, code: str | None, retry_after: float) -> None:
        super().__init__(code if code in _TEMPORARY and status < 500 else f"status {status}")
        self.retry_after = retry_after


class AnswerTooLong(Exception):
    """The answer has more than `MAX_BYTES`."""


class ProviderError(RequestError):
    """The provider could not be reached, or answered with the OAuth error in `refusal`."""

    status = 502
    code = "provider_unavailable"

    def __init__(
        self,
        provider: AccountProvider,
        refusal: str | None = None,
        cause: str = "",
        retry_after: float = 0,
        text: str = "",
    ) -> None:
        what = f"refused the request ({refusal})" if refusal else f"gave no usable answer ({cause})"
        headers = {"retry-after": str(math.ceil(retry_after))} if retry_after else None
        super().__init__(f"{provider.name}: {text}." if text else f"{provider.name} {what}.", headers=headers)
        self.refusal = refusal
        self.cause = cause
        self.retry_after = retry_after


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


async def refresh(provider: AccountProvider, token: AccountToken) -> AccountToken:
    if provider.discovered:
        return await (await provider.discovered.steps(provider)).refresh(token)
    async with _client(provider) as client:
        return _token(await client.refresh_token(provider.oauth.token_url, token.refresh))


async def revoke(provider: AccountProvider, token: AccountToken) -> None:
    if provider.discovered:
        await (await provider.discovered.steps(provider)).revoke(token)
        return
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


def backoff(failures: int, retry_after: float) -> float:
    """The pause after a failed refresh, which so many others have preceded."""
    return max(retry_after, min(2.0 ** min(failures, 16), MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1))


def _token(answer: dict[str, Any]) -> AccountToken:
    granted = _Granted.model_validate(dict(answer))
    expires_at = clock.now() + granted.expires_in if granted.expires_in else None
    return AccountToken(granted.access_token, granted.refresh_token, expires_at, granted=True)


@asynccontextmanager
async def oauth_client(
    client_id: str | None, secret: SecretStr | None, auth_method: str | None = None
) -> AsyncIterator[Any]:
    """An Authlib client with PKCE and a deadline, which raises `TryLater`. Without a secret, it is public."""
    from authlib.integrations.httpx_client import AsyncOAuth2Client

    from orchestrator.http_client import trusted_certificates

    given = (secret.get_secret_value(), auth_method, auth_method) if secret else (None, "none", "none")
    # The deadline below covers a server that trickles its answer, which httpx's time-outs do not.
    transport: Json = {"timeout": None, "verify": trusted_certificates()}
    transport["event_hooks"] = {"response": [_limit_size, _raise_if_temporary]}
    client = AsyncOAuth2Client(client_id, *given, code_challenge_method="S256", **transport)
    async with asyncio.timeout(TIMEOUT_SECONDS), client:
        yield client


async def _limit_size(response: Any) -> None:
    read = response.aiter_bytes

    # This, and not the raw stream, since that may be compressed.
    async def aiter_bytes() -> AsyncIterator[bytes]:
        size = 0
        async with aclosing(read()) as pieces:
            async for piece in pieces:
                if (size := size + len(piece)) > MAX_BYTES:
                    raise AnswerTooLong
                yield piece

    response.aiter_bytes = aiter_bytes


async def _raise_if_temporary(response: Any) -> None:
    """Authlib reads the `error` of a 429 as a refusal, and drops the headers."""
    from orchestrator.http_client import retry_after

    status, code = response.status_code, None
    pause = retry_after(response.headers.get("retry-after", ""))
    await response.aread()
    with suppress(ValueError, AttributeError):
        code = response.json().get("error")
    # GitHub's rate limit can be a 403.
    if status in (408, 429) or status >= 500 or code in _TEMPORARY or (status == 403 and pause is not None):
        raise TryLater(status, code, min(pause or 0, MAX_RETRY_AFTER_SECONDS))


@asynccontextmanager
async def _client(provider: AccountProvider) -> AsyncIterator[Any]:
    from authlib.integrations.httpx_client import OAuthError

    oauth = provider.oauth
    try:
        async with oauth_client(oauth.client_id, oauth.client_secret, oauth.client_auth) as client:
            yield client
    except ProviderError:
        raise
    except TryLater as error:
        raise ProviderError(provider, cause=str(error), retry_after=error.retry_after) from None
    except AnswerTooLong:
        raise ProviderError(provider, cause=f"it is longer than {MAX_BYTES} bytes") from None
    except OAuthError as error:
        raise ProviderError(provider, error_code(error.error)) from None
    except Exception as error:
        # Only its kind: the text of an HTTP or validation error can quote a token.
        status = getattr(getattr(error, "response", None), "status_code", None)
        raise ProviderError(provider, cause=f"status {status}" if status else type(error).__name__) from None
