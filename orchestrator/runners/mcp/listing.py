"""Makes catalog tools of what a server lists. The manifest sets all policy; a server's hints set none."""

import asyncio
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import partial

from engines.loop.values import Json, storable
from orchestrator.catalog.servers import Listing, server_in
from orchestrator.catalog.snapshot import Catalog
from orchestrator.runners.mcp import McpServer, McpTool, connect_tool, mcp_servers
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.errors import McpError
from orchestrator.runners.tool_set import Offered, make_tools

MAX_INSTRUCTIONS_CHARS = 4000


@dataclass(frozen=True, slots=True)
class Listed:
    """What a server says of itself."""

    tools: list[Json]
    """Its tools as it wrote them. Each has a name; nothing else is known to be well formed."""
    instructions: str
    wants_oauth: bool = False
    """Whether it listed nothing, because it lists its tools only for a linked account."""


WANTS_OAUTH = Listed([], "", wants_oauth=True)


def read_listing(catalog: Catalog, server: McpServer, listed: Listed, mask: Callable[[str], str]) -> Listing:
    """Make tools of a server's list. `catalog` is the one from the manifests, with no server's tools."""
    own: dict[str, McpTool] = {}
    if listed.wants_oauth or server.oauth or server.is_linked:
        connect = connect_tool(server := server.linked())
        own[connect.name] = connect
    if listed.wants_oauth:
        return Listing((*own.values(),), ())
    instructions = mask(storable(listed.instructions)).strip()[:MAX_INSTRUCTIONS_CHARS]
    offers = {tool["name"]: partial(_offered, tool, instructions, mask) for tool in reversed(listed.tools)}
    made = make_tools(server, McpTool, offers, {*catalog.entries, *own})
    problems = (*made.problems, *made.left_out.values(), *_dangling(catalog, server, made.names))
    return Listing((*own.values(), *made.tools), tuple(map(mask, problems)))


def _offered(listed: Json, instructions: str, mask: Callable[[str], str]) -> Offered:
    said = (listed.get("description"), listed.get("title"))
    description = next((text for text in said if isinstance(text, str) and text.strip()), "")
    schema, execution = listed.get("inputSchema"), listed.get("execution")
    needs_task = isinstance(execution, dict) and execution.get("taskSupport") == "required"
    fields = {"instructions": instructions, "needs_task": needs_task}
    return Offered(mask(description), {} if schema is None else schema, fields=fields)


def _dangling(catalog: Catalog, server: McpServer, listed: Container[str]) -> Iterator[str]:
    references = [(route.name, route.target) for route in catalog.routes]
    for entry in catalog.entries.values():
        names = (*getattr(entry, "tool_refs", ()), getattr(entry, "compensated_by", None) or "")
        references += [(entry.name, name) for name in names]
    for referrer, name in references:
        if server_in(name) == server.name and name not in listed and name not in catalog.entries:
            yield f'"{referrer}" refers to "{name}", which the server does not list.'


async def discover(catalog: Catalog, connector: Connector) -> dict[str, Listing]:
    """Ask each server of a catalog for its tools, once."""
    variables, servers = connector.variables, mcp_servers(catalog)

    async def ask(server: McpServer) -> Listing:
        try:
            async with connector.connect(server, variables.for_listing(server)) as connection:
                return read_listing(catalog, server, await connection.list_tools(), variables.mask)
        except McpError as error:
            if await connector.wants_oauth(server, error):
                return read_listing(catalog, server, WANTS_OAUTH, variables.mask)
            return Listing((), (f"It is down: {variables.mask(str(error))[:300]}.",))

    try:
        listings = await asyncio.gather(*map(ask, servers.values()))
    finally:
        await connector.close()
    return dict(zip(servers, listings, strict=True))
