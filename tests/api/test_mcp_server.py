"""What `/mcp` lists, and what it refuses before any turn."""

import asyncio
import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

import httpx
import pytest
from mcp import MCPError, types

from engines.loop.submissions import RequestInfo
from engines.loop.values import Caller
from engines.loop.waits import WaitKind
from engines.ports import StoreUnavailable
from orchestrator.catalog.entries import Agent, Skill, Tool
from orchestrator.catalog.snapshot import Catalog
from orchestrator.conversations.answers import Answer
from orchestrator.conversations.lost_replies import LostReplies
from orchestrator.conversations.sagas import Sagas
from orchestrator.web import sse
from orchestrator.web.mcp.elicitation import answer_in
from orchestrator.web.mcp.tools import PAGE, Toolbox

CUSTOMER = Caller("ada", ("customer",))
METADATA = "/.well-known/oauth-protected-resource"
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def entry(name, kind=Tool, **fields):
    return kind(name=name, description="Works.", **{"allowed_roles": ("customer",)} | fields)


def listed(*entries):
    return {tool.name: tool for tool in Toolbox(Catalog(entries), CUSTOMER).page(None).tools}


def test_the_list_has_what_the_gate_would_launch():
    tools = listed(
        entry("plain", idempotent=True),
        entry("typed", parameters={"properties": {"n": {"type": "integer"}}}, approval="always"),
        entry("helper", Agent, allowed_roles=("manager",)),
        entry("wrapper", agent_ref="helper"),
        entry("orphan", agent_ref="absent"),
        Skill(name="how-to", description="Explains.", markdown="So.", tool_refs=("typed",)),
    )

    assert [*tools][4:] == ["plain", "typed", "wrapper"]
    assert tools["plain"].input_schema["required"] == ["input"] and not tools["plain"].annotations
    assert tools["typed"].input_schema == {"type": "object", "properties": {"n": {"type": "integer"}}}
    assert tools["typed"].description.endswith("may wait for approval.")


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"n": True}},
        {"properties": {"n": {}}, "required": True},
        {"oneOf": [{"properties": {"n": {}}}]},
    ],
)
def test_a_schema_that_would_fail_a_hosts_whole_list_is_made_plain(schema):
    listed_schema = listed(entry("odd", parameters=schema))["odd"].input_schema

    assert isinstance(listed_schema["properties"]["n"], dict)
    assert not listed_schema.keys() & {"required", "oneOf"}


@pytest.mark.parametrize(
    ("action", "content", "answer"),
    [
        ("accept", {"approve": True}, Answer(True)),
        ("accept", {"approve": False}, Answer(False)),
        ("decline", {"approve": True}, Answer(False)),
        ("cancel", {"approve": True}, None),
        ("accept", {"approve": "true"}, None),
        ("accept", {}, None),
    ],
)
def test_only_an_accepted_form_that_says_so_approves(action, content, answer):
    response = types.ElicitResult(action=action, content=content)

    assert answer_in(response, SimpleNamespace(kind=WaitKind.APPROVAL)) == answer


def test_a_twin_is_a_retry_from_the_moment_that_the_first_is_given_up():
    lost, request = LostReplies(SimpleNamespace(database=None)), RequestInfo(fingerprint="same")
    given_up = asyncio.Event()

    with lost.attempt(request, given_up):
        with lost.attempt(request, asyncio.Event()) as second:
            assert not second.is_retry
        given_up.set()
        with lost.attempt(request, asyncio.Event()) as retry:
            assert retry.is_retry


def test_our_own_tools_give_way_to_the_callers_and_to_nobody_elses():
    entries = entry("get_result"), entry("get_result_"), entry("ask_agent", allowed_roles=("manager",))
    toolbox = Toolbox(Catalog(entries), CUSTOMER)

    assert [*toolbox.own] == ["ask_agent", "get_result__", "answer_question", "cancel_call"]
    assert "`get_result__`" in toolbox.instructions and len(listed(*entries)) == 6


def test_pages_hold_each_tool_once_though_the_catalog_changes_between_them():
    entries = [entry(f"tool-{number:04}") for number in range(PAGE + 2)]

    first = Toolbox(Catalog(entries), CUSTOMER).page(None)
    toolbox = Toolbox(Catalog(entries[1:]), CUSTOMER)
    last = toolbox.page(first.next_cursor)

    assert [tool.name for tool in first.tools[4:] + last.tools] == [each.name for each in entries]
    assert last.next_cursor is None
    with pytest.raises(MCPError, match="cursor"):
        toolbox.page("made-up")


@pytest.fixture
def app_settings(request):
    return {
        "AGENT_STATIC_IDENTITIES": json.dumps({"token": {"subject": "ada"}}),
        "AGENT_PUBLIC_URL": "https://Agents.example.com:443/desk",
        "AGENT_CORS_ORIGINS": "https://ide.example.com",
        "AGENT_MAX_BODY_BYTES": "5000",
        **getattr(request, "param", {}),
    }


@pytest.fixture
async def http(app):
    headers = {"authorization": "Bearer token", "accept": "application/json, text/event-stream"}
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(app), base_url="http://test", headers=headers
    ) as http:
        yield http


async def test_a_stranger_is_told_where_to_sign_in(http):
    url = f"https://agents.example.com/desk{METADATA}/mcp"
    wrong = await http.post("/mcp", json=PING, headers={"authorization": "Bearer wrong"})
    del http.headers["authorization"]
    missing = await http.post("/mcp", json=PING)

    assert (missing.status_code, missing.headers["www-authenticate"]) == (
        401,
        f'Bearer resource_metadata="{url}"',
    )
    assert wrong.headers["www-authenticate"] == f'Bearer error="invalid_token", resource_metadata="{url}"'
    for path in (METADATA, f"{METADATA}/mcp"):
        assert (await http.get(path)).json() == {
            "resource": "https://Agents.example.com:443/desk/mcp",
            "authorization_servers": ["http://127.0.0.1:9"],
            "bearer_methods_supported": ["header"],
        }


@pytest.mark.parametrize(
    "app_settings", [{"AGENT_IDENTITY_RESOLVER": "static", "AGENT_PAGES_CLIENT_ID": ""}], indirect=True
)
async def test_with_static_tokens_there_is_no_metadata(http):
    del http.headers["authorization"]

    assert (await http.post("/mcp", json=PING)).headers["www-authenticate"] == "Bearer"
    assert (await http.get(f"{METADATA}/mcp")).status_code == 404


async def test_those_who_poll_for_a_wait_count_as_open_streams(http, monkeypatch):
    async def waiting(*_):
        turn = SimpleNamespace(id="turn-1", conversation_id="conv-1", session_id="s")
        return SimpleNamespace(turns=[turn], waits=[SimpleNamespace(id="wait-1", kind=WaitKind.LINK)])

    monkeypatch.setattr(Sagas, "get", waiting)
    monkeypatch.setattr(sse, "MAX_STREAMS", 0)
    call = {"method": "tools/call", "params": {"name": "get_result", "arguments": {"id": "turn-1"}}}

    assert "too_many_streams" in (await http.post("/mcp", json=PING | call)).text


async def test_a_recorded_call_is_not_to_be_tried_again_if_the_database_then_fails(http, monkeypatch):
    monkeypatch.setattr(Sagas, "get", AsyncMock(side_effect=StoreUnavailable()))
    call = {"method": "tools/call", "params": {"name": "ask_agent", "arguments": {"message": "Pay."}}}

    text = (await http.post("/mcp", json=PING | call, headers={"prefer": "wait=0"})).text

    assert "store_unavailable" in text and "`get_result`" in text and "turn-" in text
    assert "Try again" not in text


async def test_an_origin_must_be_ours_or_listed_and_a_body_within_the_limits(http):
    origins = {
        "https://agents.example.com": 200,
        "https://ide.example.com": 200,
        "http://test": 403,
        "null": 403,
    }
    for origin, status in origins.items():
        assert (await http.post("/mcp", json=PING, headers={"origin": origin})).status_code == status

    assert (await http.post("/mcp", json=PING | {"params": {"x": "x" * 5000}})).status_code == 413
    assert "nested" in (await http.post("/mcp", content="[" * 150 + "]" * 150)).json()["error"]
    assert (await http.get("/mcp")).status_code == 405
