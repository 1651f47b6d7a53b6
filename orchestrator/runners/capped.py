"""Bounds what an SDK reads of an HTTP answer."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import httpx2


def cap(response: httpx2.Response, max_bytes: int, error: Callable[[str], Exception]) -> None:
    """Have reading the answer raise `error` once it is past `max_bytes`."""
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Capped(response.stream, max_bytes, error)


@dataclass
class _Capped(httpx2.AsyncByteStream):
    _stream: httpx2.AsyncByteStream
    _max_bytes: int
    _error: Callable[[str], Exception]

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > self._max_bytes:
                raise self._error(f"its answer is larger than {self._max_bytes} bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
