"""The credentials in the settings. Servers and libraries quote them in errors, whole or in part."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import parse_qsl, unquote

_SECRET = re.compile(
    r"(KEYS?|TOKEN|SECRET|PASSWORD|KEY_DATA)$|^(TEMPORAL_GRPC_META|AWS_BEARER_TOKEN|MODEL)_", re.IGNORECASE
)
_ADDRESS = re.compile(r"_(URL|URI|ADDRESS|PROXY)$", re.IGNORECASE)
_NOT_SECRET = ("AGENT_PAGES_TOKEN", "_SECRET_REF_KEY")


def credentials_in(given: Mapping[str, str]) -> list[str]:
    found: list[str] = []
    for name, value in given.items():
        if _SECRET.search(name) and not name.endswith(_NOT_SECRET):
            found += [value.strip(), *value.split(",")]
        elif _ADDRESS.search(name):
            found += [piece for url in re.split(r",(?=\s*\w+://)", value) for piece in _inside(url)]
    return found


def _inside(url: str) -> Iterator[str]:
    """The secrets in a URL. It is split by hand, since a library often quotes one that no parser takes."""
    login = url.split("://", 1)[-1].rpartition("@")[0]
    # With no password, the user is a token.
    secret = login.split(":", 1)[-1]
    yield from (secret, unquote(secret), *(piece for piece in re.split("[:@/?#]", secret) if len(piece) > 3))
    yield from (value for name, value in parse_qsl(url.partition("?")[2]) if _SECRET.search(name))
