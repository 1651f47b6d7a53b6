"""Watches what a provider's SDK reads. By itself, an SDK would hold an answer of any size."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from typing import Any

from orchestrator.model.failures import MalformedResponseError

LINE_BYTES_PER_CHAR = 12
"""JSON spends up to this many bytes on a character."""
STREAM_BYTES_PER_CHAR = 100
"""A stream wraps each token in an event of its own."""
_SPARE_BYTES = 1024 * 1024

current: ContextVar["Lines"] = ContextVar("lines")


class Lines:
    """Splits one answer into lines, and fails if a line or the whole is too large for the reply's limit."""

    def __init__(self, max_reply_chars: int) -> None:
        self.max_line = LINE_BYTES_PER_CHAR * max_reply_chars + _SPARE_BYTES
        self.unfinished = bytearray()
        self.last_event = bytearray()
        """The latest line that holds a JSON object."""
        self._max_size = STREAM_BYTES_PER_CHAR * max_reply_chars + _SPARE_BYTES
        self._size = 0

    def feed(self, data: bytes) -> list[bytearray]:
        """The lines that these bytes complete."""
        self._size += len(data)
        self.unfinished += data
        lines: list[bytearray] = []
        if b"\n" in data:
            *lines, self.unfinished = self.unfinished.split(b"\n")
        if len(self.unfinished) > self.max_line:
            raise MalformedResponseError(f"has a line of more than {self.max_line} bytes")
        if self._size > self._max_size:
            raise MalformedResponseError(f"went on past {self._max_size} bytes (AGENT_MODEL_MAX_REPLY_CHARS)")
        return lines


@contextmanager
def watching(max_reply_chars: int) -> Iterator[None]:
    token = current.set(Lines(max_reply_chars))
    try:
        yield
    finally:
        current.reset(token)


def watch(chat: object) -> None:
    """Have the chat model's client report to `current`, if it is OpenAI's or Anthropic's."""
    sdk = getattr(chat, "root_async_client", None) or getattr(chat, "_async_client", None)
    hooks = getattr(getattr(sdk, "_client", None), "event_hooks", None)
    if hooks is not None and _on_response not in hooks["response"]:
        hooks["response"].append(_on_response)


async def _on_response(response: Any) -> None:
    if (lines := current.get(None)) is None:
        return
    read = response.aiter_bytes

    # This, and not the raw stream, since that may be compressed.
    async def aiter_bytes(*arguments: Any, **keywords: Any) -> AsyncIterator[bytes]:
        async with aclosing(read(*arguments, **keywords)) as pieces:
            async for data in pieces:
                events = (
                    line for line in reversed(lines.feed(data)) if line.startswith((b"data: {", b"data:{"))
                )
                lines.last_event = next(events, lines.last_event)
                yield data

    response.aiter_bytes = aiter_bytes
