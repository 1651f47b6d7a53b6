"""A caller is told why the model failed, but not where it runs. The log has nothing that its server said."""

from urllib.parse import urlsplit

from e2e.harness.browsing import Reader
from e2e.harness.catalog import agent
from e2e.harness.replies import Call, Fail
from e2e.harness.waiting import unique

SAID = "You may not ask about the secret garden"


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


def address(stack):
    return urlsplit(stack.model.url).netloc


def test_no_protocol_tells_a_customer_the_address(stack):
    text = f"Go {stack.model.script(lambda _: Fail(401, SAID))}"
    headers = {"accept": "application/json, text/event-stream", "a2a-version": "1.0"}

    for path, body in requests_for(text):
        answer = stack.customer.http.post(path, json=body, headers=headers | {"x-session-id": unique()}).text

        assert SAID in answer and "Check OPENAI_API_KEY" in answer, (path, answer)
        assert address(stack) not in answer, (path, answer)


def test_an_operator_finds_the_address_on_the_page_and_in_the_log(stack):
    stack.add(agent("doomed", agentPrompt="Help."))
    inner, session = stack.model.script(lambda _: Fail(401, SAID)), unique()
    turn = stack.customer.ask(str(stack.model.script(Call("doomed", input=str(inner)))), session)
    customer, operator = Reader(stack.url), Reader(stack.url)

    page = customer.sign_in(stack.customer.token, f"/c/{session}")
    messages = stack.customer.get(f"/conversations/{session}/messages")

    assert SAID in page.text and address(stack) not in f"{page.html} {turn} {messages}"
    key = page.form("/share")[0].split("/")[-2]
    assert address(stack) in operator.sign_in(stack.operator.token, f"/all/{key}").text
    assert f"401 from the model server at {stack.model.url}" in stack.logs() and SAID not in stack.logs()
