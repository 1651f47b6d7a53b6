"""The auth scenarios of the MCP conformance suite, against one stack. The page lists those that fail."""

from contextlib import ExitStack

from e2e.accounts.support import authorization_url, browse, call, confirmation
from e2e.harness.catalog import manifest
from e2e.protocols.conformance import listed_as_failing, suite

REFUSED = {"auth/resource-mismatch": "for another resource", "auth/scope-retry-limit": "was not granted"}
"""The scenarios in which the call must not succeed, and what the user is told."""


def terms_for(name, scenario):
    """What an operator would write. Most scenarios need nothing but the URL."""
    if name == "auth/basic-cimd":
        return {"oauth": {"clientId": "https://conformance-test.local/client-metadata.json"}}
    if name == "auth/2025-03-26-oauth-endpoint-fallback":
        return {"oauth": {}}
    if name == "auth/pre-registration":
        metadata = browse(scenario.url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")).json()
        given = {"clientId": scenario.context["client_id"], "clientSecret": scenario.context["client_secret"]}
        return {"oauth": {"issuer": metadata["authorization_servers"][0], **given}}
    return {}


def use(user, server):
    """Do as a model would: connect, and call the tool if that brought it."""
    reply = follow_links(user, call(user, f"{server}__connect_account"))
    return follow_links(user, call(user, tool)) if (tool := f"{server}__test-tool") in reply else reply


def follow_links(user, turn):
    for _ in range(5):
        if "To link it" not in turn["result"]:
            break
        back = browse(authorization_url(turn))
        if not (back.is_redirect and (page := browse(back.headers["location"])).is_success):
            return "The link failed."
        turn = user.ask(confirmation(page), turn["session_id"])
    return turn["result"]


def test_the_scenarios_that_fail_are_those_that_the_page_lists(new_stack, tmp_path):
    with suite(tmp_path) as conformance, ExitStack() as running:
        names = sorted(name for name in conformance.names if name.startswith("auth/"))
        scenarios = {name: running.enter_context(conformance.scenario(name)) for name in names}
        manifests = [
            manifest(
                "McpServer", f"s{number}", url=each.url, allowedRoles=["customer"], **terms_for(name, each)
            )
            for number, (name, each) in enumerate(scenarios.items())
        ]
        stack = new_stack("langgraph", manifests=manifests)
        replies = {name: use(stack.customer, f"s{number}") for number, name in enumerate(names)}
        stack.kill()
        running.close()

    def passed(name):
        ended_well = REFUSED[name] in replies[name] if name in REFUSED else replies[name] == "test"
        return ended_well and not scenarios[name].failures

    failed = {name: (replies[name], scenarios[name].failures) for name in names if not passed(name)}
    assert len(names) > 15 and set(failed) == listed_as_failing("docs/mcp-oauth.md"), failed
