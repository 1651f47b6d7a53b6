"""What discovery accepts from an MCP server. Every request goes to a mock, and none to a socket."""

import asyncio
from contextlib import closing

import httpx2
import pytest
from sqlalchemy import select

from orchestrator.accounts.keyring import Keyring
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.rotation import rotate
from orchestrator.runners.mcp import oauth
from orchestrator.runners.mcp.errors import OAuthFailure, Unauthorized
from orchestrator.settings.accounts import AccountSettings
from orchestrator.store.account_tables import oauth_clients
from orchestrator.store.database import Database, parse_url
from orchestrator.store.schema import migrate
from tests.accounts.mcp_web import HOME, ISSUER, URL, loaded, mocked_web


@pytest.fixture
def web(monkeypatch):
    return mocked_web(monkeypatch)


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
async def database(tmp_path):
    with closing(Database(parse_url(f"sqlite:///{tmp_path}/db"))) as database:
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
