"""What becomes of an answer, and of a request that gets none."""

import gzip
import socket
import subprocess
import sys

import pytest

from engines.loop.gate import expiry_code
from orchestrator.runners.openapi import calling


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(calling, "_PAUSES", (0, 0))


@pytest.mark.parametrize(
    ("method", "status", "body", "headers", "code", "text"),
    [
        ("post", "201 Created", b'{"id": 7}', {}, None, '{"id": 7}'),
        ("delete", "204 No Content", b"", {}, None, "answered HTTP 204 No Content."),
        ("get", "200 OK", b"caf\xe9", {"Content_Type": "text/plain; charset=latin-1"}, None, "café"),
        ("get", "200 OK", b"abc", {"Content_Type": "text/plain; charset=unheard-of"}, None, "abc"),
        ("get", "404 No", b"\x89PNG", {"Content_Type": "image/png"}, "tool_failed", "[4 bytes of image/png"),
        ("post", "303 See Other", b"", {"Location": "/things/7"}, None, "Location: /things/7"),
        ("post", "307 Moved", b"", {"Location": "/new"}, "tool_failed", "/new. Redirects are not followed"),
        ("get", "302 Found", b"", {"Location": "/new"}, "tool_failed", "Redirects are not followed"),
        ("get", "401 Unauthorized", b"", {}, "tool_failed", "HTTP 401"),
        ("post", "422 Unfit", b"No such size.", {}, "tool_failed", "HTTP 422 Unfit.\nNo such size."),
        ("post", "429 Slow", b"", {"Retry_After": 3}, "server_unavailable", "Retry-After: 3, so nothing ran"),
        ("post", "504 Late", b"", {}, "outcome_unknown", "may or may not"),
        ("post", "524 Late", b"", {}, "outcome_unknown", "may or may not"),
        ("post", "302 Found", b"", {"Location": "/things/7"}, "outcome_unknown", "/things/7, so it may"),
        ("get", "504 Late", b"", {}, "tool_failed", "HTTP 504"),
    ],
)
async def test_an_answer_becomes_an_outcome(rig, method, status, body, headers, code, text):
    rig.one(method)
    rig.wire.will_answer(status, body, **headers)

    outcome = await rig.call()

    assert (outcome.code or None, len(rig.wire.received)) == (code, 1)
    assert text in outcome.text


@pytest.mark.parametrize(
    "answer", [b"", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", b"nonsense\r\n\r\n"]
)
@pytest.mark.parametrize("method", ["post", "put", "delete"])
async def test_a_write_with_no_whole_answer_is_unknown_and_is_sent_once(rig, method, answer):
    rig.one(method)
    rig.wire.answers.append(answer)

    assert ((await rig.call()).code, len(rig.wire.received)) == ("outcome_unknown", 1)


async def test_only_an_idempotent_request_is_repeated_and_not_for_ever(rig):
    async def tries(method, hang_ups, **terms):
        rig.one(method, spec={"tools": [{"name": "it", **terms}]})
        rig.wire.answers, rig.wire.received = [b""] * hang_ups, []
        return (await rig.call()).code or None, len(rig.wire.received)

    assert await tries("get", 2) == (None, 3)
    assert await tries("get", 9) == ("outcome_unknown", 3)
    assert await tries("get", 1, idempotent=False) == ("outcome_unknown", 1)
    assert await tries("put", 1, idempotent=True) == (None, 2)


@pytest.mark.parametrize(("method", "code"), [("post", "outcome_unknown"), ("get", "timeout")])
async def test_a_write_that_runs_out_of_time_is_unknown(rig, method, code):
    rig.one(method)
    rig.wire.answers.append(None)

    assert (await rig.call(agent_tool_timeout_seconds=0.3)).code == code


async def test_a_repeat_that_fails_does_not_deny_the_write_before_it(rig):
    rig.one("delete", spec={"tools": [{"name": "it", "idempotent": True}]})
    rig.wire.answers.append(b"")
    rig.wire.will_answer("404 Not Found")

    assert ((await rig.call()).code, len(rig.wire.received)) == ("outcome_unknown", 2)


async def test_a_server_that_is_down_ran_nothing(rig):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        rig.one("post", spec={"url": f"http://127.0.0.1:{closed.getsockname()[1]}"})

        outcome = await rig.call()

    assert outcome.code == "server_unavailable" and "nothing ran" in outcome.text


async def test_an_answer_is_bounded_also_when_it_is_compressed(rig):
    rig.one()
    limits = {"agent_tool_max_output_bytes": 5000, "agent_tool_max_result_chars": 100}
    rig.wire.will_answer("200 OK", gzip.compress(b"a" * 5000), Content_Encoding="gzip")
    rig.wire.will_answer("200 OK", gzip.compress(b"a" * 1_000_000), Content_Encoding="gzip")

    assert (await rig.call(**limits)).text.endswith("a\n[Cut: only the first 100 of 5000 characters.]")
    assert (await rig.call(**limits)).code == "output_too_large"


async def test_credentials_are_sent_and_masked_and_no_cookie_is_kept(rig, monkeypatch):
    headers = {"Authorization": "Bearer ${GITHUB_TOKEN}", "X-Key": "${MCP_SHOP_KEY}"}
    rig.one(spec={"headers": headers, "identityProviders": ["github"]})
    assert "MCP_SHOP_KEY is not set" in (await rig.call()).text
    monkeypatch.setenv("MCP_SHOP_KEY", "two\nlines-of-secret")
    assert (await rig.call()).text.endswith("the header X-Key holds a line break or is not ASCII.")
    monkeypatch.setenv("MCP_SHOP_KEY", "key-of-the-service")
    rig.wire.will_answer("400 Bad", b"token-of-ann key-of-the-service", Set_Cookie="session=ann")
    rig.wire.will_answer("401 Unauthorized")

    assert (await rig.call()).text.endswith("\n*** [masked]")
    assert (await rig.call()).code == expiry_code("github")
    assert [rig.wire.received[1].header(name) for name in ("authorization", "x-key", "cookie")] == [
        ["Bearer token-of-ann"],
        ["key-of-the-service"],
        [],
    ]


async def test_the_services_key_is_masked_also_where_the_answer_encodes_it(rig, monkeypatch):
    monkeypatch.setenv("MCP_SHOP_KEY", "c2hvcA/key+1==")
    rig.one(spec={"headers": {"X-Key": "${MCP_SHOP_KEY}"}})
    rig.wire.will_answer("200 OK", rb'{"key": "c2hvcA\/key+1=="}')
    rig.wire.will_answer("302 Found", Location="/login?key=c2hvcA%2Fkey%2B1%3D%3D")

    assert (await rig.call()).text == '{"key": "[masked]"}'
    assert "/login?key=[masked]." in (await rig.call()).text


def test_a_service_with_no_such_set_imports_none_of_its_libraries():
    code = "import sys, orchestrator.runners.openapi.launcher\n"
    code += "print({'aiohttp', 'openapi_pydantic'} & {*sys.modules})"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("headers", "name"),
    [({}, "answer.pdf"), ({"Content_Disposition": 'attachment; filename="invoice 7.pdf"'}, "invoice 7.pdf")],
)
async def test_an_answer_that_is_not_text_is_a_file(rig, headers, name):
    rig.one()
    rig.wire.will_answer("200 OK", b"%PDF-1.7", Content_Type="application/pdf", **headers)

    [file] = (await rig.call()).files

    assert (file.name, file.media_type, file.size) == (name, "application/pdf", 8)
