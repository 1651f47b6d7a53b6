import asyncio
import socket
import time
from email.utils import formatdate

import pytest

from orchestrator.errors import SetupError
from orchestrator.settings.model import ModelSettings


@pytest.mark.parametrize(
    ("status", "error", "code", "mentions"),
    [
        *[(status, {}, "model_unavailable", str(status)) for status in (408, 409, 429, 500, 503)],
        (429, {"message": "Too many tokens a minute"}, "model_unavailable", "a minute"),
        (400, {"message": "Unknown parameter"}, "model_rejected", "Unknown parameter"),
        (400, {"code": "context_length_exceeded"}, "context_too_long", "AGENT_CONTEXT_CHARS"),
        (500, {"message": "exceeds the available context size"}, "context_too_long", "context size"),
        (400, {"code": "content_filter"}, "content_refused", "declined"),
        (401, {}, "model_rejected", "Check"),
        (404, {}, "model_rejected", "AGENT_MODEL"),
    ],
)
async def test_a_status_becomes_its_code_after_exactly_one_attempt(
    upstream, client, status, error, code, mentions
):
    upstream.responds({"error": {"message": f"No, {upstream.key}", **error}}, status)
    failure = await upstream.failure(**client)
    assert (failure.code, failure.retryable, len(upstream.bodies)) == (code, code == "model_unavailable", 1)
    assert mentions in failure.detail


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("0.5", 0.5), ("-1", 0), ("soon", None), ("nan", None)]
)
async def test_retry_after_is_read_as_seconds(upstream, client, header, seconds):
    upstream.responds("<html>Busy</html>", 429, {"Retry-After": header})
    assert (await upstream.failure(**client)).retry_after == seconds


async def test_retry_after_is_read_as_a_date(upstream):
    upstream.responds("", 503, {"Retry-After": formatdate(time.time() + 1000, usegmt=True)})
    assert 900 < (await upstream.failure()).retry_after <= 1000


async def test_a_server_that_is_down_is_named_without_the_credentials_in_its_url(upstream):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        failure = await upstream.failure(openai_base_url=f"http://me:hunter2@{address}/v1?key=hunter3")
    assert (failure.code, failure.retryable) == ("model_unavailable", True)
    assert address in failure.detail and "hunter" not in failure.detail


async def test_an_echoed_key_is_hidden_even_in_part_or_where_the_detail_is_cut(upstream):
    upstream.responds(f"Bad key sk-proj-ab***wxyz {'.' * 478} {upstream.key}", 401)
    detail = (await upstream.failure()).detail
    assert "OPENAI_API_KEY" in detail and "wxyz" not in detail and "secret" not in detail


async def test_a_redirect_is_not_followed(upstream):
    upstream.responds("", 307, {"Location": f"{upstream.url}/elsewhere"})
    assert ("OPENAI_BASE_URL" in (await upstream.failure()).detail, len(upstream.requests)) == (True, 1)


async def test_refusals_are_not_retried(upstream, client):
    upstream.says(upstream.delta(content="Well"), upstream.finish("content_filter"))
    failure = await upstream.failure(**client)
    assert (failure.code, failure.retryable) == ("content_refused", False)


async def test_a_refusal_field_is_quoted(upstream):
    upstream.says(upstream.delta(refusal="I can"), upstream.delta(refusal="not."), upstream.finish())
    failure = await upstream.failure()
    assert (failure.code, "I cannot." in failure.detail) == ("content_refused", True)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        ("busy", "model_unavailable"),
        ({"code": 429}, "model_unavailable"),
        ({"code": "400"}, "model_rejected"),
    ],
)
async def test_an_error_inside_a_stream_is_a_failure(upstream, error, code):
    upstream.says(upstream.delta(content="Hi"), {"error": error})
    assert (await upstream.failure()).code == code


async def drop(request, _):
    await asyncio.sleep(0.01)
    request.transport.close()


def endless(data):
    async def write(_, response):
        while True:
            await response.write(data)
            await asyncio.sleep(0)

    return write


NONSENSE = {
    "html": lambda u: u.responds("<html>"),
    "other json": lambda u: u.responds([1]),
    "deep json": lambda u: u.responds("[" * 10_000),
    "bad line": lambda u: u.says(b"data: {oops\n\n"),
    "bad shape": lambda u: u.says({"choices": [{"delta": {"content": 5}}]}),
    "no finish": lambda u: u.says(u.delta(content="Hi"), done=False),
    "dropped": lambda u: u.says(u.delta(content="Hi"), b'data: {"cho', drop),
    "empty": lambda u: u.says(u.delta(content=" \n"), u.finish()),
    "nameless call": lambda u: u.says(u.delta(tool_calls=[{"id": "x"}]), u.finish()),
    "endless text": lambda u: u.says(endless(u.frame(u.delta(content="la" * 50)))),
    "endless call": lambda u: u.says(
        endless(u.frame(u.delta(tool_calls=[{"function": {"arguments": "[" * 99}}])))
    ),
    "endless line": lambda u: u.says(endless(b"x" * 1000)),
}


@pytest.mark.parametrize("script", NONSENSE.values(), ids=NONSENSE)
async def test_what_is_not_a_reply_is_nonsense_and_worth_a_retry(upstream, script):
    script(upstream)
    failure = await upstream.failure(agent_model_max_reply_chars=1000)
    assert (failure.code, failure.retryable) == ("model_nonsense", True)


async def test_a_server_that_lists_no_model_asks_for_one(upstream):
    upstream.listed = []
    failure = await upstream.failure(agent_model=None)
    assert (failure.retryable, "AGENT_MODEL" in failure.detail) == (False, True)


async def test_with_nothing_set_start_up_warns_and_calls_say_what_to_set(upstream, caplog):
    failure = await upstream.failure(openai_base_url=None, openai_api_key=None)
    assert (failure.code, failure.retryable) == ("model_not_configured", False)
    assert "OPENAI_BASE_URL" in failure.detail and failure.detail in caplog.text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_BASE_URL", "hunter2:8080/v1"),
        ("OPENAI_BASE_URL", "http://host:hunter2/v1"),
        ("OPENAI_API_KEY", "hunter2\nmore"),
        ("AGENT_TOOL_CALLING", "xml"),
        ("AGENT_MODEL_FACTORY", "models.py"),
    ],
)
def test_a_bad_setting_is_named_and_not_shown(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=name) as raised:
        ModelSettings.load()
    assert "hunter2" not in str(raised.value)


async def test_only_a_kept_connection_that_the_server_closed_is_tried_again(upstream):
    model, answer, served = await upstream.model(), upstream.answer, set()

    async def once_per_connection(request):
        if request.transport in served or len(served) == 2:
            request.transport.abort()
        served.add(request.transport)
        return await answer(request)

    upstream.answer = once_per_connection
    assert [(await upstream.ask(model=model)).text for _ in range(2)] == ["Hello", "Hello"]
    assert (await upstream.failure(model=model)).retryable
    assert len(upstream.bodies) == 5
