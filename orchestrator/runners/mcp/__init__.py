"""The MCP runner: a server that brings tools. Only `connection` and `transports` import the SDK."""

import json
import re
from collections.abc import Iterator

from pydantic import Field

from engines.ports import Launcher
from orchestrator.catalog.entries import EnvVar, NotInDigest, Scalar, Text
from orchestrator.catalog.problems import exactly_one, refused_from_cluster
from orchestrator.catalog.programs import validate_command
from orchestrator.catalog.servers import ServerTool, ToolServer
from orchestrator.catalog.snapshot import Catalog
from orchestrator.runners.contract import Runner, RunnerContext
from orchestrator.runners.headers import (
    PLACEHOLDER,
    validate_headers,
    validate_placeholders,
    validate_url,
    validate_without_caller,
)

_NOT_FOR_A_SHELL = re.compile(r"\$\{(\w+\}|env:|input:)", re.ASCII)
"""The placeholders that are refused even in a script after `-c`, whose shell fills the others."""


class McpServer(ToolServer, Runner):
    kind = "McpServer"
    noun = "MCP server"
    launcher = "mcp"
    in_process = False
    from_cluster = True
    url: Text | None = None
    headers: dict[str, Scalar] = Field(default_factory=dict)
    command: tuple[Scalar, ...] = ()
    env: tuple[EnvVar, ...] = ()
    listing_credentials: NotInDigest[dict[str, Scalar]] = Field(default_factory=dict)

    def validate_spec(self) -> Iterator[str]:
        yield from exactly_one(url=self.url, command=self.command)
        if self.url:
            yield from _over_http(self, self.url)
        elif self.command:
            yield from _over_stdio(self)
        yield from _variables(self)

    @classmethod
    def build_launcher(cls, context: RunnerContext) -> Launcher:
        from orchestrator.runners.mcp.launcher import McpLauncher

        return McpLauncher(context)


class McpTool(ServerTool, Runner):
    launcher = McpServer.launcher
    standalone = True
    server: McpServer
    needs_task: bool = False
    """Whether the server runs it only as a task. Since 2026, a server decides that at each call."""

    @property
    def program(self) -> str:
        return f"{self.remote_name}, on the MCP server {self.server.name}"

    @property
    def what_runs(self) -> str:
        return json.dumps([self.server.what_runs, self.remote_name])


def mcp_servers(catalog: Catalog) -> dict[str, McpServer]:
    return {name: server for name, server in catalog.servers.items() if isinstance(server, McpServer)}


def _over_http(server: McpServer, url: str) -> Iterator[str]:
    yield from validate_url(url, "https://example.com/mcp")
    if server.env:
        yield "env has no effect with a url. Use headers."
    yield from validate_headers(server.headers, server.identity_providers)


def _over_stdio(server: McpServer) -> Iterator[str]:
    if server.headers:
        yield "headers has no effect with a command. Use env."
    if server.folder is None:
        yield refused_from_cluster("command", "a url")
    elif any(map((_NOT_FOR_A_SHELL if "-c" in server.command else PLACEHOLDER).search, server.command)):
        yield "command may hold no variable, because other users can see it. Pass secrets under env."
    else:
        yield from validate_command(server.command, server.folder, server.env)


def _variables(server: McpServer) -> Iterator[str]:
    templates = list(server.listing_credentials.values())
    if not server.identity_providers:
        templates += [*server.headers.values(), *(var.value for var in server.env)]
        if server.listing_credentials:
            yield "listingCredentials has no effect without identityProviders. Remove it."
    yield from validate_without_caller(templates)
    yield from validate_placeholders([*server.listing_credentials.values(), *(v.value for v in server.env)])
