"""The support desk's refund through `@ag-ui/client` across a kill, and a page on another origin."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from e2e.harness.browsing import chromium
from e2e.harness.replies import Call, Reply
from e2e.harness.waiting import eventually, unique
from e2e.protocols import desk
from e2e.protocols.ag_ui_client import Node, Thread, one_engine, resolved, said, send_message

FETCH = """([url, token, body]) =>
  fetch(url, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).then((response) => response.text(), String)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The port of a server with an empty page."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("site"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture(scope="module")
def desk_stack(new_module_stack, engine, site):
    env = {"AGENT_CORS_ORIGINS": f"http://127.0.0.1:{site}", "AGENT_KEEPALIVE_SECONDS": 0.2}
    return new_module_stack(engine, env=desk.SUPPORT_DESK | env)


def test_the_refund_is_paid_once_and_drawn_once_across_kills(desk_stack):
    stack, hold = desk_stack, threading.Event()
    script = stack.model.script(
        Call("issue-credit", **desk.REFUND), lambda _: Reply("It is paid.", hold=hold)
    )
    with Node() as node:
        thread = Thread(node, stack.customer)
        thread.run(f"My grinder is broken. {script}")
        [waiting] = thread.interrupts
        assert waiting["metadata"]["arguments"] == desk.REFUND
        resume = {"runId": "waiting", "resume": [resolved(waiting)]}

        thread.start(**resume)
        thread.until("RUN_STARTED")
        stack.kill()
        assert thread.end() and desk.credits(stack) == []

        stack.start()
        thread.start(**resume)
        desk.approve(stack)
        thread.until("TOOL_CALL_RESULT")
        eventually(lambda: len(script.requests) == 2)
        stack.kill()
        assert thread.end()

        hold.set()
        stack.start()
        finished = thread.run(**resume)

    assert (finished["outcome"], thread.interrupts) == ({"type": "success"}, [])
    assert [kind for kind, _ in thread.drawn] == ["user", "call", "tool", "assistant", "assistant"]
    assert thread.drawn[-1] == ("assistant", "It is paid.")
    assert desk.credits(stack) == [120]


@one_engine
def test_a_page_on_another_origin_can_call_only_if_its_origin_is_listed(desk_stack, stack, site):
    def fetch(tab, service):
        body = {"threadId": unique(), "runId": "r", "messages": [said("Hello.")]}
        return tab.evaluate(FETCH, [f"{service.url}/ag-ui", service.customer.token, body])

    with chromium() as browser:
        tab = browser.new_page()
        tab.goto(f"http://127.0.0.1:{site}/")
        listed, without_the_setting = fetch(tab, desk_stack), fetch(tab, stack)
        tab.goto(f"http://localhost:{site}/")
        unlisted = fetch(tab, desk_stack)

    assert "TEXT_MESSAGE_CONTENT" in listed and "RUN_FINISHED" in listed
    assert without_the_setting == unlisted == "TypeError: Failed to fetch"


@contextmanager
def waiting_run(user, session_id, interrupt):
    body = {"threadId": session_id, "runId": unique(), "messages": [], "resume": [resolved(interrupt)]}
    with user.http.stream("POST", "/ag-ui", json=body) as response:
        yield filter(None, response.iter_lines())


def test_a_run_that_waits_is_kept_alive_and_ends_in_good_order_when_the_service_stops(desk_stack):
    user, session_id = desk_stack.customer, unique()
    finished = send_message(user, session_id, desk.ASK_FOR_REFUND)[-1]
    [interrupt] = finished["outcome"]["interrupts"]

    with waiting_run(user, session_id, interrupt) as lines:
        assert "RUN_STARTED" in next(lines)
        assert next(lines) == next(lines) == ": keep-alive"
        assert desk_stack.terminate() == [0]
        *_, last = lines

    assert "RUN_FINISHED" in last and interrupt["id"] in last
