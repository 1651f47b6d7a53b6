"""A catalog source that adds the tools of the servers that are up to another source's manifests."""

import asyncio
import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

from engines import background
from engines.loop.gate import CallOrigin, GateDecision, GateRequest, Refusal
from engines.loop.values import Caller, Outcome
from engines.ports import Gate
from orchestrator.catalog.servers import server_in
from orchestrator.catalog.snapshot import Catalog, ManifestSource
from orchestrator.runners.mcp import McpServer, ServerAccounts, mcp_servers
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.listing import Listed, read_listing
from orchestrator.runners.mcp.supervisor import Supervisor

if TYPE_CHECKING:
    from orchestrator.runners.mcp.connection import Connection

log = logging.getLogger(__name__)
UNAVAILABLE = "server_unavailable"


class McpCatalog:
    def __init__(self, manifests: ManifestSource, connector: Connector, refresh: float) -> None:
        self._manifests = manifests
        self.connector = connector
        self.accounts: ServerAccounts | None = None
        """Set once the credential store is built, which itself needs the catalog."""
        self.reloaded = asyncio.Event()
        """An event that is set when the manifests may have changed. Its one reader clears it."""
        self._refresh = refresh
        self._supervisors: dict[str, Supervisor] = {}
        self._merging = asyncio.Lock()
        self._merged = manifests.current
        self._merged_from: tuple[Catalog, dict[str, Listed]] = (self._merged, {})
        self._problems: set[str] = set()

    @property
    def current(self) -> Catalog:
        written = self._manifests.current
        return self._merged if written.servers else written

    @property
    def written(self) -> Catalog:
        """The manifests alone, with no server's tools."""
        return self._manifests.current

    async def for_caller(self, caller: Caller) -> Catalog:
        return await self.accounts.catalog_for(caller) if self.accounts else self.current

    async def sync(self) -> None:
        """Catch up with the manifests and the servers' lists, then sleep until either changes."""
        servers = mcp_servers(self._manifests.current)
        for name in self._supervisors.keys() - servers.keys():
            self._supervisors.pop(name).stop()
        for server in servers.values():
            self._supervisor(server)
        await self._merge()
        await background.sleep(None, self._manifests.changed)
        self.reloaded.set()

    async def error_of(self, server: McpServer) -> str:
        """Why the server is down, or "". This waits only for the first attempt to reach it."""
        supervisor = self._supervisor(mcp_servers(self._manifests.current).get(server.name, server))
        await supervisor.attempted.wait()
        await self._merge()
        return supervisor.error

    def connection_to(self, server: McpServer) -> "Connection | None":
        supervisor = self._supervisors.get(server.name)
        connection = supervisor.connection if supervisor and supervisor.serves(server) else None
        return connection if connection and connection.usable and connection.listeners.has_room else None

    async def close(self) -> None:
        for supervisor in self._supervisors.values():
            supervisor.stop()
        await self.connector.close()

    def _supervisor(self, server: McpServer) -> Supervisor:
        supervisor = self._supervisors.get(server.name)
        if supervisor is None or not supervisor.serves(server):
            if supervisor:
                supervisor.stop()
            supervisor = Supervisor(server, self.connector, self._refresh, self._manifests.changed.set)
            self._supervisors[server.name] = supervisor
        return supervisor

    async def _merge(self) -> None:
        async with self._merging:
            written = self._manifests.current
            servers = mcp_servers(written)
            listed = {
                name: supervisor.listed
                for name, supervisor in self._supervisors.items()
                if supervisor.listed and name in servers and supervisor.serves(servers[name])
            }
            if (written, listed) != self._merged_from:
                self._merged = await asyncio.to_thread(self._build, written, listed) if listed else written
                self._merged_from = (written, listed)

    def _build(self, written: Catalog, listed: Mapping[str, Listed]) -> Catalog:
        mask, servers = self.connector.variables.mask, mcp_servers(written)
        listings = {name: read_listing(written, servers[name], listed[name], mask) for name in listed}
        problems = {f'McpServer "{name}": {each}' for name in listed for each in listings[name].problems}
        for problem in sorted(problems - self._problems):
            log.warning("%s", problem)
        self._problems = problems
        return written.with_tools(tool for listing in listings.values() for tool in listing.tools)


class McpGate:
    """A gate that waits for a tool's server, since start-up does not and a resumed call must find its tool.

    It can refuse, but only the gate inside it permits.
    """

    def __init__(self, gate: Gate, source: McpCatalog) -> None:
        self._gate = gate
        self._source = source

    async def check(self, request: GateRequest) -> GateDecision:
        catalog, name = self._source.current, request.call.name
        server = catalog.servers.get(server_in(name))
        if isinstance(server, McpServer) and name not in catalog.entries:
            by_role = request.origin in (CallOrigin.MODEL, CallOrigin.ROUTE)
            # Others get the gate's usual answer, and learn nothing of the server.
            entitled = not by_role or request.caller.has_any(catalog.roles_of(name))
            if entitled and await self._source.error_of(server):
                return Refusal(Outcome(f'The server "{server.name}" is down, so nothing ran.', UNAVAILABLE))
        return await self._gate.check(request)
