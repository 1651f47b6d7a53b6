"""Follows one kind of object for ever: list, watch from there, and list again whenever in doubt."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing

from engines import background
from orchestrator.cluster.api import Api, ApiError, ApiResource, Object

PAUSE_SECONDS = 0.25
"""The pause between two watches, in case a proxy ends each at once."""
NO_CRD_SECONDS = 30

OnChange = Callable[[str, Object | None], None]
"""A callback that takes a name, and the object or None if it has gone."""


class Watch:
    _refused_pause = 0
    _was_gone = False
    is_current = False
    """Whether it has listed everything, and no watch has failed since."""
    attempted_at = 0.0
    """When it last began a watch, or tried to, by the monotonic clock."""

    def __init__(
        self, api: Api, resource: ApiResource, on_change: OnChange, *, seconds: int, selector: str = ""
    ) -> None:
        self.resource = resource
        self.name = f"watch {resource.plural} {selector}".strip()
        self._api = api
        self._on_change = on_change
        self._seconds = seconds
        self._selector = selector
        self._seen: dict[str, str] = {}
        self._version: str | None = None

    async def start(self) -> None:
        """Make the first list. A failure here is a `SetupError`."""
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
        self._version, self.is_current, self.attempted_at = version, True, time.monotonic()

    async def run(self) -> None:
        await background.repeat(self.name, self._follow, PAUSE_SECONDS, longest_retry=5)

    async def _follow(self) -> float | None:
        self.attempted_at = time.monotonic()
        try:
            if self._version is None:
                await self.relist()
            watch = self._api.watch(self.resource, self._selector, self._version or "", self._seconds)
            async with aclosing(watch) as events:
                async for change, item in events:
                    if change != "BOOKMARK":
                        self._report(item["metadata"]["name"], None if change == "DELETED" else item)
                    self._version = item["metadata"]["resourceVersion"]
        except Exception as error:
            self._version, self.is_current = None, False
            if not isinstance(error, ApiError):
                raise
            if error.status == 404:  # An optional CRD is not installed.
                return NO_CRD_SECONDS
            if error.status == 403:  # Only an operator can mend that, so it is seldom worth asking again.
                await asyncio.sleep(self._refused_pause)
                self._refused_pause = NO_CRD_SECONDS
            # A 410 is routine: the server has forgotten our version. Two in a row call for a back-off.
            if error.status != 410 or self._was_gone:
                raise background.Outage(f"Watching {self.resource.plural}: {error}") from None
            self._was_gone = self.is_current = True
        else:
            self._was_gone, self._refused_pause = False, 0
        return None

    def _report(self, name: str, item: Object | None) -> None:
        if item is None:
            self._seen.pop(name, None)
        else:
            self._seen[name] = item["metadata"]["resourceVersion"]
        self._on_change(name, item)
