"""Reads the file to import. An error says where it is broken and quotes nothing, since it may hold keys."""

import json
import re
from pathlib import Path
from typing import Any

import json5

from engines.loop.values import Json
from orchestrator.errors import OrchestratorError

MAX_BYTES = 64 * 1024 * 1024
MAX_COMMENTED_CHARS = 256 * 1024
"""The most JSON that is read with its comments, by a parser that is a thousand times slower."""
_OPENAPI_KEY = re.compile(r"""^["']?(openapi|swagger)["']? *:""", re.MULTILINE)


def read(file: Path) -> Json:
    """The file's top-level keys, with their values if it is JSON."""
    try:
        with open(file, "rb") as opened:
            content = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise OrchestratorError(
            f"Cannot read {file}: {error.strerror}. Name a file on this machine."
        ) from None
    if len(content) > MAX_BYTES:
        raise OrchestratorError(f"{file} is larger than {MAX_BYTES >> 20} MiB. Remove what you do not need.")
    try:
        text = content.decode(json.detect_encoding(content))
        if file.suffix.lower() == ".json" or text.lstrip().startswith(("{", "//", "/*")):
            document = _json(file, text)
        else:
            # Of the three formats only OpenAPI may be YAML, and its runner is the one to read that.
            document = dict.fromkeys(_OPENAPI_KEY.findall(text))
    except UnicodeDecodeError as error:
        raise OrchestratorError(
            f"{file} is not UTF-8 text at byte {error.start}. Save it as UTF-8."
        ) from None
    except RecursionError:
        raise OrchestratorError(f"{file} is nested too deeply to be read. Flatten it.") from None
    return document if isinstance(document, dict) else {}


def _json(file: Path, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        position = getattr(error, "pos", 0)
    if len(text) <= MAX_COMMENTED_CHARS:
        # Editors allow comments and trailing commas.
        document, failure, position = json5.parse(text)
        if not failure:
            return document
    if not text.strip():
        raise OrchestratorError(f"{file} is empty.")
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    raise OrchestratorError(f"{file}:{line}: Not valid JSON at column {column}. Mend it.")
