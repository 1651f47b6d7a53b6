"""The A2A routes, as far as they go without a turn: the card, and what is refused."""

import json
import logging
import sys

import httpx
import pytest

from orchestrator.web.a2a.server import MAX_PARTS, MAX_VALUES

CARD = "/.well-known/agent-card.json"
HEADERS = {"Authorization": "Bearer ada-s-token", "A2A-Version": "1.0"}
PRIVATE = "what-a-user-wrote"


@pytest.fixture
def app_settings(request):
    identities = json.dumps({"ada-s-token": {"subject": "ada"}})
    settings = {"AGENT_STATIC_IDENTITIES": identities, "AGENT_MAX_BODY_BYTES": "500000"}
    return settings | {"AGENT_MAX_FILE_BYTES": "1000"} | getattr(request, "param", {})


@pytest.fixture
async def http(app):
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(app), base_url="http://localhost:9000"
    ) as http:
        yield http


@pytest.mark.parametrize(
    ("app_settings", "by_loopback", "by_name"),
    [
        ({}, "http://localhost:9000", "http://127.0.0.1:8081"),
        ({"AGENT_HTTP_HOST": "0.0.0.0"}, "http://localhost:9000", "http://desk.test"),
        ({"AGENT_PUBLIC_URL": "https://shop.test/desk/"}, "https://shop.test/desk", "https://shop.test/desk"),
    ],
    indirect=["app_settings"],
)
async def test_the_card_says_where_and_how_to_call(http, by_loopback, by_name):
    for host, url in (("localhost:9000", by_loopback), ("desk.test", by_name)):
        card = (await http.get(CARD, headers={"Host": host})).json()
        assert {card["url"], *(each["url"] for each in card["supportedInterfaces"])} == {f"{url}/a2a"}

    assert card["security"] == [{"bearer": []}, {"oidc": []}]
    discovery = card["securitySchemes"]["oidc"]["openIdConnectSecurityScheme"]["openIdConnectUrl"]
    assert discovery == "http://127.0.0.1:9/.well-known/openid-configuration"


async def test_a_missing_extra_is_named(http, monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "a2a"]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "orchestrator.web.a2a.server")

    for response in (await http.get(CARD), await http.post("/a2a", headers=HEADERS)):
        assert response.status_code == 501 and "pip install '.[a2a]'" in response.text


def call(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})


def sending(configuration=None, method="SendMessage", **fields):
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": PRIVATE}], **fields}
    return call(method, message=message, configuration=configuration or {})


REFUSALS = [
    (b"{", 200, -32700, "Invalid JSON"),
    (sending(messageId="\ud83d"), 200, -32700, "Invalid JSON"),
    ("[]", 200, -32600, "Invalid Request"),
    (f"[{sending()}]", 200, -32600, "Batch"),
    (call("Dance"), 200, -32601, "not found"),
    (sending(parts=[{"text": "a" * 500_000}]), 413, -32600, "limit of 500000 bytes"),
    (sending(parts=[{"data": [0] * MAX_VALUES}]), 413, -32600, "limit of 20,000"),
    (sending(parts=[{"data": json.loads("[" * 101 + "]" * 101)}]), 400, -32600, "nested"),
    (sending(parts=[{"data": json.loads("[" * 90 + "]" * 90)}]), 200, -32602, "Invalid params"),
    (sending(parts=[{"text": "a"}] * (MAX_PARTS + 1)), 400, -32600, "the limit is 1,000"),
    (sending(parts=[{"text": [PRIVATE] * 999}]), 200, -32602, "text"),
    (sending(parts=[{"data": 1234}]).replace("1234", "1e999"), 200, -32602, "finite"),
    (sending(parts=[]), 200, -32602, "missing or blank"),
    (sending(parts=[{"text": " "}], method="SendStreamingMessage"), 200, -32602, "missing or blank"),
    (sending(parts=[{}]), 200, -32602, "text, data or a file"),
    (sending(parts=[{"url": "http://127.0.0.1:9/a.png"}]), 200, -32005, "never fetched"),
    (sending(parts=[{"url": "http://localhost:9000/v1/files/file-0/content"}]), 200, -32602, "no such file"),
    (sending(parts=[{"raw": "QUFB" * 400}]), 413, -32600, "AGENT_MAX_FILE_BYTES"),
    (sending(parts=[{"raw": "data:text/plain;base64,QUFB"}]), 400, -32600, "raw: it is not base64"),
    (sending(parts=[{"file": {"bytes": "QU-_"}}], method="message/send"), 400, -32600, "not base64"),
    (sending(messageId=""), 200, -32602, "messageId"),
    (sending(messageId="m" * 257), 200, -32602, "messageId"),
    (sending(role="ROLE_AGENT"), 200, -32602, "role"),
    (sending(contextId="a\0"), 200, -32602, "contextId"),
    (sending(taskId="a\0"), 200, -32001, "no such task"),
    (sending({"historyLength": -1}), 200, -32602, "historyLength"),
    (sending({"taskPushNotificationConfig": {"url": "http://127.0.0.1:9"}}), 200, -32003, "Subscribe"),
    (call("CreateTaskPushNotificationConfig", taskId="a"), 200, -32003, "Subscribe"),
    (call("GetTask"), 200, -32602, "id"),
    (call("ListTasks", pageSize=101), 200, -32602, "pageSize"),
    (call("ListTasks", pageToken="nan/a"), 200, -32602, "pageToken"),
    (sending(method="message/send"), 200, -32602, "role"),
]


async def test_bad_input_is_refused_with_its_cause_and_leaves_no_trace(http, caplog):
    for body, status, code, cause in REFUSALS:
        response = await http.post("/a2a", content=body, headers=HEADERS)
        error = response.json()["error"]
        assert (response.status_code, error["code"]) == (status, code), error
        assert cause in error["message"] and len(response.text) < 1000, error

    assert (
        not [each for each in caplog.records if each.levelno >= logging.ERROR] and PRIVATE not in caplog.text
    )
    listed = await http.post("/a2a", content=call("ListTasks"), headers=HEADERS)
    assert listed.json()["result"] == {"tasks": [], "nextPageToken": "", "pageSize": 50, "totalSize": 0}
    newer = await http.post("/a2a", content=call("ListTasks"), headers=HEADERS | {"A2A-Version": "2.0"})
    assert newer.json()["error"]["code"] == -32009
