"""The support desk from an MCP host: a refund across a kill, and a sign-in that the host finds by itself."""

import asyncio
import json

import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp, RegisteredClient, ServerSettings, issuer_hash

from e2e.harness.stack import PLAIN_HTTP
from e2e.protocols.desk import ASK_FOR_REFUND, REFUND, SUPPORT_DESK, approve, credits
from e2e.protocols.mcp_host import Person, connect, state_of, text_of


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, oauth):
    env = SUPPORT_DESK | {"AGENT_OIDC_ISSUER": oauth.issuer, "AGENT_OIDC_SCOPES": "openid,profile"}
    stack = new_module_stack(engine, env=env, start=False)
    stack.env["AGENT_OIDC_AUDIENCE"] = f"{stack.url}/mcp"
    return stack.start()


async def test_a_refund_is_approved_across_a_kill_and_paid_once(stack):
    person = Person()
    async with connect(stack.customer, elicitation_callback=person) as host:
        waiting = await host.call_tool("issue-credit", REFUND)
        assert "Someone else with the role manager" in text_of(waiting) and not person.asked

        await asyncio.to_thread(stack.restart)

        assert state_of(await host.call_tool("issue-credit", REFUND)) == state_of(waiting)
        assert credits(stack) == []
        approve(stack)
        result = await host.call_tool("get_result", {"id": state_of(waiting)["id"]})

    assert state_of(result)["status"] == "succeeded" and "120" in text_of(result)
    assert result.structured_content == json.loads(text_of(result)) and waiting.structured_content is None
    assert credits(stack) == [120]


async def test_a_host_finds_the_issuer_and_acts_as_the_user_who_signs_in(stack, oauth):
    user = oauth.add_user(roles=["customer"])
    client = oauth.add_client(f"{oauth.url}/{issuer_hash(oauth.issuer)}/callback", public=True)
    url, opened = f"{stack.url}/mcp", []

    async def sign_in(auth, challenge):
        opened.append(httpx2.URL((await auth.start_authorization(challenge)).url))
        assert challenge.resource_metadata_url == f"{stack.url}/.well-known/oauth-protected-resource/mcp"
        await auth.finish_authorization(oauth.authorize(str(opened[0]), user))

    registered = RegisteredClient(issuer=oauth.issuer, client_id=client.id)
    app = OAuthApp(
        "host",
        store=InMemoryOAuthStore(),
        redirect_uri=oauth.url + "/{issuer_hash}/callback",
        authorization_handler=sign_in,
        server_settings={url: ServerSettings(client=registered)},
        http_client_factory=lambda: httpx2.AsyncClient(**PLAIN_HTTP),
    )
    async with Client(url, auth=app.auth(url, user_id="me")) as host:
        result = await host.call_tool("ask_agent", {"message": ASK_FOR_REFUND})
        await host.call_tool("cancel_call", {"id": state_of(result)["id"]})

    assert opened[0].params["resource"] == url and {"openid", "profile"} <= {
        *opened[0].params["scope"].split()
    }
    [entry] = stack.operator.get("/audit", action="gate", turn_id=state_of(result)["id"])["data"]
    assert (entry["subject"], entry["outcome"]) == (user, "approval_needed")


async def test_a_service_that_stops_answers_those_who_wait_for_a_result(stack):
    fetching = asyncio.Event()

    async def note(*_):
        fetching.set()

    async with connect(stack.customer, {"Prefer": "wait=600"}) as host:
        call = {"id": state_of(await host.call_tool("issue-credit", REFUND))["id"]}
        fetched = asyncio.create_task(host.call_tool("get_result", call, progress_callback=note))
        await fetching.wait()
        await asyncio.to_thread(stack.terminate)
        assert state_of(await fetched)["status"] == "waiting"

        await asyncio.to_thread(stack.start)
        assert state_of(await host.call_tool("cancel_call", call))["status"] == "cancelled"
