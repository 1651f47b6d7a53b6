"""The credential store, on both databases, with two sets of parts standing for two replicas."""

import asyncio
import gzip
import json
import secrets
import time
from contextlib import closing
from dataclasses import replace

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from sqlalchemy import Connection, select, text, update

from e2e.harness.oauth import OAuthServer
from engines import clock
from engines.loop.gate import Link
from engines.loop.values import Caller
from orchestrator.accounts.flows import Flow, Flows
from orchestrator.accounts.keyring import Keyring, Unreadable
from orchestrator.accounts.linking import Linking
from orchestrator.accounts.oauth import MAX_BYTES, ProviderError, login_of, oauth_client
from orchestrator.accounts.owners import person_of, principal_of
from orchestrator.accounts.providers import providers_from
from orchestrator.accounts.refreshing import Refresher
from orchestrator.accounts.rotation import Rotated, rotate
from orchestrator.accounts.service import Accounts
from orchestrator.accounts.upgrading import upgrade_credentials
from orchestrator.accounts.vault import AccountToken, Vault
from orchestrator.errors import Forbidden
from orchestrator.settings.accounts import AccountSettings, ProviderSettings
from orchestrator.store import sign_ins
from orchestrator.store.account_tables import credentials, link_flows
from orchestrator.store.database import Database

ALICE, BOB = Caller("alice"), Caller("bob")


@pytest.fixture(scope="module")
def oauth(tmp_path_factory):
    with OAuthServer(tmp_path_factory.mktemp("oauth")) as oauth:
        yield oauth


def vault_with(folder, key=None, others=None, **providers):
    settings = AccountSettings(identity_link_encryption_key=key, identity_link_decryption_keys=others)
    return Vault(Keyring(settings, folder, local=True), providers_from(providers))


async def link(database, vault, caller, provider, token):
    await database.write(vault.store, caller, provider, token, None, "pasted")
    return await database.read(vault.get, Link(provider, person_of(caller)))


async def value(database, vault, caller, provider):
    return vault.token(await database.read(vault.get, Link(provider, person_of(caller)))).value


def test_no_subject_can_be_named_like_a_sender_or_a_principal():
    callers = [Caller("gw"), Caller("gw", sender="a"), Caller("gw/a"), Caller("gw%2Fa"), Caller("github:a")]
    assert len({*map(person_of, callers), principal_of("A")}) == 6


async def test_a_credential_opens_only_for_its_owner_and_provider(database, tmp_path):
    vault = vault_with(tmp_path)
    alices = await link(database, vault, ALICE, "github", AccountToken("alices-token"))
    assert vault.token(alices).value == "alices-token"

    flipped = alices.sealed[:20] + ("A" if alices.sealed[20] != "A" else "B") + alices.sealed[21:]
    for change in ({"owner": "bob"}, {"provider": "claude"}, {"sealed": flipped}, {"sealed": "rubbish"}):
        with pytest.raises(Unreadable):
            vault.token(replace(alices, **change))


async def test_an_account_at_a_provider_that_was_removed_is_shown_and_can_be_unlinked(database, tmp_path):
    before, after = vault_with(tmp_path, jira=ProviderSettings()), vault_with(tmp_path)
    await link(database, before, ALICE, "jira", AccountToken("one"))
    accounts = Accounts(database, after, Linking(database, after, ""), None, None)

    assert [each.provider for each in await accounts.list(ALICE) if each.linked] == ["jira"]
    assert not (await accounts.unlink(ALICE, "jira")).linked
    assert await database.read(before.all_of, ALICE, "jira") == []


async def test_a_subjects_oldest_sign_in_ends_past_the_limit_and_so_does_its_flow(database, tmp_path):
    flows, until = Flows(vault_with(tmp_path).keyring), time.time() + 600

    def sign_in_often(connection):
        sign_ins.add(connection, "bobs", "bob", "tokens", until - 1)
        for number in range(sign_ins.MAX_PER_SUBJECT + 1):
            sign_ins.add(connection, str(number), "alice", "tokens", until + number)
        for name in "01":
            flows.add(connection, Flow(name, ALICE, "github", "device", until, sign_in=name))
        kept = [name for name in ("bobs", "0", "1") if sign_ins.sealed(connection, name)]
        return kept, [name for name in "01" if flows.get(connection, name, "device")]

    assert await database.write(sign_in_often) == (["bobs", "1"], ["1"])


async def test_a_generated_key_is_replaced_under_a_running_service_and_then_by_a_given_one(
    database, tmp_path
):
    running = vault_with(tmp_path)
    before = await link(database, running, ALICE, "github", AccountToken("one"))
    await link(database, running, BOB, "claude", AccountToken("two"))

    assert await rotate(database, vault_with(tmp_path).keyring) == Rotated(resealed=2)

    assert await value(database, running, ALICE, "github") == "one"
    with pytest.raises(Unreadable, match="IDENTITY_LINK_DECRYPTION_KEYS"):
        running.token(before)
    given = vault_with(tmp_path, secrets.token_hex(32))
    assert await rotate(database, given.keyring) == Rotated(resealed=2)
    assert await value(database, given, BOB, "claude") == "two" and not list(tmp_path.glob("*.key"))


async def test_a_rotation_without_the_old_key_loses_nothing(database, tmp_path):
    old, new = secrets.token_hex(32), secrets.token_hex(32)
    await link(database, vault_with(tmp_path, old), ALICE, "github", AccountToken("one"))

    assert await rotate(database, vault_with(tmp_path, new).keyring) == Rotated(unreadable=1)
    assert await rotate(database, vault_with(tmp_path, new, f"{new}, {old}").keyring) == Rotated(resealed=1)
    assert await value(database, vault_with(tmp_path, new), ALICE, "github") == "one"


@pytest.fixture
async def expiring(database, oauth, tmp_path):
    """A real grant, stored as having just expired."""
    client, user = oauth.add_client(), oauth.add_user()
    urls = {"token_url": oauth.token_url, "authorization_url": oauth.authorization_url}
    vault = vault_with(
        tmp_path, drive=ProviderSettings(client_id=client.id, client_secret=client.secret, **urls)
    )
    granted = oauth.sign_in(user, client)
    token = AccountToken(granted["access_token"], granted["refresh_token"], time.time() - 1)
    return vault, await link(database, vault, ALICE, "drive", token), user


async def test_replicas_spend_a_refresh_token_once_even_after_a_holder_of_the_lease_has_died(
    database, oauth, expiring
):
    vault, credential, user = expiring
    await database.write(
        lambda each: each.execute(update(credentials).values(leased_until=time.time() + 0.3))
    )
    before = oauth.requests()["/token/ refresh_token"]

    with closing(Database(database.url)) as other:
        replicas = [Refresher(each, vault) for each in (database, other, database, other)]
        assert all(await asyncio.gather(*(each.usable(ALICE, credential) for each in replicas * 2)))

    assert oauth.requests()["/token/ refresh_token"] == before + 1
    renewed = await value(database, vault, ALICE, "drive")
    assert renewed != vault.token(credential).value and oauth.holder(renewed) == user


async def test_an_outage_is_an_error_and_a_cancelled_turn_loses_no_refresh(database, oauth, expiring):
    vault, credential, user = expiring
    refresher = Refresher(database, vault)
    with oauth.outage(), pytest.raises(ProviderError, match="503"):
        await refresher.usable(ALICE, credential)

    turn = asyncio.create_task(refresher.usable(ALICE, credential))
    await asyncio.sleep(0)
    turn.cancel()
    await refresher.finish()

    renewed = await value(database, vault, ALICE, "drive")
    assert renewed != vault.token(credential).value and oauth.holder(renewed) == user


async def test_every_replica_backs_off_from_an_expired_token_and_then_renews_it(
    database, oauth, expiring, monkeypatch
):
    (vault, credential, user), before = expiring, oauth.requests()["/token/ refresh_token"]
    with oauth.outage(429, error="invalid_grant", retry_after=600), pytest.raises(ProviderError, match="429"):
        await Refresher(database, vault).usable(ALICE, credential)

    credential = await database.read(vault.get, credential.link)
    with pytest.raises(ProviderError, match="asked again in"):
        await Refresher(database, vault).usable(ALICE, credential)
    assert oauth.requests()["/token/ refresh_token"] == before + 1

    monkeypatch.setattr(clock, "offset", 600)
    assert await Refresher(database, vault).usable(ALICE, credential)
    assert oauth.holder(await value(database, vault, ALICE, "drive")) == user


@pytest.mark.parametrize(
    ("answer", "pause"),
    [({"error": "slow_down"}, 6), ({"error": "too_many_requests"}, 2), ({"retry_after": 300}, 300)],
)
async def test_device_polling_slows_down_as_it_is_asked_to(database, oauth, tmp_path, answer, pause):
    urls = {"token_url": oauth.token_url, "device_authorization_url": oauth.device_authorization_url}
    client = oauth.add_client(device=True, public=True)
    vault = vault_with(tmp_path, drive=ProviderSettings(client_id=client.id, **urls))
    linking = Linking(database, vault, "")
    await linking.start(ALICE, vault.providers["drive"], "device")
    await database.write(lambda each: each.execute(update(link_flows).values(poll_at=0)))

    with oauth.outage(429, **answer):
        began = time.time()
        await linking.poll_device_flows()

    assert began + pause <= await database.read(linking.flows.next_poll_at) <= time.time() + pause


async def test_a_token_that_nothing_can_refresh_is_listed_as_expired(database, tmp_path, monkeypatch):
    vault = vault_with(tmp_path, drive=ProviderSettings())
    await link(database, vault, ALICE, "drive", AccountToken("one", expires_at=time.time() + 600))
    accounts = Accounts(database, vault, Linking(database, vault, ""), None, Refresher(database, vault))

    for offset, expired in [(0, None), (601, True)]:
        monkeypatch.setattr(clock, "offset", offset)
        for listed in (await accounts.list(ALICE), await accounts.checked(ALICE)):
            assert [each.expired for each in listed if each.provider == "drive"] == [expired]


async def test_a_device_code_that_runs_out_is_shown_to_the_end_and_then_as_expired(
    database, oauth, tmp_path, monkeypatch
):
    urls = {"token_url": oauth.token_url, "device_authorization_url": oauth.device_authorization_url}
    client = oauth.add_client(device=True, public=True)
    vault = vault_with(tmp_path, drive=ProviderSettings(client_id=client.id, **urls))
    linking = Linking(database, vault, "")
    flow = await linking.start(ALICE, vault.providers["drive"], "device")
    await database.write(linking.flows.poll_later, replace(flow, interval=30), 0)
    monkeypatch.setattr(clock, "offset", flow.expires_at - time.time() - 30)

    async def state():
        listed = await Accounts(database, vault, linking, None, None).list(ALICE)
        return next((bool(each.pending), each.failure) for each in listed if each.provider == "drive")

    assert await state() == (True, None)
    await linking.poll_device_flows()
    assert await state() == (False, "expired_token")


async def test_a_provider_that_trickles_its_answer_meets_the_deadline(monkeypatch):
    async def trickle(reader, writer):
        with closing(writer):
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
            while not writer.is_closing():
                writer.write(b" ")
                await asyncio.sleep(0.02)

    monkeypatch.setattr("orchestrator.accounts.oauth.TIMEOUT_SECONDS", 0.3)
    async with await asyncio.start_server(trickle, "127.0.0.1") as server:
        with pytest.raises(TimeoutError):
            async with oauth_client("pages", None) as client:
                await client.refresh_token(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", "token")


@pytest.mark.parametrize("compressed", [False, True])
async def test_a_providers_answer_is_read_only_up_to_the_limit(compressed):
    async def answer(request):
        body = json.dumps({"login": "alice"}).ljust(int(request.query["size"])).encode()
        headers = {"content-encoding": "gzip"} if compressed else {}
        return web.Response(body=gzip.compress(body) if compressed else body, headers=headers)

    async def login(size):
        providers = providers_from(
            {"jira": ProviderSettings(user_url=str(server.make_url(f"/?size={size}")))}
        )
        return await login_of(providers["jira"], AccountToken("token"))

    async with RawTestServer(answer) as server:
        assert await login(MAX_BYTES) == "alice"
        with pytest.raises(ProviderError, match=f"longer than {MAX_BYTES} bytes"):
            await login(MAX_BYTES + 1)


@pytest.mark.parametrize("login", ["team", None])
async def test_a_github_link_that_0_1_0_has_replaced_proves_no_principal(database, tmp_path, login):
    vault, sender = vault_with(tmp_path), Caller("gateway", sender="octocat")
    await database.write(vault.store, ALICE, "github", AccountToken("own", granted=True), "OctoCat", "device")
    await link(database, vault, ALICE, "claude", AccountToken("alices"))
    await link(database, vault, sender, "claude-remote", AccountToken("senders"))

    async def shared():
        pairs = (sender, "claude"), (ALICE, "claude-remote")
        return [len(await database.read(vault.all_of, *pair)) for pair in pairs]

    assert await shared() == [1, 1]
    # That release writes over the row, and leaves alone the columns that it does not know.
    replaced = update(credentials).where(credentials.c.provider == "github").values(login=login)
    await database.write(lambda each: each.execute(replaced))
    assert await shared() == [0, 0]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
async def test_the_pass_at_start_up_may_search_the_audit_log_for_as_long_as_it_takes(database, tmp_path):
    vault, deadlines = vault_with(tmp_path), []
    vault.record_principal = lambda each, _: deadlines.append(each.scalar(text("SHOW statement_timeout")))
    await link(database, vault, ALICE, "claude", AccountToken("alices"))

    for owner in ("alice", principal_of("alice")):
        old = update(credentials).values(owner=owner, principal=None, linked_at=0)
        await database.write(Connection.execute, old)
        await upgrade_credentials(database, vault)

    assert deadlines == ["10s", "1h"]


async def test_a_slow_refresh_neither_overwrites_a_new_link_nor_undoes_an_unlink(database, tmp_path):
    vault = vault_with(tmp_path)
    stale = await link(database, vault, ALICE, "github", AccountToken("first"))
    latest = await link(database, vault, ALICE, "github", AccountToken("second"))

    await database.write(vault.renew, stale, AccountToken("refreshed"))
    assert not await database.write(vault.discard, ALICE, stale, "refresh_refused")
    assert await value(database, vault, ALICE, "github") == "second"
    assert await database.write(vault.discard, ALICE, latest, None)
    await database.write(vault.renew, latest, AccountToken("refreshed"))
    assert await database.read(lambda each: each.execute(select(credentials)).all()) == []


async def test_a_callback_links_at_once_only_for_the_same_browser_or_the_same_sender(
    database, oauth, tmp_path
):
    home = "http://127.0.0.1"
    client, names = oauth.add_client(f"{home}/connections/callback"), [oauth.add_user() for _ in range(2)]
    urls = {"token_url": oauth.token_url, "authorization_url": oauth.authorization_url}
    github = ProviderSettings(
        client_id=client.id, client_secret=client.secret, user_url=oauth.user_url, **urls
    )
    vault = vault_with(tmp_path, github=github)
    linking = Linking(database, vault, home)

    async def links(caller, name, *, same_browser=False):
        await database.write(
            sign_ins.add, digest := secrets.token_hex(), caller.subject, "", time.time() + 600
        )
        flow = await linking.start(caller, vault.providers["github"], "authcode", sign_in=digest)
        back = httpx.URL(oauth.authorize(flow.url, name)).params
        await linking.handle_callback(back["state"], back["code"], "", flow.cookie if same_browser else "")
        return await database.read(vault.get, Link("github", person_of(caller))) is not None

    assert not await links(ALICE, names[0]) and await links(ALICE, names[0], same_browser=True)
    with pytest.raises(Forbidden, match=names[1]):
        await links(Caller("gateway", sender=names[0]), names[1])
    assert await links(Caller("gateway", sender=names[0]), names[0])
