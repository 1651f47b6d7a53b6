"""What holds however an agent's messages are ordered, repeated and shared out among processes.

The store is real. The broker is left out, so that the order is the test's to choose.
"""

import asyncio
import json
import secrets
from collections import defaultdict
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry
from sqlalchemy import URL

from bridge.protocol import SendResult
from engines.loop.inputs import UserMessage
from engines.loop.limits import Limits
from engines.loop.runs import Run
from engines.loop.submissions import Submission
from engines.loop.values import Caller, Outcome
from engines.ports import StoreUnavailable
from orchestrator.conversations.run_reports import RunReports
from orchestrator.masking import Masker
from orchestrator.runners.narration import Narrator
from orchestrator.runners.remote.downlink import Downlink
from orchestrator.runners.remote.messages import DroppedMessages, RunMessageHandler
from orchestrator.runners.remote.tracked import PendingAnswer, RunKind, TrackedRun
from orchestrator.runners.remote.tracker import Tracker
from orchestrator.runners.results import Results
from orchestrator.store import runs
from orchestrator.store.database import Database
from orchestrator.store.execution import TurnStore
from orchestrator.store.intake import Intake
from orchestrator.store.journal import Journal
from orchestrator.store.schema import migrate
from tests.bridge.samples import GARBAGE, wire

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)

CALLER = Caller("customer-1", ("customer",))
SAYINGS = {
    "progress": {"type": "progress"},
    "question": {"type": "reply", "final": False},
    "tool_call": {"type": "tool_call", "tool": "t", "input": ""},
    "answer": {"type": "reply", "final": True},
    "failure": {"type": "failed", "code": "broke"},
    "nonsense": {"type": "reply", "final": "yes"},
}
ENDINGS, HELD = ("answer", "failure"), ("question", "answer", "failure")
KEY = "ghp_canary"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("order") / "store.sqlite"
    database = Database(URL.create("sqlite", database=str(path)))
    asyncio.run(database.write(migrate))
    yield database
    database.close()


class Site:
    """One run, and any number of processes that hear it. It plays the broker, the bus and the masker."""

    def __init__(self, database):
        self.database, self.intake = database, Intake(Journal(), "engine", 1000, 100)
        self.reports, self.run_id = (
            RunReports(database, Journal(), lambda _: None),
            f"run-{secrets.token_hex(8)}",
        )
        self.processes = defaultdict(self.new_process)
        self.down, self.shown, self.store_is_down = [], [], False

    async def launch(self, kind=RunKind.AGENT):
        accepted = await self.database.write(self.intake.accept, Submission(CALLER, None, UserMessage("Go.")))
        store = TurnStore(self.database, Limits(), Journal())
        turn = await store.begin(accepted.conversation_id, "engine")
        ids = self.run_id, turn.conversation_id, turn.id, turn.saga_id
        turn.writes.runs.append(Run(*ids, CALLER, "pod", {}, "agent", "here", 0))
        await self.database.write(runs.save, turn)
        await Tracker(self.database).track(TrackedRun(self.run_id, kind, 60))
        return self

    def new_process(self):
        tracker, bus = (
            Tracker(self.database),
            SimpleNamespace(deliver=lambda _, event: self.shown.append(event)),
        )
        narrator = partial(Narrator, bus, self)
        dropped = DroppedMessages(CollectorRegistry())
        return RunMessageHandler(
            self.reports, tracker, Downlink(self, tracker), Results(self, 1000), narrator, dropped
        )

    def message(self, seq, fields):
        usual = {"agent_run_id": self.run_id, "seq": seq, "ts": "", "message": f"m{seq}", "callId": str(seq)}
        return json.dumps(usual | fields).encode()

    async def hear(self, process, seq, fields):
        await self.processes[process].from_agent(self.run_id, self.message(seq, fields))

    async def mask(self, run, text):
        if self.store_is_down:
            raise StoreUnavailable
        return text.replace(KEY, "***")

    async def mask_piece(self, run, text):
        at = Masker([KEY]).unfinished_at(masked := await self.mask(run, text))
        return masked[:at], masked[at:]

    def publish(self, run_id, data):
        self.down.append(json.loads(data))

    async def send(self, run_id, data):
        self.publish(run_id, data)
        return SendResult.HEARD


@quick
@given(st.lists(st.sampled_from([*SAYINGS, "question", "tool_call"]), min_size=1, max_size=6), st.data())
def test_the_first_ending_wins_and_all_before_it_is_stored_once_and_then_acknowledged(database, said, data):
    arrival = st.tuples(st.integers(0, len(said) - 1), st.integers(0, 2), st.sampled_from([0, 0, 0, 1]))
    arrivals = data.draw(st.lists(arrival, min_size=1, max_size=14))

    async def play():
        site, stored = await Site(database).launch(), []
        for seq, process, site.store_is_down in arrivals:
            acknowledged = len(site.down)
            try:
                await site.hear(process, seq, SAYINGS[said[seq]])
            except StoreUnavailable:
                assert site.down[acknowledged:] == []
            else:
                stored.append(seq)
        return site, stored, (await database.read(runs.updates, [site.run_id]))[site.run_id]

    site, stored, news = asyncio.run(play())

    end = next((index for index, seq in enumerate(stored) if said[seq] in ENDINGS), len(stored))
    assert (news.run.outcome and news.run.outcome.text) == (f"m{stored[end]}" if stored[end:] else None)
    asked = {seq for seq in stored[:end] if said[seq] in ("question", "tool_call")}
    assert [word.seq for word in news.requests] == sorted(asked)
    assert [told["ackSeq"] for told in site.down if "ackSeq" in told] == [
        s for s in stored if said[s] in HELD
    ]
    late = {str(seq) for seq in stored[end:] if said[seq] == "tool_call" and seq not in asked}
    assert {told["callId"] for told in site.down if "callId" in told} >= late
    assert len({told["seq"] for told in site.down}) == len(site.down)


@quick
@given(st.sets(st.integers(1, 30)), st.data())
def test_streamed_text_is_shown_once_and_masked_wherever_it_is_cut_or_repeated(database, cuts, data):
    text = f"my key is {KEY}, or {KEY}"
    edges = [0, *sorted(cuts), len(text)]
    pieces = [{"type": "progress", "stage": "agent-text", "message": text[a:b]} for a, b in pairwise(edges)]
    arrivals = [each for seq in range(len(pieces)) for each in (seq, data.draw(st.integers(0, seq)))]

    async def play():
        site = await Site(database).launch()
        for seq in arrivals:
            await site.hear(0, seq, pieces[seq])
        await site.hear(0, len(pieces), SAYINGS["answer"])
        return site

    assert "".join(event.text for event in asyncio.run(play()).shown) == "my key is ***, or ***"


@quick
@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1), st.none() | st.integers(0, 200)), max_size=12)
)
def test_a_call_is_stored_once_if_it_ever_arrives_whole_and_never_if_it_does_not(database, arrivals):
    async def play():
        site, whole = await Site(database).launch(), set()
        for number, (seq, process, cut) in enumerate(arrivals):
            message = site.message(seq, SAYINGS["tool_call"] | {"input": f"pay {seq}", "ts": str(number % 3)})
            await site.processes[process].from_agent(site.run_id, message[:cut])
            whole |= {seq} if message[:cut] == message else set()
        return site, whole, (await database.read(runs.updates, [site.run_id]))[site.run_id]

    site, whole, news = asyncio.run(play())

    assert [(each.seq, each.text) for each in news.requests] == [(seq, f"pay {seq}") for seq in sorted(whole)]
    assert site.down == [] and news.run.outcome is None


@quick
@given(st.lists(GARBAGE, max_size=6), st.sampled_from([RunKind.AGENT, RunKind.JOB]))
def test_no_garbage_raises_or_keeps_a_run_from_ending(database, garbage, kind):
    """The channel delivers again, for as long as the stream keeps it, a message whose handler raises."""

    async def play():
        site = await Site(database).launch(kind)
        process = site.processes[0]
        hear = process.from_tool if kind is RunKind.JOB else process.from_agent
        for data in garbage:
            await hear(site.run_id, data)
            await hear(data[:9].decode(errors="replace"), data)
        await hear(site.run_id, wire({"type": "failed", "code": "c", "message": "m", "seq": 2**53 - 2}))
        return await site.reports.get(site.run_id)

    assert asyncio.run(play()).outcome


async def test_only_a_request_that_is_asked_again_has_its_answer_sent_again(database, monkeypatch):
    monkeypatch.setattr("orchestrator.runners.remote.tracker.SETTLE_SECONDS", -1)
    site, tracker = await Site(database).launch(), Tracker(database)
    await site.hear(0, 0, SAYINGS["question"])
    await tracker.add_answer(answer := PendingAnswer(site.run_id, 0, True, b"yes"))
    await tracker.mark_delivered(answer)

    for fields, is_sent in (({}, False), ({"ts": "1", "message": "Another?"}, False), ({"ts": "2"}, True)):
        await site.hear(0, 0, SAYINGS["question"] | fields)
        assert (answer in await tracker.pending_answers()) == is_sent


@pytest.mark.parametrize("limit", ["MAX_REQUESTS", "MAX_OPEN_REQUESTS"])
async def test_a_run_ends_with_the_request_that_is_one_too_many_and_a_repeat_is_not_one(
    database, monkeypatch, limit
):
    monkeypatch.setattr(f"orchestrator.runners.remote.messages.{limit}", 2)
    site = await Site(database).launch()
    for process, seq in enumerate([0, 1, 0, 1, 2]):
        assert (await site.reports.get(site.run_id)).outcome is None
        await site.hear(process, seq, SAYINGS["tool_call"])

    news = (await database.read(runs.updates, [site.run_id]))[site.run_id]
    assert len(news.requests) == 2 and "more than 2 questions and tool calls" in news.run.outcome.text


@pytest.mark.parametrize(("limit", "value"), [("MAX_NARRATED_CHARS", 6), ("MAX_NARRATED_PIECES", 3)])
async def test_narration_stops_at_its_limit_and_the_reply_still_counts(database, monkeypatch, limit, value):
    monkeypatch.setattr(f"orchestrator.runners.narration.{limit}", value)
    monkeypatch.setattr("orchestrator.runners.narration.MAX_STATUS_LINES", 2)
    monkeypatch.setattr("orchestrator.runners.narration.time", SimpleNamespace(monotonic=lambda: 5))
    site = await Site(database).launch()
    for seq in range(10):
        await site.hear(0, seq, {"type": "progress", "stage": "agent-text" if seq < 5 else "status"})
    await site.hear(0, 10, SAYINGS["answer"])

    cut = "pod has written too much to stream any more"
    assert [event.text for event in site.shown] == ["m0", "m1", "m2", cut, "m5", "m6"]
    assert (await site.reports.get(site.run_id)).outcome.text == "m10"


async def test_a_tools_outcome_is_no_duplicate_of_an_event_with_its_number_and_another_job_id(database):
    site = await Site(database).launch(RunKind.JOB)
    accepted = {"type": "accepted", "job_id": "wrapper", "seq": 0, "ts": "", "url": ""}
    failed = {"type": "failed", "job_id": "wrapped", "seq": 0, "ts": "", "code": "usage", "message": "no"}

    for event in (accepted, failed):
        await site.processes[0].from_tool(site.run_id, json.dumps(event).encode())

    assert (await site.reports.get(site.run_id)).outcome == Outcome("no", "usage")
