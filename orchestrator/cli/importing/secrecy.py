"""Tells which texts of an editor's settings may go into a manifest. A doubtful one may not."""

import re
from collections.abc import Sequence

_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|credential|cookie|authorization|signature|webhook|connection.?string"
    r"|(token|keys?|pwd|dsn)(?-i:(?![a-z]|(?<=[A-Z])[A-Z]))"  # tokenValue, but not KEYCLOAK
    r"|(?<![a-z])(auth|bearer|pass|pat|pin|pw|sig)(?![a-z])",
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
    r"|(^|[\s=])(?!npm:|github:)[\w.-]+:[^/\s]+@"  # or in a DSN, which has no scheme
    r"|https?://[^/\s]*@"
    r"|[?&]code="
    r"|\b(?-i:eyJ)[\w-]{8}"  # JSON in base64, as in a JWT
    r"|\b(bearer|basic)\s+\S"
    r"|\b(sk|pk|rk|gh[oprsu]|github_pat|glpat|xox[a-z]|sbp|hf|ntn|tvly)[-_][\w-]{8}"
    r"|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-",
    re.IGNORECASE,
)
_ASSIGNED = re.compile(r"""(?<![\w-])([\w-]+)\\?["']?\s*(?:=|:(?!//))\s*\S""")
_VARIABLE = re.compile(r"(?:--env=)?([A-Z][A-Z\d_]*)=(.*)", re.DOTALL)
_DIGEST = re.compile(r"@(sha256:)?[0-9a-f]{40,64}\b")


def holds_secret(text: str) -> bool:
    """Whether a text has the look of a credential, or gives a value to a name such as `api_key`."""
    text = _DIGEST.sub("", text)
    runs = re.findall(r"[A-Za-z0-9]{16,}", text)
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
    # A login or a query in an address may be a key, whatever it looks like.
    is_setting = _NAMES_A_SETTING.search(name) and not re.search("[@?]", value)
    return bool(is_path or is_setting) and not _names_secret(name) and not holds_secret(value)


def secret_argument(command: Sequence[str]) -> int | None:
    """The position of the first word of a command that may be a secret."""
    for position, word in enumerate(command):
        flag = command[position - 1] if position else ""
        # `-p` gives a password, unless it gives a port, or comes first and tells npx or uv what to run.
        is_launchers = command[0] in ("npx", "uv", "uvx") and position <= 3
        is_password = flag == "-p" and not is_launchers and not re.fullmatch(r"[\d.:]+", word)
        # One word may be a whole line, as after `sh -c`.
        in_line = len(line := word.split()) > 1 and secret_argument(line) is not None
        if is_password or in_line or holds_secret(word) or _is_given_secret(flag, word):
            return position
    return None


def _is_given_secret(flag: str, word: str) -> bool:
    """Whether a word is the value of an option, a header or a variable that may be a secret."""
    if (variable := _VARIABLE.fullmatch(word)) and not is_harmless(*variable.groups()):
        return True
    if word.startswith("--"):
        flag, _, word = word.partition("=")
    name, colon, value = word.strip("\"'").partition(":")
    if colon and flag in ("-H", "--header", "--headers"):
        return not is_harmless(name, value.strip())
    if colon and flag in ("-u", "--user"):
        return not value.startswith("//") and not value.isdigit()  # Not a URL, or Docker's uid:gid.
    return bool(word) and flag.startswith("-") and "=" not in flag and _names_secret(flag)


def _names_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NAMES_A_PLACE.search(name)


def _looks_random(run: str) -> bool:
    return len(re.findall(r"\d+", run)) > 1 or len(re.findall(r"[A-Z]", run)) > len(run) / 3 or len(run) >= 32
