"""The catalog's MCP servers as providers, beside those of the settings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from orchestrator.accounts.keyring import Keyring
from orchestrator.accounts.providers import AccountProvider
from orchestrator.runners.mcp import PROVIDER_PREFIX, TOKEN_VARIABLE, McpServer, linked_servers
from orchestrator.runners.mcp.source import McpCatalog
from orchestrator.settings.accounts import ProviderSettings
from orchestrator.store.database import Database

if TYPE_CHECKING:
    from orchestrator.accounts.mcp.steps import ServerSteps

_NO_SETTINGS = ProviderSettings()


@dataclass(eq=False, repr=False)
class Providers(Mapping[str, AccountProvider]):
    """Lists the servers that are known to want OAuth, and finds any that may.

    So a callback that arrives just after a restart need not wait for its server's first 401.
    """

    configured: Mapping[str, AccountProvider]
    catalog: McpCatalog
    database: Database
    keyring: Keyring
    public_url: str

    def __getitem__(self, name: str) -> AccountProvider:
        if not name.startswith(PROVIDER_PREFIX):
            return self.configured[name]
        server = self.catalog.written.servers.get(name.removeprefix(PROVIDER_PREFIX))
        if not (isinstance(server, McpServer) and server.may_use_oauth):
            raise KeyError(name)
        return AccountProvider(name, TOKEN_VARIABLE, False, _NO_SETTINGS, Discovered(self, server))

    def __iter__(self) -> Iterator[str]:
        yield from self.configured
        servers = linked_servers(self.catalog.current).values()
        yield from (server.provider for server in servers if server.provider in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@dataclass(frozen=True)
class Discovered:
    """A provider whose endpoints and client are found when they are needed."""

    providers: Providers
    server: McpServer

    async def steps(self, provider: AccountProvider) -> "ServerSteps":
        await self.providers.catalog.connector.load()
        from orchestrator.accounts.mcp.steps import ServerSteps

        return ServerSteps(self.providers, provider, self.server)
