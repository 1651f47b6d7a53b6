"""Server-sent events."""

from collections.abc import AsyncIterator

from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from engines.loop.values import Json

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
