"""The one place where whatever went wrong in a model call becomes a `ModelError`."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from engines.loop.values import CONTENT_REFUSED, CONTEXT_TOO_LONG, ModelError

MAX_DETAIL_CHARS = 500

_TOO_LONG = re.compile(
    r"context[ _-]?(length|window|size|limit|overflow)|(prompt|input) is too long|too many (input )?tokens"
    r"|exceeds the maximum number of tokens|maximum (model|prompt) length",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content[ _](filter|policy|management)", re.IGNORECASE)
_CREDENTIAL = re.compile(r"(?<=://)[^/\s@]+(?=@)|\bsk-[\w*.-]{6,}|(?<=Bearer )[\w*.~+/=-]{8,}")
# SDKs share no base class for these, but they do agree on the words.
_NETWORK = re.compile("Connect|Timeout|Transport|Network|Unavailable|RateLimit|OSError")


class Nonsense(Exception):
    """What came back is not a reply. The text completes "The model's reply …"."""


class Refused(Exception):
    """The model, or a filter before it, declined to answer."""


class ServerSaidNo(Exception):
    def __init__(
        self, status_code: int, message: str, code: str = "", headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status_code = status_code
        self.code = code
        self.headers = headers


@dataclass(frozen=True, slots=True, repr=False)
class Failures:
    secrets: list[str]
    source: str
    """What to call the other side in a message."""
    own_client: bool = True

    def translate(self, error: Exception) -> ModelError:
        said = redact(str(error), self.secrets) or type(error).__name__
        kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
        if isinstance(error, Nonsense):
            return nonsense(said)
        if "IncompleteStreamError" in kinds:
            return nonsense("was cut off before its end")
        if isinstance(error, Refused) or "ModelRefusalError" in kinds:
            return ModelError(CONTENT_REFUSED, f"The model declined to answer: {said}", retryable=False)

        response = getattr(error, "response", None)
        status = _status(error, response)
        clues = f"{kinds} {getattr(error, 'code', '')} {said}"
        # A rate limit also speaks of too many tokens, and passes.
        if status != 429 and _TOO_LONG.search(clues):
            detail = f"The conversation is too long for the model; lower AGENT_CONTEXT_CHARS. It said: {said}"
            return ModelError(CONTEXT_TOO_LONG, detail, retryable=False)
        if status != 429 and _FILTERED.search(clues):
            return ModelError(CONTENT_REFUSED, f"The model declined to answer: {said}", retryable=False)
        if status is None:
            if _NETWORK.search(kinds):
                return ModelError("model_unavailable", f"Cannot reach {self.source}: {said}", retryable=True)
            # A bad option or a missing feature fails in the same way each time.
            misused = isinstance(error, TypeError | NotImplementedError)
            lasting = not getattr(error, "is_retryable", not misused)
            code = "model_rejected" if lasting else "model_unavailable"
            return ModelError(code, f"The call to {self.source} failed: {said}", retryable=not lasting)

        detail = f"Status {status} from {self.source}: {said}"
        if status in (408, 409, 429) or status >= 500:
            headers = getattr(error, "headers", None) or getattr(response, "headers", None) or {}
            wait = retry_after(headers.get("retry-after", ""))
            return ModelError("model_unavailable", detail, retryable=True, retry_after=wait)
        if advice := self._settings_to_check(status):
            detail = f"{detail.rstrip('.')}. Check {advice}."
        return ModelError("model_rejected", detail, retryable=False)

    def _settings_to_check(self, status: int) -> str | None:
        if status in (401, 403):
            return "OPENAI_API_KEY" if self.own_client else "the key that AGENT_MODEL_FACTORY uses"
        if status in (404, 405) or status < 400:
            if self.own_client:
                return "AGENT_MODEL and OPENAI_BASE_URL, which usually ends in /v1"
            return "the model's name and address in AGENT_MODEL_FACTORY"
        return None


def nonsense(fault: str) -> ModelError:
    return ModelError("model_nonsense", f"The model's reply {fault}.", retryable=True)


def redact(text: str, secrets: Iterable[str]) -> str:
    """One short line with no credential in it. Servers echo the key that they refuse, whole or in part."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        # A placeholder key such as "x" must not blot out that letter in every word.
        pattern = re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "***", text)
    line = " ".join(_CREDENTIAL.sub("***", text).split())
    return line if len(line) <= MAX_DETAIL_CHARS else f"{line[:MAX_DETAIL_CHARS]}…"


def retry_after(header: str) -> float | None:
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None


def _status(error: Exception, response: Any) -> int | None:
    places = ((error, "status_code"), (response, "status_code"), (error, "status"), (error, "code"))
    values = (getattr(holder, name, None) for holder, name in places)
    return next((value for value in values if isinstance(value, int) and 300 <= value < 600), None)
