"""A customer is told that the model failed. Where it runs, and what its server said, is for operators."""

from urllib.parse import urlsplit

import openai
import pytest

from e2e.harness.browsing import Reader
from e2e.harness.catalog import agent
from e2e.harness.replies import Call, Fail
from e2e.harness.waiting import unique

SAID = "Key 7 of org-acme is revoked"


def requests_for(text):
    messages = [{"id": unique(), "role": "user", "content": text}]
    a2a = {"message": {"messageId": unique(), "role": "ROLE_USER", "parts": [{"text": text}]}}
    mcp = {"name": "ask_agent", "arguments": {"message": text}}
    run = {"threadId": unique(), "runId": unique(), "tools": [], "context": [], "forwardedProps": {}}
    for stream in (False, True):
        yield "/v1/chat/completions", {"model": "agent-orchestrator", "messages": messages, "stream": stream}
        yield "/v1/responses", {"model": "agent-orchestrator", "input": text, "stream": stream}
    yield "/ag-ui", run | {"messages": messages, "state": {}}
    yield "/a2a", {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": a2a}
    yield "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": mcp}


def internals_in(stack, text):
    return [each for each in (SAID, urlsplit(stack.model.url).netloc, "OPENAI_API_KEY") if each in text]


def test_no_protocol_tells_a_customer_the_cause(stack):
    text = f"Go {stack.model.script(lambda _: Fail(401, SAID))}"
    headers = {"accept": "application/json, text/event-stream", "a2a-version": "1.0"}

    for path, body in requests_for(text):
        answer = stack.customer.http.post(path, json=body, headers=headers | {"x-session-id": unique()}).text

        assert "refused the request" in answer and internals_in(stack, answer) == [], (path, answer)


def test_an_operator_finds_the_cause_on_the_page_and_in_the_log(stack):
    stack.add(agent("doomed", agentPrompt="Help."))
    inner, session = stack.model.script(lambda _: Fail(401, SAID)), unique()
    turn = stack.customer.ask(str(stack.model.script(Call("doomed", input=str(inner)))), session)
    customer, operator = Reader(stack.url), Reader(stack.url)

    page = customer.sign_in(stack.customer.token, f"/c/{session}")
    messages = stack.customer.get(f"/conversations/{session}/messages")

    assert "refused the request" in page.text and internals_in(stack, f"{page.html} {turn} {messages}") == []
    key = page.form("/share")[0].split("/")[-2]
    for found in (operator.sign_in(stack.operator.token, f"/all/{key}").text, stack.logs()):
        assert len(internals_in(stack, found)) == 3


def test_a_client_that_sets_options_reads_what_is_wrong_with_them_but_no_address(stack):
    script = stack.model.script(lambda _: Fail(400, "temperature is too high for http://llm.internal/v1"))

    with pytest.raises(openai.APIStatusError, match=r"temperature is too high for \[address\]"):
        stack.customer.complete(f"Go {script}", temperature=1.5)
    assert "temperature" not in stack.customer.ask(f"Go {script}")["error"]
