"""A manifest's `secretEnv`, for what runs beside the service: files laid out like mounted Secrets."""

import re
from pathlib import Path

from orchestrator.catalog.entries import SecretEnvVar
from orchestrator.runners.contract import LaunchRefused

MAX_BYTES = 100_000
_NAME = re.compile(r"(?!\.\.|\.$)[\w.-]+", re.ASCII)


def read_secret(folder: Path, variable: SecretEnvVar) -> str:
    name, key = variable.secret_ref.name, variable.secret_ref.key
    needs = f'{variable.name} comes from the key "{key}" of the secret "{name}"'
    if not (_NAME.fullmatch(name) and _NAME.fullmatch(key)):
        raise LaunchRefused(f'{needs}, but those may hold only letters, digits, "-", "_" and ".".')
    try:
        with open(folder / name / key, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise LaunchRefused(
            f"{needs}: {error.strerror}. It belongs in the file {name}/{key} of AGENT_SECRETS_DIR."
        ) from None
    if len(data) > MAX_BYTES:
        raise LaunchRefused(f"{needs}, which is longer than {MAX_BYTES} bytes.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise LaunchRefused(f"{needs}, which is not text. Save it as UTF-8.")
    # An editor ends a file with a line break. Only a value of several lines, such as a PEM key, needs it.
    return text.strip() if len(text.strip().splitlines()) <= 1 else text
