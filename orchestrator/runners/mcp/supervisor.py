"""Keeps one server's connection, and its list of tools, through outages."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from engines import background
from orchestrator.runners.mcp import McpServer
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.errors import (
    Hiccup,
    ListTimeout,
    McpError,
    RateLimited,
    Unauthorized,
    Unreachable,
)
from orchestrator.runners.mcp.listing import WANTS_OAUTH, Listed

if TYPE_CHECKING:
    from orchestrator.runners.mcp.connection import Connection

log = logging.getLogger(__name__)

KEPT_REFRESHES = 3
"""The refresh periods for which the last list outlives failures that may pass. A rate limit never ends it."""
MAX_RETRY_AFTER = 3600
MAX_ABANDONED_CALLS = 100
_SHORTEST_PAUSE = 0.25


class Supervisor:
    def __init__(
        self, server: McpServer, connector: Connector, refresh: float, on_change: Callable[[], None]
    ) -> None:
        self.listed: Listed | None = None
        """The server's tools, or None while it is down. The list is replaced only when it differs."""
        self.error = ""
        """Why the server is down."""
        self.connection: Connection | None = None
        self.attempted = asyncio.Event()
        self._server = server
        self._connector = connector
        self._refresh = refresh
        self._on_change = on_change
        self._stale = asyncio.Event()
        self._failing_since: float | None = None
        self._not_before = 0.0
        name = f"mcp_server {server.name}"
        self._task = connector.tasks.start(
            name, background.repeat(name, self._stay_up, longest_retry=refresh)
        )

    def serves(self, server: McpServer) -> bool:
        """Whether this connection suits the manifest. An edit to roles or approvals needs no new one."""
        ours = self._server
        same_start = (ours.what_runs, ours.folder) == (server.what_runs, server.folder)
        return same_start and ours.listing_credentials == server.listing_credentials

    def stop(self) -> None:
        self._task.cancel()
        self.attempted.set()

    async def _stay_up(self) -> None:
        await asyncio.sleep(self._not_before - time.monotonic())
        try:
            await self._follow()
        except Exception as error:
            if await self._connector.wants_oauth(self._server, error):
                self._up(WANTS_OAUTH)
                return await asyncio.sleep(self._refresh)
            report = self._failed(error)
            if not isinstance(error, McpError):
                raise
            raise background.Outage(report) from None

    async def _follow(self) -> None:
        auth = self._connector.variables.for_listing(self._server)
        asks_blindly = bool(self.connection and self.connection.listeners.asks_blindly)
        async with self._connector.connect(self._server, auth, self._stale.set) as self.connection:
            listeners = self.connection.listeners
            listeners.asks_blindly = asks_blindly
            # Before 2026, the request of a call that was given up stays open as long as its session.
            most_abandoned = MAX_ABANDONED_CALLS if self._server.url else math.inf
            while listeners.abandoned < most_abandoned and not listeners.may_mistake:
                self._stale.clear()
                try:
                    self._up(await self.connection.list_tools())
                except ListTimeout:
                    if not self.connection.may_be_busy:
                        raise
                except RateLimited as error:  # A new session would take more requests.
                    is_news, report = self._failing_since is None, self._failed(error)
                    if is_news:
                        log.warning("%s", report)
                    await asyncio.sleep(max(self._not_before - time.monotonic(), _SHORTEST_PAUSE))
                    continue
                await asyncio.sleep(_SHORTEST_PAUSE)
                await background.sleep(self._refresh, self._stale)

    def _up(self, listed: Listed) -> None:
        self._failing_since = None
        if listed != self.listed:
            news = "wants each user to link an account" if listed.wants_oauth else ""
            log.info("The MCP server %s %s.", self._server.name, news or f"lists {len(listed.tools)} tools")
            self.listed, self.error = listed, ""
            self._on_change()
        self.attempted.set()

    def _failed(self, error: Exception) -> str:
        """Hide the tools, unless the failure may pass. Give the line to log."""
        now, is_limited = time.monotonic(), isinstance(error, RateLimited)
        if self._failing_since is None or is_limited:
            self._failing_since = now
        asked = error.retry_after if isinstance(error, McpError) else None
        pause = self._refresh if asked is None and is_limited else asked or 0
        self._not_before = now + min(pause, MAX_RETRY_AFTER)
        cause = str(error) if isinstance(error, McpError) else type(error).__name__
        cause = self._connector.variables.mask(cause)[:300]
        is_down = isinstance(error, Unreachable) and not isinstance(error, Hiccup)
        if (
            self.listed
            and (self.listed.tools or self.listed.wants_oauth)
            and not is_down
            and now - self._failing_since < KEPT_REFRESHES * self._refresh
        ):
            return f"The MCP server {self._server.name} gave no list, so its last list stays: {cause!r}."
        if isinstance(error, Unauthorized) and self._server.identity_providers:
            cause += "; to list its tools it needs listingCredentials that it accepts"
        self.listed, self.error = None, cause
        self._on_change()
        self.attempted.set()
        return f"The MCP server {self._server.name} is down, and its tools are hidden: {cause!r}."
