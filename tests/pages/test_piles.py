"""What the store drops of notifications and of abandoned conversations, on both databases."""

import pytest
from sqlalchemy import insert, select, text, update

from engines import clock
from engines.loop.values import Caller
from orchestrator.store import audit, erasures, outbox
from orchestrator.store.intake import Intake
from orchestrator.store.journal import Journal
from orchestrator.store.tables import conversations, notifications


async def conversation(database, subject, session):
    intake = Intake(Journal(), "langgraph", 60, 10, 10)
    return await database.write(intake.add_conversation, subject, session, False)


async def ids(database, table):
    return await database.read(lambda connection: set(connection.scalars(select(table.c.id))))


async def test_a_flood_of_notifications_costs_only_its_subjects_oldest(database):
    flood = [await conversation(database, "flooder", session) for session in "ab"]
    quiet = await conversation(database, "quiet", "a")
    for number in range(5):
        await database.write(outbox.add, f"flood-{number}", flood[number % 2], {}, number)
    await database.write(outbox.add, "early", quiet, {}, -50)
    await database.write(outbox.add, "stale", quiet, {}, -5000)

    assert await database.write(outbox.trim, clock.now() - 1000, 3) == 3

    assert await ids(database, notifications) == {"early", "flood-2", "flood-3", "flood-4"}


async def test_an_order_drops_notifications_and_a_subject_goes_after_its_conversations(database):
    key, journal = await conversation(database, "leaver", "a"), Journal()
    await database.write(outbox.add, "before", key, {})

    await database.write(erasures.order, journal, key)
    await database.write(erasures.order_subject, "leaver")
    await database.write(outbox.add, "after", key, {})

    assert await database.write(outbox.lease, 10, 1) == []
    first, last = await database.read(erasures.unfinished)
    assert [await database.read(erasures.is_ready, each) for each in (first, last)] == [True, False]
    await database.write(erasures.finish, journal, first)
    assert await database.read(erasures.is_ready, last) and await ids(database, conversations) == set()


async def test_retention_erases_only_what_was_abandoned(database):
    old, kept = [await conversation(database, "someone", session) for session in "ab"]
    abandon = update(conversations).where(conversations.c.id == old).values(status="abandoned", due_at=None)
    await database.write(lambda connection: connection.execute(abandon).rowcount)

    assert await database.write(erasures.erase_abandoned, clock.now(), 10) == 0
    assert await database.write(erasures.erase_abandoned, clock.now() + 3600, 10) == 1

    assert await ids(database, conversations) == {kept}


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
@pytest.mark.parametrize(("size", "deadline"), [(2, "10s"), (3, "1h")])
async def test_only_a_large_erasure_or_backlog_is_given_time(database, monkeypatch, size, deadline):
    monkeypatch.setattr(erasures, "MANY_TURNS", 2)
    monkeypatch.setattr(erasures, "MANY_ENTRIES", 2)
    key = await conversation(database, "alice", "long")

    def fill(connection):
        connection.execute(update(conversations).values(last_number=size))
        for number in range(size):
            audit.record(connection, "link", "linked", Caller("alice"))
            row = {"id": str(number), "conversation_id": key, "body": "", "attempts": 0, "due_at": 1}
            connection.execute(insert(notifications), row)

    def deadline_of(connection, work, *arguments):
        work(connection, *arguments)
        return connection.scalar(text("SHOW statement_timeout"))

    await database.write(fill)
    found = [await database.write(deadline_of, outbox.trim, 0, 2)]
    found.append(await database.write(deadline_of, erasures.order, Journal(), key))
    await database.write(erasures.order_subject, "alice")
    for erasure in await database.read(erasures.unfinished):
        found.append(await database.write(deadline_of, erasures.finish, Journal(), erasure))

    assert found == [deadline] * 4
