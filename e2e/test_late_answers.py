"""A pod agent's question has the agent's deadline, and an answer that comes too late starts nothing."""

import time
from datetime import datetime

import psutil
import pytest

from e2e.agents.errands import Errand, peer_agent
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call
from e2e.harness.waiting import eventually, unique

QUESTION = "Apply rollback v4?"
TOO_LATE = "no longer awaits an answer"


@pytest.fixture(scope="module")
def stack(new_module_stack, engine):
    manifests = [
        peer_agent("peer", toolRefs=["refund"], timeoutSeconds=500),
        count_tool("refund", parameters=None, approval="always"),
    ]
    return new_module_stack(engine, nats=True, manifests=manifests)


def kill(stack, errand, session):
    """Kill the agent, and wait until a turn has reported that."""
    psutil.Process(errand.saw("started")["pid"]).kill()
    [report] = eventually(lambda: stack.customer.get(f"/conversations/{session}")["turns"][1:], "the report")
    stack.customer.wait(report["id"])


def launches(stack):
    return len(stack.operator.get("/audit", action="gate", limit=100)["data"])


@pytest.mark.parametrize("client", ["session", "stateless", "open-webui"])
def test_an_answer_to_an_agent_that_died_never_becomes_its_next_goal(stack, client):
    user, errand = stack.customer, Errand(stack, "peer", ["ask", QUESTION])
    header = {"session": "X-Session-Id", "open-webui": "X-OpenWebUI-Chat-Id"}.get(client)
    messages = []

    def say(text):
        messages.append({"role": "user", "content": text})
        reply = user.chat(messages, model="peer", extra_headers={header: errand.session} if header else {})
        messages.append({"role": "assistant", "content": reply})
        return reply

    assert QUESTION in say(errand.input)
    kill(stack, errand, user.get("/conversations")["data"][0]["session_id"])
    before = launches(stack)

    reply = say("Go ahead with v4" if client == "stateless" else "yes")

    assert f'"{QUESTION}" {TOO_LATE}' in reply and "outcome_unknown" in reply
    assert launches(stack) == before
    assert say(Errand(stack, "peer", ["reply", "A new run."]).input) == "A new run."


@pytest.mark.parametrize(
    "waiting", [["ask", QUESTION], ["call", ["refund", "order 7"]]], ids=lambda step: step[0]
)
def test_a_late_yes_reaches_no_model_and_a_wait_shows_the_agents_deadline(stack, waiting):
    errand = Errand(stack, "peer", waiting)
    [wait] = errand.start().wait()["waits"]
    assert 400 < datetime.fromisoformat(wait["deadline"]).timestamp() - time.time() <= 500
    kill(stack, errand, errand.session)

    assert TOO_LATE in errand.answer("yes").result()
    assert errand.answer("yes").result() == "echo: yes"


def test_a_reader_of_records_may_move_on_and_the_model_is_told_what_was_asked(stack):
    errand, script = Errand(stack, "peer", ["ask", QUESTION]), stack.model.script()
    errand.run()
    kill(stack, errand, errand.session)

    assert errand.answer(f"v4 {script}").result().startswith("echo: v4")
    assert f'"{QUESTION}" was left unanswered' in script.requests[0].text


def test_a_late_answer_is_not_given_to_a_question_that_its_sender_never_saw(stack):
    first, second = (
        Errand(stack, "peer", ["ask", QUESTION]),
        Errand(stack, "peer", ["ask", "Drop it all?"]),
    )
    script, session = (
        stack.model.script(Call("peer", input=first.input), Call("peer", input=second.input), None),
        unique(),
    )
    assert QUESTION in stack.customer.chat(f"Go. {script}", session)
    kill(stack, first, session)

    reply = stack.customer.chat("yes", session)

    assert TOO_LATE in reply and "Drop it all?" in reply and second.events("prompt") == []
    psutil.Process(second.saw("started")["pid"]).kill()  # It is detached, and would outlive the stack.
