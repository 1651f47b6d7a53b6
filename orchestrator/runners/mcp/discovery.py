"""Asks each server of a catalog for its tools, once."""

import asyncio

from orchestrator.catalog.servers import McpServer
from orchestrator.catalog.snapshot import Catalog
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.errors import McpError
from orchestrator.runners.mcp.listing import Listing, read_listing


async def discover(catalog: Catalog, connector: Connector) -> dict[str, Listing]:
    variables = connector.variables

    async def ask(server: McpServer) -> Listing:
        try:
            async with connector.connect(server, variables.for_listing(server)) as connection:
                return read_listing(catalog, server, await connection.list_tools(), variables.mask)
        except McpError as fault:
            return Listing((), (f"It is down: {variables.mask(str(fault))[:300]}.",))

    try:
        listings = await asyncio.gather(*map(ask, catalog.servers.values()))
    finally:
        await connector.close()
    return dict(zip(catalog.servers, listings, strict=True))
