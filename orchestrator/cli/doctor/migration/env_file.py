"""Reads the old orchestrator's variables from a file. No error quotes a line, since it may hold a key."""

import io
import re
from typing import BinaryIO

from dotenv.parser import parse_stream

from orchestrator.errors import SetupError

MAX_BYTES = 1024 * 1024
LIST_THEM = "kubectl set env deploy/agent-orchestrator --list --resolve"

_NAME = re.compile(r"[A-Za-z_][\w.-]*")
_UNRESOLVED = re.compile(r"^# (\w+) from (?:secret|configmap) \S+, key ", re.MULTILINE)


def read_variables(file: BinaryIO) -> dict[str, str | None]:
    """The variables that are set. One that kubectl lists without its value is None."""
    content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise SetupError(
            f"{file.name} is larger than {MAX_BYTES >> 20} MiB. Give the output of `{LIST_THEM}`."
        )
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
    found: dict[str, str] = {}
    last = ""
    for key, value, original, broken in parse_stream(io.StringIO(text)):
        if key and value is not None and _NAME.fullmatch(key):
            found[last := key.upper()] = value
        elif found.get(last, "").startswith(("{", "[")) and (key or broken):
            # kubectl puts no quotes around JSON that has several lines.
            found[last] += "\n" + original.string.strip()
        elif key or broken:
            blank = original.string[: -len(original.string.lstrip())].count("\n")
            place = f"{file.name}:{original.line + blank}"
            raise SetupError(f"{place}: This is not NAME=value. Give the output of `{LIST_THEM}`.")
    if not any(name.startswith("AGENT_") for name in found):
        raise SetupError(f"{file.name} has no AGENT_ setting. Give the output of `{LIST_THEM}`.")
    return dict.fromkeys(_UNRESOLVED.findall(text)) | {name: value for name, value in found.items() if value}
