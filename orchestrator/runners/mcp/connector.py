"""Opens connections, and sees that none outlives the service."""

import asyncio
import importlib
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from engines import background
from orchestrator.runners.mcp import McpServer
from orchestrator.runners.mcp.errors import Unauthorized
from orchestrator.runners.mcp.variables import ServerAuth, ServerVariables

if TYPE_CHECKING:
    from orchestrator.runners.mcp.connection import Connection

CLOSE_SECONDS = 10
"""The SDK takes up to 7 of these to stop a process that ignores it."""


class Connector:
    def __init__(self, timeout: float, max_bytes: int) -> None:
        self.variables = ServerVariables()
        self.tasks = background.Tasks()
        self.challenges: dict[str, Mapping[str, str]] = {}
        """The last 401 of each server that wants OAuth, by URL. It can name the metadata and the scopes."""
        self._timeout = timeout
        self._max_bytes = max_bytes
        self._tls: ssl.SSLContext | None = None
        self._open: set[Connection] = set()

    async def load(self) -> ssl.SSLContext:
        """Import the SDK without holding up the event loop, and give the trusted certificates."""
        self._tls = self._tls or await asyncio.to_thread(_load)
        return self._tls

    async def wants_oauth(self, server: McpServer, error: Exception) -> bool:
        """Whether a listing failed only because the server wants each user to link an account."""
        if not (isinstance(error, Unauthorized) and server.url and server.may_use_oauth):
            return False
        from orchestrator.runners.mcp.oauth import publishes_metadata

        is_known = server.oauth or server.url in self.challenges or "resource_metadata" in error.challenge
        if not (is_known or await publishes_metadata(self, server)):
            return False
        self.challenges[server.url] = error.challenge
        return True

    @asynccontextmanager
    async def connect(
        self, server: McpServer, auth: ServerAuth, on_change: Callable[[], None] = lambda: None
    ) -> AsyncIterator["Connection"]:
        """Open a connection. Leaving waits for nothing: it closes by itself after its last call."""
        tls = await self.load()
        from orchestrator.runners.mcp.connection import Connection
        from orchestrator.runners.mcp.transports import over_http, over_stdio

        connection = Connection(self._timeout, on_change, auth.session)
        session = connection.run(
            partial(over_http, server.url, auth, tls, self._max_bytes, self._timeout)
            if server.url
            else partial(over_stdio, server, auth, self.variables.mask)
        )
        self._open.add(connection)
        self.tasks.start("mcp_connection", session).add_done_callback(lambda _: self._open.remove(connection))
        try:
            await connection.opened()
            yield connection
        finally:
            connection.retire()

    async def close(self) -> None:
        for connection in self._open:
            connection.close()
        await self.tasks.wait(CLOSE_SECONDS)
        await self.tasks.cancel()


def _load() -> ssl.SSLContext:
    """Import the SDK and read the certificates. That takes a second, so call it in a thread."""
    importlib.import_module("orchestrator.runners.mcp.connection")
    import httpx2

    return httpx2.create_ssl_context()
