"""How the time for a list of conversations, or for a search, grows with the turns in the store."""

import asyncio
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import accumulate, islice, product
from statistics import median

from sqlalchemy import text

from benchmarks.field import Field
from benchmarks.results import Results
from benchmarks.sampling import interleaved
from e2e.harness.browsing import Reader
from e2e.harness.seeding import seed
from e2e.harness.stack import Stack
from orchestrator.conversations.indexer import Indexer
from orchestrator.store.database import Database, parse_url
from orchestrator.store.schema import migrate

FEW, MANY = 2_000, 200_000
TURNS_EACH = 10
ROUNDS = 15
LIMIT = 2
WORDS = ["".join(each) for each in product(*["bdfgklmnprstv", "aeiou"] * 2, "lmnrs")]
CASES = {
    "A user's list": ("customer-1", "/", 20),
    "A user's rare word": ("customer-1", "/?q=zeppelin", 20),
    "A user's common word": ("customer-1", "/?q=order", 20),
    "Everyone's list": ("operator-1", "/all", 50),
    "Everyone's rare word": ("operator-1", "/all?q=zeppelin", 20),
    "Everyone's common word": ("operator-1", "/all?q=order", 25),
    "Everyone's common and rare word": ("operator-1", "/all?q=order+zeppelin", 20),
}
"""Who asks, for which page, and how many rows it must have."""
GROWING = {
    "Everyone's word that was common long ago": ("operator-1", "/all?q=legacy", 25),
    "Everyone's common words that are never together": ("operator-1", "/all?q=morning+evening", 0),
}
"""These make the database read a long list of matches, so they have a limit in time."""
LIMIT_MS = 500


async def search(field: Field, results: Results) -> None:
    for name, postgres in (("langgraph", False), ("langgraph, PostgreSQL", True)):
        with ExitStack() as running:
            readers = {}
            for size in (FEW, MANY):
                stack = field.unstarted("langgraph", postgres)
                results.note(f"Indexing {size:,} turns, s", name, await _fill(stack, size))
                running.enter_context(stack)
                for subject in ("customer-1", "operator-1"):
                    reader = readers[size, subject] = Reader(stack.url)
                    running.callback(reader.http.close)
                    reader.sign_in(stack.user(subject).token)
            for case, (subject, path, rows) in (CASES | GROWING).items():
                takers = {size: partial(_time, readers[size, subject], path, rows) for size in (FEW, MANY)}
                medians = {size: median(each) for size, each in (await interleaved(takers, ROUNDS)).items()}
                for size, seconds in medians.items():
                    results.note(f"{case}, among {size:,} turns, ms", name, seconds * 1000)
                if case in GROWING:
                    results.hold(name, f"{case}, ms", medians[MANY] * 1000, "≤", LIMIT_MS)
                else:
                    ratio = medians[MANY] / medians[FEW]
                    results.hold(name, f"{case}: among {MANY:,} turns, to among {FEW:,}", ratio, "≤", LIMIT)


async def _time(reader: Reader, path: str, rows: int) -> float:
    began = time.perf_counter()
    answer = await asyncio.to_thread(reader.http.get, f"/sessions{path}")
    took = time.perf_counter() - began
    if (shown := answer.text.count('class="listed"')) != rows or not answer.is_success:
        raise AssertionError(f"{path} answered {answer.status_code} with {shown} rows, not {rows}")
    return took


async def _fill(stack: Stack, size: int) -> float:
    """Seed the store, and give the seconds that indexing it takes."""
    url = stack.database_url or f"sqlite:///{stack.data_dir}/orchestrator.sqlite"
    with closing(Database(parse_url(url), 600)) as database:
        await database.write(migrate)
        chats = _chats(size // TURNS_EACH)
        while some := [*islice(chats, 500)]:
            await database.write(seed, some)
        await _analyze(database)
        began, indexer = time.perf_counter(), Indexer(database)
        while not await indexer.catch_up(None):
            pass
        took = time.perf_counter() - began
        await _analyze(database)
        return took


async def _analyze(database: Database) -> None:
    """Do now what autovacuum would do in the middle of the samples."""
    if not database.is_sqlite:
        await database.read(lambda connection: connection.execute(text("VACUUM ANALYZE")).close())


def _chats(count: int) -> Iterator[tuple]:
    """Words with a natural language's frequencies. One user has 20 chats, spread evenly among the others."""
    chance, began = random.Random(0), time.time() - count * 60
    words = chance.sample(WORDS, len(WORDS))
    weights = [*accumulate(1 / rank for rank in range(1, len(words) + 1))]

    def some(length: int) -> str:
        return " ".join(chance.choices(words, cum_weights=weights, k=length))

    for number in range(count):
        thing = "legacy order" if number < count * 0.75 else "order"
        exchanges = [
            (f"Good {greeting}. My {thing} A-{chance.randrange(10**6)} {some(10)}", some(40))
            for greeting in ("morning", "evening") * (TURNS_EACH // 2)
        ]
        if is_ours := number % (count // 20) == 0:
            exchanges[3] = (f"My order of a zeppelin {some(12)}", some(40))
        yield (
            "customer-1" if is_ours else f"user-{chance.randrange(count // 10)}",
            began + number * 60,
            exchanges,
        )
