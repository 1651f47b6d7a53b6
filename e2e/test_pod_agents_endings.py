"""Agents that give no outcome. Each ends its turn with a message that says what became of it."""

import pytest

from e2e.agents.errands import GATE, Errand, peer_agent
from e2e.harness.replies import Call
from e2e.harness.waiting import eventually
from orchestrator.runners.remote.messages import MAX_OPEN_QUESTIONS

PATIENCE = 4


@pytest.fixture(scope="module")
def stack(new_module_stack, engine):
    manifests = [
        peer_agent("peer", "baseline"),
        peer_agent("hurried", timeoutSeconds=2),
        peer_agent("crashing", command=["sh", "-c", "echo no such module >&2; exit 3"]),
        peer_agent("in-a-pod", command=None, image="agent", serviceAccountName="default"),
    ]
    env = {"AGENT_START_TIMEOUT_SECONDS": PATIENCE, "AGENT_IDLE_TIMEOUT_SECONDS": PATIENCE}
    return new_module_stack(engine, nats=True, manifests=manifests, env=env)


def test_each_way_of_not_answering_is_named_but_progress_and_waiting_are_not_silence(stack):
    asking = Errand(stack, "peer", ["ask", "Which port?"], ["sleep", 1], ["reply", "open"])
    asking.run()
    heartbeats = [["sleep", 0.5], ["progress", "busy"]] * (2 * PATIENCE + 3)
    busy = Errand(stack, "peer", *heartbeats, ["reply", "done"]).start()
    errands = {
        "never started": Errand(stack, "peer", ["until", GATE], ready=False),
        "went silent": Errand(stack, "peer", ["until", GATE]),
        "passed its deadline": Errand(stack, "hurried", ["until", GATE]),
        "exited without a reply (exit status 0)": Errand(stack, "peer", ["exit", 0]),
        "ended its session: tired": Errand(
            stack, "peer", ["send", {"type": "session_ended", "reason": "tired"}], ["until", GATE]
        ),
    }
    for errand in errands.values():
        errand.start()

    for cause, errand in errands.items():
        assert cause in errand.result() and "outcome_unknown" in errand.result()
        assert errand.ended() and len(errand.events("started")) == 1
    assert errands["went silent"].events("cancel")
    assert busy.result() == "done"
    assert "open | 8443" in asking.answer("8443").result()


def test_an_agent_that_crashes_at_once_is_reported_with_its_error(stack):
    script = stack.model.script(Call("crashing", input="go"), "All is well.")

    result = stack.customer.chat(f"Go. {script}")

    assert "exited without a reply" in result and "exit status 3" in result, "whatever the model says"
    assert "no such module" in script.requests[1].results[0] and "no such module" not in result


def test_an_agent_with_too_many_open_questions_is_stopped_and_its_conversation_goes_on(stack):
    question = ["send", {"type": "reply", "message": "Which?", "final": False}]
    errand = Errand(stack, "peer", *[question] * (MAX_OPEN_QUESTIONS + 1), ["until", GATE]).start()

    assert errand.ended()
    eventually(lambda: any("too_many_requests" in turn.get("result", "") for turn in errand.turns()))
    assert stack.customer.get(f"/conversations/{errand.session}")["waits"] == []
    assert errand.answer("hello").result() == "echo: hello"


def test_an_image_without_a_cluster_names_the_setting(stack):
    assert "AGENT_LAUNCHER=kubernetes" in Errand(stack, "in-a-pod").run()


def test_the_death_of_an_agent_that_outlived_its_turn_is_told_in_a_new_turn(stack):
    question = {"type": "reply", "message": "Which port?", "final": False}
    errand = Errand(stack, "peer", ["send", question], ["until", GATE], ["exit", 1])
    assert "Which port?" in errand.run()

    errand.proceed()

    [news] = eventually(lambda: errand.turns()[1:], "a second turn")
    assert "exited without a reply" in stack.customer.wait(news["id"])["result"]
    assert stack.customer.get(f"/conversations/{errand.session}")["waits"] == []
    assert errand.answer("hello").result() == "echo: hello"
