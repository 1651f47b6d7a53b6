import asyncio
import signal
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from bridge.broker import Broker
from bridge.channel import Channel
from bridge.stream import Stream
from e2e.harness.services import Nats


@pytest.fixture
def listening(until):
    @asynccontextmanager
    async def listening(server, handle=None, consumer="ours", prefix="agent"):
        heard = []

        async def hear(run_id, data):
            if handle:
                await handle(run_id, data)
            heard.append((run_id, data))

        async with Broker(server.url) as broker:
            channel = Channel(broker, prefix, Stream("runs", consumer, 3600))
            async with channel.receive(hear, hear):
                await until(lambda: channel.listening_since)
                yield channel, heard

    return listening


async def test_what_is_said_while_we_are_down_survives_a_broker_crash_too(server, broker, listening, until):
    async with listening(server) as (channel, _):
        assert channel.durable
    await broker.send("agent.r1.up", b"one")
    await broker.send("callbacks.r2", b"two")
    manager = (await broker.connection()).client.jsm()

    async def kept():
        return (await manager.stream_info("runs")).state.messages == 2

    await until(kept)
    await asyncio.sleep(0.2)
    server.restart()
    async with listening(server) as (_, heard):
        await until(lambda: len(heard) == 2)
    assert sorted(heard) == [("r1", b"one"), ("r2", b"two")]


async def test_a_message_that_could_not_be_stored_comes_again_and_holds_up_no_other_run(
    server, broker, listening, until
):
    failing = {"r1"}

    async def store(run_id, data):
        if run_id in failing:
            raise RuntimeError

    async with listening(server, store) as (channel, heard):
        await broker.send("agent.r1.up", b"one")
        await broker.send("agent.r2.up", b"two")
        await until(lambda: heard)
        await until(lambda: channel.caught_up("r2"))
        assert not await channel.caught_up("r1")
        failing.clear()
        await until(lambda: channel.caught_up("r1"))
        assert heard == [("r2", b"two"), ("r1", b"one")]
        assert (await (await broker.connection()).client.jsm().stream_info("runs")).state.messages == 0


async def test_every_process_hears_a_run_in_order(server, broker, listening, until):
    sent = [str(number).encode() for number in range(300)]
    async with listening(server) as (_, first), listening(server) as (_, second):
        for data in sent:
            broker.publish("agent.r1.up", data)
        await until(lambda: len(first) >= 300 and len(second) >= 300)
    assert [data for _, data in first[:300]] == [data for _, data in second[:300]] == sent


async def test_another_installation_on_the_broker_takes_nothing_of_ours(server, broker, listening, until):
    async with listening(server):
        pass
    async with listening(server, consumer="theirs", prefix="team.b") as (channel, theirs):
        assert channel.durable
        await broker.send("agent.r1.up", b"ours")
        await broker.send("team.b.r2.up", b"theirs")
        assert await until(lambda: theirs) == [("r2", b"theirs")]
        await until(lambda: channel.caught_up("r2"))
    async with listening(server) as (_, ours):
        assert await until(lambda: ours) == [("r1", b"ours")]


async def test_without_jetstream_it_listens_plainly_and_says_what_can_be_lost(
    tmp_path, listening, until, caplog
):
    with Nats(tmp_path, jetstream=False) as server:
        async with listening(server) as (channel, heard), Broker(server.url) as agent:
            await agent.connection()
            await agent.send("agent.r1.up", b"one")
            assert await until(lambda: heard) == [("r1", b"one")]
            assert not channel.durable
            assert await channel.caught_up("r1")
    assert "JetStream is not available" in caplog.text


async def test_without_jetstream_a_message_that_could_not_be_stored_is_tried_again(
    tmp_path, listening, until
):
    faults = [RuntimeError]

    async def store(run_id, data):
        if faults:
            raise faults.pop()

    with Nats(tmp_path, jetstream=False) as server:
        async with listening(server, store) as (_, heard), Broker(server.url) as agent:
            await agent.connection()
            await agent.send("agent.r1.up", b"one")
            await agent.send("agent.r1.up", b"two")
            await until(lambda: len(heard) == 2)
    assert heard == [("r1", b"one"), ("r1", b"two")]


async def test_without_jetstream_what_was_heard_is_stored_before_the_end_and_nothing_after(tmp_path, until):
    begun, stored, ending, late = [], [], asyncio.Event(), []

    async def store(run_id, data):
        begun.append(data)
        await ending.wait()
        stored.append(data)

    with Nats(tmp_path, jetstream=False) as server:
        async with Broker(server.url) as broker:
            channel = Channel(broker, "agent", Stream("runs", "ours", 3600))
            async with channel.receive(store, store):
                await until(lambda: channel.listening_since)
                await broker.send("callbacks.r1", b"result")
                await until(lambda: begun)
                asyncio.get_running_loop().call_soon(ending.set)
            assert stored == [b"result"]

            # The connection outlives the channel, and the store is about to close.
            async with broker.listen("callbacks.r2", late.append):
                for count in (1, 2):
                    await broker.send("callbacks.r2", b"late")
                    await until(lambda count=count: len(late) == count)
    assert begun == [b"result"]


async def test_processes_that_start_together_all_get_the_stream(server, until, caplog):
    async with AsyncExitStack() as stack:
        channels = []
        for _ in range(6):
            broker = await stack.enter_async_context(Broker(server.url))
            channels.append(Channel(broker, "agent", Stream("runs", "ours", 3600)))
            await stack.enter_async_context(channels[-1].receive(None, None))
        await until(lambda: all(channel.listening_since for channel in channels))
        assert all(channel.durable for channel in channels)
    assert "JetStream" not in caplog.text


@pytest.mark.parametrize("room", [None, 100])
async def test_without_jetstream_a_burst_never_costs_the_reply_that_ends_it(
    tmp_path, listening, until, monkeypatch, caplog, room
):
    if room:
        monkeypatch.setattr("bridge.channel.MAX_BACKLOG", room)
    sent, all_arrived = [*(b"%d" % number for number in range(5000)), b"reply"], asyncio.Event()

    async def store(run_id, data):
        if run_id == "r2":
            all_arrived.set()
        await all_arrived.wait()

    with Nats(tmp_path, jetstream=False) as server:
        async with listening(server, store) as (channel, heard), Broker(server.url) as agent:
            await agent.connection()
            for data in sent:
                agent.publish("agent.r1.up", data)
            agent.publish("agent.r2.up", b"")
            await until(all_arrived.is_set)
            await until(lambda: channel.caught_up("r1"))
    kept = [data for run_id, data in heard if run_id == "r1"]
    assert kept[-(room or len(sent)) :] == sent[-(room or len(sent)) :]
    assert caplog.text.count("oldest are dropped") == bool(room)


async def test_a_broker_that_stalls_is_not_taken_for_one_without_jetstream(
    server, listening, monkeypatch, caplog
):
    async with listening(server):
        pass
    monkeypatch.setattr("bridge.channel._RECHECK_SECONDS", 0.05)
    async with listening(server) as (channel, _):
        monkeypatch.setattr("bridge.channel._API_SECONDS", 0.1)
        server.send_signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(1)
            assert channel.durable and "JetStream" not in caplog.text
        finally:
            server.send_signal(signal.SIGCONT)


async def test_nothing_counts_as_heard_while_jetstream_has_no_leader(tmp_path, listening):
    async def no_leader(request):
        await request.respond(b'{"error": {"code": 503, "err_code": 10008, "description": "unavailable"}}')

    with Nats(tmp_path, jetstream=False) as server:
        async with listening(server) as (channel, _):
            assert await channel.caught_up("r1")
        async with Broker(server.url) as broker:
            connection = await broker.connection()
            await connection.client.subscribe("$JS.API.>", cb=no_leader)
            await connection.flush()
            async with listening(server) as (channel, _):
                assert not await channel.caught_up("r1")


async def test_a_backlog_of_large_messages_is_bounded_too(server, broker, listening, until, monkeypatch):
    monkeypatch.setattr("bridge.channel._MAX_BACKLOG_BYTES", 3000)
    all_arrived = asyncio.Event()

    async def store(run_id, data):
        if run_id == "r2":
            all_arrived.set()
        await all_arrived.wait()

    async with listening(server, store) as (_, heard):
        for number in range(10):
            broker.publish("agent.r1.up", b"%d" % number * 1000)
        broker.publish("agent.r2.up", b"")
        await until(lambda: ("r1", b"9" * 1000) in heard)
    first_pass = [data[:1] for run_id, data in heard[: heard.index(("r1", b"9" * 1000))] if run_id == "r1"]
    assert len(first_pass) <= 3
