"""Sub-agents side by side, through the real steps and store. Barriers fix who is where, and no clock does."""

import asyncio
import json
from collections import defaultdict
from dataclasses import replace
from random import Random

import pytest
from sqlalchemy import URL, select, update

from engines.loop.gate import Permit
from engines.loop.runs import RunState
from engines.loop.saga import STOPPED
from engines.loop.values import CONTEXT_TOO_LONG, Call, ModelError, Outcome, Reply, Usage
from engines.ports import StoreUnavailable
from orchestrator.store import histories, records, runs
from orchestrator.store.database import Database
from orchestrator.store.execution import TurnStore
from orchestrator.store.schema import migrate
from orchestrator.store.tables import turns
from orchestrator.web.pages.timeline import timeline_of
from tests.loop.simulation import ENGINE, LIMITS, Crash, World

NEVER = "never"


def call(name, text=""):
    return Call(f"{name}-{text}", name, json.dumps({"input": text}))


def agents(*goals):
    return [call("agent", goal) for goal in goals]


class Crew(World):
    """Each goal has a script. `(event, reply)` is held back until the event, and so is the tool `hold`.

    Asking the model about goal G for the Nth time sets the event "G N", and a launch sets its input's.
    """

    def __init__(self, database, scripts, **limits):
        super().__init__(database, Random())
        self.calm, self.limits = True, replace(LIMITS, **{"max_steps": 40} | limits)
        self.scripts = {goal: [*script] for goal, script in scripts.items()}
        self.events, self.asked = defaultdict(asyncio.Event), defaultdict(list)
        self.under_way, self.most, self.stopped = 0, 0, []

    async def reply(self, prompt, on_text, on_reasoning):
        goal = prompt.messages[1].text
        self.asked[goal].append(prompt)
        self.events[f"{goal} {len(self.asked[goal])}"].set()
        answer = self.scripts[goal].pop(0)
        self.under_way += 1
        self.most = max(self.most, self.under_way)
        try:
            await asyncio.sleep(0)
            if isinstance(answer, tuple):
                await self.events[answer[0]].wait()
                answer = answer[1]
        finally:
            self.under_way -= 1
        if isinstance(answer, BaseException):
            raise answer
        return Reply(answer, usage=Usage(1, 1)) if isinstance(answer, str) else Reply(calls=(*answer,))

    async def check(self, gate_request):
        decision = await super().check(gate_request)
        return replace(decision, plain=True) if isinstance(decision, Permit) else decision

    async def launch(self, permit, run):
        self.launched.append(run)
        said, _, awaited = str(run.arguments["input"]).partition(" after ")
        self.events[said].set()
        if run.name == "job":
            self.pods[run.id] = 0
            return RunState.ELSEWHERE
        self.outcomes[run.id] = RunState.UNKNOWN
        if awaited:
            await self.events[awaited].wait()
        token = said if run.name == "notebook" else None
        self.outcomes[run.id] = Outcome(said, "tool_failed" if run.name == "pay" else None, token)
        return self.outcomes[run.id]

    async def stop(self, run):
        self.stopped.append(run.name)

    async def go(self):
        await self.say("top")
        return await self.go_on()

    async def go_on(self):
        """Step until the turn ends or pauses, and give the position."""
        steps = self.process = self.steps()
        async with asyncio.timeout(30):
            position = await steps.begin(self.conversation_id, ENGINE)
            while position.turn_id and not position.delay:
                position = await steps.step(position, ENGINE)
        return position

    async def record(self):
        return await self.database.read(records.turn, self.turns[0])

    async def finish_job(self, name):
        await self.events[name].wait()
        run = next(run for run in self.launched if run.arguments["input"] == name)
        await self.database.write(runs.report_outcome, self.journal, run.id, Outcome(f"{name} done"))

    def results(self, goal="top"):
        return [message.text for message in self.asked[goal][-1].messages if message.role == "tool"]

    def undone(self):
        return [run.arguments["result"] for run in self.launched if run.name == "unbook"]


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    database = Database(URL.create("sqlite", database=str(tmp_path_factory.mktemp("crew") / "store.sqlite")))
    asyncio.run(database.write(migrate))
    yield database
    database.close()


async def test_one_goes_through_its_rounds_while_others_are_in_a_model_a_tool_and_a_job(database):
    crew = Crew(
        database,
        {
            "top": [
                [*agents("thinks", "works", "waits", "quick"), call("plain", "own after quick 3")],
                "Done.",
            ],
            "thinks": [("waits 2", "Thought.")],
            "works": [[call("plain", "work after waits 2")], "Worked."],
            "waits": [[call("job", "job")], "Waited."],
            "quick": [[call("plain", "one")], [call("plain", "two")], "Quick."],
        },
    )

    async def report_last():
        await crew.events["quick 3"].wait()
        await crew.finish_job("job")

    await asyncio.gather(crew.go(), report_last())

    assert crew.results() == ["Thought.", "Worked.", "Waited.", "Quick.", "own"]
    assert (await crew.record()).ending.usage == Usage(5, 5)


async def test_when_all_wait_for_jobs_the_step_ends_and_each_report_moves_its_own(database):
    scripts = {name: [[call("job", f"job {name}")], name.upper()] for name in "ab"}
    crew = Crew(database, {"top": [agents("a", "b"), "Done."], **scripts})

    paused = await crew.go()
    assert (paused.step, paused.label, paused.waiting_for) == ("tools", "agent, job", {"run": None})
    assert paused.delay > 60
    await crew.finish_job("job b")
    assert (await crew.go_on()).delay > 60
    assert (crew.results("b"), len(crew.asked["a"])) == (["job b done"], 1)
    await crew.finish_job("job a")
    await crew.go_on()

    assert crew.results() == ["A", "B"] and len(crew.launched) == 2


@pytest.mark.parametrize("limit", [1, 2, 3])
async def test_the_limit_counts_the_whole_tree_and_nesting_does_not_deadlock(database, limit):
    scripts = {"top": [agents(*"abc"), "Done."]}
    for parent in "abc":
        scripts[parent] = [agents(f"{parent}1", f"{parent}2"), parent]
        scripts |= {f"{parent}1": [agents(f"{parent}11"), "1"], f"{parent}11": ["11"], f"{parent}2": ["2"]}
    crew = Crew(database, scripts, parallel_agents=limit)

    await crew.go()

    assert crew.most == limit
    assert (crew.results(), crew.results("b")) == (["a", "b", "c"], ["1", "2"])


async def test_siblings_make_no_more_model_calls_than_the_turn_has_left(database):
    scripts = {name: [[call("plain")]] * 9 for name in "abcd"}
    crew = Crew(database, {"top": [agents(*"abcd")], **scripts}, max_steps=7)

    await crew.go()

    assert sum(map(len, crew.asked.values())) == 7
    assert (await crew.record()).ending.failure.code == "step_budget_spent"


async def test_ids_do_not_depend_on_who_was_first(database, monkeypatch):
    async def ids(first, second):
        scripts = {first: [[call("plain", first)], "Ok."], second: [(first, [call("plain", second)]), "Ok."]}
        crew = Crew(database, {"top": [agents("a", "b"), [call("plain", "last")], "Done."], **scripts})
        await crew.go()
        assert [run.arguments["input"] for run in crew.launched] == [first, second, "last"]
        return {run.arguments["input"]: run.id.replace(run.turn_id, "") for run in crew.launched}

    monkeypatch.setattr("engines.loop.model_calls.derive_id", lambda *parts: " ".join(map(str, parts)))

    assert await ids("a", "b") == await ids("b", "a")


async def test_the_timeline_puts_each_call_under_the_agent_that_made_it(database):
    scripts = {"a": [("b1 1", agents("a1")), "A"], "b": [agents("b1"), "B"], "a1": ["A1"], "b1": ["B1"]}
    crew = Crew(database, {"top": [agents("a", "b"), "Done."], **scripts})
    await crew.go()

    history = await database.read(histories.of_turn, crew.conversation_id, crew.turns[0])
    a, b, _ = timeline_of(history, own=True).entries

    assert [each.inner[0].inner[0].text for each in (a, b)] == ["A1", "B1"]


async def test_one_siblings_failed_attempts_and_shrunken_context_are_not_anothers(database):
    down = ModelError("model_unavailable", "down", retryable=True)
    too_long = ModelError(CONTEXT_TOO_LONG, "long", retryable=False)
    long = "x" * 9000
    crew = Crew(
        database,
        {
            "top": [agents("a", "b", "c", "d"), "Done."],
            "a": [down, ("b 2", "A")],
            "b": [down, "B"],
            "c": [[call("plain", long)], too_long, "C"],
            "d": [("c 3", [call("plain", long)]), "D"],
        },
    )

    await crew.go()

    assert crew.results() == [*"ABCD"]
    assert len(crew.results("c")[0]) < len(long) == len(crew.results("d")[0])


async def test_a_back_off_holds_up_no_sibling_and_pauses_the_turn_when_it_is_all_that_is_left(database):
    busy = ModelError("model_unavailable", "busy", retryable=True, retry_after=300)
    scripts = {"a": [busy], "b": [[call("plain")], [call("job", "job")]]}
    crew = Crew(database, {"top": [agents("a", "b")], **scripts})

    paused = await crew.go()

    assert [run.name for run in crew.launched] == ["plain", "job"]
    assert paused.waiting_for.keys() == {"run", "model_retry"} and 200 < paused.delay <= 300


async def test_a_failed_payment_stops_the_others_and_its_agent_goes_on(database):
    crew = Crew(
        database,
        {
            "top": [agents("done", "thinks", "works", "pays", "late", "unbegun"), "Done."],
            "done": [[call("book", "hotel")], "Booked."],
            "thinks": [("done 2", [call("book", "car")]), (NEVER, "")],
            "works": [[call("plain", f"work after {NEVER}")]],
            "pays": [("thinks 2", [call("pay", "card after late 1")]), "No funds."],
            "late": [(NEVER, "")],
        },
        parallel_agents=4,
    )

    await crew.go()

    assert crew.undone() == ["car", "hotel"] and crew.stopped == ["plain"] and not crew.under_way
    done, thinks, works, pays, late, unbegun = crew.results()
    assert done.startswith("Booked.\nSince that answer, `pay` failed.") and "`book` was undone" in done
    assert thinks == works == late and "The agent was stopped, since `pay` failed." in thinks
    assert pays == "No funds." and "`book` was undone" in crew.results("pays")[0]
    assert "called off before it ran" in unbegun


async def test_one_that_was_waiting_is_not_said_never_to_have_run(database):
    scripts = {"a": [[call("book", "hotel")], [call("gated")]], "b": [[call("pay", "card")], "No funds."]}
    crew = Crew(database, {"top": [agents("a", "b"), "Done."], **scripts}, parallel_agents=1)

    await crew.go()

    assert "stopped, since `pay` failed" in crew.results()[0] and "`book` was undone" in crew.results()[0]


async def test_a_worker_that_drains_finishes_what_is_under_way_and_leaves_the_rest(database):
    scripts = {
        "a": [("drain", [call("plain", "later")]), "A"],
        "b": [[call("plain", "now after drain")], "B"],
    }
    crew = Crew(database, {"top": [agents("a", "b"), "Done."], **scripts})

    async def drain():
        await crew.events["now"].wait()
        crew.process.leaving.add(ENGINE)
        crew.events["drain"].set()

    paused, _ = await asyncio.gather(crew.go(), drain())

    assert paused.delay < 1 and (len(crew.launched), len(crew.asked["b"])) == (1, 1)
    await crew.go_on()
    assert crew.results() == ["A", "B"] and (len(crew.launched), len(crew.asked["a"])) == (2, 2)


async def test_one_crash_under_many_model_calls_is_one_crash_for_each(database):
    scripts = {name: [(NEVER, ""), name] for name in "abcdefghijk"} | {"last": [Crash(), "last"]}
    crew = Crew(database, {"top": [agents(*scripts), "Done."], **scripts}, parallel_agents=12)
    with pytest.raises(Crash):
        await crew.go()

    await crew.go_on()

    assert crew.results() == [*scripts]


async def test_a_payment_of_the_parent_that_was_stopped_does_not_undo_what_was_done_instead(database):
    crew = Crew(
        database,
        {
            "top": [[*agents("a"), call("pay", f"slow after {NEVER}")], "Done."],
            "a": [[call("book", "first")], [call("pay", "card")], [call("book", "instead")], "Booked."],
        },
    )

    await crew.go()

    assert crew.undone() == ["first"]
    assert crew.results()[0] == "Booked." and STOPPED.text in crew.results()[1]


async def test_a_short_outage_that_one_meets_drops_no_siblings_model_call(database, monkeypatch):
    scripts = {"a": [("b 2", "A")], "b": [("a 1", [call("plain", "once")]), "B"]}
    crew = Crew(database, {"top": [agents("a", "b"), "Done."], **scripts})
    real = TurnStore.finish_run

    async def fail_once(*_):
        monkeypatch.setattr(TurnStore, "finish_run", real)
        raise StoreUnavailable

    monkeypatch.setattr(TurnStore, "finish_run", fail_once)
    monkeypatch.setattr("engines.steps.side_by_side.OUTAGE_SECONDS", 0)

    await crew.go()

    assert crew.results() == ["A", "B"] and (len(crew.asked["a"]), len(crew.launched)) == (1, 1)


async def test_a_crash_repeats_only_the_model_calls_that_were_under_way(database):
    crew = Crew(
        database,
        {
            "top": [agents("a", "b"), "Done."],
            "a": [("job", Crash()), "A"],
            "b": [[call("plain", "once")], [call("job", "job")], "B"],
        },
    )
    with pytest.raises(Crash):
        await crew.go()
    await crew.finish_job("job")

    await crew.go_on()

    assert crew.results() == ["A", "B"] and [run.name for run in crew.launched] == ["plain", "job"]


async def test_a_model_call_that_crashes_every_process_is_given_up_whatever_its_siblings_do(database):
    scripts = {"a": [(f"b {2 * n}", Crash()) for n in range(1, 20)], "b": [[call("plain")], (NEVER, "")] * 20}
    crew = Crew(database, {"top": [agents("a", "b")], **scripts})
    await crew.say("top")

    for _ in range(10):
        with pytest.raises(Crash):
            await crew.go_on()
    await crew.go_on()

    assert (await crew.record()).ending.failure.code == "interrupted"


async def test_siblings_take_turns_at_a_continuation(database):
    crew = Crew(
        database,
        {
            "top": [[call("notebook", "start")], agents("a", "b", "c"), "Done."],
            "a": [[call("notebook", "from a after c 2")], "A"],
            "b": [("from a", [call("notebook", "from b"), call("plain", "beside")]), "B"],
            "c": [("beside", [call("plain")]), "C"],
        },
    )

    await crew.go()

    assert [run.continuation for run in crew.launched if run.name == "notebook"] == [None, "start", "from a"]


async def test_a_release_that_knows_no_tree_is_left_a_turn_that_it_undoes(database):
    scripts = {name: [[call("book", name)], [call("job", f"job {name}")]] for name in "ab"}
    crew = Crew(database, {"top": [agents("a", "b")], **scripts})
    await crew.go()

    def drop_the_tree(connection):
        this = turns.c.id == crew.turns[0]
        stored = json.loads(connection.scalar(select(turns.c.progress).where(this)))
        assert len(stored.pop("tree")) == 3 and len(stored["frames"]) == 1
        connection.execute(update(turns).where(this).values(progress=json.dumps(stored)))

    await database.write(drop_the_tree)
    await crew.go_on()

    assert (await crew.record()).ending.failure.code == "interrupted"
    assert sorted(crew.undone()) == ["a", "b"] and crew.stopped == ["job", "job"]
