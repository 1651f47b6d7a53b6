"""Masks this process's own output, since a `python` tool shares our standard streams and loggers."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, TextIO, cast

_masks: deque[Callable[[str], str]] = deque(maxlen=128)
"""One for each service of this process: `serve` has one, and `eval` one for each attempt at once."""


class _Masked:
    def __init__(self, stream: TextIO, mask: Callable[[str], str]) -> None:
        self._stream = stream
        self._mask = mask

    def write(self, text: str) -> int:
        self._stream.write(self._mask(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _MaskedFormat(logging.Formatter):
    """A formatter that masks first, since formatting can split a credential at a line break."""

    def __init__(self, inner: logging.Formatter, mask: Callable[[str], str]) -> None:
        super().__init__()
        self._inner = inner
        self._mask = mask

    def format(self, record: logging.LogRecord) -> str:
        record.msg, record.args = self._mask(record.getMessage()), None
        if record.exc_info:
            record.exc_text = self._mask(self.formatException(record.exc_info))
        return self._inner.format(record)


def mask_own_output(mask: Callable[[str], str]) -> None:
    """Mask from now on. Each stream is wrapped only once, since a test suite builds many services."""
    _masks.append(mask)
    # A module that was imported with the catalog may have given a logger a handler of its own.
    loggers = [logging.getLogger(), *logging.getLogger().manager.loggerDict.copy().values()]
    handlers = {handler for logger in loggers for handler in getattr(logger, "handlers", ())}
    for handler in handlers:
        if not isinstance(handler.formatter, _MaskedFormat):
            handler.setFormatter(_MaskedFormat(handler.formatter or logging.Formatter(), _mask))
    for name in ("stdout", "stderr"):
        if isinstance(plain := getattr(sys, name), _Masked):
            continue
        masked = cast(TextIO, _Masked(plain, _mask))
        setattr(sys, name, masked)
        for handler in handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream is plain:
                handler.setStream(masked)


def _mask(text: str) -> str:
    for mask in _masks.copy():
        text = mask(text)
    return text
