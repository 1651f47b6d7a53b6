"""Holds a call at the gate until its server has been heard from."""

from engines.loop.gate import CallOrigin, GateDecision, GateRequest, Refusal
from engines.loop.values import Outcome
from engines.ports import Gate
from orchestrator.catalog.servers import server_in
from orchestrator.runners.mcp import McpServer
from orchestrator.runners.mcp.source import McpCatalog

UNAVAILABLE = "server_unavailable"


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
