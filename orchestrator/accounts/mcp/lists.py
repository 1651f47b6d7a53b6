"""The tools that a server lists for one user's token. They are kept in memory, and shown to nobody else."""

import asyncio
import hashlib
import json
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from sqlalchemy import Connection, select

from engines.loop.values import Caller
from orchestrator.accounts.owners import person_of
from orchestrator.accounts.vault import Credential, credentials_where
from orchestrator.catalog.snapshot import Catalog
from orchestrator.runners.mcp import McpServer, linked_servers
from orchestrator.runners.mcp.errors import McpError
from orchestrator.runners.mcp.listing import Listed, read_listing
from orchestrator.runners.mcp.source import McpCatalog
from orchestrator.store.account_tables import credentials
from orchestrator.store.database import Database

log = logging.getLogger(__name__)

KEPT_SECONDS = 300
RETRY_SECONDS = 15
FIRST_WAIT_SECONDS = 5
"""How long a model call waits for a user's first list. A tool call waits for as long as the list takes."""
MAX_LISTS = 4096
MAX_CATALOGS = 64


@dataclass(eq=False)
class _Tools:
    """One list. Most users of a server get the same, and then share this and the catalog made of it."""

    listed: Listed


@dataclass
class _Account:
    began: float
    asking: asyncio.Task[McpError | None] | None = None
    due: float = 0
    tools: _Tools | None = None


_Lists = tuple[tuple[str, _Tools], ...]


class PersonalLists:
    def __init__(
        self, source: McpCatalog, database: Database, ask: Callable[[Caller, McpServer], Awaitable[Listed]]
    ) -> None:
        self._source = source
        self._database = database
        self._ask = ask
        self._accounts: OrderedDict[tuple[str, str, float, str], _Account] = OrderedDict()
        self._known: WeakValueDictionary[bytes, _Tools] = WeakValueDictionary()
        self._shared: Catalog | None = None
        self._catalogs: OrderedDict[_Lists, asyncio.Task[Catalog]] = OrderedDict()

    async def catalog_for(self, caller: Caller) -> Catalog:
        if not (servers := linked_servers(self._source.current)):
            return self._source.current
        # Whatever the caller's roles, since a pod agent's `toolRefs` and a compensation need none.
        theirs = await self._accounts_of(caller, [*servers.values()])
        for server, account in theirs:
            if time.monotonic() >= account.due:
                self._start(caller, server, account)
        for _, account in theirs:
            if account.tools is None and account.asking:
                patience = max(account.began + FIRST_WAIT_SECONDS - time.monotonic(), 0)
                await asyncio.wait([account.asking], timeout=patience)
        return await self._with(tuple((server.name, each.tools) for server, each in theirs if each.tools))

    async def relist(self, caller: Caller, server: McpServer) -> None:
        """Ask the server now, if the caller has an account there. Raises `McpError`."""
        for _, account in await self._accounts_of(caller, [server]):
            if error := await asyncio.shield(self._start(caller, server, account)):
                raise error

    async def _accounts_of(
        self, caller: Caller, servers: Sequence[McpServer]
    ) -> list[tuple[McpServer, _Account]]:
        by_provider, found = {server.provider: server for server in servers}, []
        for credential in await self._database.read(_linked, caller, [*by_provider]):
            server = by_provider[credential.provider]
            key = credential.owner, credential.provider, credential.linked_at, server.what_runs
            account = self._accounts.setdefault(key, _Account(time.monotonic()))
            self._accounts.move_to_end(key)
            if len(self._accounts) > MAX_LISTS:
                self._accounts.popitem(last=False)
            found.append((server, account))
        return found

    def _start(self, caller: Caller, server: McpServer, account: _Account) -> asyncio.Task[McpError | None]:
        if account.asking is None or account.asking.done():
            listing = self._list(caller, server, account)
            account.asking = self._source.connector.tasks.start("mcp_list", listing)
        return account.asking

    async def _list(self, caller: Caller, server: McpServer, account: _Account) -> McpError | None:
        try:
            listed = await self._ask(caller, server)
        except McpError as error:
            # The last list stays, so that a call can find out what is wrong, and ask for a new link.
            account.due = time.monotonic() + min(max(error.retry_after or 0, RETRY_SECONDS), KEPT_SECONDS)
            log.info("The MCP server %s listed no tools for a user: %r.", server.name, str(error)[:300])
            return error
        digest = hashlib.sha256(json.dumps([listed.tools, listed.instructions]).encode()).digest()
        account.tools = self._known.setdefault(digest, _Tools(listed))
        account.due = time.monotonic() + KEPT_SECONDS
        return None

    async def _with(self, lists: _Lists) -> Catalog:
        if (shared := self._source.current) is not self._shared:
            self._shared, self._catalogs = shared, OrderedDict()
        if not lists:
            return shared
        building = self._catalogs.pop(lists, None)
        building = building or asyncio.create_task(asyncio.to_thread(self._build, shared, lists))
        self._catalogs[lists] = building
        if len(self._catalogs) > MAX_CATALOGS:
            self._catalogs.popitem(last=False)
        return await asyncio.shield(building)

    def _build(self, shared: Catalog, lists: _Lists) -> Catalog:
        servers, mask = linked_servers(shared), self._source.connector.variables.mask
        listings = {
            name: read_listing(self._source.written, servers[name], tools.listed, mask)
            for name, tools in lists
            if name in servers
        }
        for name, listing in listings.items():
            for problem in listing.problems:
                log.warning('McpServer "%s", as listed for a user: %s', name, problem)
        return shared.with_tools(tool for listing in listings.values() for tool in listing.tools)


def _linked(connection: Connection, caller: Caller, providers: Sequence[str]) -> list[Credential]:
    theirs = credentials.c.owner == person_of(caller), credentials.c.provider.in_(providers)
    return credentials_where(connection, select(credentials).where(*theirs).order_by(credentials.c.provider))
