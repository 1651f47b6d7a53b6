"""Each way of logging in to NATS, and each refusal, against a real server."""

import signal
from contextlib import asynccontextmanager
from urllib.parse import quote

import pytest

from bridge.broker import Broker
from bridge.channel import Channel
from bridge.login import BadCredentials
from bridge.probe import Unreachable, probe
from bridge.protocol import SendResult
from bridge.sdk import Environment, serve
from bridge.stream import Stream
from e2e.harness.secured_nats import SecuredNats

PASSWORD = "p@ss/w:rd, 100%41"


@pytest.fixture
def server(tmp_path):
    server = SecuredNats(tmp_path)
    yield server
    server.kill()


def url_with(server, password="plain"):
    return server.url.replace("//", f"//service:{password}@")


@asynccontextmanager
async def listening(url, credentials=None):
    heard = []

    async def hear(run_id, data):
        heard.append(data)

    async with Broker(url, credentials) as broker:
        channel = Channel(broker, "agent", Stream("runs", "ours", 3600))
        async with channel.receive(hear, hear):
            yield broker, channel, heard


async def check_works(until, url, credentials=None):
    async with listening(url, credentials) as (broker, channel, heard):
        await until(channel.ready)
        await broker.send("agent.r1.up", b"one")
        assert await until(lambda: heard) == [b"one"] and channel.durable
    seen = await probe(url, "agent", credentials)
    assert (seen.streams, seen.denied) == ({"runs"}, [])


@pytest.mark.parametrize("kind", ["creds_file", "nkey", "certificate"])
async def test_the_files_of_a_folder_log_in(server, until, kind):
    getattr(server, f"want_{kind}")().start()
    for file in server.credentials.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(Unreachable):
        await probe(server.url, "agent", None)

    await check_works(until, server.url, server.credentials)


@pytest.mark.parametrize(
    ("password", "written"), [(PASSWORD, quote(PASSWORD, safe="")), ("100%41", "100%41")]
)
async def test_a_password_may_be_percent_encoded_or_not(server, until, password, written):
    server.want_password(password).start()
    await check_works(until, url_with(server, written))


async def test_an_account_that_requires_a_size_gets_one_that_fits(server, until):
    server.want_creds_file(max_bytes_required=True, disk_storage=100 * 2**20).start()
    await check_works(until, server.url, server.credentials)


async def test_a_renewed_key_is_used_without_a_restart(server, until):
    async with Broker(server.want_nkey().start().url, server.credentials) as broker:
        first = await broker.connection()
        server.want_nkey().send_signal(signal.SIGHUP)
        await until(lambda: first.closed.is_set() and broker.connected)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "has no"),
        ({"a.creds": "hush"}, "a.creds has no user's NKey seed"),
        ({"a.creds": "SU" + "A" * 56}, "a.creds has no user's JWT"),
        ({"a.creds": "hush", "b.nk": "hush"}, "keep one"),
        ({"ca.crt": "hush"}, "ca.crt is not a PEM certificate"),
        ({"tls.crt": "hush"}, "tls.key are not a certificate and"),
    ],
)
def test_a_wrong_file_is_named_and_not_quoted(tmp_path, files, cause):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(BadCredentials, match=f"AGENT_NATS_CREDENTIALS_DIR: .*{cause}") as raised:
        Broker("nats://127.0.0.1:1", tmp_path)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("action", "subject", "takes_runs"),
    [
        ("subscribe", "orchestrator.runs.>", False),
        ("publish", "agent.*.down", False),
        ("subscribe", "orchestrator.cancels", True),
    ],
)
async def test_a_denial_is_reported_until_it_is_lifted(
    server, until, monkeypatch, caplog, action, subject, takes_runs
):
    monkeypatch.setattr("bridge.channel._RECHECK_SECONDS", 0.2)
    server.want_password("plain", permissions={action: {"deny": [subject]}}).start()
    [denial] = (await probe(url_with(server), "agent", None)).denied
    assert subject.split(".")[0] in denial

    async with listening(url_with(server)) as (broker, channel, heard):
        await until(lambda: "permissions violation" in caplog.text and channel.durable)
        await until(lambda: bool(channel.listening_since) == takes_runs)
        assert not await channel.ready()
        assert await channel.send("r1", b"") is SendResult.UNHEARD

        # After a reload, this server leaves JetStream's API unanswered.
        monkeypatch.setattr("bridge.channel._API_SECONDS", 0.2)
        server.want_password("plain").send_signal(signal.SIGHUP)
        await until(channel.ready)
        await until(lambda: broker.publish("agent.r1.up", b"one") or heard)


@pytest.mark.parametrize("action", ["publish", "subscribe"])
async def test_an_agent_that_is_denied_its_subject_says_so_and_does_no_work(server, action):
    server.want_password("plain", permissions={action: {"deny": ["agent.>"]}}).start()
    with pytest.raises(PermissionError, match=r"NATS denies this agent a .* agent\.r1\."):
        await serve(pytest.fail, Environment("r1", "goal", url_with(server), hold_seconds=0))
