"""What a turn is told of the waits that earlier turns have left."""

from random import Random

from sqlalchemy import event

from engines.loop.values import Call, Reply
from orchestrator.store import transcripts
from tests.loop.simulation import World


async def test_a_turn_learns_of_its_conversations_waits_in_one_statement(database, monkeypatch):
    world, load, statements, loads = World(database, Random(0)), transcripts.load, [], []
    calls = Call("1", "wake_me_later", '{"seconds": 60, "note": "Look."}'), Call("2", "gated", "{}")
    replies = [Reply(calls=calls[:1]), Reply("Later."), Reply(calls=calls[1:]), Reply("Done.")]

    async def reply(*_):
        return replies.pop(0)

    def counted(connection, turn):
        statements.clear()
        load(connection, turn)
        awaited = [wait.tool for _, wait in turn.awaited]
        loads.append((sum("FROM waits" in sql for sql in statements), dict(turn.open_waits), awaited))
        return turn

    world.calm, world.reply = True, reply
    event.listen(database.engine, "before_cursor_execute", lambda _, __, sql, *___: statements.append(sql))
    monkeypatch.setattr(transcripts, "load", counted)
    for text in ("Wake me.", "Do it.", "Something else."):
        await world.say(text)
        await world.work()

    assert loads[0] == (0, {}, [])
    assert loads[-1] == (1, {"wake": 1, "approval": 1}, ["gated"])
