"""Lets turns go on at nearly full speed while another thread builds a catalog."""

import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_SLICE_SECONDS = 0.0003


def yielding_gil(items: Iterable[T]) -> Iterator[T]:
    """Give up the GIL between items. Otherwise the event loop waits 5 ms for it after every system call."""
    if threading.current_thread() is threading.main_thread():
        yield from items
        return
    since = time.perf_counter()
    for item in items:
        yield item
        if time.perf_counter() - since > _SLICE_SECONDS:
            time.sleep(_SLICE_SECONDS / 3)
            since = time.perf_counter()
