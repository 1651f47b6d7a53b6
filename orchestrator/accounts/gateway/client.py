"""The gateway's link API. No error here quotes an answer, since one may hold a credential."""

import asyncio
from typing import Literal, Self, TypeVar

import aiohttp
from pydantic import AliasChoices, BaseModel, Field, ValidationError
from yarl import URL

from engines.loop.values import Json
from orchestrator import http_client
from orchestrator.accounts.providers import CLAUDE, CLAUDE_REMOTE, GITHUB, FlowKind
from orchestrator.errors import RequestError
from orchestrator.settings.accounts import AccountSettings

TIMEOUT_SECONDS = 10
START_SECONDS = 40
"""The gateway gives Claude's command line 30 s to print a URL."""
MAX_BYTES = 256 * 1024
_SHOWN_URL = r"^https?://[^\s<>`]+$"
_BAD_TOKEN = "it refuses IDENTITY_LINK_GATEWAY_TOKEN (401). Set that to its GATEWAY_IDENTITY_LINK_TOKEN"

Shape = TypeVar("Shape", bound=BaseModel)


class GatewayError(RequestError):
    """The gateway gave no usable answer, which says nothing of whether an account is linked."""

    status = 502
    code = "provider_unavailable"

    def __init__(self, provider: str, cause: str, answered: int | None = None) -> None:
        super().__init__(f"The gateway that keeps {provider} accounts failed: {cause}.")
        self.answered = answered


class Token(BaseModel):
    value: str = Field(
        pattern=r"^[^\x00]+$", repr=False, validation_alias=AliasChoices("token", "credentialsJson")
    )
    login: str | None = Field(None, pattern=r"^[!-~]{0,255}$", validation_alias="githubLogin")


class Started(BaseModel):
    # The URL and the user's code are shown in Markdown.
    url: str = Field(
        pattern=_SHOWN_URL, validation_alias=AliasChoices("verificationUri", "authorizeUrl", "pageUrl")
    )
    user_code: str | None = Field(None, pattern=r"^[\w -]{1,64}$", validation_alias="userCode")
    device_code: str = Field("", repr=False, validation_alias="deviceCode")
    expires_in: float = Field(600, gt=0, allow_inf_nan=False, validation_alias="expiresInSeconds")
    interval: float = Field(5, ge=0, allow_inf_nan=False, validation_alias="pollIntervalSeconds")


class WriteBack(BaseModel):
    """Where one run can store the credentials that it has refreshed, and the token that lets it."""

    url: str = Field(pattern=_SHOWN_URL)
    token: str = Field(pattern=r"^[!-~]+$", repr=False)


class _Status(BaseModel):
    status: str


class _Polled(BaseModel):
    status: Literal["pending", "complete", "expired", "denied"]


class GatewayClient:
    """A `key` is what the gateway calls a subject: the name that it keeps an account under."""

    def __init__(self, url: str, bearer: str) -> None:
        self._url = URL(url)
        self.bearer = bearer

    @classmethod
    def of(cls, settings: AccountSettings) -> Self | None:
        url, token = settings.identity_link_gateway_url, settings.identity_link_gateway_token
        return cls(url, token.get_secret_value()) if url and token else None

    async def token(self, provider: str, key: str) -> Token | None:
        """The account's token, which the gateway has refreshed if need be, or None if it is not linked."""
        try:
            return _parsed(Token, provider, await self._ask("GET", provider, "token", {"subject": key}))
        except GatewayError as error:
            if error.answered == 404:
                return None
            raise

    async def start(self, provider: str, key: str, kind: FlowKind) -> Started:
        asked = {"subject": key, "flow": kind} if provider == GITHUB else {"subject": key}
        started = _parsed(Started, provider, await self._ask("POST", provider, "start", asked))
        if kind == "device" and not (started.user_code and started.device_code):
            raise GatewayError(provider, "its answer has no device code")
        return started

    async def poll(self, key: str, device_code: str) -> str:
        """Have the gateway ask GitHub about a device code. Only this makes it store the account."""
        answer = await self._ask("POST", GITHUB, "poll", {"subject": key, "deviceCode": device_code})
        return _parsed(_Polled, GITHUB, answer).status

    async def invalidate(self, provider: str, key: str) -> None:
        await self._ask("POST", provider, "invalidate", {"subject": key})

    async def move(self, provider: str, key: str, to: str) -> bool:
        """Put an account under another key, unless that has one."""
        answer = await self._ask("POST", provider, "rekey", {"from": key, "to": to})
        return _parsed(_Status, provider, answer).status == "moved"

    async def write_back(self, key: str, seconds: int) -> WriteBack:
        asked = {"subject": key, "ttlSeconds": seconds}
        answer = await self._ask("POST", CLAUDE_REMOTE, "writeback-token", asked)
        return _parsed(WriteBack, CLAUDE_REMOTE, answer)

    async def fault(self, provider: str) -> str | None:
        """What is wrong with a provider's API, if anything. It checks the bearer before the subject."""
        try:
            await self._ask("GET", provider, "token", {})
        except GatewayError as error:
            if error.answered == 404:
                return (
                    f"The gateway has no API for {provider} accounts (404). Turn it on there, or check "
                    "IDENTITY_LINK_GATEWAY_URL."
                )
            return None if error.answered == 400 else str(error)
        return "IDENTITY_LINK_GATEWAY_URL names a server that does not answer as the gateway does."

    async def _ask(self, method: str, provider: str, action: str, given: Json) -> bytearray:
        url = self._url / ("identity-link/github" if provider == GITHUB else "claude-auth/api") / action
        if provider == CLAUDE_REMOTE:
            given = {**given, "mode": "login"}
        query, body = (given, None) if method == "GET" else (None, given)
        headers = http_client.authorization(url, self.bearer)
        timeout = aiohttp.ClientTimeout(START_SECONDS if action == "start" else TIMEOUT_SECONDS)
        try:
            async with (
                # A proxy could read the tokens in plain http.
                http_client.session_for(url, timeout, use_proxy=url.scheme == "https") as session,
                session.request(
                    method, url, params=query, json=body, headers=headers, allow_redirects=False
                ) as answer,
            ):
                if not 200 <= (status := answer.status) < 300:
                    raise GatewayError(provider, _BAD_TOKEN if status == 401 else f"status {status}", status)
                if (read := await http_client.read_up_to(answer, MAX_BYTES)) is None:
                    raise GatewayError(provider, f"its answer is longer than {MAX_BYTES} bytes")
                return read
        except (aiohttp.ClientError, OSError) as error:
            cause = f"IDENTITY_LINK_GATEWAY_URL does not answer ({http_client.cause_of(error)})"
            raise GatewayError(provider, cause) from None


async def probe(settings: AccountSettings) -> dict[str, str | None]:
    """The fault of each of the gateway's two APIs, or None if it takes our token. No account is read."""
    if (client := GatewayClient.of(settings)) is None:
        return {}
    github, claude = await asyncio.gather(client.fault(GITHUB), client.fault(CLAUDE))
    return {GITHUB: github, CLAUDE: claude}


def _parsed(shape: type[Shape], provider: str, answer: bytearray) -> Shape:
    try:
        return shape.model_validate_json(answer)
    except ValidationError:
        raise GatewayError(provider, "its answer is not in the form of the link API") from None
