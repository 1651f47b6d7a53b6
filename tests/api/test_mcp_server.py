"""What `/mcp` lists, and what it refuses before any turn."""

import json

import httpx
import pytest
from mcp import MCPError

from engines.loop.values import Caller
from orchestrator.catalog.entries import Agent, Skill, Tool
from orchestrator.catalog.snapshot import Catalog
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
