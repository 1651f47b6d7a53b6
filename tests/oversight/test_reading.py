"""Searching and exporting the audit log, and the overview's figures, on both databases."""

import asyncio
import csv
import io
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest
from sqlalchemy import delete, insert, update

from engines.loop.inputs import UserMessage
from engines.loop.runs import derive_id
from engines.loop.submissions import RequestInfo
from engines.loop.turn import Ending
from engines.loop.values import Caller, Outcome
from engines.loop.waits import Wait, WaitKind
from engines.ports import StoreUnavailable
from orchestrator.audit import overview, search
from orchestrator.audit.search import AuditReader, as_text
from orchestrator.errors import RequestError
from orchestrator.store import audit, audit_search, queue, tables
from orchestrator.store.audit_search import EntryLocation
from orchestrator.store.codec import ENDING, WAIT
from orchestrator.web.api.audit import AuditFilters, CsvFile
from orchestrator.web.pages.plots import plot

ADA, MAX = Caller("hook", sender="ada"), Caller("max")
KEY = derive_id("conv", 1)
NOON = datetime(2027, 1, 4, 12, tzinfo=UTC).timestamp()


@pytest.fixture
async def reader(database, clock):
    clock.now = NOON
    row = {"id": KEY, "subject": "hook", "session_id": "ticket", "one_off": False, "status": "open"}
    row |= {"engine": "langgraph", "last_number": 0, "memory": "{}"}
    await database.write(
        add, tables.conversations, row | dict.fromkeys(("silence_deadline", "created_at", "updated_at"), NOON)
    )
    return AuditReader(database, Caller("operator"))


def add(connection, table, row):
    connection.execute(insert(table), row)


def add_turn(connection, number, ended=None, took=1.0, code=None):
    row = queue.turn_row(KEY, number, ADA, UserMessage("Hi"), RequestInfo())
    if ended:
        ending = ENDING.dump(Ending("\0\\u0000", code and Outcome("Why", code)))
        row |= {"status": "failed" if code else "succeeded", "ending": ending}
        row |= {"finished_at": ended, "created_at": ended - took}
    add(connection, tables.turns, row)
    return row["id"]


def add_approval(connection, number, arguments, status="approved", **more):
    turn_id, run_id = add_turn(connection, number, NOON), derive_id("run", number)
    wait = replace(
        Wait(derive_id("wait", number), WaitKind.APPROVAL, ADA, NOON, run_id, "pay", arguments), **more
    )
    row = {"id": wait.id, "conversation_id": KEY, "turn_id": turn_id, "saga_id": turn_id, "kind": wait.kind}
    row |= {"status": status, "deadline": NOON, "body": WAIT.dump(wait), "bookmark": "{}"}
    add(
        connection,
        tables.waits,
        row | {"created_at": NOON - number, "closed_at": None if status == "open" else NOON},
    )
    detail = {"wait_id": wait.id, "run_id": run_id, "edited": "original" in more}
    audit.record(connection, "approval", status, ADA, by=MAX, name="pay", conversation_id=KEY, detail=detail)
    return wait


async def test_a_call_is_found_by_whole_words_in_either_version_of_its_arguments(
    database, reader, monkeypatch
):
    async def found(q, **more):
        return [each.id for each in (await reader.page(9, {"q": q, "action": "approval", **more})).entries]

    first = await database.write(add_approval, 1, {"lines": [{"order": "A-1/2"}], "why": '100% "bent"\0'})
    await database.write(add_approval, 2, {"order": "A-1/23", "why": "注文 " + "x" * 600, "amount": 180})
    await database.write(
        add_approval, 3, {"order": "\nB-2"}, original={"order": "B-1"}, approver_roles=("boss",)
    )

    assert [await found(q) for q in ("a-1/2", '0% "bent"', '100% "bent"', "注文", "180")] == [
        [1],
        [],
        [1],
        [2],
        [2],
    ]
    assert [await found(q) for q in ("B-1", "B-2", "order", "boss")] == [[3], [3], [], []]
    assert await found(first.id) == await found(first.task_id) == [1]
    assert await found("ticket") == await found("Ada") == await found(KEY, person="max") == [3, 2, 1]
    edited, *_, plain = entries = (await reader.page(9, {"name": "pay"})).entries
    assert (edited.detail["original"], edited.detail["arguments"]) == ({"order": "B-1"}, {"order": "\nB-2"})
    assert "arguments" not in plain.detail and (await reader.places(entries))[1] == EntryLocation(
        KEY, 1, first.id
    )
    monkeypatch.setattr(audit_search, "MAX_APPROVALS", 1)
    with pytest.raises(RequestError, match="More than 1 approvals"):
        await found("A-1")
    # Part of a word, or a key, does not count towards that.
    assert [await found(q) for q in ("1/2", "order")] == [[1], []]


async def test_pages_and_exports_lose_and_repeat_nothing_between_stretches(
    database, reader, clock, monkeypatch
):
    def fill(connection):
        for number in range(1, 31):
            clock.now = NOON + number * 7200
            audit.record(connection, "gate", "permitted", MAX, name="rare" if number % 10 < 3 else "usual")

    await database.write(fill)
    monkeypatch.setattr(audit_search, "STRETCH", 4)
    monkeypatch.setattr(search, "EXPORT_BATCH", 2)

    first = await reader.page(5, {"name": "rare"})
    rest = await reader.page(4, {"name": "rare", "after": first.entries[-1].id})
    assert [each.id for each in first.entries + rest.entries] == [30, 22, 21, 20, 12, 11, 10, 2, 1]
    assert (first.has_more, rest.has_more) == (True, False)
    day = AuditFilters(first_day=date(2027, 1, 5), last_day=date(2027, 1, 5), since="2027-01-01T00:00")
    content = b"".join([each async for each in await reader.export(day.filters())]).decode("utf-8-sig")
    assert [int(row["id"]) for row in csv.DictReader(io.StringIO(content))] == list(range(17, 5, -1))
    in_tokyo = AuditFilters(first_day=day.first_day, last_day=day.last_day, time_zone="Asia/Tokyo")
    assert [each.id for each in (await reader.page(99, in_tokyo.filters())).entries] == list(range(13, 1, -1))


async def test_an_export_that_meets_an_outage_is_left_unfinished_and_is_no_crash():
    async def lines():
        yield b"id"
        raise StoreUnavailable("down")

    sent = asyncio.Queue()

    await CsvFile(lines())({"type": "http"}, asyncio.Event().wait, sent.put)

    assert [sent.get_nowait().get("more_body") for _ in range(sent.qsize())] == [None, True]


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        *(
            (each, f"'{each}")
            for each in ("=1+1", "+1", "-1", "@A1", " =1", "\uff1d1", "'quoted", "1-2", "1e5")
        ),
        ("108234567890123456789", "'108234567890123456789"),
        ("a;=1\n=2", "a;'=1\n'=2"),
        *((each, each) for each in ("issue-credit", "ada@example.com", "Åda", "3f2a-b1")),
    ],
)
def test_a_spreadsheet_neither_runs_nor_converts_a_cell(cell, written):
    assert as_text(cell) == written


async def test_the_overview_counts_each_day_and_finds_what_has_waited_longest(database, reader):
    def fill(connection):
        for number in range(1, 21):
            add_turn(connection, number, NOON - 86400, took=number * 0.1 + 0.004)
        add_turn(connection, 21, NOON - 12 * 3600, took=1234)
        add_turn(connection, 22, NOON - 3 * 86400, code="too_old")
        for number, code in enumerate(("model_timeout", "cancelled", "what Ada said", "model_timeout"), 23):
            add_turn(connection, number, NOON - 100 + number, code=code)
        add_turn(connection, 27)
        held = add_turn(connection, 28, NOON, took=0)
        connection.execute(update(tables.turns).where(tables.turns.c.id == held).values(taken_over=True))
        for number, ended, code in ((41, NOON, None), (42, NOON, "model_timeout"), (43, None, None)):
            steering = tables.turns.c.id == add_turn(connection, number, ended, code=code)
            connection.execute(update(tables.turns).where(steering).values(read_by=held))
        running = tables.turns.c.id == add_turn(connection, 44)
        connection.execute(update(tables.turns).where(running).values(status="running"))
        connection.execute(update(tables.conversations).values(awaits_person_since=NOON))

    await database.write(fill)
    found = await overview.gather(database, 3, known := {})

    figures = [
        (day.tally.turns, day.tally.failed, day.tally.latency(50), day.tally.latency(95))
        for day in found.days
    ]
    assert figures == [(0, 0, None, None), (20, 0, 1.0, 1.9), (6, 3, 1200, 1200)]
    assert (found.total.latency(50), found.total.cancelled, found.cost) == (1.1, 1, None)
    assert {(code, count, at.turn) for code, count, at in found.causes} == {
        ("model_timeout", 2, 26),
        ("other", 1, 25),
    }

    await database.write(lambda each: each.execute(delete(tables.turns).where(tables.turns.c.number == 23)))
    await database.write(add_turn, 45, NOON + 1)
    _, yesterday, today = (await overview.gather(database, 3, known)).days
    assert yesterday.tally is found.days[1].tally and (today.tally.turns, today.tally.failed) == (6, 2)

    for number in range(30, 37):
        await database.write(add_approval, number, {}, "open")
    await database.write(add_approval, 37, {}, "denied")
    await database.write(add_approval, 38, {}, "open", kind=WaitKind.WAKE)
    waiting = (await overview.gather(database, 1, {})).waiting
    assert [(each.kind, each.count, [link.turn for link in each.oldest]) for each in waiting] == [
        ("person", 1, [None]),
        ("approval", 7, [36, 35, 34, 33, 32]),
        ("queued", 1, [27]),
        ("running", 1, [44]),
    ]


def test_a_plot_has_round_lines_from_zero_and_leaves_a_gap_for_a_day_without_a_value():
    days = [date(2027, 1, day) for day in range(1, 5)]

    drawn = plot(days, {"a": [30, None, 0, 70]}, "{:g}".format, 1)

    assert drawn.ticks == [(100, "0"), (75, "20"), (50, "40"), (25, "60"), (0, "80")]
    points = [(each.x, each.y, each.joined) for each in drawn.series["a"]]
    assert points == [(12.5, 62.5, False), (62.5, 100, False), (87.5, 12.5, True)]
    assert plot(days, {"a": [0] * 4}, "{:g}".format, 1).ticks == [(100, "0"), (0, "1")]
