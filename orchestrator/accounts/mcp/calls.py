"""Uses a caller's account at a server: lists its tools, and acts on a 401 or a demand for more scopes."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from engines import clock
from engines.loop.runs import Run
from engines.loop.values import Caller
from orchestrator.accounts.keyring import Unreadable
from orchestrator.accounts.mcp.lists import PersonalLists
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.refreshing import Refresher
from orchestrator.accounts.vault import Credential, Vault
from orchestrator.catalog.servers import server_in
from orchestrator.catalog.snapshot import Catalog
from orchestrator.masking import Masker
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.mcp import TOKEN_VARIABLE, McpServer, errors
from orchestrator.runners.mcp.listing import Listed
from orchestrator.runners.mcp.source import McpCatalog
from orchestrator.store.database import Database, outlasting_an_outage

T = TypeVar("T")
MAX_NAMED_TOOLS = 100
MAX_ATTEMPTS = 4
_NOT_GRANTED = 'The server "{}" needs a permission that this account was not granted.'


class CallersAccounts:
    """The `ServerAccounts` port."""

    def __init__(self, source: McpCatalog, database: Database, vault: Vault, refresher: Refresher) -> None:
        self._connector = source.connector
        self._database = database
        self._vault = vault
        self._refresher = refresher
        self._lists = PersonalLists(source, database, self._list)

    async def catalog_for(self, caller: Caller) -> Catalog:
        return await self._lists.catalog_for(caller)

    async def relist(self, caller: Caller, server: McpServer) -> None:
        await self._lists.relist(caller, server)

    async def connect(self, run: Run, server: McpServer) -> str:
        await self._stepping_up(run, server, self.relist(run.caller, server))
        visible = (await self.catalog_for(run.caller)).visible(run.caller.roles)
        names = [
            each.name for each in visible if server_in(each.name) == server.name and each.name != run.name
        ]
        if not names:
            return "The account is linked, but the server has no tool that this user may use."
        more = f", and {len(names) - MAX_NAMED_TOOLS} more" if len(names) > MAX_NAMED_TOOLS else ""
        tools = ", ".join(names[:MAX_NAMED_TOOLS]) + more
        return f"The account is linked. Go on with the user's request, using its tools: {tools}."

    async def call(self, run: Run, server: McpServer, attempt: Callable[[], Awaitable[T]]) -> T:
        return await self._stepping_up(run, server, self._refreshing(run.caller, server, attempt))

    async def _refreshing(self, caller: Caller, server: McpServer, attempt: Callable[[], Awaitable[T]]) -> T:
        """Make an attempt, and after a 401 another with a new token. A token can end before its time.

        Many issuers end a token when it is refreshed. So a 401 says nothing of the account if another call
        has replaced the token meanwhile, or is about to.
        """
        has_refreshed = False
        for _ in range(MAX_ATTEMPTS):
            before = await self._credential(caller, server)
            try:
                return await attempt()
            except errors.Unauthorized:
                if (credential := await self._credential(caller, server)) is None:
                    raise
                if before and credential.version == before.version:
                    is_final = has_refreshed and credential.leased_until <= clock.now()
                    if is_final or not await self._usable(caller, credential, refused=True):
                        raise
                    has_refreshed = True
        raise errors.Hiccup("the account's token was replaced during each attempt")

    async def _stepping_up(self, run: Run, server: McpServer, work: Awaitable[T]) -> T:
        """Note what the next link must add. `Unauthorized` sends the turn back to the gate, to ask for it."""
        try:
            return await work
        except errors.Challenged as error:
            credential = await self._credential(run.caller, server)
            provider = self._vault.providers.get(server.provider)
            if credential and provider and provider.discovered and credential.linked_at < run.started_at:
                # After a 401 there are none, whatever an earlier call wanted.
                scopes = []
                if isinstance(error, errors.NeedsScopes):
                    scopes = error.challenge.get("scope", "").split()
                    steps = await provider.discovered.steps(provider)
                    if not steps.could_add(self._vault.token(credential), scopes):
                        raise LaunchRefused(_NOT_GRANTED.format(server.name), "insufficient_scope") from None
                await self._database.write(self._vault.want_scopes, credential, scopes)
            raise errors.Unauthorized(str(error)) from None

    async def _list(self, caller: Caller, server: McpServer) -> Listed:
        async def attempt() -> Listed:
            credential = await self._credential(caller, server)
            if credential and (token := self._vault.token(credential)).audience == server.url:
                return await self._list_with(token.value, server)
            raise errors.Unauthorized("the account is not linked")

        if not ((held := await self._credential(caller, server)) and await self._usable(caller, held)):
            raise errors.Unauthorized("the account is not linked")
        return await self._refreshing(caller, server, attempt)

    async def _list_with(self, token: str, server: McpServer) -> Listed:
        mask, auth = Masker([token]), self._connector.variables.for_call(server, {TOKEN_VARIABLE: token})
        try:
            async with self._connector.connect(server, auth) as connection:
                listed = await connection.list_tools()
        except errors.McpError as error:
            error.args = (self._connector.variables.mask(mask(str(error))),)
            raise
        with suppress(ValueError):
            tools = json.loads(mask(json.dumps(listed.tools)))
            if all("name" in tool for tool in tools):
                return Listed(tools, mask(listed.instructions))
        raise errors.McpError("its list of tools holds the account's token")

    async def _usable(self, caller: Caller, credential: Credential, *, refused: bool = False) -> bool:
        try:
            return await self._refresher.usable(caller, credential, refused=refused)
        except (ProviderError, Unreadable) as error:
            raise errors.Unreachable(str(error).removesuffix(".")) from None

    async def _credential(self, caller: Caller, server: McpServer) -> Credential | None:
        find = partial(self._database.read, self._vault.find, caller, server.provider)
        return (await outlasting_an_outage(find))[1]
