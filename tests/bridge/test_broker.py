import asyncio

import psutil

from bridge.broker import Broker
from bridge.connection import Connection
from bridge.login import servers_in
from bridge.protocol import SendResult
from e2e.harness.services import Nats


async def test_published_messages_arrive_in_order(server, broker, until):
    heard, sent = [], [str(number).encode() for number in range(2000)]
    async with Broker(server.url) as other:
        await other.connection()
        async with other.listen("orchestrator.t", heard.append):
            for data in sent:
                broker.publish("orchestrator.t", data)
            await until(lambda: len(heard) == len(sent))
    assert heard == sent


async def test_a_listener_outlasts_a_broker_that_starts_late_and_then_crashes(tmp_path, until):
    server, heard = Nats(tmp_path), []
    async with Broker(server.url) as broker, broker.listen("orchestrator.t", heard.append):
        broker.publish("orchestrator.t", b"dropped")
        await asyncio.sleep(0.1)
        assert not broker.connected
        for word in (b"first", b"second"):
            with server:
                await until(lambda: broker.connected)
                broker.publish("orchestrator.t", word)
                await until(lambda word=word: word in heard)
                server.kill()
            await until(lambda: not broker.connected)
    assert heard == [b"first", b"second"]


async def test_leaving_a_broker_that_never_connected_leaves_nothing_running(tmp_path):
    before = asyncio.all_tasks()
    async with Broker(Nats(tmp_path).url):
        await asyncio.sleep(0.05)
    assert asyncio.all_tasks() == before


async def test_a_sender_learns_whether_anyone_was_listening(broker):
    assert await broker.send("agent.r.down", b"x") is SendResult.UNHEARD
    async with broker.listen("agent.r.down", lambda data: None):
        assert await broker.send("agent.r.down", b"x") is SendResult.HEARD
        assert await broker.send("agent.r.down", b"x" * 1_500_000) is SendResult.TOO_LARGE
    assert await broker.send("agent.r.down", b"x") is SendResult.UNHEARD


async def test_a_failing_listener_or_an_oversized_message_stops_nothing(broker, until):
    heard = []
    async with broker.listen("orchestrator.t", lambda data: heard.append(int(data))):
        for data in (b"not a number", b"1" * 1_500_000, b"7"):
            broker.publish("orchestrator.t", data)
        assert await until(lambda: heard) == [7]


async def test_the_servers_size_limit_is_remembered_through_an_outage(tmp_path):
    with Nats(tmp_path, max_payload=2_000_000) as server:
        async with Broker(server.url) as broker:
            connection = await broker.connection()
            server.kill()
            await connection.closed.wait()
            await asyncio.sleep(0.05)
            assert not broker.connected and broker.max_payload == 2_000_000


async def test_a_frozen_server_is_given_up_with_all_that_waited_for_it(server, until, monkeypatch, caplog):
    monkeypatch.setattr("bridge.connection._PING_SECONDS", 0.5)
    heard = []
    async with Broker(server.url) as broker, broker.listen("orchestrator.t", heard.append):
        connection, sockets = await broker.connection(), psutil.Process().net_connections
        with server.frozen():
            [before] = [each.laddr for each in sockets() if each.raddr and each.raddr.port == server.port]
            for _ in range(2000):
                broker.publish("orchestrator.other", b"x" * 100_000)
                await asyncio.sleep(0)
            assert connection.client.pending_data_size < 17 * 2**20
            await until(lambda: connection.closed.is_set() and before not in [s.laddr for s in sockets()])
            assert await broker.send("orchestrator.t", b"lost") is SendResult.UNHEARD
        await until(lambda: broker.publish("orchestrator.t", b"back") or heard)
    assert set(heard) == {b"back"} and "stale connection" in caplog.text


async def test_closing_a_connection_lets_the_library_finish_giving_it_up(server):
    connection = Connection()
    await connection.open(*servers_in(server.url), None, print)
    inbox = await connection.client.subscribe("orchestrator.t")
    await connection.flush()
    giving_up = asyncio.create_task(connection.client.close())  # As it does when pings go unanswered.
    await connection.client.publish("orchestrator.t", b"not yet written")
    await asyncio.sleep(0)

    await connection.close()

    await giving_up
    assert inbox not in connection.client._subs.values()
