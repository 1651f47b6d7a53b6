"""Lets a call, such as a route's or an approved one, name a tool that is not listed for the caller yet."""

from dataclasses import replace

from engines.loop.arguments import call_with
from engines.loop.gate import GateDecision, GateRequest, LinksNeeded, Permit, Refusal
from engines.loop.values import Outcome
from engines.ports import Gate
from orchestrator.catalog.servers import connect_name, server_in
from orchestrator.runners.mcp import linked_servers
from orchestrator.runners.mcp.errors import Challenged, McpError
from orchestrator.runners.mcp.source import UNAVAILABLE, McpCatalog


class ListingGate:
    """Asks for the account and then for the list. It can refuse, but only the gate inside it permits."""

    def __init__(self, gate: Gate, source: McpCatalog) -> None:
        self._gate = gate
        self._source = source

    async def check(self, request: GateRequest) -> GateDecision:
        name, accounts = request.call.name, self._source.accounts
        server = linked_servers(self._source.current).get(server_in(name))
        if not (server and accounts) or name in (await accounts.catalog_for(request.caller)).entries:
            return await self._gate.check(request)
        connect = call_with(request.call.id, connect_name(server.name), {"input": "{}"})
        connecting = replace(request, call=connect, approved=None)
        decision = await self._gate.check(connecting)
        if isinstance(decision, Refusal) and decision.outcome.code in ("not_allowed", "out_of_scope"):
            return await self._gate.check(request)
        if not isinstance(decision, Permit):
            return decision
        try:
            await accounts.relist(request.caller, server)
        except McpError as error:
            # The listing may have found that the grant is gone.
            if isinstance(again := await self._gate.check(replace(connecting, link_code=None)), LinksNeeded):
                return again
            text = f'The server "{server.name}" did not list its tools, so nothing ran: {str(error)[:300]}.'
            remedy = (
                f" Call {connect.name} to link the account anew." if isinstance(error, Challenged) else ""
            )
            return Refusal(Outcome(text + remedy, UNAVAILABLE))
        return await self._gate.check(replace(request, link_code=None))
