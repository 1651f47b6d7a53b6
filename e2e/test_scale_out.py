"""Two APIs on PostgreSQL and NATS, with two workers under Temporal. Processes and servers come and go."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Reply, Stall, asking_for
from e2e.harness.services import Servers
from e2e.harness.waiting import eventually, unique

MANIFESTS = [
    count_tool("upsert", idempotent=True, command=None, python="ledger_tools:count"),
    count_tool("confirmed", approval="always"),
]
DRAIN_SECONDS = 5


@pytest.fixture(scope="module")
def mortal_servers(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("servers")) as servers:
        yield servers


@pytest.fixture(scope="module")
def started(engine, new_module_stack, mortal_servers):
    options = {"apis": 2, "workers": 2, "nats": True, "postgres": True, "manifests": MANIFESTS}
    env = {"AGENT_DRAIN_SECONDS": DRAIN_SECONDS}
    stack = new_module_stack(engine, servers=mortal_servers, env=env, **options)
    yield stack
    stack.kill()


@pytest.fixture
def fleet(started):
    """With whatever an earlier test ended running again."""
    started.servers.postgres.start()
    started.servers.nats.start()
    return started.start()


def at_each_api(fleet):
    return [fleet.user("customer-1", api) for api in range(2)]


def at_a_living_api(fleet):
    return next(user for user, api in zip(at_each_api(fleet), fleet.apis, strict=True) if api.running)


def held_in_process(fleet, tool, release):
    """Starts a python tool; gives its turn, its label and the process that runs it."""
    label = unique()
    turn = fleet.customer.invoke(asking_for(Call(tool, label=label, until=str(release))))
    [run] = eventually(lambda: fleet.runs(label), "the tool to start")
    return turn, label, next(each for each in fleet.processes if each.running and each.pid == run["pid"])


def test_messages_to_both_apis_at_once_have_one_order(fleet):
    session, users = unique(), at_each_api(fleet)

    def send(number):
        return users[number % 2].invoke(asking_for(Call("count", label=f"{session}-{number}")), session)

    with ThreadPoolExecutor(8) as threads:
        turns = sorted(map(users[1].wait, threads.map(send, range(8))), key=lambda turn: turn["number"])

    labels = [run["arguments"]["label"] for run in fleet.runs() if session in run["arguments"]["label"]]
    assert [turn["number"] for turn in turns] == [*range(1, 9)]
    assert [turn["result"] for turn in turns] == [f"count ran {label}" for label in labels]


def test_one_key_and_one_approval_sent_to_both_apis_at_once_count_once(fleet):
    label, users = unique(), at_each_api(fleet) * 3
    request, key = asking_for(Call("confirmed", label=label)), {"Idempotency-Key": label}

    with ThreadPoolExecutor(6) as threads:
        [turn] = set(threads.map(lambda user: user.invoke(request, label, headers=key), users))
        path = f"/approvals/{users[0].wait(turn)['waits'][0]['id']}"
        decisions = threads.map(lambda user: user.http.post(path, json={"approve": True}), users)
        [resumed] = {decision.json()["turn_id"] for decision in decisions}

    assert users[0].wait(resumed)["result"] == f"confirmed ran {label}"
    assert len(fleet.runs(label)) == 1


def test_each_api_streams_tokens_and_cancels_whichever_process_runs_the_turn(fleet):
    for user in at_each_api(fleet):
        rest = threading.Event()
        stream = user.complete(f"Go. {fleet.model.script(Reply('One two three.', hold=rest))}", stream=True)
        pieces = filter(None, (chunk.choices[0].delta.content for chunk in stream))
        assert next(pieces) == "One", "before the model has finished"
        rest.set()
        assert "".join(pieces) == " two three."

        script = fleet.model.script(Stall())
        turn = user.invoke(f"Think. {script}")
        [call] = eventually(lambda script=script: script.requests, "the model call")
        user.http.post(f"/invoke/{turn}/cancel")
        assert user.wait(turn)["error"] == "cancelled"
        eventually(lambda call=call: call.abandoned, "the model call to be dropped")


def test_a_turn_resumes_elsewhere_within_ten_seconds_of_its_workers_death(fleet, tmp_path, record_property):
    turn, label, process = held_in_process(fleet, "upsert", tmp_path / "release")

    process.kill()
    killed_at = time.monotonic()
    eventually(lambda: len(fleet.runs(label)) == 2, "another process to take the turn up", timeout=10)
    record_property("seconds_to_resume", time.monotonic() - killed_at)
    (tmp_path / "release").touch()

    assert at_a_living_api(fleet).wait(turn)["result"] == f"count-python ran {label}"


def test_sigterm_lets_a_step_finish_and_hands_over_one_that_outlasts_the_drain(fleet, tmp_path):
    brief, label, process = held_in_process(fleet, "count-python", tmp_path / "brief")
    while (held := held_in_process(fleet, "upsert", tmp_path / "long"))[2] is not process:
        pass
    logged = len(process.output())

    process.send_signal(signal.SIGTERM)
    eventually(lambda: "Draining" in process.output()[logged:], "the drain to begin")
    (tmp_path / "brief").touch()

    assert process.wait(timeout=60) == 0
    (tmp_path / "long").touch()
    assert at_a_living_api(fleet).wait(brief)["result"] == f"count-python ran {label}"
    assert at_a_living_api(fleet).wait(held[0])["result"] == f"count-python ran {held[1]}"
    assert (len(fleet.runs(label)), len(fleet.runs(held[1]))) == (1, 2)
    assert "Traceback" not in process.output()[logged:]


def test_without_nats_a_stream_still_gets_its_whole_answer(fleet):
    fleet.servers.nats.kill()

    for user in at_each_api(fleet):
        stream = user.complete("Anyone there?", stream=True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == "echo: Anyone there?"


def test_turns_in_flight_outlast_postgres_and_new_ones_are_refused_meanwhile(fleet, tmp_path):
    user, rest = fleet.customer, threading.Event()
    script = fleet.model.script(lambda _: Reply("Worth the wait.", hold=rest))
    turns = {"model": user.invoke(f"Think. {script}")}
    for tool in ("count", "count-python"):
        turns[tool] = user.invoke(
            asking_for(Call(tool, label=tmp_path.name, until=str(tmp_path / "release")))
        )
    eventually(lambda: script.requests and len(fleet.runs(tmp_path.name)) == 2, "the turns to be under way")

    fleet.servers.postgres.kill()
    rest.set()
    (tmp_path / "release").touch()

    refused = user.http.post("/invoke", json={"request": "Hello?"})
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert user.http.get("/readyz").json()["checks"]["store"] == "down"
    assert user.http.get("/healthz").status_code == 200

    fleet.servers.postgres.start()
    assert user.wait(turns["model"])["result"] == "Worth the wait."
    assert user.wait(turns["count"])["result"] == f"count ran {tmp_path.name}"
    assert user.wait(turns["count-python"])["result"] == f"count-python ran {tmp_path.name}"
    assert len(fleet.runs(tmp_path.name)) == 2
    assert [each.chat("Back?") for each in at_each_api(fleet)] == ["echo: Back?"] * 2
