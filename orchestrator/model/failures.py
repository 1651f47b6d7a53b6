"""The one place where whatever went wrong in a model call becomes a `ModelError`."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from engines.loop.values import (
    CONTENT_REFUSED,
    CONTEXT_TOO_LONG,
    MODEL_REJECTED,
    NOT_CONFIGURED,
    OUT_OF_QUOTA,
    ModelError,
    Reply,
)
from orchestrator.http_client import retry_after
from orchestrator.model.endpoints import Endpoint

MAX_DETAIL_CHARS = 500

_MAX_READ_CHARS = 4000
_TOO_LONG = re.compile(
    r"context[ _-]?(length|window|size|limit|overflow)|(prompt|input) is too long|too many (input )?tokens"
    r"|exceeds the maximum number of tokens|maximum (model|prompt) length"
    r"|exceeded model token limit|reduce the length of the messages|`inputs` (tokens \+|must have less)"
    r"|request too large|too large for model",
    re.IGNORECASE,
)
_TOO_LARGE = re.compile("request too large", re.IGNORECASE)
"""The sign that one request is above the limit for a minute, so that waiting does not help."""
_NO_QUOTA = re.compile(
    r"insufficient[ _](quota|balance|credits)|credit balance is too low|exceeded_current_quota"
    r"|(api|workspace api) usage limits|(weekly|monthly) usage limit|blocked_api_access"
    r"|too many tokens per day|quotaId\W+\w*PerDay",
    re.IGNORECASE,
)
_AWS_STATUSES = {"throttlingException": 429, "validationException": 400}
"""The statuses of errors inside Bedrock's stream, which have only a name."""
_BAD_KEY = re.compile("API key not valid|API_KEY_INVALID")
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")
_SECRET_NAME = re.compile(r"_(KEY|TOKEN|SECRET)$|^AWS_BEARER_TOKEN_")
_FILTERED = re.compile(r"content[ _](filter|policy|management)", re.IGNORECASE)
_CREDENTIAL = re.compile(r"(?<=://)[^/\s@]+(?=@)|\bsk-[\w*.-]{6,}|(?<=Bearer )[\w*.~+/=-]{8,}")
# SDKs share no base class for these, but they do agree on the words.
_NETWORK = re.compile("Connect|Payload|Timeout|Transport|Network|Unavailable|RateLimit|OSError")


class MalformedResponseError(Exception):
    """What came back is not a reply. The text completes "The model's reply …"."""


class ContentRefusedError(Exception):
    """The model, or a filter before it, declined to answer."""


class ModelHTTPError(Exception):
    def __init__(
        self, status_code: int, message: str, code: str = "", headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status_code = status_code
        self.code = code
        self.headers = headers


@dataclass(frozen=True, slots=True, repr=False)
class ErrorTranslator:
    secrets: list[str]
    source: str
    """The name of the model's server in an error message."""
    endpoint: Endpoint

    def translate(self, error: Exception, needs_responses: bool = False) -> ModelError:
        message = redact(str(error), self.secrets) or type(error).__name__
        failure = self._classify(error, message, needs_responses)
        status, _ = _response(error)
        failure.origin = f"{f'status {status}' if status else type(error).__name__} from {self.source}"
        return failure

    def _classify(self, error: Exception, message: str, needs_responses: bool) -> ModelError:
        kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
        if isinstance(error, MalformedResponseError):
            return malformed(message)
        if "IncompleteStreamError" in kinds:
            return malformed("was cut off before its end")

        status, headers = _response(error)
        error_text = f"{kinds} {_error_text(error)}"
        # A rate limit also speaks of too many tokens, and passes.
        if _TOO_LARGE.search(error_text) if status == 429 else status == 413 or _TOO_LONG.search(error_text):
            remedy = "lower AGENT_CONTEXT_CHARS or the Model's contextTokens"
            detail = f"The conversation is too long for the model; {remedy}. It said: {message}"
            return ModelError(CONTEXT_TOO_LONG, detail, retryable=False)
        if (
            isinstance(error, ContentRefusedError)
            or "ModelRefusalError" in kinds
            or (status != 429 and _FILTERED.search(error_text))
        ):
            return ModelError(CONTENT_REFUSED, f"The model declined to answer: {message}", retryable=False)
        if status == 402 or _NO_QUOTA.search(error_text):
            detail = (
                f"The account at {self.source} is out of quota: {message.rstrip('.')}. Check its billing."
            )
            return ModelError(OUT_OF_QUOTA, detail, retryable=False)
        if "NoCredentials" in kinds:
            detail = f"There are no credentials for {self.source}. Check {self._to_check(401)}."
            return ModelError(NOT_CONFIGURED, detail, retryable=False)
        if status is None:
            if _NETWORK.search(kinds):
                return ModelError(
                    "model_unavailable", f"Cannot reach {self.source}: {message}", retryable=True
                )
            # A bad option or a missing feature fails in the same way each time.
            misused = isinstance(error, TypeError | NotImplementedError) or "ValidationError" in kinds
            permanent = not getattr(error, "is_retryable", not misused)
            code = MODEL_REJECTED if permanent else "model_unavailable"
            return ModelError(code, f"The call to {self.source} failed: {message}", retryable=not permanent)

        detail = f"Status {status} from {self.source}: {message}"
        if status in (408, 409, 424, 429) or status >= 500:
            return ModelError(
                "model_unavailable", detail, retryable=True, retry_after=_retry_delay(headers, error_text)
            )
        if needs_responses:
            advice = f"{self.endpoint.source}: this model needs the Responses API, so name it as openai:NAME"
        else:
            advice = self._to_check(401 if _BAD_KEY.search(error_text) else status)
        return ModelError(
            MODEL_REJECTED, f"{detail.rstrip('.')}. Check {advice}." if advice else detail, retryable=False
        )

    def _to_check(self, status: int) -> str:
        endpoint = self.endpoint
        if status in (401, 403):
            return f"the key that {endpoint.source} uses" if endpoint.factory else endpoint.key_source
        if status not in (404, 405) and status >= 400:
            return ""
        if endpoint.factory:
            return f"the model's name and address in {endpoint.source}"
        hint = ", which usually ends in /v1" if (endpoint.provider or "").startswith("openai") else ""
        return f"{endpoint.source} and {endpoint.url_source}{hint}"


def refusal_in(error: Exception, failure: ModelError) -> str:
    """The provider's words, or its package's, if the fault was in the request's form. Never show them."""
    status, _ = _response(error)
    malformed = status in (400, 422) or (status is None and isinstance(error, TypeError | ValueError))
    return _error_text(error) if malformed and failure.code not in (CONTENT_REFUSED, OUT_OF_QUOTA) else ""


def secrets_in_environment() -> list[str]:
    """The keys in the environment, where SDKs find those that the model object does not hold."""
    return [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]


def malformed(fault: str, billed: Reply | None = None) -> ModelError:
    error = ModelError("model_nonsense", f"The model's reply {fault}.", retryable=True)
    error.billed = billed
    return error


def redact(text: str, secrets: Iterable[str]) -> str:
    """One short line with no credential in it. Servers echo the key that they refuse, whole or in part."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        # A placeholder key such as "x" must not blot out that letter in every word.
        pattern = re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "***", text)
    line = " ".join(_CREDENTIAL.sub("***", text).split())
    return line if len(line) <= MAX_DETAIL_CHARS else f"{line[:MAX_DETAIL_CHARS]}…"


def _retry_delay(headers: Mapping[str, str], error_text: str) -> float | None:
    if (milliseconds := retry_after(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    in_body = _RETRY_DELAY.search(error_text)
    return retry_after(headers.get("retry-after") or (in_body[1] if in_body else ""))


def _error_text(error: Exception) -> str:
    parts = getattr(error, "code", ""), error, getattr(error, "details", "")
    return " ".join(str(part)[:_MAX_READ_CHARS] for part in parts)


def _response(error: BaseException | None) -> tuple[int | None, Mapping[str, str]]:
    """The status and headers. A LangChain package may leave them on the SDK's error, which is the cause."""
    # aiohttp's parser gives a stream that broke off the code 400, which no server sent.
    while error and "Payload" not in type(error).__name__:
        response = getattr(error, "response", None)
        if isinstance(response, dict):  # botocore's
            metadata = response.get("ResponseMetadata", {})
            in_stream = _AWS_STATUSES.get(response.get("Error", {}).get("Code"))
            return in_stream or metadata.get("HTTPStatusCode"), metadata.get("HTTPHeaders", {})
        places = ((error, "status_code"), (response, "status_code"), (error, "status"), (error, "code"))
        for status in (getattr(holder, name, None) for holder, name in places):
            if isinstance(status, int) and 300 <= status < 600:
                return status, getattr(error, "headers", None) or getattr(response, "headers", None) or {}
        error = error.__cause__
    return None, {}
