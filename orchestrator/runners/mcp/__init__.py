"""The MCP runner: a server that brings tools. Only `connection` and `transports` import the SDK."""

import json
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from pydantic import Field

from engines.ports import Launcher
from orchestrator.catalog.entries import EnvVar, NotInDigest, Scalar, Text
from orchestrator.catalog.problems import exactly_one, refused_from_cluster
from orchestrator.catalog.programs import is_http_url, validate_command
from orchestrator.catalog.servers import ServerTool, ToolServer
from orchestrator.catalog.snapshot import Catalog
from orchestrator.runners.contract import Runner, RunnerContext

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
OWN_VARIABLES = "MCP_"
"""The prefix of the service's variables that a manifest may name, so that it cannot send out our keys."""
_HEADER = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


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

    @property
    def program(self) -> str:
        return f"{self.remote_name}, on the MCP server {self.server.name}"

    @property
    def what_runs(self) -> str:
        return json.dumps([self.server.what_runs, self.remote_name])


def mcp_servers(catalog: Catalog) -> dict[str, McpServer]:
    return {name: server for name, server in catalog.servers.items() if isinstance(server, McpServer)}


def _over_http(server: McpServer, url: str) -> Iterator[str]:
    if not is_http_url(url):
        yield "url is not an http(s) URL. Write the server's endpoint, as in https://example.com/mcp."
    elif VARIABLE.search(url) or urlsplit(url).username is not None:
        yield "url may hold no variable or password, because it is logged. Send secrets under headers."
    if server.env:
        yield "env has no effect with a url. Use headers."
    for name, value in server.headers.items():
        if not (_HEADER.fullmatch(name) and value.isascii() and value.strip().isprintable()):
            yield f'The header "{name}" holds a character that HTTP does not allow. Remove it.'
    if server.identity_providers and not _callers_variables(*server.headers.values()):
        yield (
            "identityProviders is set, but no header carries the credential. Add one with the provider's "
            'variable, as in headers: {Authorization: "Bearer ${GITHUB_TOKEN}"}.'
        )


def _over_stdio(server: McpServer) -> Iterator[str]:
    if server.headers:
        yield "headers has no effect with a command. Use env."
    if server.folder is None:
        yield refused_from_cluster("command", "a url")
    elif any(VARIABLE.search(word) for word in server.command):
        yield "command may hold no variable, because other users can see it. Pass secrets under env."
    else:
        yield from validate_command(server.command, server.folder, server.env)


def _variables(server: McpServer) -> Iterator[str]:
    foreign = _callers_variables(*server.listing_credentials.values())
    if not server.identity_providers:
        foreign += _callers_variables(*server.headers.values(), *(var.value for var in server.env))
        if server.listing_credentials:
            yield "listingCredentials has no effect without identityProviders. Remove it."
    for name in dict.fromkeys(foreign):
        yield (
            f"${{{name}}} has no value here. Of the service's environment, only names that start with "
            f"{OWN_VARIABLES} can be read; a caller's credential needs identityProviders."
        )


def _callers_variables(*values: str) -> list[str]:
    return [name for text in values for name in VARIABLE.findall(text) if not name.startswith(OWN_VARIABLES)]
