"""The OpenAPI document says what the routes really take, demand and give."""

import re

import httpx
import pytest
from jsonschema import Draft202012Validator

from e2e.harness.catalog import count_tool
from e2e.harness.messages import flat_function, function, user
from e2e.harness.replies import Call, asking_for
from e2e.harness.takeovers import Desk
from e2e.harness.users import MODEL
from e2e.harness.waiting import unique

JSON = "application/json"
# These succeed only with an OAuth provider or a running pod. FastAPI derives what they give.
NEED_MORE_SERVERS = ("/connections/{", "/agent-runs/", "/callback/", "/.well-known/oauth-")


class Contract:
    """Checks each exchange against the document, and notes the operations that have succeeded."""

    def __init__(self, document: dict):
        self.document = document
        self.operations = {
            (method.upper(), path): operation
            for path, operations in document["paths"].items()
            for method, operation in operations.items()
        }
        self.succeeded = set()

    def validate(self, value, schema: dict) -> None:
        Draft202012Validator({**schema, "components": self.document["components"]}).validate(value)

    def check(self, response: httpx.Response, sent=None) -> httpx.Response:
        request = response.request
        [key] = [
            (method, path)
            for method, path in self.operations
            if method == request.method and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", path), request.url.path)
        ]
        responses = self.operations[key]["responses"]
        described = responses.get(
            str(response.status_code), None if response.is_success else responses["default"]
        )
        media = response.headers["content-type"].partition(";")[0]
        schema = (described["content"].get(media) or described["content"]["*/*"])["schema"]
        assert schema, f"{key} does not say what it gives"
        self.validate(response.json() if media == JSON else response.text, schema)
        if response.is_success:
            self.succeeded.add(key)
            if sent is not None:
                self.validate(sent, self.operations[key]["requestBody"]["content"][JSON]["schema"])
        return response


@pytest.fixture(scope="module")
def contract(stack):
    return Contract(stack.visitor.get("/openapi.json"))


def test_every_schema_is_valid_and_is_the_one_that_its_name_says(contract):
    schemas = contract.document["components"]["schemas"]
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    assert set(re.findall(r"#/components/schemas/([\w-]+)", str(contract.document))) == set(schemas)
    ids = [operation["operationId"] for operation in contract.operations.values()]
    assert len(set(ids)) == len(ids)


def test_each_operation_demands_a_token_and_a_body_just_if_it_says_so(stack, contract):
    for (method, path), operation in contract.operations.items():
        url = stack.url + re.sub(r"\{\w+\}", "nothing", path)
        query = {
            p["name"]: "x"
            for p in operation.get("parameters", ())
            if p.get("required") and p["in"] == "query"
        }

        unknown = contract.check(httpx.request(method, url, params=query, trust_env=False))
        sent = {"params": query, "content": "{", "headers": {"Content-Type": JSON}}
        broken = contract.check(stack.visitor.http.request(method, url, **sent))

        assert (unknown.status_code == 401 and "Bearer" in unknown.text) == bool(operation["security"]), path
        if not path.startswith(("/agent-runs/", "/callback/")):  # these look for their run first
            # A2A gives JSON-RPC's error for it with status 200.
            is_refused = broken.status_code == (200 if path == "/a2a" else 400)
            is_refused &= bool(re.search("JSON|form-data|-32700", broken.text))
            assert is_refused == ("requestBody" in operation), path


def test_every_operation_gives_what_it_says(stack, contract):
    stack.add(count_tool("signed", approval="always"))

    def call(method, path, body=None, caller=stack.other_customer, **query):
        response = contract.check(caller.http.request(method, path, json=body, params=query or None), body)
        assert response.is_success, response.text
        return response.json() if JSON in response.headers["content-type"] else None

    session, request = unique(), asking_for(Call("signed"), Call("weather", city="Oslo"))
    turn = call("POST", "/invoke", {"request": request, "session_id": session, "tools": [function()]})["id"]
    call("GET", f"/invoke/{turn}/events")
    [approval] = [
        wait["id"] for wait in call("GET", f"/invoke/{turn}")["waits"] if wait["kind"] == "approval"
    ]
    for path in ("/conversations", f"/conversations/{session}", "/approvals", "/connections", "/usage"):
        call("GET", path)
    for path in ("/healthz", "/readyz", "/metrics", "/audit", "/v1/models", f"/v1/models/{MODEL}"):
        call("GET", path, caller=stack.operator)
    call("GET", f"/conversations/{session}/messages", limit=1)
    for path in ("/audit.csv", f"/turns/{turn}/prompts", f"/turns/{turn}/prompts/1"):
        call("GET", path, caller=stack.operator)
    call("GET", "/sessions/live", sessionId=session)
    call("POST", f"/approvals/{approval}", {"approve": False})
    call("POST", f"/invoke/{turn}/cancel")
    held = f"/conversations/{Desk(stack.operator, turn).id}"
    call("POST", f"{held}/takeover", caller=stack.operator)
    call("GET", "/takeovers", caller=stack.operator)
    call("POST", f"{held}/replies", {"text": "Hello."}, caller=stack.operator)
    call("DELETE", f"{held}/takeover", caller=stack.operator)
    call("DELETE", f"/conversations/{session}")
    call("DELETE", f"/subjects/{unique()}", caller=stack.operator)

    schedule = call("POST", "/schedules", {"cron": "0 9 29 2 *", "request": "Report."})["id"]
    call("GET", "/schedules")
    call("DELETE", f"/schedules/{schedule}")

    key = call("POST", "/v1/conversations", {"metadata": {"a": "b"}})["id"]
    for stream in (True, False):
        common = {"model": MODEL, "stream": stream}
        call("POST", "/v1/chat/completions", common | {"messages": [user(request)], "tools": [function()]})
        asked = common | {"input": request, "tools": [flat_function()], "conversation": key}
        response = call("POST", "/v1/responses", asked | {"background": not stream})
    call("GET", f"/v1/responses/{response['id']}", stream=True)
    call("GET", f"/v1/responses/{response['id']}")
    call("POST", f"/v1/responses/{response['id']}/cancel")
    call("GET", f"/v1/responses/{response['id']}/input_items")
    compacted = call("POST", "/v1/responses/compact", {"model": MODEL, "input": "hi"})
    call("DELETE", f"/v1/responses/{compacted['id']}")
    conversation = f"/v1/conversations/{key}"
    item = call("POST", f"{conversation}/items", {"items": [user("hi")]})["first_id"]
    call("POST", conversation, {"metadata": None})
    for path in (conversation, f"{conversation}/items", f"{conversation}/items/{item}"):
        call("GET", path)
    call("DELETE", f"{conversation}/items/{item}")
    call("DELETE", conversation)

    form = {"files": {"file": ("a.txt", b"a")}, "data": {"purpose": "user_data"}}
    file = f"/v1/files/{contract.check(stack.other_customer.http.post('/v1/files', **form)).json()['id']}"
    for path in ("/v1/files", file, f"{file}/content", "/.well-known/agent-card.json"):
        call("GET", path)
    call("DELETE", file)
    rpc = {"jsonrpc": "2.0", "id": 1}
    said = {"messageId": unique(), "role": "user", "parts": [{"kind": "text", "text": "hi"}]}
    for method in ("message/send", "message/stream"):
        call("POST", "/a2a", rpc | {"method": method, "params": {"message": said}})
    call("POST", "/mcp", rpc | {"method": "tools/list"})
    run = {"threadId": unique(), "runId": unique(), "messages": [{"id": "1", **user("hi")}]}
    call("POST", "/ag-ui", run)

    untried = contract.operations.keys() - contract.succeeded
    assert [key for key in untried if not key[1].startswith(NEED_MORE_SERVERS)] == []
