"""The two log formats. Each line names the turn that it was written in, whoever wrote it."""

import json
import logging
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

from orchestrator.settings.observability import LogSettings

OURS = ("orchestrator", "engines", "bridge")

context_fields: ContextVar[Mapping[str, object]] = ContextVar("log_fields", default=MappingProxyType({}))
"""Fields for every line of this task. One line adds its own with `extra={"fields": {...}}`."""


def _fields(record: logging.LogRecord) -> dict[str, object]:
    return {**context_fields.get(), **getattr(record, "fields", {})}


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = " ".join(f"{name}={value}" for name, value in _fields(record).items())
        # On the first line, so that a search for a turn's id finds the message and not its end.
        first, newline, rest = super().formatMessage(record).partition("\n")
        return f"{first} [{fields}]{newline}{rest}" if fields else first + newline + rest


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = record.exc_text or self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def set_up_logging() -> None:
    settings = LogSettings.load()
    level = logging.getLevelNamesMapping()[settings.agent_log_level.upper()]
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if settings.agent_log_format == "json" else TextFormatter())
    # Below `warning`, libraries log URLs, headers and bodies.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING))
    logging.captureWarnings(True)
    for package in OURS:
        logging.getLogger(package).setLevel(level)
