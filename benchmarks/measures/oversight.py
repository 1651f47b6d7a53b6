"""How long the operators' overview and a search of the audit log take on a large store."""

import asyncio
import json
import random
import time
from contextlib import closing
from functools import partial
from statistics import median

from sqlalchemy import Connection, text

from benchmarks.field import Field
from benchmarks.results import Results
from benchmarks.sampling import interleaved
from e2e.harness.browsing import Reader
from e2e.harness.stack import Stack
from engines.loop.inputs import UserMessage
from engines.loop.runs import derive_id
from engines.loop.submissions import RequestInfo
from engines.loop.turn import Ending
from engines.loop.values import Caller, Outcome
from engines.loop.waits import Wait, WaitKind
from orchestrator.store import people, queue, tables, usage
from orchestrator.store.audit_tables import audit
from orchestrator.store.audit_tables import usage as token_usage
from orchestrator.store.codec import ENDING, WAIT
from orchestrator.store.database import Database, parse_url
from orchestrator.store.rows import insert_all
from orchestrator.store.schema import migrate

TURNS, TURNS_EACH, DAYS, USERS, ROUNDS = 200_000, 10, 30, 2_000, 7
LIMIT_MS = 500
CAUSES = ["model_timeout"] * 5 + ["model_unavailable"] * 3 + ["step_budget_spent", "cancelled"]
CASES = {
    "The overview": ("/overview", "model_timeout"),
    "The audit log": ("/audit", "Older entries"),
    "The audit log, by an order number": ("/audit?q=A-77", "Approved"),
    "The audit log, by a wait's id": (f"/audit?q={derive_id('wait', 77)}", "Approved"),
    "The audit log, by a name": ("/audit?person=user-77@", "Approved"),
    "The audit log, by an outcome that it lacks": ("/audit?outcome=denied", "No entries"),
}
"""Each page, and words that it must show."""
_SAID, _REPLIED = UserMessage("Where is it? " * 8), ENDING.dump(Ending("It is on its way. " * 15))


async def oversight(field: Field, results: Results) -> None:
    for name, postgres in (("langgraph", False), ("langgraph, PostgreSQL", True)):
        stack = field.unstarted("langgraph", postgres)
        await fill(stack, TURNS)
        with stack, closing((reader := Reader(stack.url)).http):
            reader.sign_in(stack.operator.token, "/catalog")
            first = await _time(reader, *CASES["The overview"])
            results.note("The overview, the first time after a start, ms", name, first * 1000)
            takers = {case: partial(_time, reader, *page) for case, page in CASES.items()}
            for case, seconds in (await interleaved(takers, ROUNDS)).items():
                results.hold(
                    name, f"{case}, among {TURNS:,} turns, ms", median(seconds) * 1000, "≤", LIMIT_MS
                )
            results.note("Exporting the audit log, s", name, await _time(reader, "/audit.csv", "approved"))


async def _time(reader: Reader, path: str, words: str) -> float:
    began = time.perf_counter()
    answer = await asyncio.to_thread(reader.http.get, f"/sessions{path}")
    took = time.perf_counter() - began
    if answer.status_code != 200 or words not in answer.text:
        raise AssertionError(f"{path} answered {answer.status_code}, without {words!r}")
    return took


async def fill(stack: Stack, turns: int) -> None:
    url, count = stack.database_url or f"sqlite:///{stack.data_dir}/orchestrator.sqlite", turns // TURNS_EACH
    with closing(Database(parse_url(url), 600)) as database:
        await database.write(migrate)
        for first in range(0, count, 1000):
            await database.write(_add, range(first, min(first + 1000, count)), count)
        if not database.is_sqlite:  # As autovacuum would, in the middle of the samples.
            await database.read(lambda connection: connection.execute(text("VACUUM ANALYZE")).close())


def _add(connection: Connection, numbers: range, count: int) -> None:
    """Conversations over `DAYS`. Each turn calls a tool, and each conversation has one approved refund."""
    chance, rows = random.Random(numbers.start), {}
    for number in numbers:
        at = time.time() - 3600 - (1 - (number / count) ** 0.8) * (DAYS - 1) * 86400
        for table, row in _rows(chance, number, at):
            rows.setdefault(table, []).append(row)
    for table, some in rows.items():
        insert_all(connection, table, some, "ON CONFLICT DO NOTHING")


def _rows(chance: random.Random, number: int, at: float):
    key, user = derive_id("conv", number), Caller(f"user-{number % USERS}")
    name, email = f"Customer {number % USERS}", f"{user.subject}@example.com"
    person = {"name": name, "email": email, "folded": f"{name}\n{email}".casefold()}
    yield people.people, {"subject": user.subject, "seen_at": at, **person}
    sighting = {"sender": "", "token": "", "source": "static", "roles": "[]"}
    yield people.sightings, {"subject": user.subject, "seen_at": at, **sighting}
    row = {"id": key, "subject": user.subject, "session_id": f"ticket-{number}", "one_off": False}
    row |= {"status": queue.OPEN, "engine": "langgraph", "last_number": TURNS_EACH, "memory": "{}"}
    row["indexed_at"] = at  # Or the search index would be built in the middle of the samples.
    yield tables.conversations, row | {"silence_deadline": 2.0**33, "created_at": at, "updated_at": at}
    spent = {"slot": number, "input_tokens": 9000, "output_tokens": 400, "cost": chance.random() / 10}
    yield token_usage, {"day": usage.day_of(at), "subject": user.subject, **spent}
    entry = {"at": at, "subject": user.subject, "actor": None, "conversation_id": key}
    for place in range(1, TURNS_EACH + 1):
        turn = queue.turn_row(key, place, user, _SAID, RequestInfo(has_record=True))
        turn |= {"status": queue.SUCCEEDED, "ending": _REPLIED, "created_at": at + place * 60}
        if chance.random() < 0.03:
            turn |= {
                "status": queue.FAILED,
                "ending": ENDING.dump(Ending("", Outcome("", chance.choice(CAUSES)))),
            }
        yield tables.turns, turn | {"finished_at": turn["created_at"] + chance.lognormvariate(0.8, 0.7)}
        run_id = derive_id("run", number, place)
        detail = {
            "origin": "model",
            "run_id": run_id,
            "roles": ["customer"],
            "approved": False,
            "providers": [],
        }
        called = {"action": "gate", "outcome": "permitted", "name": "look-up-order", "turn_id": turn["id"]}
        yield audit, entry | called | {"detail": json.dumps(detail)}
    arguments = {
        "order_id": f"A-{number}-{chance.randrange(10**4)}",
        "amount": 180,
        "reason": "Lost at the depot",
    }
    wait = Wait(derive_id("wait", number), WaitKind.APPROVAL, user, 2.0**33, run_id, "refund", arguments)
    row = {
        "id": wait.id,
        "conversation_id": key,
        "turn_id": turn["id"],
        "saga_id": turn["id"],
        "bookmark": "{}",
    }
    row |= {"kind": wait.kind.value, "status": "approved", "deadline": wait.deadline, "body": WAIT.dump(wait)}
    yield tables.waits, row | {"created_at": at, "closed_at": at}
    decided = {
        "action": "approval",
        "outcome": "approved",
        "name": "refund",
        "turn_id": None,
        "actor": "manager-1",
    }
    yield audit, entry | decided | {"detail": json.dumps({"wait_id": wait.id, "run_id": run_id})}
