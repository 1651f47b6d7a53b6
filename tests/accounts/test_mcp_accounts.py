"""A user's account at an MCP server, in use: its list of tools, and what follows a refusal of its token."""

from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

import pytest

from engines import clock
from engines.loop.values import Caller
from orchestrator.accounts.keyring import Keyring
from orchestrator.accounts.mcp import lists
from orchestrator.accounts.mcp.calls import CallersAccounts
from orchestrator.accounts.mcp.providers import Providers
from orchestrator.accounts.refreshing import Refresher
from orchestrator.accounts.service import Accounts
from orchestrator.accounts.vault import AccountToken, Vault
from orchestrator.errors import RequestError
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.mcp import errors
from orchestrator.runners.mcp.listing import WANTS_OAUTH, Listed, read_listing
from orchestrator.settings.accounts import AccountSettings
from orchestrator.store.database import Database, parse_url
from orchestrator.store.schema import migrate
from tests.accounts.mcp_web import HOME, URL, loaded, mocked_web

ANN = Caller("ann", ("customer",))


class Wiki:
    """One process's view of a server that wants OAuth. Its list is whatever `tools` holds or raises."""

    def __init__(self, web, database, keyring):
        self.web, self.database, self.connector = web, database, web.connector
        self.tools, self.connector.connect = ["search"], self._connect
        self.serve(URL)
        self.vault = Vault(keyring, Providers({}, self, database, keyring, HOME))
        self.accounts = CallersAccounts(self, database, self.vault, Refresher(database, self.vault))

    def serve(self, url):
        self.written = loaded(url=url).catalog
        listing = read_listing(self.written, self.written.servers["wiki"], WANTS_OAUTH, str)
        self.current, self.server = self.written.with_tools(listing.tools), listing.tools[0].server

    @asynccontextmanager
    async def _connect(self, server, auth):
        yield self

    async def list_tools(self):
        if isinstance(self.tools, Exception):
            raise self.tools
        return Listed([{"name": name} for name in self.tools], "")

    async def link(self, token=None):
        if token is None:
            steps = await self.web.steps(self.database, self.vault.keyring, oauth={"clientId": "ours"})
            _, _, secret = await steps.authorization(None, (), 60)
            token = await steps.exchange(secret, "code", self.web.issuer_hash, None)
        await self.database.write(self.vault.store, ANN, "mcp:wiki", token, None, "authcode")

    async def credential(self):
        return (await self.database.read(self.vault.find, ANN, "mcp:wiki"))[1]

    async def offered(self):
        return sorted({*(await self.accounts.catalog_for(ANN)).entries} - {"wiki__connect_account"})

    async def call(self, *refusals):
        """Makes a call whose attempts end as `refusals` say, and then succeed."""
        left = list(refusals)

        async def attempt():
            if not left:
                return "ran"
            refusal = left.pop(0)
            raise refusal if isinstance(refusal, Exception) else await refusal()

        run = SimpleNamespace(caller=ANN, started_at=clock.now() + 1)
        return await self.accounts.call(run, self.server, attempt)


@pytest.fixture
async def wiki(monkeypatch, tmp_path):
    keyring = Keyring(AccountSettings(), tmp_path, local=True)
    keyring.generate()
    with closing(Database(parse_url(f"sqlite:///{tmp_path}/db"))) as database:
        await database.write(migrate)
        yield Wiki(mocked_web(monkeypatch), database, keyring)


async def test_the_store_is_not_read_unless_a_server_wants_oauth(wiki):
    wiki.current = wiki.written

    assert await CallersAccounts(wiki, None, None, None).catalog_for(ANN) is wiki.current


async def test_a_list_needs_an_account_and_no_role_since_a_pod_agent_needs_none(wiki):
    await wiki.link()

    theirs = await wiki.accounts.catalog_for(Caller("ann", ("visitor",)))

    assert "wiki__search" in theirs.entries and theirs.visible(("visitor",)) == ()
    for other in (Caller("bob", ANN.roles), Caller("ann", ANN.roles, sender="ann")):
        assert await wiki.accounts.catalog_for(other) is wiki.current


async def test_a_list_is_renewed_in_the_background_and_outlasts_an_outage(wiki, monkeypatch):
    monkeypatch.setattr(lists, "KEPT_SECONDS", 0)
    await wiki.link()
    for tools in (["search"], errors.Unreachable("down"), ["edit"]):
        wiki.tools = tools
        assert await wiki.offered() == ["wiki__search"]
        await wiki.connector.tasks.wait()

    assert await wiki.offered() == ["wiki__edit"]
    await wiki.connector.tasks.wait()


async def test_a_token_that_spoils_its_list_when_masked_stops_no_turn(wiki):
    await wiki.link(AccountToken("name", audience=URL))

    assert await wiki.offered() == []


async def test_a_401_for_a_token_that_another_call_has_replaced_is_no_refusal_of_the_account(wiki):
    await wiki.link()
    refused = errors.Unauthorized("401")

    async def replaced():
        credential = await wiki.credential()
        await wiki.database.write(wiki.vault.renew, credential, wiki.vault.token(credential))
        return refused

    assert await wiki.call(refused, replaced) == "ran"
    assert await wiki.call(replaced, refused) == "ran"
    with pytest.raises(errors.Hiccup):
        await wiki.call(*[replaced] * 10)
    with pytest.raises(errors.Unauthorized):
        await wiki.call(refused, refused)
    assert sum(b"refresh_token=" in each.content for each in wiki.web.sent_to("/token")) == 3


async def test_scopes_that_were_never_granted_do_not_stand_in_the_way_of_a_new_link(wiki):
    await wiki.link()
    with pytest.raises(LaunchRefused, match="was not granted"):
        await wiki.call(errors.NeedsScopes("403", {"scope": "s" * 5000}))
    with pytest.raises(errors.Unauthorized):
        await wiki.call(errors.NeedsScopes("403", {"scope": "write"}))
    assert (await wiki.credential()).wanted_scopes == "write"

    with pytest.raises(errors.Unauthorized):
        await wiki.call(*[errors.Unauthorized("401")] * 2)

    assert (await wiki.credential()).wanted_scopes is None


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [(URL, "two\nlines", "line break"), (URL, "jéton", "ASCII"), ("http://wiki.test/mcp", "good", "https")],
)
async def test_a_pasted_token_that_could_not_be_sent_safely_is_refused(wiki, url, token, cause):
    wiki.serve(url)

    with pytest.raises(RequestError, match=cause):
        await Accounts(wiki.database, wiki.vault, None, None, None).paste(ANN, "mcp:wiki", token)

    assert await wiki.credential() is None
