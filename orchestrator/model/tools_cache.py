"""Caches what is computed from a set of tools, because the same set is offered on call after call."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from engines.loop.context import size_of_tool
from engines.loop.values import ToolSpec

T = TypeVar("T")
MAX_ENTRIES = 128
MAX_CHARS = 4_000_000
"""The size of all the tools that are kept. Clients choose their own, and could otherwise fill the memory."""


class ToolsCache(Generic[T]):
    def __init__(
        self,
        build: Callable[[tuple[ToolSpec, ...], Any], T],
        in_thread: Callable[..., Awaitable[Any]] = asyncio.to_thread,
    ) -> None:
        self._build = build
        self._in_thread = in_thread
        self._known: dict[tuple[str, ...], tuple[tuple[ToolSpec, ...], T, int]] = {}

    async def get(self, tools: tuple[ToolSpec, ...], variant: Any) -> T:
        key = (repr(variant), *[tool.name for tool in tools])
        known = self._known.pop(key, None)
        # Schemas cannot be hashed, but comparing them is free while they are the same objects.
        if known is None or known[0] != tools:
            # In a thread, since a client can send many large schemas.
            known = await self._in_thread(self._entry, tools, variant)
            room = MAX_CHARS - known[2] - sum(size for *_, size in self._known.values())
            while self._known and (room < 0 or len(self._known) >= MAX_ENTRIES):
                room += self._known.pop(next(iter(self._known)))[2]
        self._known[key] = known
        return known[1]

    def _entry(self, tools: tuple[ToolSpec, ...], variant: Any) -> tuple[tuple[ToolSpec, ...], T, int]:
        return tools, self._build(tools, variant), sum(map(size_of_tool, tools)) + len(repr(variant))
