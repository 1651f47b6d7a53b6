"""One deadline ends every wait for a model, at whatever stage the model falls silent."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from e2e.harness.catalog import agent, manifest
from e2e.harness.replies import Reply, Stall
from e2e.harness.waiting import eventually, unique
from engines.loop.context import SUMMARIZE


@pytest.fixture(scope="module")
def stack(engine, new_module_stack):
    env = {"AGENT_MODEL_TIMEOUT_SECONDS": 2, "AGENT_MODEL_ATTEMPTS": 1, "AGENT_CONTEXT_MESSAGES": 4}
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"https://127.0.0.1:{mute.getsockname()[1]}/v1"
        unreachable = manifest("Model", "mute", provider="openai-compatible", baseUrl=url)
        yield new_module_stack(
            engine, env=env, manifests=[unreachable, agent("mute", agentPrompt="Go.", modelRef="mute")]
        )


def test_connecting_waiting_dripping_and_housekeeping_all_end(stack):
    def failure(reply, **options):
        with pytest.raises(openai.APIStatusError) as raised:
            stack.customer.complete(f"Go {stack.model.script(reply)}", **options)
        return raised.value.message

    with ThreadPoolExecutor(5) as pool:
        failures = [
            pool.submit(failure, None, model="mute"),
            pool.submit(failure, Stall()),
            pool.submit(failure, Reply("Two words", hold=threading.Event())),
            pool.submit(failure, Reply("drip " * 10_000, pace=0.05)),
            pool.submit(failure, Stall(), extra_headers={"X-OpenWebUI-Task": "title_generation"}),
        ]
    assert all("No whole reply within 2 s" in each.result() for each in failures)


def test_a_summary_that_never_comes_does_not_hold_up_the_answer(stack):
    session, script = unique(), stack.model.script(lambda r: Stall() if r.system == SUMMARIZE else "Fine.")

    def was_answered_after_a_summary():
        answered = stack.customer.ask(f"Go {script}", session)["status"] == "succeeded"
        return answered and any(request.system == SUMMARIZE for request in script.requests)

    eventually(was_answered_after_a_summary)
