"""A user is told why a model call failed, but not where the service's servers are."""

import re

from engines.loop.values import (
    CONTENT_REFUSED,
    CONTEXT_TOO_LONG,
    MODEL_REJECTED,
    NOT_CONFIGURED,
    OUT_OF_QUOTA,
    Outcome,
)

_ABOUT_A_SERVER = {
    *("model_unavailable", "model_timeout", "model_nonsense"),
    *(CONTENT_REFUSED, CONTEXT_TOO_LONG, MODEL_REJECTED, NOT_CONFIGURED, OUT_OF_QUOTA),
}
_URL = r"\b[a-z][a-z0-9+]{0,20}://[^\s'\"<>]*[^\s'\"<>.,:;)]"
_ADDRESS = re.compile(
    rf"{_URL}"
    r"|\b\d{1,3}(\.\d{1,3}){3}\b(:\d+)?"
    r"|(?<=\(')[\da-f]{0,4}(:[\da-f]{0,4}){2,7}(?=', \d)"
    r"|(?<![\w.-])[a-z][\w.-]{0,253}:\d{2,5}\b"
    r"|(?<=host=')[^']{1,253}",
    re.IGNORECASE,
)
_SERVER = re.compile(rf"(?<=the model server) at ({_URL})")
_DOTTED_HOST = re.compile(r"://([\w-]+(?:\.[\w-]+)+)")


def split(code: str | None, detail: str) -> tuple[Outcome, str]:
    """A failure as its user reads it, and its whole text for operators, if that says more."""
    whole = Outcome(detail, code)
    if code not in _ABOUT_A_SERVER:
        return whole, ""
    text = without_addresses(_SERVER.sub("", detail))
    # A certificate's error, or a proxy's, names the host alone.
    if (server := _SERVER.search(detail)) and (host := _DOTTED_HOST.search(server[1])):
        text = text.replace(host[1], "[address]")
    return Outcome(text, code), "" if text == detail else whole.text


def without_addresses(text: str) -> str:
    """Text without the URLs, IP addresses and `host:port`s that an error of a network library quotes."""
    return _ADDRESS.sub("[address]", text)
