"""What a user is told of a failure. Its cause, which names servers and settings, is for operators."""

import re

from engines.loop.values import (
    CONTENT_REFUSED,
    CONTEXT_TOO_LONG,
    MODEL_REJECTED,
    NOT_CONFIGURED,
    OUT_OF_QUOTA,
    Outcome,
)

_SEE_LOG = "An operator can find the cause in the service's log."
_FOR_USERS = {
    "model_unavailable": "The model is not available at the moment. Try again in a while.",
    "model_timeout": "The model took too long to answer. Try again.",
    "model_nonsense": "The model's reply could not be used. Try again.",
    OUT_OF_QUOTA: f"The model cannot be used at the moment. {_SEE_LOG}",
    NOT_CONFIGURED: f"The model is not set up. {_SEE_LOG}",
    MODEL_REJECTED: f"The model's server refused the request. {_SEE_LOG}",
    CONTENT_REFUSED: "The model declined to answer.",
    CONTEXT_TOO_LONG: "The conversation is too long for the model. Shorten it, or start a new one.",
}
_ADDRESS = re.compile(
    r"\b[a-z][a-z0-9+]{0,20}://[^\s'\"<>]+"
    r"|\b\d{1,3}(\.\d{1,3}){3}\b(:\d+)?"
    r"|(?<![\w.-])[a-z][\w.-]{0,253}:\d{2,5}\b"
    r"|(?<=host=')[^']{1,253}",
    re.IGNORECASE,
)


def split(code: str | None, detail: str, quote: str = "") -> tuple[Outcome, str]:
    """A failure as its user reads it, and the cause that was kept out of that, if any."""
    if (text := _FOR_USERS.get(code or "")) is None:
        return Outcome(detail, code), ""
    if quote:
        text = f"{text.removesuffix(_SEE_LOG).rstrip()} It said: {without_addresses(quote)}"
    return Outcome(text, code), Outcome(detail).text


def without_addresses(text: str) -> str:
    """Text without the URLs, IP addresses and `host:port`s that an error of a network library quotes."""
    return _ADDRESS.sub("[address]", text)
