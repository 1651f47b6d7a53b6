"""Tells which texts of an editor's settings may go into a manifest. A doubtful one may not."""

import re
from collections.abc import Sequence

_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|credential|cookie|authorization|signature|webhook|connection.?string"
    r"|(token|key|pwd|dsn)(?![a-z])|(?<![a-z])(auth|bearer|pass|pat|pin|pw|sig)(?![a-z])",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"(file|paths?|dirs?|directory|home|root)$", re.IGNORECASE)
_NAMES_A_SETTING = re.compile(
    r"(^|[_-])(accept|debug|encoding|env|format|host|lang|language|level|locale|mode|model|port|profile"
    r"|region|timeout|timezone|transport|type|tz|url|version)$|^python",
    re.IGNORECASE,
)
_CREDENTIAL = re.compile(
    r"://[^/\s]*:[^\s]*@"  # a password in a URL
    r"|https?://[^/\s]*@"
    r"|\b(bearer|basic)\s+\S"
    r"|\b(sk|pk|rk|gh[oprsu]|github_pat|glpat|xox[a-z]|sbp|hf|ntn|tvly)[-_][\w-]{8}"
    r"|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-",
    re.IGNORECASE,
)
_ASSIGNED = re.compile(r"""(?<![\w-])([\w-]+)\\?["']?\s*(?:=|:(?!//))\s*\S""")
_DIGEST = re.compile(r"@(sha256:)?[0-9a-f]{40,64}\b")


def holds_secret(text: str) -> bool:
    """Whether a text has the look of a credential, or gives a value to a name such as `api_key`."""
    runs = re.findall(r"[A-Za-z0-9]{16,}", _DIGEST.sub("", text))
    return (
        bool(_CREDENTIAL.search(text))
        or any(map(_looks_random, runs))
        or any(map(_names_secret, _ASSIGNED.findall(text)))
    )


def is_harmless(name: str, value: str) -> bool:
    """Whether a variable or header is known to be a plain setting. Most that people set are keys."""
    if value.lower() in ("", "0", "1", "true", "false"):
        return True
    is_path = _NAMES_A_PLACE.search(name) and value.startswith(("/", ".", "~"))
    return (
        bool(is_path or _NAMES_A_SETTING.search(name)) and not _names_secret(name) and not holds_secret(value)
    )


def secret_argument(command: Sequence[str]) -> int | None:
    """The position of the first word of a command that may be a secret."""
    for position, word in enumerate(command):
        flag = command[position - 1] if position else ""
        follows_flag = flag.startswith("-") and "=" not in flag and not word.startswith("--")
        # `-p` gives a password, unless it gives a port, or comes first and tells npx or uv what to run.
        is_launchers = command[0] in ("npx", "uv", "uvx") and position <= 3
        is_password = flag == "-p" and not is_launchers and not re.fullmatch(r"[\d.:]+", word)
        if holds_secret(word) or is_password or (follows_flag and _names_secret(flag)):
            return position
    return None


def _names_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NAMES_A_PLACE.search(name)


def _looks_random(run: str) -> bool:
    return len(re.findall(r"\d+", run)) > 1 or len(re.findall(r"[A-Z]", run)) > len(run) / 3 or len(run) >= 32
