"""Follows one kind of object for ever: list, watch from there, and list again whenever in doubt."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import aclosing, asynccontextmanager

from orchestrator.cluster.api import Api, ApiError, ApiResource, Object

log = logging.getLogger(__name__)

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 5.0
REFUSED_PAUSE = 30.0

OnChange = Callable[[str, Object | None], None]
"""Takes a name, and the object or None if it has gone."""


class Watch:
    def __init__(
        self, api: Api, resource: ApiResource, on_change: OnChange, *, seconds: int, selector: str = ""
    ) -> None:
        self.resource = resource
        self._api = api
        self._on_change = on_change
        self._seconds = seconds
        self._selector = selector
        self._seen: dict[str, str] = {}
        self._version: str | None = None

    async def start(self) -> None:
        """The first list. A service that cannot make it is set up wrongly."""
        try:
            await self.relist()
        except ApiError as error:
            raise self._api.explain(self.resource, error) from None

    async def relist(self) -> None:
        """Report what differs from last time, with no await in between, so that nobody sees half of it."""
        items, version = await self._api.list(self.resource, self._selector)
        found = {item["metadata"]["name"]: item for item in items}
        for name in self._seen.keys() - found.keys():
            self._report(name, None)
        for name, item in found.items():
            if self._seen.get(name) != item["metadata"]["resourceVersion"]:
                self._report(name, item)
        self._version = version

    async def run(self) -> None:
        pause, complaint = FIRST_PAUSE, ""
        while True:
            began = time.monotonic()
            try:
                if self._version is None:
                    await self.relist()
                await self._follow()
                complaint = ""
            except Exception as error:
                self._version = None
                status = error.status if isinstance(error, ApiError) else None
                # 410 is routine: the server has forgotten the version that we had reached.
                if status != 410 and str(error) != complaint:
                    complaint = str(error)
                    level = logging.DEBUG if status == 404 else logging.WARNING
                    log.log(level, "Watching %s: %s", self.resource.plural, error, exc_info=status is None)
                if status in (403, 404):
                    pause = REFUSED_PAUSE
            if time.monotonic() - began >= self._seconds:
                pause = FIRST_PAUSE
            else:
                await asyncio.sleep(pause * random.uniform(0.5, 1))
                pause = min(pause * 2, LONGEST_PAUSE)

    async def _follow(self) -> None:
        watch = self._api.watch(self.resource, self._selector, self._version or "", self._seconds)
        async with aclosing(watch) as events:
            async for change, item in events:
                if change != "BOOKMARK":
                    self._report(item["metadata"]["name"], None if change == "DELETED" else item)
                self._version = item["metadata"]["resourceVersion"]

    def _report(self, name: str, item: Object | None) -> None:
        if item is None:
            self._seen.pop(name, None)
        else:
            self._seen[name] = item["metadata"]["resourceVersion"]
        self._on_change(name, item)


@asynccontextmanager
async def in_background(*loops: Coroutine[None, None, None]) -> AsyncIterator[None]:
    # A TaskGroup would wrap the body's own errors in an ExceptionGroup.
    tasks = [asyncio.create_task(loop) for loop in loops]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
