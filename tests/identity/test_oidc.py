"""The provider's keys through rotation and outages, against a real OpenID provider."""

import asyncio
import time
from contextlib import suppress

import jwt
import pytest

from e2e.harness.oauth import OAuthServer
from engines.loop.values import Caller
from orchestrator.errors import RequestError, Unauthenticated
from orchestrator.identity import documents, oidc
from orchestrator.identity.oidc import OidcProvider
from orchestrator.identity.people import Person
from orchestrator.identity.resolver import Resolver
from orchestrator.settings.identity import IdentitySettings

JWKS = "/.well-known/jwks.json"
AT_ONCE = 1e-9


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with OAuthServer(tmp_path_factory.mktemp("oauth")) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    return server.add_client()


@pytest.fixture(scope="module")
def issue(server, client):
    server.add_user("ada", roles=["customer"])
    return lambda: server.sign_in("ada", client)["id_token"]


@pytest.fixture
def provider(server, client):
    def build(**settings):
        given = {"issuer": server.issuer, "audience": client.id, "cooldown_seconds": AT_ONCE, **settings}
        return OidcProvider(IdentitySettings(**{f"agent_oidc_{k}": v for k, v in given.items()}))

    return build


async def status(provider, token):
    try:
        await provider.identify(token)
    except RequestError as error:
        return error.status
    return 200


async def test_a_token_gives_a_name_and_its_audience_is_its_kind(server, provider, client):
    server.add_user("bob", given_name="Bob", family_name="Baker", email="bob@example.com")
    token = server.sign_in("bob", client)["id_token"]

    found = await provider(audience=f"another,{client.id}").identify(token)

    assert (found.source, found.person) == (f"oidc {client.id}", Person("Bob Baker", "bob@example.com"))


async def test_a_new_key_is_fetched_when_a_token_needs_it_and_the_old_one_still_works(
    server, provider, issue
):
    ours, old = provider(), issue()
    assert (await ours.identify(old)).caller == Caller("ada", ("customer",))

    server.rotate_key(keep_old=True)
    new, fetches = issue(), server.requests()[JWKS]

    assert [await status(ours, token) for token in (new, old, new)] == [200] * 3
    assert server.requests()[JWKS] == fetches + 1


async def test_a_withdrawn_key_stops_working_though_no_token_asks_for_a_new_one(server, provider, issue):
    ours, old = provider(refresh_seconds=AT_ONCE, cooldown_seconds=3600), issue()
    assert await status(ours, old) == 200
    server.rotate_key(keep_old=False)
    assert await status(ours, old) == 200

    await ours.keep_fresh()

    assert await status(ours, old) == 401


async def test_a_flood_of_unknown_keys_causes_one_fetch(server, provider):
    ours, fetches = provider(cooldown_seconds=3600), server.requests()[JWKS]
    head = (jwt.utils.base64url_encode(b'{"alg":"RS256","kid":"%d"}' % n).decode() for n in range(200))

    assert set(await asyncio.gather(*(status(ours, f"{each}.e30.AAAA") for each in head))) == {401}
    assert server.requests()[JWKS] == fetches + 1


async def test_an_outage_is_503_only_while_no_keys_are_trusted(server, provider, issue, monkeypatch):
    warm, cold, token = provider(refresh_seconds=AT_ONCE), provider(), issue()
    await warm.identify(token)
    resolver = Resolver({"static": Caller("robot")}, cold)

    with server.outage():
        assert (await status(warm, token), await status(cold, token)) == (200, 503)
        assert await resolver.resolve({"authorization": "Bearer static"}) == Caller("robot")
        monkeypatch.setattr(oidc, "OUTAGE_SECONDS", 0)
        assert await status(warm, token) == 503
    assert await status(cold, token) == 200


@pytest.mark.parametrize("path", [JWKS, "/.well-known/openid-configuration"])
async def test_the_provider_is_left_alone_until_retry_after(server, provider, issue, path):
    ours, token, before = provider(), issue(), server.requests()[path]

    with server.outage(429, retry_after=600, path=path):
        assert await status(ours, token) == 503
    with pytest.raises(RequestError) as refusal:
        await ours.identify(token)
    with suppress(RequestError):
        await ours.metadata()

    assert server.requests()[path] == before + 1 and int(refusal.value.headers["retry-after"]) > 300


@pytest.mark.parametrize(("module", "limit"), [(oidc, "MAX_KEYS"), (documents, "MAX_BYTES")])
async def test_a_key_set_past_a_limit_is_not_used(provider, issue, monkeypatch, caplog, module, limit):
    monkeypatch.setattr(module, limit, 0)
    assert await status(provider(), issue()) == 503 and " than 0 " in caplog.text


async def test_an_email_is_a_subject_unless_the_token_calls_it_unverified(provider):
    ours = provider(subject_claim="email")
    for verified in ({}, {"email_verified": True}, {"email_verified": "true"}):
        assert ours.caller_of({"email": "ada@example.com", **verified}).subject == "ada@example.com"
    for unverified in (False, "false"):
        with pytest.raises(Unauthenticated, match="not verified"):
            ours.caller_of({"email": "ada@example.com", "email_verified": unverified})


async def test_metadata_of_another_issuer_is_not_trusted_and_the_log_says_why(
    server, provider, issue, caplog
):
    assert await status(provider(issuer=f"{server.issuer}/"), issue()) == 503
    assert f"calls itself '{server.issuer}'" in caplog.text


async def test_keys_from_a_given_uri_need_no_discovery_and_a_token_needs_no_key_id(server, client, provider):
    issuer = f"{server.url}/undiscoverable"
    claims = {"sub": "ada", "iss": issuer, "aud": ["other", client.id], "exp": time.time() + 600}
    token = jwt.encode(claims | {"iat": time.time() + 30}, server.signing_key(), "RS256")
    found = await provider(issuer=issuer, jwks_uri=server.jwks_url).identify(token)
    assert found.caller == Caller("ada")


@pytest.mark.parametrize(
    ("path", "claims", "roles"),
    [
        ("a.b", {"a": {"b": ["x", 1, None, "", "y"]}}, ("x", "y")),
        ("https://example.com/roles", {"https://example.com/roles": ["x"]}, ("x",)),
        ("access.my.app.roles", {"access": {"my": {}, "my.app": {"roles": ["x"]}}}, ("x",)),
        ("scope", {"scope": "x y"}, ("x", "y")),
        ("a.b", {"a": ["b"]}, ()),
        ("roles", {"roles": {"operator": False}}, ()),
    ],
)
async def test_roles_come_from_the_claim_that_is_named(provider, path, claims, roles):
    assert provider(roles_claim=path).caller_of({"sub": "ada", **claims}).roles == roles


@pytest.mark.parametrize("header", [b"[]", b'{"alg":["RS256"]}', b'{"alg":"RS256","kid":{}}', b"[" * 5000])
async def test_a_malformed_header_is_401(provider, header):
    with pytest.raises(Unauthenticated):
        await provider().identify(f"{jwt.utils.base64url_encode(header).decode()}.e30.AAAA")
