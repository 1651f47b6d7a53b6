"""Indexing and finding, on both databases, and by both ways: the newest entries, and the full-text index."""

import asyncio
import random
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import delete, event, func, select, text, update

from e2e.harness.seeding import seed
from engines.loop.announcements import announce
from engines.loop.inputs import Resumption, UserMessage
from engines.loop.tasks import RequestOptions
from engines.loop.turn import Ending
from engines.loop.values import Caller, Message
from engines.loop.waits import Closing, Resolution, Wait, WaitKind
from orchestrator.conversations import indexer, lists
from orchestrator.conversations.indexer import Indexer
from orchestrator.conversations.lists import Lists, Scope
from orchestrator.store import erasures, people, queue, titles
from orchestrator.store.codec import ENDING, NOWHERE
from orchestrator.store.database import Database, parse_url
from orchestrator.store.journal import Journal
from orchestrator.store.schema import migrate
from orchestrator.store.search import finding, fts5, indexing
from orchestrator.store.search.tables import entries
from orchestrator.store.tables import conversations, turns

NOW = 1_700_000_000
WHOLE_TABLE = re.compile(r"(^SCAN|Seq Scan on) (conversations|turns|waits|search_entries)\b(?! USING)")
on_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


class Store:
    def __init__(self, database):
        self.database, self.indexer = database, Indexer(database)

        def titles_of(found):
            return database.read(titles.of, [each.id for each in found], with_history=True)

        self.lists = Lists(SimpleNamespace(database=database, titles=titles_of), self.indexer)

    async def seed(self, *chats, subject="ada", at=NOW):
        chats = [[(chat, "")] if isinstance(chat, str) else chat for chat in chats]
        return await self.database.write(
            seed, [(subject, at + 100 * n, each) for n, each in enumerate(chats)]
        )

    async def run(self, statement):
        await self.database.write(lambda connection: connection.execute(statement).close())

    async def count(self):
        return await self.database.read(
            lambda connection: connection.scalar(select(func.count(entries.c.id)))
        )

    async def page(self, query, subject="ada", after="", only=None):
        if subject is None:
            return await self.lists.for_operator(Caller("root"), Scope(None, only=only), query, after)
        return await self.lists.own(Caller(subject), query, after, False, only)

    async def find(self, query, subject="ada"):
        """The conversations with a match, which must be the same by both ways."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(finding, "NEWEST", 0)
            by_index = [each.conversation.id for each in (await self.page(query, subject)).said]
        assert by_index == [each.conversation.id for each in (await self.page(query, subject)).said], query
        return by_index


@pytest.fixture(params=["sqlite", "postgres"])
async def store(request, tmp_path, monkeypatch):
    monkeypatch.setattr(indexer, "CATCH_UP_SECONDS", 600)
    url = f"sqlite:///{tmp_path}/store.sqlite"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").create_database()
    database = Database(parse_url(url), 60)
    await database.write(migrate)
    yield Store(database)
    database.close()


SAID = {
    "My grinder, order A-1001, is LOST.": [
        "a-1001",
        "A1001",
        "1001",
        "grind",
        "lost order",
        '"lost"',
        "-lost",
    ],
    "A parcel of 1001 nights, A-2002": ["1001", "parcel*", "parcel:nights", "(parcel)", "parcel\\"],
    "Write to Ada.Byron@example.com or not": [
        "ada.byron@example.com",
        "byron",
        "write OR not",
        "example.com",
    ],
    "Crème brûlée in der Straße, Łódź": ["creme BRULEE", "strasse", "lodz", "cre\u0300me"],
    "我想申请退款。注文をキャンセルしたい": ["退款", "款", "申请退款", "キャンセル", "ｷｬﾝｾﾙ"],
    "환불을 원합니다 Верните ДЕНЬГИ रिफंड": ["환불", "деньги", "रिफंड"],
    "Thanks 🎉 for the follow up\0don’t": ["🎉", "follow-up", "don't", "thanks\0for"],  # noqa: RUF001
    f"Its code is {'z9' * 1500}": ["z9" * 200],
}
NOWHERE_SAID = [
    "rinder",
    "gr",
    "grinder parcel",
    "grinder OR parcel",
    "bob@example.com",
    "款退",
    "l%t",
    "lo_t",
]


async def test_a_query_is_text_and_finds_the_same_everywhere(store):
    keys = dict(zip(await store.seed(*SAID), SAID.values(), strict=True))

    for query in {each for queries in SAID.values() for each in queries} | {*NOWHERE_SAID}:
        expected = {key for key, queries in keys.items() if query in queries}
        assert set(await store.find(lists.as_one_line(query))) == expected, query
    for query in ('"', "*", "' & !:*", "§", "x" * 501):
        assert (await store.page(query)).problem
    assert await store.find("".join(map(chr, range(0x4E00, 0x4E00 + 500)))) == []


async def test_a_user_finds_only_their_own_and_nobody_finds_one_that_is_being_erased(store):
    ours, leaving = await store.seed("a kettle", "a kettle")
    [theirs] = await store.seed("a kettle", subject="bob", at=NOW + 1000)
    assert await store.find("kettle", None) == [theirs, leaving, ours]

    await store.database.write(erasures.order, Journal(), leaving)

    assert await store.find("kettle") == [ours] and await store.find("kettle", None) == [theirs, ours]
    assert (await store.page("kettle", only=theirs)).said == (await store.page(theirs)).named == []


async def test_no_link_to_a_next_page_tells_what_was_said_in_anothers_conversation(store):
    [theirs] = await store.seed([("a kettle", "")] * (lists.FOUND + 1), subject="bob")
    assert (await store.page("kettle", "bob", only=theirs)).after

    assert await store.page("kettle", only=theirs) == await store.page("toaster", only=theirs)


async def test_only_an_operator_finds_a_person_by_name_or_address_and_is_shown_no_title(store):
    [key] = await store.seed("a kettle", subject="8f3a")
    identity = people.Identity(Caller("8f3a"), "oidc", people.Person("Zoë Byron", "zb@example.com"))
    await store.database.write(people.record, [(identity, NOW)])

    for query in ("byron ZOË", "zb@example.com"):
        page = await store.page(query, None)
        assert [each.conversation.id for each in page.named] == [key] and not page.titles
        assert (await store.page(query)).named == []


async def test_only_what_was_said_is_indexed(store):
    def wait(kind, words):
        return Wait(f"wait-{'0' * 32}", kind, Caller("ada"), NOW, "", "tool", {"card": "argument"}, words)

    link, question = wait(WaitKind.LINK, "Enter devicecode"), wait(WaitKind.QUESTION, "Which colour?")
    history = [Message("user", "earlier"), Message("tool", "result"), Message("assistant", announce((link,)))]
    message = UserMessage("asked", RequestOptions(instructions="instructions"), tuple(history))
    waits = link, question, wait(WaitKind.APPROVAL, "")
    await store.seed(
        [
            (message, Ending(f"replied\n\n{announce(waits)}", announced=waits, reasoning="reasoning")),
            (Resumption((Resolution(link, NOWHERE, Closing.LINKED),), said="confirmation"), ""),
            (Resumption((Resolution(question, NOWHERE, Closing.ANSWERED, "purple"),)), ""),
        ]
    )

    said = {"earlier", "asked", "replied", "colour", "purple"}
    others = {"result", "devicecode", "instructions", "reasoning", "confirmation", "argument"}
    assert {word for word in said | others if await store.find(word)} == said


async def test_a_turn_is_found_while_it_runs_and_again_with_its_reply_and_so_is_a_title(store):
    [key] = await store.seed([("a kettle", None), ("a toaster", "")])
    assert await store.find("kettle") == [key] and await store.find("shipped") == []

    await store.run(update(turns).where(turns.c.number == 1).values(ending=ENDING.dump(Ending("Shipped."))))
    await store.run(update(conversations).values(updated_at=NOW + 50))
    for title in ("Breakfast", "Kitchen"):
        await store.database.write(titles.rename, key, title)
        assert await store.find(title) == [key]

    assert await store.find("kettle shipped") == [key] and await store.find("breakfast") == []
    assert await store.count() == 3


async def test_a_huge_message_is_found_by_both_ends(store):
    # As one `tsvector`, even what is kept of it would be over PostgreSQL's 1 MB.
    hay = "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x9FFF), k=300_000)))
    [key] = await store.seed([(f"first {hay}", "last")])

    assert await store.find("first") == await store.find("last") == [key]


async def test_a_backlog_is_indexed_once_in_batches_by_several_at_once(store, monkeypatch):
    monkeypatch.setattr(indexing, "BATCH_TURNS", 7)
    monkeypatch.setattr(indexing, "BATCH_CHARS", 3000)
    await store.seed([("unanswered", None), *[("long", "")] * 30], *["short"] * 20)
    # A hand-back gives queued turns new numbers, which leaves a gap.
    await store.run(update(turns).where(turns.c.number == 31).values(number=60))
    await store.run(update(conversations).where(conversations.c.last_number == 31).values(last_number=60))
    with monkeypatch.context() as hurried:
        hurried.setattr(indexer, "CATCH_UP_SECONDS", 0)
        first = await store.page("short")
    assert first.is_behind and 0 < len(first.said) < 20

    assert all(await asyncio.gather(*(Indexer(store.database).catch_up(None) for _ in range(3))))

    counts = select(func.count(), func.count(entries.c.turn_id.distinct()))
    assert await store.database.read(lambda connection: tuple(connection.execute(counts).one())) == (51, 51)
    assert await store.indexer.work() == indexer.IDLE_SECONDS and not (await store.page("short")).is_behind


async def test_turns_of_one_moment_are_all_indexed(store, monkeypatch):
    monkeypatch.setattr(indexing, "RANDOM_BITS", 6)
    monkeypatch.setattr(indexing, "BATCH_TURNS", 10)
    await store.database.write(seed, [("ada", NOW, [("a kettle", "")])] * 60)

    assert await store.indexer.catch_up(None) and await store.count() == 60


async def test_a_batch_that_others_have_overtaken_adds_nothing_and_loses_nothing(store, monkeypatch):
    async def read_batch():
        batch, _ = await store.database.read(indexing.next_batch, None)
        indexing.split(batch)
        return batch

    monkeypatch.setattr(indexing, "BATCH_CHARS", 1)
    [key] = await store.seed([("a kettle", None)] * 4)
    await store.indexer.catch_up(None)
    await store.run(update(turns).values(ending=ENDING.dump(Ending("Shipped."))))
    await store.run(update(conversations).values(updated_at=NOW + 50))
    for _ in range(3):
        batch = await read_batch()
        assert [await store.database.write(indexing.store, batch) for _ in "12"] == [True, False]

    batch = await read_batch()
    with monkeypatch.context() as slow_replica:
        slow_replica.setattr(queue, "clock", SimpleNamespace(now=lambda: NOW - 3600))
        await store.database.write(queue.add_turn, key, Caller("ada"), UserMessage("a toaster"))
    await store.database.write(indexing.store, batch)
    assert await store.find("toaster") == [key] and await store.count() == 5

    await store.database.write(titles.rename, key, "Kitchen")
    batch = await read_batch()
    await store.run(delete(conversations))
    assert not await store.database.write(indexing.store, batch) and await store.count() == 0


@pytest.mark.parametrize("query", ["", "kettle"])
async def test_pages_neither_skip_nor_repeat_while_conversations_move_and_go(store, monkeypatch, query):
    for module, name in (
        (lists, "LISTED"),
        (lists, "FOUND"),
        (finding, "_HITS_AT_ONCE"),
        (finding, "NEWEST"),
    ):
        monkeypatch.setattr(module, name, 3)
    # They all end at one moment, and their turns interleave.
    keys = await store.database.write(seed, [("ada", NOW, [("a kettle", "")] * 5)] * 10)

    shown, after = [], ""
    while not shown or after:
        page = await store.page(query, after=after)
        shown += [each.conversation.id for each in (*page.named, *page.said)]
        after = page.after
        await store.run(delete(conversations).where(conversations.c.id == shown[-1]))
        if after:
            await store.database.write(queue.add_turn, shown[-2], Caller("ada"), UserMessage("a kettle"))

    assert sorted(shown) == sorted(keys)
    assert (await store.page(query)).after


async def test_long_conversations_are_read_through_and_the_index_only_crosses_a_gap(store, monkeypatch):
    monkeypatch.setattr(finding, "NEWEST", 10)
    monkeypatch.setattr(finding, "_HITS_AT_ONCE", 5)
    keys = await store.seed(*([(said, "")] * 25 for said in ["a kettle"] * 3 + ["a gap"] + ["a kettle"] * 3))
    asked = []
    await store.indexer.catch_up(None)
    event.listen(store.database.engine, "before_cursor_execute", lambda _, __, sql, *___: asked.append(sql))

    found = [each.conversation.id for each in (await store.page("kettle")).said]

    assert found == [key for key in reversed(keys) if key != keys[3]]
    assert len([sql for sql in asked if re.search("MATCH|@@", sql)]) == 1


def on_disk(store, word):
    with store.database.engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    return word.encode() in Path(store.database.url.database).read_bytes()


@on_sqlite
async def test_retention_leaves_no_word_in_a_small_file(store):
    gone, kept = await store.seed("a Zeppelin", "a Kettle")
    assert await store.find("zeppelin") == [gone] and on_disk(store, "zeppelin")
    abandoned = {"status": queue.ABANDONED, "silence_deadline": 0}
    await store.run(update(conversations).where(conversations.c.id == gone).values(abandoned))

    await store.database.write(erasures.erase_abandoned, NOW, 10)

    assert not on_disk(store, "zeppelin") and await store.find("kettle") == [kept]


@on_sqlite
async def test_a_large_index_is_purged_in_steps_while_it_is_used(store, monkeypatch):
    monkeypatch.setattr(fts5, "PURGE_ENTRIES", 2)
    monkeypatch.setattr(indexer, "PURGE_REST", 0)
    first, second, *kept = await store.seed("a Zeppelin", "a Yacht", *["a kettle"] * 8)
    await store.indexer.catch_up(None)
    # All that release 0.1.0 does to erase one.
    await store.run(delete(conversations).where(conversations.c.id == first))
    assert on_disk(store, "zeppelin") and await store.find("zeppelin") == []

    await store.indexer.work()
    await store.run(delete(conversations).where(conversations.c.id == second))
    kept += [*await store.seed("a kettle", at=NOW - 500), *await store.seed("a kettle", at=NOW + 5000)]
    while await store.database.read(indexing.has_erased_words):
        assert set(await store.find("kettle")) == set(kept)
        await store.indexer.work()

    assert not on_disk(store, "zeppelin") and not on_disk(store, "yacht")
    assert set(await store.find("kettle")) == set(kept)


async def test_no_list_or_search_reads_a_whole_table(store, monkeypatch):
    monkeypatch.setattr(finding, "NEWEST", 60)
    chats = [(f"user-{n % 10}", NOW + n, [(f"order {'rare' * (n == 0)}", "")] * 2) for n in range(400)]
    [key, *_] = await store.database.write(seed, chats)
    await store.indexer.catch_up(None)
    asked, is_sqlite = [], store.database.is_sqlite
    if not is_sqlite:
        await store.database.read(lambda connection: connection.execute(text("VACUUM ANALYZE")).close())

    @event.listens_for(store.database.engine, "before_cursor_execute")
    def note(connection, cursor, statement, values, *_):
        asked.extend([(statement, values)] * statement.startswith("SELECT"))

    def plans(connection):
        explain = "EXPLAIN QUERY PLAN" if is_sqlite else "EXPLAIN"
        if not is_sqlite:  # It then scans only what no index serves, however small the table.
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        found = [connection.exec_driver_sql(f"{explain} {sql}", values).all() for sql, values in [*asked]]
        asked.clear()
        return [row[-1] for rows in found for row in rows]

    for subject in ("user-0", None):
        for query, uses_index in (("", False), (key, False), ("order", False), ("order rare", True)):
            page = await store.page(query, subject)
            assert (page.named or page.said) and len(asked) < 70
            # The index is spared the common word, all of whose matches it would read.
            assert not re.search(r"order['\"]:?\*", str([values for _, values in asked]))
            steps = await store.database.write(plans)
            assert [each for each in steps if WHOLE_TABLE.search(each)] == []
            # Among one user's few entries, PostgreSQL may rightly prefer another index.
            assert subject or any("search_words" in each for each in steps) == uses_index, steps
