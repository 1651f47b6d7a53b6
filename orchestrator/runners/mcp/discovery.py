"""Asks each server of a catalog for its tools, once."""

import asyncio

from orchestrator.catalog.snapshot import Catalog
from orchestrator.runners.mcp import McpServer, mcp_servers
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.errors import McpError
from orchestrator.runners.mcp.listing import Listing, read_listing


async def discover(catalog: Catalog, connector: Connector) -> dict[str, Listing]:
    variables, servers = connector.variables, mcp_servers(catalog)

    async def ask(server: McpServer) -> Listing:
        try:
            async with connector.connect(server, variables.for_listing(server)) as connection:
                return read_listing(catalog, server, await connection.list_tools(), variables.mask)
        except McpError as fault:
            return Listing((), (f"It is down: {variables.mask(str(fault))[:300]}.",))

    try:
        listings = await asyncio.gather(*map(ask, servers.values()))
    finally:
        await connector.close()
    return dict(zip(servers, listings, strict=True))
