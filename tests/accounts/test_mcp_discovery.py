"""What discovery accepts from an MCP server. Every request goes to a mock, and none to a socket."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import httpx2
import pytest
from sqlalchemy import select

from e2e.harness.catalog import manifest
from e2e.harness.services import Postgres
from orchestrator.accounts.keyring import Keyring
from orchestrator.accounts.mcp.providers import Providers
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.rotation import rotate
from orchestrator.catalog.documents import Document
from orchestrator.catalog.loading import load
from orchestrator.runners.mcp import oauth
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.errors import OAuthFailure, Unauthorized
from orchestrator.runners.table import RUNNERS
from orchestrator.settings.accounts import AccountSettings
from orchestrator.store.account_tables import oauth_clients
from orchestrator.store.database import Database, parse_url
from orchestrator.store.schema import migrate

URL, ISSUER, HOME = "https://wiki.test/mcp", "https://login.test", "https://agent.test"


def loaded(**spec):
    written = manifest("McpServer", "wiki", **{"url": URL, "allowedRoles": ["customer"], **spec})
    return load([Document(written, "here", None)], RUNNERS)


class Web:
    """The server and its issuer."""

    def __init__(self):
        self.resource = {"resource": URL, "authorization_servers": [ISSUER]}
        self.issuer = {
            "issuer": ISSUER,
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            **{f"{name}_endpoint": f"{ISSUER}/{name}" for name in ("authorization", "token", "registration")},
        }
        self.registered = {"client_id": "ours", "client_secret": "the-registered-secret"}
        self.requests, self.is_silent = [], False
        self.connector = Connector(1, 1)

    async def answer(self, request):
        self.requests.append(request)
        if self.is_silent:
            await asyncio.Event().wait()
        await asyncio.sleep(0)
        if str(request.url) == URL:
            return httpx2.Response(401)
        body = {
            "https://wiki.test/.well-known/oauth-protected-resource/mcp": self.resource,
            f"{ISSUER}/.well-known/oauth-authorization-server": self.issuer,
            f"{ISSUER}/registration": self.registered,
            f"{ISSUER}/token": {"access_token": "granted"},
        }.get(str(request.url))
        return httpx2.Response(200 if body else 404, json=body)

    def sent_to(self, path):
        return [request for request in self.requests if request.url.path == path]

    async def describe(self, home=HOME, **spec):
        return await oauth.describe(self.connector, loaded(**spec).catalog.servers["wiki"], home)

    async def steps(self, database, keyring, **spec):
        catalog = SimpleNamespace(written=loaded(**spec).catalog, connector=self.connector)
        provider = Providers({}, catalog, database, keyring, HOME)["mcp:wiki"]
        return await provider.discovered.steps(provider)


@pytest.fixture
def web(monkeypatch):
    web = Web()

    def client(verify):
        return httpx2.AsyncClient(transport=httpx2.MockTransport(web.answer), trust_env=False)

    monkeypatch.setattr(oauth, "httpx2", SimpleNamespace(AsyncClient=client))
    return web


@pytest.mark.parametrize(
    ("document", "change", "cause"),
    [
        ("resource", {"resource": "https://wiki.test/other"}, "another resource"),
        ("resource", {"authorization_servers": ["http://login.test"]}, "not https"),
        ("resource", {"authorization_servers": ["https://localhost"]}, "private address"),
        ("resource", {"scopes_supported": ["s" * 5000]}, "scopes are longer"),
        ("issuer", {"issuer": "https://other.test"}, "another issuer"),
        ("issuer", {"token_endpoint": "http://localhost/token"}, "private address"),
        ("issuer", {"authorization_endpoint": "javascript:alert(1)"}, r"not an http\(s\) URL"),
        ("issuer", {"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        ("issuer", {"padding": "x" * 300_000}, "publishes no OAuth metadata"),
        ("issuer", {"registration_endpoint": None}, f"oauth.clientId.*{HOME}/connections/callback/\\w{{32}}"),
    ],
)
async def test_metadata_that_cannot_be_trusted_is_refused_with_its_cause(web, document, change, cause):
    assert "registers at the first link" in await web.describe()
    getattr(web, document).update(change)

    with pytest.raises(OAuthFailure, match=cause):
        await web.describe()

    assert {(each.url.scheme, each.url.host) for each in web.requests} == {
        ("https", "wiki.test"),
        ("https", "login.test"),
    }
    assert not web.sent_to("/registration")


async def test_a_silent_server_and_a_plain_public_url_are_named(web, monkeypatch):
    with pytest.raises(OAuthFailure, match="AGENT_PUBLIC_URL"):
        await web.describe("http://agent.test")
    with pytest.raises(OAuthFailure, match="MCP_UNSET is not set"):
        await web.describe(oauth={"issuer": ISSUER, "clientId": "a", "clientSecret": "${MCP_UNSET}"})
    monkeypatch.setattr(oauth, "STEP_SECONDS", 0.01)
    web.is_silent = True
    with pytest.raises(OAuthFailure, match="did not answer in time"):
        await web.describe()


@pytest.mark.parametrize(
    ("spec", "has_metadata", "wanted"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"oauth": {}}, False, True),
        ({"headers": {"Key": "a"}}, True, False),
    ],
)
async def test_a_401_means_oauth_only_with_metadata_or_if_the_manifest_says_so(
    web, spec, has_metadata, wanted
):
    web.resource = web.resource if has_metadata else None
    server = loaded(**spec).catalog.servers["wiki"]

    assert await web.connector.wants_oauth(server, Unauthorized("401")) is wanted


@pytest.mark.parametrize(
    ("spec", "mistake"),
    [
        ({"url": "http://wiki.test/mcp", "oauth": {}}, "url must be https"),
        ({"oauth": {"issuer": "login.test"}}, "oauth.issuer must be https"),
        ({"oauth": {}, "headers": {"authorization": "a"}}, "Remove identityProviders and the header"),
        ({"oauth": {"clientId": "a", "clientSecret": "b"}}, "needs oauth.clientId, and oauth.issuer"),
        ({"oauth": {"issuer": ISSUER, "clientId": "a", "clientSecret": "${HOME}"}}, "has no value here"),
        ({"oauth": {"clientId": "${MCP_ID}"}}, "may hold no variable"),
        ({"oauth": {"clientId": "a", "registration": "dynamic"}}, "has no effect"),
        ({"oauth": {"clientID": "a"}}, "clientID"),
    ],
)
def test_a_mistake_in_the_manifest_is_named(spec, mistake):
    assert mistake in " ".join(map(str, loaded(**spec).mistakes))


@pytest.fixture
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        yield postgres


@pytest.fixture(params=["sqlite", "postgres"])
async def database(request, tmp_path):
    url = f"sqlite:///{tmp_path}/db"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").create_database()
    with closing(Database(parse_url(url))) as database:
        await database.write(migrate)
        yield database


async def test_replicas_register_once_and_keep_the_secret_encrypted_through_a_rotation(
    web, database, tmp_path
):
    keyring = Keyring(AccountSettings(), tmp_path, local=True)
    keyring.generate()
    replicas = [await web.steps(database, keyring) for _ in range(4)]

    await asyncio.gather(*(each.authorization(None, (), 60) for each in replicas))
    assert (await rotate(database, keyring)).resealed == 1
    url, _, _ = await replicas[0].authorization(None, (), 60)

    assert httpx2.URL(url).params["client_id"] == "ours" and len(web.sent_to("/registration")) == 1
    rows = await database.read(lambda connection: connection.execute(select(oauth_clients)).all())
    assert "the-registered-secret" not in repr(rows)

    web.registered["client_secret_expires_at"] = 1
    for _ in range(2):
        await replicas[0].authorization(None, ["write"], 60)
    assert len(web.sent_to("/registration")) == 3


async def test_the_metadata_document_is_the_client_where_the_issuer_names_itself_in_callbacks(web):
    web.issuer["client_id_metadata_document_supported"] = True
    assert "registers at the first link" in await web.describe()
    web.issuer["authorization_response_iss_parameter_supported"] = True
    assert "registers at the first link" in await web.describe(oauth={"registration": "dynamic"})
    steps = await web.steps(None, None)

    url, _, secret = await steps.authorization(None, (), 60)

    asked = httpx2.URL(url).params
    assert asked["client_id"] == f"{HOME}/connections/client-metadata.json"
    assert asked["redirect_uri"] == f"{HOME}/connections/callback/cimd"
    for iss in (None, "https://other.test"):
        with pytest.raises(ProviderError, match="the callback"):
            await steps.exchange(secret, "code", "cimd", iss)
    assert not web.sent_to("/token")
    assert (await steps.exchange(secret, "code", "cimd", ISSUER)).audience == URL
