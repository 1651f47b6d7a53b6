"""Pod agents through restarts of the service and of the broker."""

import json

import httpx
import pytest

from e2e.agents.errands import GATE, GENERATIONS, Errand, peer_agent
from e2e.agents.pods import IN_CLUSTER, pods
from e2e.harness.services import Nats
from e2e.harness.waiting import eventually, unique

LOCAL = [peer_agent(generation, generation) for generation in GENERATIONS]


def waiting_agent(stack, name):
    errand = Errand(
        stack, name, ["progress", "working"], ["until", GATE], ["reply", f"{name} is done"]
    ).start()
    errand.saw("did progress")
    return errand


def readiness(stack):
    return stack.customer.http.get("/readyz").text


@pytest.mark.timeout(900)
def test_one_run_survives_eleven_restarts_and_replies_while_all_is_down(new_stack, engine, servers):
    with pods(servers) as (namespace, controller):
        env = namespace.environment()
        del env["AGENT_CATALOG"]  # a folder, which can hold local agents beside the pods
        stack = new_stack(engine, nats=True, manifests=[*LOCAL, *IN_CLUSTER], env=env)
        errands = [waiting_agent(stack, f"{kind}{place}") for kind in GENERATIONS for place in ("", "-pod")]

        for restart in range(11):
            stack.kill()
            controller.kill()
            for errand in errands if restart == 10 else ():
                errand.proceed()
                errand.saw("published", 3)
                assert "holding" in errand.name or errand.ended()
            controller.start()
            stack.start()
            eventually(lambda: stack.customer.http.get("/readyz").is_success, "the service to listen again")

        for errand in errands:
            assert errand.result() == f"{errand.name} is done"
            assert errand.ended() and len(errand.events("started")) == 1 and len(errand.turns()) == 1
            told = stack.model.requests_with(errand.journal.name)[-1].results
            assert told == [f"{errand.name} is done"]
        assert len(namespace.list("agentruns")) == len(namespace.list("jobs")) == 2


def test_a_broker_outage_shows_in_readiness_and_needs_no_restart(new_stack, engine, tmp_path):
    broker = Nats(tmp_path)
    manifests = [*LOCAL, peer_agent("hurried", timeoutSeconds=4)]
    stack = new_stack(engine, manifests=manifests, env={"AGENT_NATS_URL": broker.url})
    down = readiness(stack)
    assert "nats" in down.lower()

    with broker:
        eventually(lambda: readiness(stack) != down, "readiness to show the broker")
        holding, baseline, hurried = (
            waiting_agent(stack, name) for name in ("holding", "baseline", "hurried")
        )
        broker.kill()
        eventually(lambda: readiness(stack) == down, "readiness to show the outage")
        holding.proceed()
        baseline.proceed()

        assert "NATS cannot be reached" in Errand(stack, "holding", ["reply", "never"]).run()
        assert "passed its deadline" in hurried.result() and hurried.ended()
        assert stack.customer.chat("hello") == "echo: hello"
        broker.start()

        assert holding.result() == "holding is done"
        assert "exited without a reply" in baseline.result()
        assert Errand(stack, "baseline", ["reply", "back"]).run() == "back"


def test_without_jetstream_only_a_held_reply_survives_our_outage(new_stack, engine, tmp_path):
    with Nats(tmp_path, jetstream=False) as broker:
        stack = new_stack(engine, manifests=LOCAL, env={"AGENT_NATS_URL": broker.url})
        baseline, holding = (waiting_agent(stack, name) for name in GENERATIONS)
        assert "JetStream is not available" in stack.logs()

        stack.kill()
        holding.proceed()
        baseline.proceed()
        assert baseline.ended() and holding.saw("published", 3)
        stack.start()

        assert holding.result() == "holding is done"
        assert "outcome_unknown" in baseline.result()


def test_replicas_share_a_run_and_do_each_thing_once_though_some_die(new_stack):
    manifests = [peer_agent("holding", toolRefs=["count"])]
    stack = new_stack("temporal", nats=True, postgres=True, apis=2, workers=2, manifests=manifests)
    label, words = unique(), [f"w{number} " for number in range(60)]
    steps = [step for word in words for step in (["progress", word, "agent-text"], ["sleep", 0.02])]
    call = ["call", ["count", json.dumps({"label": label})]]
    errand = Errand(
        stack,
        "holding",
        *steps,
        ["until", GATE],
        call,
        ["ask", "First?"],
        ["ask", "Second?"],
        ["reply", "ok"],
    )
    for process in stack.processes:
        eventually(lambda url=process.url: httpx.get(f"{url}/readyz", trust_env=False).is_success)

    shown = ""
    for chunk in stack.user("customer-1", api=1).complete(errand.request, errand.session, stream=True):
        shown += chunk.choices[0].delta.content or ""
        if words[-1] in shown:
            errand.proceed()
    assert shown.startswith("".join(words)) and "First?" in shown

    assert "Second?" in errand.answer("one").result()
    stack.apis[1].kill()
    stack.workers[0].kill()
    assert errand.answer("two").result() == f"ok | ok: count ran {label} | one | two"
    assert [len(errand.events(event)) for event in ("started", "tool_result", "prompt")] == [1, 1, 2]
    assert len(stack.runs(label)) == 1 and len(errand.turns()) == 3


def test_the_tunnels_events_wait_for_an_agent_that_is_away_and_outlast_the_broker(
    new_stack, engine, tmp_path
):
    with Nats(tmp_path) as broker:
        stack = new_stack(engine, manifests=LOCAL, env={"AGENT_NATS_URL": broker.url})
        errand = Errand(stack, "holding", ["ask", "Which?", GATE], ["reply", "done"], ["stay_resident"])
        assert "Which?" in errand.run() and errand.saw("away")
        http, query = stack.customer.http, {"sessionId": errand.session}
        path = f"/agent-runs/{errand.saw('started')['run_id']}"

        with http.stream("GET", f"{path}/events", params=query) as stream:
            lines = filter(None, stream.iter_lines())
            # One follows each check that the agent is there.
            assert [next(lines) for _ in range(2)] == [": keep-alive"] * 2
            errand.proceed()
            assert errand.answer("That one").result() == "done | That one" and errand.saw("resident")

            broker.kill()
            broker.start()
            eventually(lambda: stack.customer.get("/sessions/live", **query)["live"], "both to reconnect")
            http.post(f"{path}/opencode", params=query, json={"method": "GET", "path": "/quit"})
            events = [line for line in lines if not line.startswith(":")]

    assert [json.loads(events[at].removeprefix("data: ")) for at in (0, 2)] == [
        {"saw": "/quit"},
        {"reason": "idle"},
    ]
