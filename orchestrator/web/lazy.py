"""Loads a protocol's SDK at its first request. Each costs up to a second, and most services use few."""

import asyncio
import importlib
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from orchestrator.errors import RequestError
from orchestrator.wording import missing_extra

T = TypeVar("T")


class Lazy(Generic[T]):
    """The value that `build` makes of a module. `extra` names the extra that has the module's imports."""

    def __init__(self, module: str, build: Callable[[Any], T], extra: str | None = None) -> None:
        self._module = module
        self._build = build
        self._extra = extra
        self._built: T | None = None

    async def get(self) -> T:
        if self._built is None:
            try:
                module = await asyncio.to_thread(importlib.import_module, self._module)
            except ModuleNotFoundError:
                if self._extra is None:
                    raise
                raise RequestError(missing_extra(self._extra), code="not_installed", status=501) from None
            if self._built is None:
                self._built = self._build(module)
        return self._built
