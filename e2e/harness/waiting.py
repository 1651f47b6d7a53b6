"""Polling, in place of sleeping."""

import secrets
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def eventually(
    check: Callable[[], T], what: str = "the condition", timeout: float = 60, pause: float = 0.01
) -> T:
    """The first true value that `check` returns. `pause` is the first, and they grow."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < deadline, f"Waited {timeout:g} s for {what}; last saw {value!r}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def unique(prefix: str = "x") -> str:
    """A session id, label or name that no other test uses."""
    return f"{prefix}-{secrets.token_hex(5)}"
