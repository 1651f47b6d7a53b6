"""Caches what is computed from a set of tools, because the same set is offered on call after call."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from engines.loop.values import ToolSpec

T = TypeVar("T")
MAX_ENTRIES = 128


class ToolsCache(Generic[T]):
    def __init__(
        self,
        build: Callable[[tuple[ToolSpec, ...], Any], T],
        in_thread: Callable[..., Awaitable[Any]] = asyncio.to_thread,
    ) -> None:
        self._build = build
        self._in_thread = in_thread
        self._known: dict[tuple[str, ...], tuple[tuple[ToolSpec, ...], T]] = {}

    async def get(self, tools: tuple[ToolSpec, ...], variant: Any) -> T:
        key = (repr(variant), *[tool.name for tool in tools])
        known = self._known.pop(key, None)
        # Schemas cannot be hashed, but comparing them is free while they are the same objects.
        if known is None or known[0] != tools:
            # In a thread, since a client can send many large schemas.
            known = (tools, await self._in_thread(self._build, tools, variant))
        self._known[key] = known
        if len(self._known) > MAX_ENTRIES:
            del self._known[next(iter(self._known))]
        return known[1]
