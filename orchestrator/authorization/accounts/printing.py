"""A `python` tool shares our standard streams and our loggers, so what it prints would be in our log."""

import logging
import sys
from collections.abc import Callable, Iterable
from typing import Any, TextIO, cast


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


def mask_own_output(mask: Callable[[str], str]) -> None:
    for name in ("stdout", "stderr"):
        plain = getattr(sys, name)
        masked = cast(TextIO, _Masked(plain, mask))
        setattr(sys, name, masked)
        for handler in logging.getLogger().handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream is plain:
                handler.setStream(masked)
