"""Whatever a client sends, it gets an answer or a short refusal, and a turn that is accepted comes to an end.

Each body is a good one in which a few values have been replaced, removed or repeated.
"""

import json
from contextlib import closing
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from e2e.harness.browsing import Reader
from e2e.harness.users import MODEL
from e2e.harness.waiting import unique

EXAMPLES = 20
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=EXAMPLES,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)

# As JSON text, since Python cannot write some of them.
ODD_TEXT = [
    '""',
    '" "',
    r'"a\u0000b"',
    r'"\ud83d"',
    r'"\udc00a"',
    r'"\u2028"',
    '"\N{GRINNING FACE}"',
    '"%s{}"',
]
ODD_TEXT += [f'"{"a" * 5000}"', '"../.."', '"wait-0123456789abcdef01234567"', '"function"', '"tool"']
ODD = [
    *ODD_TEXT,
    "null",
    "true",
    "0",
    "-1",
    "0.5",
    "1e999",
    "-1e999",
    "NaN",
    str(2**63),
    "9" * 4000,
    "9" * 5000,
]
ODD += ["[]", "{}", "[null]", "[[]]", "[{}]", '{"type":[]}', r'{"\u0000":{}}', "[" * 95 + "]" * 95]

SCHEMA = {"type": "object", "properties": {"a": {"type": "string", "enum": ["b"]}}, "required": ["a"]}
FUNCTION = {"name": "mine", "description": "Mine.", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]
CHOICE = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": TOOLS}}
IMAGE, FILE = "data:image/png;base64,AAAA", "data:application/pdf;base64,AAAA"
PARTS = [
    {"type": "text", "text": "hi"},
    {"type": "image_url", "image_url": {"url": IMAGE, "detail": "low"}},
    {"type": "file", "file": {"file_data": FILE, "filename": "a.pdf"}},
]
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Look."},
    {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "mine", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "c", "content": "Seen."},
    {"role": "user", "content": PARTS},
]
ITEMS = [
    {"type": "reasoning", "id": "rs_1", "summary": [{"text": "Hm."}]},
    {"type": "function_call", "call_id": "c", "name": "mine", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c", "output": "Seen."},
    {
        "role": "user",
        "id": "msg_1",
        "content": [
            {"type": "input_text", "text": "hi"},
            {"type": "input_image", "image_url": IMAGE, "detail": "low"},
            {"type": "input_file", "file_data": FILE, "filename": "a.pdf"},
        ],
    },
]
HI = {"model": MODEL, "messages": [{"role": "user", "content": "hi"}]}
OPTIONS = {
    "temperature": 1,
    "seed": 1,
    "max_tokens": 99,
    "stop": ["z"],
    "logit_bias": {"1": 1},
    "stream": False,
}
WANTED = {"name": "a", "schema": SCHEMA, "strict": False}
RESPONSE = {"model": MODEL, "input": "hi", "instructions": "Be brief.", "metadata": {"a": "b"}}
FLAT_TOOLS = {
    "tools": [{"type": "function", **FUNCTION}],
    "tool_choice": {"type": "function", "name": "mine"},
}
OURS = {"server_label": "a", "name": "count", "arguments": "{}"}
CUSTOM = {
    "type": "custom",
    "name": "patch",
    "format": {"type": "grammar", "syntax": "lark", "definition": "a"},
}
CODING = {
    "tools": [CUSTOM, {"type": "web_search"}],
    "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "custom", "name": "patch"}]},
    "input": [
        {"type": "additional_tools", "tools": [{"type": "namespace", "name": "n", "tools": [CUSTOM]}]},
        {"type": "web_search_call", "id": "ws_1", "action": {}},
        {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": True},
        {"type": "mcp_call", "id": "mcp_1", **OURS, "error": {"content": [{"text": "No."}]}},
        {"type": "custom_tool_call", "call_id": "c", "name": "patch", "namespace": "n", "input": "a"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "Done."},
    ],
}
CONVERSATION = "<conversation>"
BODIES = {
    "messages": ("/v1/chat/completions", HI | {"messages": MESSAGES}),
    "options": ("/v1/chat/completions", HI | OPTIONS | {"tools": TOOLS, "tool_choice": CHOICE}),
    "format": (
        "/v1/chat/completions",
        HI | {"response_format": {"type": "json_schema", "json_schema": WANTED}},
    ),
    "input": ("/v1/responses", {"model": MODEL, "input": ITEMS, "conversation": CONVERSATION}),
    "response": ("/v1/responses", RESPONSE | FLAT_TOOLS | {"previous_response_id": None, "background": True}),
    "coding": ("/v1/responses", RESPONSE | CODING),
    "compact": ("/v1/responses/compact", {"model": MODEL, "input": ITEMS}),
    "conversation": ("/v1/conversations", {"items": ITEMS, "metadata": {"a": "b"}}),
    "items": (f"/v1/conversations/{CONVERSATION}/items", {"items": ITEMS}),
    "invoke": ("/invoke", {"request": "hi", "session_id": None, "event": {"source": "a"}, "tools": TOOLS}),
    "results": ("/invoke", {"request": "hi", "on_busy": "enqueue", "tool_results": {}}),
    "decision": ("/approvals/wait-0", {"approve": True, "reason": "Fine."}),
    "token": ("/connections/claude", {"token": "sk-pasted-token"}),
    "link": ("/connections/github/link", {"flow": "device"}),
    "confirmation": ("/connections/github/confirm", {"code": "link-0"}),
}


@pytest.fixture(scope="module")
def stack(engine, new_module_stack):
    """On PostgreSQL, which refuses more than SQLite does: a NUL in text, or a number past its column's."""
    return new_module_stack(engine, postgres=True, env={"IDENTITY_LINK_ENCRYPTION_KEY": "ab" * 32})


def places_in(value, path=()):
    yield path
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, member in members:
        yield from places_in(member, (*path, key))


def written(value, changes: dict, path=()) -> str:
    """The value as JSON, with the text in `changes` at those places. None there removes a member."""
    if changes.get(path):
        return changes[path]
    if not isinstance(value, dict | list):
        return json.dumps(value)
    keys = value if isinstance(value, dict) else range(len(value))
    members = {
        key: written(value[key], changes, (*path, key)) for key in keys if changes.get((*path, key), 1)
    }
    if isinstance(value, list):
        return f"[{','.join(members.values())}]"
    return "{" + ",".join(f'"{key}":{text}' for key, text in members.items()) + "}"


def changed(body):
    changes = st.dictionaries(
        st.sampled_from([*places_in(body)]), st.sampled_from([None, *ODD]), min_size=1, max_size=2
    )
    return changes.map(lambda each: written(body, each))


def check(user, response) -> None:
    # The request was good, but the tests' model does not answer in JSON.
    if response.status_code == 502:
        assert response.json()["error"]["code"] == "invalid_output", response.text
    elif response.status_code >= 400:
        assert response.status_code < 500 and "internal_error" not in response.text, response.text
        assert response.json()["error"] and len(response.text) < 2000
    elif response.status_code == 202:
        assert "internal_error" not in user.wait(response.json()["id"]).get("error", "")


@pytest.mark.parametrize("name", BODIES)
@pytest.mark.alternating
def test_any_body_is_answered_or_refused(stack, name):
    user, (path, body) = stack.gateway, BODIES[name]
    good = json.dumps(body)

    @seeded
    @given(changed(body))
    @example(good)
    def send(text):
        needs_one = CONVERSATION in path + text
        key = user.http.post("/v1/conversations", json={}).json()["id"] if needs_one else ""
        url, content = path.replace(CONVERSATION, key), text.replace(CONVERSATION, key)
        response = user.http.request("PUT" if name == "token" else "POST", url, content=content)
        check(user, response)
        assert text != good or response.status_code != 400 or path.startswith("/connections/github/")
        if key:
            assert user.http.get(f"/v1/conversations/{key}/items").status_code == 200
        if response.is_success and name == "response":
            with user.http.stream("GET", f"{path}/{response.json()['id']}?stream=true") as events:
                assert b"internal_error" not in events.read()

    send()


ODD_BYTES = st.sampled_from(
    [b"", b"\0", b"\xff", b"\xed\xa0\xbd", b"-1", b"1e999", b"9" * 5000, b"%", b"a\nb"]
)
HEADERS = ["x-session-id", "idempotency-key", "x-openwebui-chat-id", "x-stainless-retry-count"]
QUERIES = [
    "/conversations?after={}",
    "/conversations?limit={}",
    "/conversations/a{}?after=1",
    "/approvals?after={}",
    "/audit?subject={}",
    "/audit?since={}",
    "/usage?after=2026-01-01/{}",
    "/invoke/a{}/events",
    "/v1/models/a{}",
    "/v1/responses/resp_{}",
    "/v1/responses/resp_{}/input_items",
    "/v1/conversations/a{}/items",
    "/sessions/live?sessionId={}",
]


def test_any_query_path_header_or_form_is_answered_or_refused(stack):
    user, reader = stack.operator, Reader(stack.url)
    _, hidden = reader.sign_in(user.token).form("sign-out")

    @seeded
    @given(ODD_BYTES)
    def send(odd):
        for query in QUERIES:
            check(user, user.http.get(query.format(quote(odd))))
        # HTTP itself keeps control characters out of a header.
        for header in () if b"\0" in odd or b"\n" in odd else HEADERS:
            check(user, user.http.post("/v1/chat/completions", json=HI, headers={header: odd}))
        for field in ("text", "session_id", "nonce"):
            fields = hidden | {"text": "hi", "session_id": unique(), field: quote(odd)}
            form = "&".join(map("=".join, fields.items()))
            assert reader.http.post("/sessions/messages", content=form).status_code < 500

    with closing(reader.http):
        send()
