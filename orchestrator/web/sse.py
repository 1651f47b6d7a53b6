"""Server-sent events."""

from collections.abc import AsyncIterator

from fastapi.responses import StreamingResponse
from pydantic_core import to_json


def frame(data: object, event: str | None = None, event_id: int | None = None) -> bytes:
    head = (f"id: {event_id}\n" if event_id is not None else "") + (f"event: {event}\n" if event else "")
    # ASCII, because some clients also split lines at U+2028.
    return b"%bdata: %b\n\n" % (head.encode(), to_json(data, ensure_ascii=True, inf_nan_mode="null"))


def event_stream(frames: AsyncIterator[bytes], headers: dict[str, str] | None = None) -> StreamingResponse:
    unbuffered = {"cache-control": "no-cache", "x-accel-buffering": "no"}
    return StreamingResponse(frames, media_type="text/event-stream", headers=unbuffered | (headers or {}))
