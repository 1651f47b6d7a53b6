"""Server-sent events."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import TypeVar

from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from engines.loop.values import Json
from orchestrator.errors import TooMany

T = TypeVar("T")

MAX_STREAMS = 100
KEEP_ALIVE = b": keep-alive\n\n"
OR_EVENTS: dict[int | str, Json] = {200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}}
"""The `responses` of a route that answers with JSON or with a stream."""


def frame(data: object, event: str | None = None, event_id: int | None = None) -> bytes:
    head = (f"id: {event_id}\n" if event_id is not None else "") + (f"event: {event}\n" if event else "")
    # ASCII, because some clients also split lines at U+2028.
    return b"%bdata: %b\n\n" % (head.encode(), to_json(data, ensure_ascii=True, inf_nan_mode="null"))


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, frames: AsyncIterator[bytes], status_code: int = 200) -> None:
        super().__init__(frames, status_code, {"cache-control": "no-cache", "x-accel-buffering": "no"})


class OpenStreams:
    """Bounds the streams that have no end of their own, by holder: a subject, or a shared conversation."""

    def __init__(self) -> None:
        self._open: Counter[object] = Counter()

    def admit(self, holder: object, frames: AsyncGenerator[T]) -> AsyncGenerator[T]:
        """The frames, counted while they are read. Raises if the holder has too many streams."""
        if self._open[holder] >= MAX_STREAMS:
            message = f"{MAX_STREAMS} streams like this one are already open. Close one, and try again."
            raise TooMany(message, code="too_many_streams", headers={"retry-after": "5"})
        return self._counted(holder, frames)

    async def _counted(self, holder: object, frames: AsyncGenerator[T]) -> AsyncGenerator[T]:
        # Others may have begun since this one was admitted. It ends, and its next attempt is told why.
        if self._open[holder] >= MAX_STREAMS:
            return
        self._open[holder] += 1
        try:
            async with aclosing(frames):
                async for each in frames:
                    yield each
        finally:
            self._open[holder] -= 1
            if not self._open[holder]:
                del self._open[holder]
