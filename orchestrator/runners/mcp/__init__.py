"""The MCP runner: a server that brings tools. Loading a manifest does not import the SDK."""

import itertools
import json
import re
from collections.abc import Awaitable, Callable, Iterator
from typing import Literal, Protocol, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import Field

from engines.loop.runs import Run
from engines.loop.values import Caller
from engines.ports import Launcher
from orchestrator.catalog.entries import EnvVar, Names, NotInDigest, Scalar, StrictModel, Text
from orchestrator.catalog.problems import exactly_one, refused_from_cluster
from orchestrator.catalog.programs import is_http_url, validate_command
from orchestrator.catalog.servers import ServerTool, ToolServer, connect_name
from orchestrator.catalog.snapshot import Catalog
from orchestrator.runners.contract import Runner, RunnerContext
from orchestrator.runners.headers import (
    PLACEHOLDER,
    PLAIN_VARIABLE,
    unfilled,
    validate_headers,
    validate_url,
    validate_without_caller,
)
from orchestrator.settings.accounts import is_loopback

T = TypeVar("T")

PROVIDER_PREFIX = "mcp:"
"""No provider of the settings can have a colon in its name."""
TOKEN_VARIABLE = "OAUTH_TOKEN"
_SHELL_OPTION = re.compile(r"-[eilux]*c")
_FOR_A_SHELL = re.compile(r"\$\{(?!env:|input:)[^{}]*\}|\$\w+")


class OAuthSpec(StrictModel):
    """What discovery cannot find out, or is not to choose."""

    issuer: Text | None = None
    client_id: Scalar | None = None
    client_secret: Text | None = None
    scopes: Names | None = None
    registration: Literal["auto", "dynamic"] = "auto"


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
    oauth: OAuthSpec | None = None
    protocol_version: Literal["auto", "2025-11-25"] = "auto"

    @property
    def may_use_oauth(self) -> bool:
        """Whether a 401 can mean that each user is to link an account, and not that our key is wrong."""
        return bool(self.url) and (self.oauth is not None or not (self.headers or self.identity_providers))

    @property
    def provider(self) -> str:
        """The name of the accounts that users link by its OAuth."""
        return PROVIDER_PREFIX + self.name

    @property
    def is_linked(self) -> bool:
        return self.provider in self.identity_providers

    def linked(self) -> Self:
        """This server as it is called under OAuth: like any other that takes the caller's account."""
        headers = {**self.headers, "Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}
        return self.model_copy(update={"identity_providers": (self.provider,), "headers": headers})

    def validate_spec(self) -> Iterator[str]:
        yield from exactly_one(url=self.url, command=self.command)
        if self.url:
            yield from _over_http(self, self.url)
        elif self.command:
            yield from _over_stdio(self)
        yield from _variables(self)
        if self.oauth:
            yield from _oauth(self, self.oauth)

    def notices(self) -> Iterator[str]:
        templates = *self.headers.values(), *self.listing_credentials.values(), *(v.value for v in self.env)
        return unfilled(templates, [self.url or "", *_as_given(self.command)])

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


class ServerAccounts(Protocol):
    """The callers' accounts at the servers that want OAuth. A method may raise `McpError`."""

    async def catalog_for(self, caller: Caller) -> Catalog:
        """The catalog with the tools that are listed for the caller's accounts. This never raises it."""

    async def relist(self, caller: Caller, server: McpServer) -> None:
        """List the server's tools for the caller now."""

    async def connect(self, run: Run, server: McpServer) -> str:
        """Run the server's connect tool, which lists its tools for the caller."""

    async def call(self, run: Run, server: McpServer, attempt: Callable[[], Awaitable[T]]) -> T:
        """Make an attempt at a call, and act on the server's refusal of the caller's token."""


def connect_tool(server: McpServer) -> McpTool:
    """The tool by which a user who has no list yet is asked to link an account, as by any call."""
    about = f" {server.name}: {server.description.strip()}" if server.description.strip() else ""
    return McpTool.model_construct(
        name=connect_name(server.name),
        server=server,
        remote_name="",
        connects=True,
        description=(
            f"Connects the user's account at {server.name}, and makes its tools available. Call it when a "
            f"request may need {server.name} and you have none of its other tools.{about}"
        ),
        parameters={"type": "object"},
        allowed_roles=server.every_role,
        identity_providers=server.identity_providers,
        approval="never",
        idempotent=True,
    )


def linked_servers(catalog: Catalog) -> dict[str, McpServer]:
    """The servers that are known to want OAuth, as they are called."""
    tools = (catalog.entries.get(connect_name(name)) for name in catalog.servers)
    return {tool.server.name: tool.server for tool in tools if isinstance(tool, McpTool) and tool.connects}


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
    elif any(map(PLAIN_VARIABLE.search, _as_given(server.command))):
        yield "command may hold no variable, because other users can see it. Pass secrets under env."
    else:
        yield from validate_command(server.command, server.folder, server.env)


def _as_given(command: tuple[str, ...]) -> Iterator[str]:
    """A command's words, without what a shell fills in its script after `-c`."""
    for before, word in itertools.pairwise(("", *command)):
        yield _FOR_A_SHELL.sub("…", word) if _SHELL_OPTION.fullmatch(before) else word


def _oauth(server: McpServer, oauth: OAuthSpec) -> Iterator[str]:
    if not server.url:
        yield "oauth has no effect with a command. Use identityProviders."
    if server.identity_providers or "authorization" in map(str.lower, server.headers):
        yield "oauth sends the caller's own token. Remove identityProviders and the header Authorization."
    for field, url in (("url", server.url), ("oauth.issuer", oauth.issuer)):
        if url and not is_secure(url):
            yield f"With oauth, {field} must be https, or http on loopback, since tokens travel there."
    if oauth.client_secret and not (oauth.client_id and oauth.issuer):
        yield (
            "oauth.clientSecret needs oauth.clientId, and oauth.issuer to say who may be sent it. "
            "`orchestrator check --connect` names the issuer."
        )
    if oauth.client_id and oauth.registration != "auto":
        yield "oauth.registration has no effect with oauth.clientId. Remove one."
    yield from validate_without_caller([oauth.client_secret or ""])
    yield from unfilled([oauth.client_secret or ""])
    if PLACEHOLDER.search(oauth.client_id or ""):
        yield "oauth.clientId may hold no variable. It is no secret, so write it out."


def is_secure(url: str) -> bool:
    """Whether a user's token may travel there."""
    if not is_http_url(url):
        return False
    parts = urlsplit(url)
    return parts.scheme == "https" or is_loopback(parts.hostname or "")


def _variables(server: McpServer) -> Iterator[str]:
    templates = list(server.listing_credentials.values())
    if not server.identity_providers:
        templates += [*server.headers.values(), *(var.value for var in server.env)]
        if server.listing_credentials:
            yield "listingCredentials has no effect without identityProviders. Remove it."
    yield from validate_without_caller(templates)
