"""Bad requests, bad settings and a bad model: each gets a clear error, and nothing else is harmed."""

import json
import threading

import httpx
import openai
import pytest

from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Fail, Nonsense, Refuse, Reply, Stall
from e2e.harness.users import MODEL
from e2e.harness.waiting import unique
from scripts.process import free_port

CHAT = "/v1/chat/completions"
JSON = {"Content-Type": "application/json"}
HI = [{"role": "user", "content": "hi"}]
DEEP = "[" * 10_000 + "]" * 10_000


def chat(**fields) -> str:
    return json.dumps({"model": MODEL, "messages": HI, **fields})


def openai_error(response, status) -> dict:
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert set(error) == {"message", "type", "param", "code"}
    return error


BAD_CHATS = {
    "truncated JSON": (chat()[:-5], "json"),
    "no body": ("", "json"),
    "not UTF-8": (b'{"model": "\xff\xfe"}', "json"),
    "not an object": ("[]", "object"),
    "deep nesting": (chat(metadata="DEEP").replace('"DEEP"', DEEP), "nest"),
    "messages as an object": (chat(messages={}), "messages"),
    "no messages": (chat(messages=[]), "messages"),
    "a message as text": (chat(messages=["hi"]), "messages"),
    "an invented role": (chat(messages=[{"role": "banana", "content": "hi"}]), "role"),
    "content as a number": (chat(messages=[{"role": "user", "content": 7}]), "content"),
    "an image with no URL": (
        chat(messages=[{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]),
        "url",
    ),
    "blank content": (chat(messages=[{"role": "user", "content": " \n"}]), "blank"),
    "stream as a list": (chat(stream=[]), "stream"),
}


@pytest.mark.parametrize(("body", "cause"), BAD_CHATS.values(), ids=BAD_CHATS)
def test_a_bad_chat_request_is_a_400_that_names_the_cause(stack, body, cause):
    error = openai_error(stack.customer.http.post(CHAT, content=body, headers=JSON), 400)
    assert cause in error["message"].lower()


BAD_INVOKES = {
    "truncated JSON": ('{"request": "h', "json"),
    "not an object": ('"hi"', "object"),
    "deep nesting": (f'{{"request": "hi", "event": {DEEP}}}', "nest"),
    "no request": ("{}", "request"),
    "a blank request": ('{"request": " "}', "request"),
    "a request as a number": ('{"request": 7}', "request"),
    "a session id as a list": ('{"request": "hi", "session_id": []}', "session_id"),
    "an endless session id": (json.dumps({"request": "hi", "session_id": "s" * 100_000}), "session"),
    "an invented on_busy": ('{"request": "hi", "on_busy": "shout"}', "on_busy"),
}


@pytest.mark.parametrize(("body", "cause"), BAD_INVOKES.values(), ids=BAD_INVOKES)
def test_a_bad_invoke_is_a_400_that_names_the_cause(stack, body, cause):
    response = stack.customer.http.post("/invoke", content=body, headers=JSON)
    assert response.status_code == 400, response.text
    assert cause in response.json()["error"].lower()


@pytest.mark.parametrize("text", ["half \ud83d an emoji", "a \x00 byte"], ids=["surrogate", "nul"])
def test_text_that_a_database_may_dislike_is_answered_or_refused(stack, text):
    body = chat(messages=[{"role": "user", "content": text}])
    assert stack.customer.http.post(CHAT, content=body, headers=JSON).status_code in (200, 400)


def test_an_unknown_model_is_a_404(stack):
    response = stack.customer.http.post(CHAT, content=chat(model="gpt-none"), headers=JSON)
    assert openai_error(response, 404)["code"] == "model_not_found"


def test_an_unknown_route_has_openais_error_shape(stack):
    openai_error(stack.customer.http.post("/v1/nothing"), 404)


@pytest.mark.parametrize("header", [None, b"Bearer wrong", b"Bearer", b"Basic dTpw", b"Bearer \xe9\xff"])
def test_a_missing_or_unknown_token_is_a_401(stack, header):
    with httpx.Client(base_url=stack.url, headers={"Authorization": header} if header else {}) as http:
        openai_error(http.post(CHAT, content=chat(), headers=JSON), 401)
        openai_error(http.get("/v1/models"), 401)
        assert http.post("/invoke", json={"request": "hi"}).status_code == 401
        assert http.get("/conversations").status_code == 401


@pytest.mark.parametrize("path", ["/invoke/nothing", "/invoke/%00", "/conversations/nothing"])
def test_an_unknown_id_is_a_404(stack, path):
    assert stack.customer.http.get(path).status_code == 404


@pytest.fixture(scope="module")
def strict(engine, new_module_stack):
    limits = {
        "AGENT_MAX_BODY_BYTES": 10_000,
        "AGENT_MAX_QUEUED_TURNS": 3,
        "AGENT_MAX_STEPS": 3,
        "AGENT_MODEL_ATTEMPTS": 2,
        "AGENT_MODEL_TIMEOUT_SECONDS": 3,
    }
    return new_module_stack(engine, env=limits)


@pytest.mark.parametrize("announced", [True, False], ids=["with a length", "chunked"])
def test_a_body_past_the_limit_is_a_413(strict, announced):
    body = chat(messages=[{"role": "user", "content": "x" * 20_000}]).encode()
    response = strict.customer.http.post(CHAT, content=body if announced else iter([body]), headers=JSON)
    assert "10000" in openai_error(response, 413)["message"].replace(",", "")


def test_a_full_queue_refuses_the_next_turn_and_loses_none(strict):
    session, answer = unique(), threading.Event()
    script = strict.model.script(Reply("Late.", hold=answer))
    accepted = [strict.customer.invoke(f"{number} {script}", session) for number in range(3)]

    refused = strict.customer.http.post("/invoke", json={"request": "more", "session_id": session})
    answer.set()

    assert refused.status_code == 429
    assert [strict.customer.wait(turn)["status"] for turn in accepted] == ["succeeded"] * 3
    assert strict.customer.chat("more", session) == "echo: more"


def test_a_model_that_never_stops_calling_tools_meets_the_step_budget(strict):
    session, script = unique(), strict.model.script(lambda _: Call("count"))

    turn = strict.customer.ask(f"Go {script}", session)

    assert len(script.requests) == 3
    assert turn["status"] == "failed" and "step" in turn["error"].lower()
    assert strict.customer.chat(f"And now? {strict.model.script('Fine.')}", session) == "Fine."


BAD_REPLIES = {
    "a 500": (Fail(500, "the GPU fell over"), "the GPU fell over"),
    "a 401": (Fail(401, "wrong key"), "OPENAI_API_KEY"),
    "silence": (Stall(), "3 s"),
    "a web page": (Nonsense(), "reply"),
    "broken JSON": (Nonsense("data: {oops\n\n", "text/event-stream"), "reply"),
    "a broken stream": (Reply("Half an", drop=True), "model"),
    "a refusal": (Refuse("Not that."), "Not that."),
}


@pytest.mark.parametrize(("reply", "cause"), BAD_REPLIES.values(), ids=BAD_REPLIES)
def test_a_bad_model_fails_the_turn_clearly_and_the_conversation_goes_on(strict, reply, cause):
    session, script = unique(), strict.model.script(lambda _: reply)

    turn = strict.customer.ask(f"Go {script}", session)

    assert turn["status"] == "failed"
    assert cause in turn["error"]
    assert strict.customer.chat(f"And now? {strict.model.script('Fine.')}", session) == "Fine."


@pytest.mark.parametrize("stream", [False, True])
def test_the_sdk_raises_when_the_model_fails(strict, stream):
    script = strict.model.script(lambda _: Fail(500, "the GPU fell over"))
    with pytest.raises(openai.APIError, match="the GPU fell over"):
        list(strict.customer.complete(f"Go {script}", stream=stream))


def test_a_model_that_is_down_fails_the_turn_and_says_so(engine, new_stack):
    stack = new_stack(engine, env={"OPENAI_BASE_URL": f"http://127.0.0.1:{free_port()}/v1"})
    turn = stack.customer.ask("hi")
    assert turn["status"] == "failed"
    assert "Cannot reach the model server:" in turn["error"] and "127.0.0.1" not in turn["error"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AGENT_ENGINE", "steam"),
        ("AGENT_HTTP_PORT", "eighty"),
        ("AGENT_STATIC_IDENTITIES", '{"secret-token": '),
        ("AGENT_DATABASE_URL", "mysql://user:secret-token@127.0.0.1/db"),
        ("OPENAI_BASE_URL", "nowhere"),
    ],
)
def test_a_bad_setting_stops_start_up_with_one_line_that_names_it(new_stack, name, value):
    result = new_stack("langgraph", start=False, env={name: value}).cli("serve")

    [line] = (result.stdout + result.stderr).strip().splitlines()
    assert result.returncode != 0
    assert name in line
    assert "secret-token" not in line


def test_a_port_in_use_stops_start_up_with_the_setting_to_change(new_stack, model):
    result = new_stack("langgraph", start=False).cli("serve", env={"AGENT_HTTP_PORT": str(model.port)})
    assert result.returncode != 0
    assert "AGENT_HTTP_PORT" in result.stderr and "Traceback" not in result.stderr


def test_a_dot_env_file_works_as_windows_saves_it(engine, new_stack):
    stack = new_stack(engine, start=False, env={"AGENT_MODEL": None})
    saved = (
        '\ufeffAGENT_MODEL=from-the-file\r\n\r\n# a comment\r\nAGENT_SYSTEM_PROMPT="Be kind."  # another\r\n'
    )
    (stack.folder / ".env").write_bytes(saved.encode())
    script = stack.model.script()

    stack.start().customer.chat(f"hi {script}")

    assert script.requests[0].body["model"] == "from-the-file"
    assert "Be kind." in script.requests[0].system


def test_check_and_serve_name_the_file_entry_cause_and_remedy(new_stack):
    stack = new_stack("langgraph", start=False, manifests=[count_tool("refund", compensatedBy="cuont")])
    for result in (stack.cli("check", stack.catalog.folder), stack.cli("serve")):
        said = result.stdout + result.stderr
        assert result.returncode != 0
        assert all(part in said for part in ("extra.yaml", '"refund"', '"cuont"', '"count"')), said


def test_a_manifest_past_the_size_limit_is_refused(new_stack):
    stack = new_stack("langgraph", start=False)
    (stack.catalog.folder / "huge.yaml").write_text("# padding\n" * 1_000_000)
    result = stack.cli("check", stack.catalog.folder)
    assert result.returncode != 0
    assert "huge.yaml" in result.stdout + result.stderr and "MiB" in result.stdout + result.stderr
