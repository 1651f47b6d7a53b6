"""Keeps one server's connection, and its list of tools, through outages."""

import asyncio
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from engines import background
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

    async def _stay_up(self) -> float | None:
        try:
            await self._follow()
        except Exception as error:
            was_up = self.listed is not None
            self._down(error)
            if not isinstance(error, McpError):
                raise
            hidden = f"The MCP server {self._server.name} is down, and its tools are hidden"
            if not was_up:
                raise background.Outage(f"{hidden}: {self.error!r}.") from None
            # Returning resets the back-off, and makes the next outage a new one.
            log.warning("%s: %r.", hidden, self.error)
        return _SHORTEST_PAUSE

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
                await background.sleep(self._refresh, self._stale)

    def _up(self, listed: list[Json]) -> None:
        if listed != self.listed:
            log.info("The MCP server %s lists %d tools.", self._server.name, len(listed))
            self.listed, self.error = listed, ""
            self._on_change()
        self.attempted.set()

    def _down(self, error: Exception) -> None:
        cause = str(error) if isinstance(error, McpError) else type(error).__name__
        self.listed, self.error = None, self._connector.variables.mask(cause)[:300]
        if isinstance(error, Unauthorized) and self._server.identity_providers:
            self.error += "; to list its tools it needs listingCredentials that it accepts"
        self._on_change()
        self.attempted.set()
