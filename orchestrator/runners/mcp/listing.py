"""Makes catalog tools of what a server lists. The manifest sets all policy; a server's hints set none."""

import asyncio
import json
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from engines.loop.values import Json
from orchestrator.catalog.gil import yielding_gil
from orchestrator.catalog.problems import did_you_mean
from orchestrator.catalog.servers import ToolOverride, server_in
from orchestrator.catalog.snapshot import Catalog
from orchestrator.model.schemas import UnfitSchema, checkable, plain_schema
from orchestrator.runners.mcp import McpServer, McpTool, mcp_servers
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.errors import McpError

MAX_SCHEMA_CHARS = 32_000
MAX_TEXT_CHARS = 2000

_UNDO = "--undo"


@dataclass(frozen=True, slots=True)
class Listing:
    tools: tuple[McpTool, ...]
    problems: tuple[str, ...]


def read_listing(
    catalog: Catalog, server: McpServer, listed: Sequence[Json], mask: Callable[[str], str]
) -> Listing:
    """Make tools of a server's list. `catalog` is the one from the manifests, with no server's tools."""
    by_name = {tool["name"]: tool for tool in reversed(listed)}
    overrides = {override.name: override for override in server.tools}
    undos = {server.name_of(t.name + _UNDO) for t in server.tools if t.compensation_arguments is not None}
    names = _names(server, list(by_name), undos)
    remote_names = {name: remote for remote, name in names.items()}
    tools: list[McpTool] = []
    problems = [
        f'It lists no tool "{name}", so what the manifest says of that has no effect. '
        + did_you_mean(name, by_name, "Correct the name.")
        for name in overrides
        if name not in by_name
    ]
    for remote, name in yielding_gil(names.items()):
        override = overrides.get(remote)
        if override is None and server.only_listed:
            continue
        override = override or ToolOverride.model_construct(name=remote)
        undoing = override.compensated_by or ""
        try:
            if name in catalog.entries:
                raise UnfitSchema(f'the catalog has an entry "{name}" of its own')
            if server_in(undoing) == server.name and not (
                undoing in remote_names or undoing in catalog.entries
            ):
                raise UnfitSchema(f'the server does not list "{undoing}", which is to undo it')
            tool = _tool(server, name, override, by_name[remote], mask)
        except UnfitSchema as cause:
            problems.append(f"The tool {remote[:80]!r} is left out: {cause}.")
            continue
        if unknown := _unknown_arguments(tool):
            problems.append(
                f'approvalWhen names "{unknown}", which "{name}" does not take, so it always asks.'
            )
            tool = tool.model_copy(update={"approval_when": None})
        if override.compensation_arguments is not None and undoing in remote_names:
            tools.append(_undo(server, override, remote_names[undoing], overrides.get(remote_names[undoing])))
            tool = tool.model_copy(update={"compensated_by": tools[-1].name})
        tools.append(tool)
    problems += _dangling(catalog, server, remote_names)
    return Listing(tuple(tools), tuple(mask(problem) for problem in problems))


def _names(server: McpServer, remotes: list[str], reserved: set[str]) -> dict[str, str]:
    """Name each tool. In a clash, one in the manifest keeps its form, and then one that needed no change."""
    given = {override.name for override in server.tools}
    names: dict[str, str] = {}
    taken = set(reserved)
    for remote in sorted(remotes, key=lambda r: (r not in given, not server.name_of(r).endswith(r), r)):
        for name in (server.name_of(remote), server.name_of(remote, hashed=True)):
            if name not in taken:
                names[remote] = name
                taken.add(name)
                break
    return names


def _tool(
    server: McpServer, name: str, override: ToolOverride, listed: Json, mask: Callable[[str], str]
) -> McpTool:
    said: list[Any] = [override.description, listed.get("description"), listed.get("title"), name]
    description = next(text.strip() for text in said if isinstance(text, str) and text.strip())
    return McpTool.model_construct(
        name=name,
        server=server,
        remote_name=override.name,
        description=mask(description)[: None if override.description else MAX_TEXT_CHARS],
        parameters=_parameters(listed.get("inputSchema")),
        allowed_roles=server.roles_of(override),
        identity_providers=server.identity_providers,
        approval=override.approval or server.approval,
        approval_when=override.approval_when,
        approver_roles=server.approver_roles if override.approver_roles is None else override.approver_roles,
        approval_timeout_seconds=override.approval_timeout_seconds or server.approval_timeout_seconds,
        timeout_seconds=override.timeout_seconds or server.timeout_seconds,
        compensated_by=override.compensated_by,
        on_failure=override.on_failure,
        idempotent=override.idempotent,
    )


def _parameters(schema: Any) -> Json:
    if len(json.dumps(plain_schema(schema), ensure_ascii=False)) > MAX_SCHEMA_CHARS:
        raise UnfitSchema(f"its schema is longer than {MAX_SCHEMA_CHARS:,} characters")
    return checkable(schema or {})


def _undo(server: McpServer, undone: ToolOverride, remote: str, override: ToolOverride | None) -> McpTool:
    """An entry that admits nobody, takes `{input, result}`, and calls the undoing tool in its own words."""
    return McpTool.model_construct(
        name=server.name_of(undone.name + _UNDO),
        server=server,
        remote_name=remote,
        description=f"Undoes {undone.name}.",
        parameters={"type": "object"},
        template=undone.compensation_arguments,
        identity_providers=server.identity_providers,
        timeout_seconds=(override and override.timeout_seconds) or server.timeout_seconds,
        idempotent=bool(override and override.idempotent),
    )


def _unknown_arguments(tool: McpTool) -> str:
    """The first argument in `approvalWhen` that the tool does not take. Such a condition might never hold."""
    condition, arguments = tool.approval_when or {}, plain_schema(tool.parameters)["properties"]
    named = (*condition.get("properties", ()), *condition.get("required", ()))
    return next((name for name in named if name not in arguments), "")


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
            return Listing((), (f"It is down: {variables.mask(str(error))[:300]}.",))

    try:
        listings = await asyncio.gather(*map(ask, servers.values()))
    finally:
        await connector.close()
    return dict(zip(servers, listings, strict=True))
