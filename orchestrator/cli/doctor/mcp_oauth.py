"""Checks that a user could link an account at each MCP server that wants OAuth. Nothing is registered."""

import asyncio
from collections.abc import Mapping

from orchestrator.app.accounts import keyring_for
from orchestrator.catalog.servers import Listing
from orchestrator.catalog.snapshot import Catalog
from orchestrator.cli.doctor.findings import Finding, Findings, fault, note, ok
from orchestrator.runners.mcp import McpServer, mcp_servers
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.errors import OAuthFailure
from orchestrator.runners.mcp.listing import discover
from orchestrator.settings.accounts import AccountSettings
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.tools import ToolSettings

TOPIC = "mcp oauth"
CONNECT_SECONDS = 2


async def check_mcp_oauth(catalog: Catalog) -> Findings:
    if not (servers := [server for server in mcp_servers(catalog).values() if server.may_use_oauth]):
        return
    connector = Connector(CONNECT_SECONDS, ToolSettings.load().agent_tool_max_output_bytes)
    listings = await discover(Catalog(servers=servers), connector)
    for name, listing in listings.items():
        if not listing.tools and listing.problems:
            yield note(f'McpServer "{name}": {listing.problems[0]}', topic=TOPIC)
    for finding in await linking_at(connector, catalog, listings):
        yield finding


async def linking_at(
    connector: Connector, catalog: Catalog, listings: Mapping[str, Listing]
) -> list[Finding]:
    """How users would link at those of the listed servers that want OAuth, or why they could not."""

    async def explain(server: McpServer) -> Finding:
        from orchestrator.runners.mcp.oauth import describe

        core, about = CoreSettings.load(), f'McpServer "{server.name}"'
        if not keyring_for(core, AccountSettings.load()).can_seal:
            remedy = "Set IDENTITY_LINK_ENCRYPTION_KEY."
            return fault(f"{about} wants OAuth, and there is no key to encrypt tokens with.", remedy, TOPIC)
        try:
            return ok(f"{about}: {await describe(connector, server, core.public_url)}", topic=TOPIC)
        except OAuthFailure as failure:
            return fault(f"{about} wants OAuth, but {failure}.", topic=TOPIC)

    servers = mcp_servers(catalog)
    wanting = (name for name, listing in listings.items() if any(tool.connects for tool in listing.tools))
    return await asyncio.gather(*(explain(servers[name]) for name in wanting))
