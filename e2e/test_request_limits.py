"""A request at a limit is served, one past it is refused by name, and no slow client holds anything."""

import json
import socket
import threading
from contextlib import ExitStack, suppress

import psutil
import pytest

from e2e.harness.limits import CASES, CHAT, RESPONSES, names_the_limit, serve
from e2e.harness.replies import Reply
from e2e.harness.users import MODEL
from e2e.harness.waiting import eventually, unique
from orchestrator.app.connection import MAX_HEAD_BYTES, MAX_PIPELINED
from orchestrator.web.openai.responses.references import MAX_REFERENCES

# One for each limit. The others differ only in what they cost, which is the benchmark's to find.
SERVED = [name for name in CASES if ": " not in name or name.startswith("A reply")]
SERVED += ["Body: an image", "Values: lists in an ignored field", "URL and headers: bytes"]
LARGE = "a" * 3_000_000


@pytest.mark.parametrize("name", SERVED)
@pytest.mark.alternating
def test_a_request_at_a_limit_is_served(stack, name):
    case, script = CASES[name], stack.model.script(lambda _: "{}")
    serve(stack.customer, case.build(stack.customer, f"Go {script}", case.limit))
    assert script.requests or name == "Items added to a conversation"


@pytest.mark.parametrize("name", CASES)
@pytest.mark.alternating
def test_a_request_past_a_limit_is_refused_with_its_figure(stack, name):
    case, script = CASES[name], stack.model.script()
    response = stack.customer.http.send(case.build(stack.customer, f"Go {script}", case.limit + 1))
    assert names_the_limit(response, case), f"{response.status_code}: {response.text[:300]}"
    assert script.requests == []


@pytest.mark.parametrize("member", ["[]", "{}", '""', '{"role":"user","content":"a"}'])
@pytest.mark.alternating
def test_megabytes_of_small_values_are_refused_on_every_route(stack, member):
    body = '{"messages":[' + ",".join([member] * (8_000_000 // (len(member) + 1))) + "]}"
    paths = (CHAT, RESPONSES, "/invoke", "/v1/conversations", "/approvals/a", "/connections/a/link")
    for path in paths:
        response = stack.customer.http.post(path, content=body)
        assert response.status_code == 413 and "100,000" in response.text, path


def test_a_schema_with_a_long_list_that_cannot_be_sorted_is_refused(stack):
    schema = {"allOf": [{"type": [[at] if at % 2 else at for at in range(6000)]}]}
    wanted = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
    body = {"model": MODEL, "messages": [{"role": "user", "content": "hi"}], "response_format": wanted}
    response = stack.customer.http.post(CHAT, json=body)
    assert response.status_code == 400 and "not a valid JSON Schema" in response.text


def test_a_request_refers_to_only_so_many_items(stack):
    references = [{"id": f"msg_{at}"} for at in range(MAX_REFERENCES + 1)]
    response = stack.customer.http.post(RESPONSES, json={"model": MODEL, "input": references})
    assert response.status_code == 400 and f"{MAX_REFERENCES:,}" in response.text


def test_a_pile_of_items_is_listed_in_parts_and_a_turn_loads_the_newest(stack):
    client, script = stack.customer.openai, stack.model.script("Read.")
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": LARGE}
    result = {"type": "function_call_output", "call_id": "c", "output": LARGE}
    items = [{"role": "system", "content": "The oldest."}, call, result, {"role": "user", "content": LARGE}]
    conversation = client.conversations.create().id
    for item in [*items, {"role": "user", "content": "The newest."}]:
        client.conversations.items.create(conversation, items=[item])

    page = client.conversations.items.list(conversation)
    assert (len(page.data), page.has_more, len(list(page))) == (3, True, 5)

    client.responses.create(model=MODEL, conversation=conversation, input=f"Go {script}")
    assert "The newest." in script.requests[0].text and "The oldest." not in script.requests[0].system


@pytest.fixture(scope="module")
def impatient(engine, new_module_stack):
    return new_module_stack(engine, env={"AGENT_CLIENT_TIMEOUT_SECONDS": 2})


def head(stack, path: str, length: int, token: str = "") -> bytes:
    lines = [f"POST {path} HTTP/1.1", f"Authorization: Bearer {token or stack.customer.token}"]
    return "\r\n".join([*lines, f"Content-Length: {length}", "", ""]).encode()


def sending(stack, data: bytes) -> socket.socket:
    client = socket.socket()
    client.settimeout(60)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", stack.api.port))
    client.sendall(data)
    return client


def the_rest(client: socket.socket) -> str:
    """All that arrives until the service closes the connection."""
    received = b""
    with suppress(ConnectionResetError):
        while data := client.recv(65536):
            received += data
    return received.decode()


def is_held(stack, client: socket.socket) -> bool:
    connections = psutil.Process(stack.api.pid).net_connections("tcp")
    return any(each.raddr == client.getsockname() for each in connections)


def test_a_request_that_never_ends_is_cut_off(impatient):
    with ExitStack() as clients:
        starts = b"", b"POST /invoke HTTP/1.1\r\nHost", head(impatient, CHAT, 10**6) + b"{"
        silent, in_head, in_body = (clients.enter_context(sending(impatient, each)) for each in starts)
        refused = clients.enter_context(sending(impatient, head(impatient, CHAT, 10**6, "wrong")))
        assert b" 401 " in refused.recv(100)

        def has_dripped_in_vain() -> bool:
            for client in (in_body, refused):
                with suppress(ConnectionError):
                    client.send(b" ")
            return not is_held(impatient, refused)

        eventually(has_dripped_in_vain, "the connection to be closed")
        assert the_rest(silent) == ""
        assert " 408 " in (answer := the_rest(in_head)) and "limit of 2 s" in answer
        assert " 408 " in (answer := the_rest(in_body)) and '"code": "request_timeout"' in answer


def test_a_client_that_stops_reading_is_cut_off_and_one_that_waits_is_not(impatient):
    user, go_on = impatient.customer, threading.Event()
    slow = impatient.model.script(Reply("Late, but whole.", hold=go_on))
    waiting = user.complete(f"Go {slow}", stream=True)
    # A stream repeats the instructions in three events, which together are more than the kernel holds.
    script, session = impatient.model.script("Unread."), unique()
    body = {"model": MODEL, "input": f"Go {script}", "instructions": "é" * 1_000_000, "stream": True}
    content = json.dumps(body).encode()
    request = head(impatient, RESPONSES, len(content))[:-2] + f"X-Session-Id: {session}\r\n\r\n".encode()

    with sending(impatient, request + content) as client:
        assert b" 200 " in client.recv(100)
        eventually(lambda: not is_held(impatient, client), "the connection to be closed")
    go_on.set()

    assert "".join(chunk.choices[0].delta.content or "" for chunk in waiting) == "Late, but whole."
    [turn] = user.get(f"/conversations/{session}")["turns"]
    assert user.wait(turn["id"])["result"] == "Unread."


def test_a_header_that_never_ends_is_refused(stack):
    with sending(stack, b"GET /healthz HTTP/1.1\r\nCookie: ") as client:

        def has_sent_too_much() -> bool:
            with suppress(ConnectionError):
                client.sendall(b"a" * MAX_HEAD_BYTES)
                return False
            return True

        eventually(has_sent_too_much, "the connection to be closed")
        assert " 431 " in the_rest(client)


def test_only_so_many_requests_wait_on_one_connection(stack):
    probe, last = b"GET /healthz HTTP/1.1\r\n\r\n", b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n"
    with sending(stack, probe * MAX_PIPELINED + last) as client:
        assert the_rest(client).count(" 200 ") == MAX_PIPELINED + 1
    with sending(stack, probe * 10 * MAX_PIPELINED + last) as client:
        assert the_rest(client).count(" 200 ") < 10 * MAX_PIPELINED
