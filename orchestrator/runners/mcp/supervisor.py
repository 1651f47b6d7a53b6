"""Keeps one server's connection, and its list of tools, through outages."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from engines.loop.values import Json
from orchestrator.runners.mcp import McpServer
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.errors import ListTimeout, McpError, Unauthorized

if TYPE_CHECKING:
    from orchestrator.runners.mcp.connection import Connection

log = logging.getLogger(__name__)

_SHORTEST_PAUSE = 0.25


class Supervisor:
    def __init__(
        self, server: McpServer, connector: Connector, refresh: float, on_change: Callable[[], None]
    ) -> None:
        self.listed: list[Json] | None = None
        """None while the server is down. Replaced only when it differs."""
        self.error = ""
        """Why it is down."""
        self.connection: Connection | None = None
        self.attempted = asyncio.Event()
        self._server = server
        self._connector = connector
        self._refresh = refresh
        self._on_change = on_change
        self._stale = asyncio.Event()
        self._task = asyncio.create_task(self._keep())

    def serves(self, server: McpServer) -> bool:
        """An edit to roles or approvals needs no new connection."""
        ours = self._server
        same_start = (ours.what_runs, ours.folder) == (server.what_runs, server.folder)
        return same_start and ours.listing_credentials == server.listing_credentials

    def stop(self) -> None:
        self._task.cancel()
        self.attempted.set()

    async def _keep(self) -> None:
        pause = _SHORTEST_PAUSE
        while True:
            began = time.monotonic()
            try:
                await self._follow()
            except McpError as fault:
                self._down(fault)
            except Exception as error:
                log.exception("Watching the MCP server %s failed.", self._server.name)
                self._down(McpError(type(error).__name__))
            pause = _SHORTEST_PAUSE if time.monotonic() - began > self._refresh else pause * 2
            pause = min(pause, self._refresh)
            await asyncio.sleep(pause)

    async def _follow(self) -> None:
        auth = self._connector.variables.for_listing(self._server)
        async with self._connector.connect(self._server, auth, self._stale.set) as self.connection:
            while True:
                self._stale.clear()
                try:
                    self._up(await self.connection.list_tools())
                except ListTimeout:
                    # Many servers answer nothing while a tool runs.
                    if not self.connection.calls:
                        raise
                await asyncio.sleep(_SHORTEST_PAUSE)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stale.wait(), self._refresh)

    def _up(self, listed: list[Json]) -> None:
        if listed != self.listed:
            log.info("The MCP server %s lists %d tools.", self._server.name, len(listed))
            self.listed, self.error = listed, ""
            self._on_change()
        self.attempted.set()

    def _down(self, fault: McpError) -> None:
        error = self._connector.variables.mask(str(fault))[:300]
        if isinstance(fault, Unauthorized) and self._server.identity_providers:
            error += "; to list its tools it needs listingCredentials that it accepts"
        if error != self.error:
            log.warning("The MCP server %s is down, and its tools are hidden: %r.", self._server.name, error)
        self.listed, self.error = None, error
        self._on_change()
        self.attempted.set()
