"""Where the engines differ. docs/adr/engines.md lists each difference with its test here."""

import asyncio
import contextlib
import threading
import time
from datetime import datetime

import pytest

from e2e.harness.replies import Call, Reply, Stall, asking_for
from e2e.harness.services import Servers
from e2e.harness.waiting import eventually, unique
from e2e.harness.workflows import histories_of, status, workflow_of
from e2e.helm.keda import backlog
from orchestrator.store.database import Database, parse_url
from orchestrator.store.lock import EngineLock

TURNS_PER_RUN = 3


def wake_up_soon(user, seconds):
    session = unique()
    user.ask(asking_for(Call("wake_me_later", seconds=seconds, note=session)), session)
    return session


def woken(stack, session):
    return stack.model.requests_with(f"act on your note now: {session}")


@pytest.fixture(scope="module")
def pair(new_module_stack):
    """Two processes on one SQLite file, of which the first holds the lock."""
    stack = new_module_stack("langgraph", apis=2, start=False)
    first, second = stack.apis
    stack.apis = [first]
    stack.start().customer.chat("Who has the lock?")
    stack.apis = [first, second]
    return stack.start()


def test_langgraph_is_ready_with_no_other_server(pair):
    ready = pair.customer.get("/readyz")

    assert ready["status"] == "ok" and "temporal" not in ready["checks"]


def test_a_second_langgraph_process_accepts_turns_but_runs_none_until_it_has_the_lock(pair):
    (first, second), user = pair.apis, pair.user("customer-1", api=1)

    def runner():
        label = unique()
        user.chat(asking_for(Call("count-python", label=label)))
        return pair.runs(label)[0]["pid"]

    eventually(lambda: "waits for the lock" in second.output(), "the second process to say so")
    assert {runner() for _ in range(4)} == {first.pid}
    first.kill()
    assert runner() == second.pid


@pytest.mark.parametrize("postgres", [False, True])
async def test_the_holder_of_the_lock_knows_whether_a_standby_needs_it_to_poll(postgres, servers, tmp_path):
    url = servers.postgres.create_database() if postgres else f"sqlite:///{tmp_path}/store.sqlite"

    async def is_contested(wanted):
        await asyncio.to_thread(eventually, lambda: holder.is_contested() == wanted, f"contested={wanted}")

    with contextlib.closing(Database(parse_url(url))) as database:
        holder = EngineLock(database)
        async with holder.held():
            await is_contested(False)
            standby = asyncio.create_task(EngineLock(database).held().__aenter__())
            await is_contested(True)
            standby.cancel()
            await is_contested(False)


def test_deadlines_and_turns_in_flight_need_only_the_store(pair):
    user, script = pair.user("customer-1", api=1), pair.model.script(Stall(), "Resumed.")
    turn = user.invoke(f"Think. {script}")
    eventually(lambda: script.requests, "the model call")
    session = wake_up_soon(user, 2)

    pair.kill()
    assert not list(pair.data_dir.glob("*checkpoints*"))
    pair.apis[1].start()

    assert user.wait(turn)["result"] == "Resumed."
    eventually(lambda: woken(pair, session), "the sweep to find the deadline")


@pytest.fixture(scope="module")
def started(new_module_stack, tmp_path_factory):
    env = {"AGENT_TURNS_PER_RUN": TURNS_PER_RUN, "AGENT_WORKER_CONCURRENCY": 2}
    with Servers(tmp_path_factory.mktemp("servers")) as servers:
        stack = new_module_stack("temporal", servers=servers, workers=1, env=env)
        yield stack
        stack.kill()


@pytest.fixture
def split(started):
    """An API, and a worker apart from it."""
    started.servers.temporal.start()
    return started.start() if started.engine == "temporal" else started.change_engine("temporal")


def test_a_workflow_continues_as_new_with_its_queue_and_its_history_holds_no_text(split):
    session, secret = unique(), unique("secret")
    said = [f"{secret} {number} {'x' * 20_000}" for number in range(2 * TURNS_PER_RUN + 1)]

    turns = [split.customer.invoke(text, session) for text in said]

    assert [split.customer.wait(turn)["result"] for turn in turns] == [f"echo: {text}" for text in said]
    runs = eventually(lambda: len(found := histories_of(split, session)) == 3 and found, "three runs")
    stored = b"".join(event.SerializeToString() for run in runs for event in run.events)
    assert not [text for text in (secret, session, "customer-1") if text.encode() in stored]
    assert len(stored) < len(said[0]) * 3


def test_the_status_query_says_what_a_conversation_is_doing(split):
    rest = threading.Event()
    script = split.model.script("Hello.", Reply("One moment.", hold=rest))
    split.customer.ask(f"Hello. {script}", session := unique())

    split.customer.invoke("And now?", session)
    eventually(lambda: len(script.requests) == 2, "the model call")
    assert status(split, session)["state"] == "working"
    rest.set()
    resting = eventually(
        lambda: (now := status(split, session))["state"] == "resting" and now, "the turn to end"
    )

    deadline = split.customer.get(f"/conversations/{session}")["deadline"]
    assert abs(datetime.fromisoformat(resting["wakes_at"]) - datetime.fromisoformat(deadline)).seconds < 60
    assert resting["turns_in_run"] == 2


def test_a_worker_runs_no_more_steps_at_once_than_its_concurrency(split):
    rest = threading.Event()
    script = split.model.script(lambda _: Reply("Done." if rest.is_set() else "Held.", hold=rest))
    held = [split.customer.invoke(f"Go. {script}") for _ in range(2)]
    eventually(lambda: len(script.requests) == 2, "both slots to fill")
    third = split.customer.invoke(f"Go. {script}")
    time.sleep(0.5)  # in which a free worker would have begun it
    assert 'queued_turns{engine="temporal",waiting_for="engine"} 1.0' in split.metrics()
    queue = split.servers.temporal.address, split.task_queue
    eventually(lambda: backlog(*queue) == (1, 1), "KEDA to see the turn that waits")

    rest.set()

    assert [split.customer.wait(turn)["result"] for turn in (*held, third)] == ["Held.", "Held.", "Done."]
    eventually(lambda: backlog(*queue) == (0, 0), "KEDA to see no backlog")


def test_a_terminated_workflow_loses_nothing(split):
    session = unique()
    split.customer.ask("My name is Ada.", session)

    ended = split.servers.temporal.cli("workflow", "terminate", "--workflow-id", workflow_of(split, session))

    script = split.model.script()
    split.customer.chat(f"Who am I? {script}", session)
    assert ended.returncode == 0 and "Ada" in script.requests[0].text


def test_a_deadline_is_a_timer_that_needs_no_api(split):
    session = wake_up_soon(split.customer, 2)

    split.api.kill()

    eventually(lambda: woken(split, session), "the timer")


def test_turns_are_accepted_while_temporal_is_down_and_then_run(split):
    user, session = split.customer, unique()
    split.servers.temporal.kill()

    turns = [user.invoke(asking_for(Call("count", label=f"{session}-{n}")), session) for n in range(3)]

    assert user.http.get("/readyz").json()["checks"]["temporal"] == "down"
    assert user.get("/readyz", only="store")["status"] == "ok"
    assert {user.get(f"/invoke/{turn}")["status"] for turn in turns} == {"pending"}
    split.servers.temporal.start()
    assert [user.wait(turn)["result"] for turn in turns] == [f"count ran {session}-{n}" for n in range(3)]
    assert [run["arguments"]["label"] for run in split.runs()] == [f"{session}-{n}" for n in range(3)]


def test_langgraph_takes_a_turn_over_from_a_temporal_that_is_gone_for_good(split, tmp_path):
    label, release = unique(), tmp_path / "release"
    turn = split.customer.invoke(asking_for(Call("sleep", label=label, until=str(release))))
    eventually(lambda: split.runs(label), "the tool to start")
    split.kill()
    split.servers.temporal.kill()
    release.touch()

    split.env["AGENT_HANDOVER_SECONDS"] = 0.5
    split.change_engine("langgraph")

    assert split.customer.wait(turn)["result"] == f"sleep ran {label}"
    assert len(split.runs(label)) == 1


def test_a_namespace_that_is_made_after_start_up_is_used_with_the_longest_deadline(new_stack):
    namespace = unique()
    env = {"TEMPORAL_NAMESPACE": namespace, "AGENT_SESSION_TTL_SECONDS": 50 * 365 * 86400}
    stack, session = new_stack("temporal", env=env), unique()
    turn = stack.customer.invoke("first", session)
    eventually(lambda: "is not usable" in stack.logs(), "the complaint")
    assert stack.customer.http.get("/readyz").json()["checks"]["temporal"] == "down"

    assert stack.servers.temporal.cli("operator", "namespace", "create", "-n", namespace).returncode == 0

    assert stack.customer.wait(turn)["result"] == "echo: first"
    assert stack.customer.chat("second", session) == "echo: second"
    assert stack.customer.get(f"/conversations/{session}")["status"] == "open"
