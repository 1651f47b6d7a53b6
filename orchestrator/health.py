"""A health check says whether something that the service depends on answers."""

from collections.abc import Awaitable, Callable

Check = Callable[[], Awaitable[bool]]
CHECK_SECONDS = 2
