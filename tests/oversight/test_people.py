"""The record of who was seen, on both databases."""

import asyncio

import pytest
from markupsafe import Markup

from engines.loop.values import Caller
from engines.ports import StoreUnavailable
from orchestrator.audit.log import AuditLog
from orchestrator.identity.people import STATIC, Identity, People, Person, person_in
from orchestrator.store import people
from orchestrator.store.journal import Journals
from orchestrator.web.pages import names

ADA = Person("Ada Løvlund", "ada@example.com")
ERASE = Journals((AuditLog(), people.ForgetErased())).subject_erased


@pytest.fixture
async def replicas(database):
    both = People(database), People(database)
    yield both
    for each in both:
        await each.close()


def ada(*roles, source="api", sender=None, person=ADA):
    return Identity(Caller("ada", roles, sender), source, person)


async def test_a_role_is_lost_only_when_a_kind_of_token_that_carried_it_comes_without_it(database):
    async def after(identity, at, *roles, since=0):
        await database.write(people.record, [(identity, at)])
        return await database.read(people.seen_with_roles, Caller("ada", roles), since)

    assert not await after(ada("pay", sender="bob"), 1)
    assert await after(ada("pay", "read"), 2, "pay")
    assert not await after(ada("pay", "read"), 1, "pay", since=3)
    assert await after(ada("read", source="pages"), 3, "pay", "read")
    assert not await after(ada("read"), 4, "pay")
    assert await after(ada("pay", source="pages"), 5, "pay")
    assert await after(ada("pay"), 6, "pay", since=6)
    assert not await after(ada(source="pages"), 7, "pay")


async def test_a_static_token_counts_only_while_the_settings_have_it(database, clock):
    async def still_seen(*configured):
        clock.now += 1
        await database.write(people.withdraw_static, configured)
        return [await database.read(people.seen_with_roles, each.caller, 0) for each in (pays, for_bob)]

    pays, for_bob = ada("pay", source=STATIC), ada("pay", source=STATIC, sender="bob")
    reads, began = ada("read", source=STATIC), clock.now
    await database.write(people.record, [(pays, began - 2), (for_bob, began - 2), (reads, began - 1)])

    assert await still_seen(pays.caller, reads.caller) == [True, True]
    assert await still_seen(reads.caller, Caller("eve", ("pay",))) == [False, False]
    assert await still_seen(Caller("ada", ("pay", "more"))) == [True, True]
    assert await still_seen() == [False, False]
    # What an older replica had yet to write, and what one that still has the token sees.
    await database.write(people.record, [(pays, began), (for_bob, clock.now + 0.5)])
    assert not await database.read(people.seen_with_roles, pays.caller, 0)
    assert await database.read(people.seen_with_roles, for_bob.caller, 0)


async def test_only_news_is_written_at_once_and_an_outage_loses_nothing(
    database, replicas, clock, monkeypatch
):
    here, _ = replicas
    writes, write = asyncio.Queue(), database.write

    async def watched(work, batch):
        try:
            if any("down" in identity.caller.roles for identity, _ in batch):
                raise StoreUnavailable("down")
            await write(work, batch)
        finally:
            writes.put_nowait([identity for identity, _ in batch])

    with monkeypatch.context() as patch:
        patch.setattr(database, "write", watched)
        here.saw(ada("pay"))
        assert await writes.get() == [ada("pay")]
        for _ in range(100):
            clock.now += 1
            here.saw(ada("pay"))
            await asyncio.sleep(0)
        here.saw(ada("pay", "down"))
        assert await writes.get() == [ada("pay", "down")]
    await here.flush()

    assert await database.read(people.seen_with_roles, Caller("ada", ("down",)), clock.now)


async def test_no_replica_brings_an_erased_subject_back_until_they_return(database, replicas, clock):
    here, there = replicas
    for each in replicas:
        each.saw(ada())
        await each.flush()
        each.saw(ada())
    clock.now += 1

    await asyncio.gather(here.flush(), database.write(ERASE, "ada"))
    await there.flush()

    assert await here.names(["ada"]) == {}
    assert not await database.read(people.seen_with_roles, Caller("ada"), 0)
    clock.now += 1
    there.saw(ada())
    there.saw(Identity(Caller("eve"), "api"))
    await there.confirm(Caller("ada"))
    assert await here.names(["ada"]) == {"ada": ADA}


async def test_the_latest_name_is_found_in_any_case_and_shown_as_text_beside_its_subject(database, replicas):
    async def found(words):
        return await database.read(lambda connection: connection.scalars(people.named(words)).all())

    hostile = person_in({"name": "<b>Åda\x00\u202e\ud800\n Løvlund"})
    seen = [(ada(person=hostile), 3), (ada(), 2), (ada(person=Person()), 4)]
    await database.write(people.record, seen)
    await database.write(people.record, [(ada(person=Person("Late")), 1)])

    assert await found("LØV åda") == await found("ada@example") == ["ada"]
    assert await found("%") == await found("late") == await found(" ") == []
    page = Markup("{} {} {}").format(
        names.mark("ada", email=False), names.mark("<i>"), str(names.mark("ada"))
    )
    shown = await names.with_names(page, replicas[0])
    assert shown.striptags().startswith("<b>Åda Løvlund ada <i> <!--")
    assert "<b>" not in shown and "<i>" not in shown and "example" not in shown
    await database.write(people.prune, 5)
    assert await found("ada") == []


@pytest.mark.parametrize(
    ("claims", "person"),
    [
        ({"name": "Ada", "preferred_username": "ada@example.com"}, Person("Ada", "ada@example.com")),
        ({"given_name": "Ada", "family_name": "L", "email": "a@b"}, Person("Ada L", "a@b")),
        ({"preferred_username": "ada", "email": ["a@b"], "name": None}, Person("ada")),
        ({"name": "x" * 1000}, Person("x" * 255)),
    ],
)
def test_each_issuers_claims_give_a_name(claims, person):
    assert person_in(claims) == person and person.name not in repr(person)
