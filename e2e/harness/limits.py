"""For each limit on a request, the dearest requests that we know of, in any size.

The tests check that one at the limit is served and one past it is refused. The benchmark finds their cost.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlencode

import httpx
from pydantic_core import to_json

from e2e.harness.browsing import Reader
from e2e.harness.users import MODEL, User
from e2e.harness.waiting import unique
from engines.loop.arguments import DEEPEST_JSON
from engines.loop.tasks import RequestOptions
from orchestrator.app.connection import MAX_HEAD_BYTES, MAX_HEADERS, MAX_QUERY_FIELDS
from orchestrator.settings.core import CoreSettings
from orchestrator.web.client_tools import MAX_OPTIONS_BYTES, MAX_TOOLS, NOT_OPTIONS
from orchestrator.web.context import MAX_FORM_BYTES
from orchestrator.web.openai.chat.request import MAX_MESSAGES, MAX_SCHEMA_BYTES, MAX_SCHEMA_VALUES
from orchestrator.web.openai.responses.conversations import MAX_ITEMS
from orchestrator.web.outline import MAX_VALUES

MAX_BODY_BYTES = CoreSettings.model_fields["agent_max_body_bytes"].default
CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"
FILL = "<fill>"
# Python takes four bytes for each character of a string that has an emoji anywhere.
EMOJI = "\N{GRINNING FACE}"


@dataclass(frozen=True)
class Case:
    limit: int
    refusal: int
    build: Callable[[User, str, int], httpx.Request]
    """Makes a request of some size, in which the user says some text."""


def values_in(value) -> int:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(values_in, members))


def _post(user: User, path: str, body: dict, size: int = 0, filler="ab ", headers=None) -> httpx.Request:
    """A request in which `FILL` has grown until the body has `size` bytes."""
    content = json.dumps(body, separators=(",", ":")).encode()
    room = size - len(content) + len(FILL)
    content = content.replace(FILL.encode(), (filler * (room // len(filler))).ljust(room, "A").encode())
    headers = {"authorization": f"Bearer {user.token}", **(headers or {})}
    return httpx.Request("POST", user.url + path, content=content, headers=headers)


def _said(content) -> dict:
    return {"role": "user", "content": content}


def _chat(text, *earlier: dict, **fields) -> dict:
    return {"model": MODEL, "messages": [*earlier, _said(text)], **fields}


def _function(name: str, **parameters) -> dict:
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def _history(count: int) -> list[dict]:
    """So many messages, which together almost fill a body."""
    words = EMOJI + "ab " * (MAX_BODY_BYTES // count // 3 - 25)
    return [{"role": ("user", "assistant")[at % 2], "content": words} for at in range(count)]


def _conversation(user: User) -> str:
    return user.http.post("/v1/conversations", json={}).json()["id"]


def _long_message(user, text, size, headers=None):
    return _post(user, CHAT, _chat(f"{text} {EMOJI} {FILL}"), size, headers=headers)


def _image(user, text, size):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{FILL}"}}
    return _post(user, CHAT, _chat([{"type": "text", "text": f"{text} {EMOJI}"}, image]), size, "AAAA")


def _long_input(user, text, size):
    body = {"model": MODEL, "input": f"{text} {EMOJI} {FILL}", "conversation": _conversation(user)}
    return _post(user, RESPONSES, body, size)


def _long_instructions(user, text, size):
    room = size - len(to_json(RequestOptions(EMOJI), exclude=NOT_OPTIONS))
    body = {"model": MODEL, "input": f"{text} {FILL}", "instructions": EMOJI + ("ab " * room)[:room]}
    return _post(user, RESPONSES, body, MAX_BODY_BYTES)


def _long_invoke(user, text, size):
    return _post(user, "/invoke", {"request": f"{text} {EMOJI} {FILL}"}, size)


def _with_values(user: User, body: dict, among: list, member: Callable[[int], object], count: int):
    """A request with `count` values, most of them in `among`. Escapes, the slowest to scan, fill it up."""
    body |= {"ignored": (rest := [FILL])}
    among += map(member, range((count - values_in(body)) // values_in(member(0))))
    rest += [0] * (count - values_in(body))
    return _post(user, CHAT, body, MAX_BODY_BYTES, r"\\\",")


def _ignored_lists(user, text, count):
    return _with_values(user, _chat(text, unknown=(lists := [])), lists, lambda _: [], count)


def _parts(user, text, count):
    parts = [{"type": "text", "text": f"{text} "}]
    return _with_values(user, _chat(parts), parts, lambda _: {"type": "text", "text": "ab"}, count)


def _tool_schema(user, text, count):
    body = _chat(text, tools=[_function("mine", anyOf=(branches := []))])
    return _with_values(user, body, branches, lambda at: {f"x-{at}": {}}, count)


def _stops(user, text, count):
    return _with_values(user, _chat(text, stop=(stops := [])), stops, lambda at: f"stop {at}", count)


def _messages(user, text, count):
    return _post(user, CHAT, _chat(text, *_history(count - 1)))


def _input_items(user, text, count):
    items = [each | {"id": f"msg_{at}"} for at, each in enumerate([*_history(count - 1), _said(text)])]
    return _post(user, RESPONSES, {"model": MODEL, "input": items, "conversation": _conversation(user)})


def _added_items(user, _text, count):
    return _post(user, f"/v1/conversations/{_conversation(user)}/items", {"items": _history(count)})


def _nesting(user, text, depth):
    nested = json.loads("[" * (depth - 2) + "0" + "]" * (depth - 2))
    return _post(user, CHAT, _chat(text, unknown=[nested] * (MAX_VALUES // depth)))


def _tools(user, text, count):
    arguments = {f"a{at}": {"type": "string", "description": f"{EMOJI} ab ab ab"} for at in range(250)}
    tools = [_function(f"mine-{at}", properties=arguments) for at in range(count)]
    return _post(user, CHAT, _chat(text, tools=tools))


def _wanting(user: User, text: str, schema: dict) -> httpx.Request:
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    return _post(user, CHAT, _chat(text, response_format=wanted))


def _long_schema(user, text, size):
    return _wanting(user, text, {"description": "a" * (size - len('{"description":""}'))})


def _wide_schema(user, text, count):
    fields = {f"a{at}": {"enum": [*range(8)]} for at in range((count - 3) // 10)}
    return _wanting(user, text, {"properties": fields, "examples": [0] * ((count - 3) % 10)})


def _long_head(user, text, size):
    request = _post(user, CHAT, _chat(text), headers={"cookie": ""})
    request.headers["cookie"] = "a" * (size - len(CHAT) - sum(len(n + v) for n, v in request.headers.raw))
    return request


def _headers(user, text, count):
    request = _post(user, CHAT, _chat(text))
    request.headers.update({f"x-{at}": "a" for at in range(count - len(request.headers))})
    return request


def _query(user, text, count):
    return _post(user, f"{CHAT}?{urlencode({f'a{at}': 1 for at in range(count)})}", _chat(text))


def _form(user, text, size):
    reader = Reader(user.url)
    with reader.http:
        _, fields = reader.sign_in(user.token).form("sign-out")
    form = urlencode(fields | {"session_id": unique(), "text": f"{text} {EMOJI}"})
    content = (form + "%2C" * ((size - len(form)) // 3)).ljust(size, "A")
    return httpx.Request(
        "POST", f"{user.url}/sessions/messages", content=content, cookies=reader.http.cookies
    )


CASES = {
    "Body: one message": Case(MAX_BODY_BYTES, 413, _long_message),
    "Body: one message from Open WebUI": Case(
        MAX_BODY_BYTES, 413, partial(_long_message, headers={"x-openwebui-chat-id": unique()})
    ),
    "Body: an image": Case(MAX_BODY_BYTES, 413, _image),
    "Body: `input`, in a conversation": Case(MAX_BODY_BYTES, 413, _long_input),
    "Body: `/invoke`": Case(MAX_BODY_BYTES, 413, _long_invoke),
    "Values: lists in an ignored field": Case(MAX_VALUES, 413, _ignored_lists),
    "Values: a message's parts": Case(MAX_VALUES, 413, _parts),
    "Values: a tool's schema": Case(MAX_VALUES, 413, _tool_schema),
    "Values: `stop`": Case(MAX_VALUES, 413, _stops),
    "Nesting": Case(DEEPEST_JSON, 400, _nesting),
    "Messages": Case(MAX_MESSAGES, 400, _messages),
    "Items in `input`": Case(MAX_MESSAGES, 400, _input_items),
    "Items added to a conversation": Case(MAX_ITEMS, 400, _added_items),
    "Instructions, tools and options": Case(MAX_OPTIONS_BYTES, 413, _long_instructions),
    "Tools": Case(MAX_TOOLS, 400, _tools),
    "A reply's schema: bytes": Case(MAX_SCHEMA_BYTES, 400, _long_schema),
    "A reply's schema: values": Case(MAX_SCHEMA_VALUES, 400, _wide_schema),
    "URL and headers: bytes": Case(MAX_HEAD_BYTES, 431, _long_head),
    "Headers": Case(MAX_HEADERS, 431, _headers),
    "Query fields": Case(MAX_QUERY_FIELDS, 400, _query),
    "A page's form": Case(MAX_FORM_BYTES, 413, _form),
}


def names_the_limit(response: httpx.Response, case: Case) -> bool:
    return response.status_code == case.refusal and str(case.limit) in response.text.replace(",", "")


def serve(user: User, request: httpx.Request) -> None:
    """Sends a request, and waits until its turn has succeeded."""
    response = user.http.send(request)
    assert response.status_code < 400, f"{response.status_code}: {response.text[:500]}"
    if response.status_code == 303:
        session_id = response.headers["location"].partition("#")[0].rpartition("/")[2].rpartition("=")[2]
        [turn] = user.get(f"/conversations/{session_id}")["turns"]
    elif response.status_code == 202:
        turn = response.json()
    else:
        return
    ended = user.wait(turn["id"])
    assert ended["status"] == "succeeded", ended["error"]
