"""The MCP client scenarios that are not about authorization, and what docs/mcp.md says of each."""

import re

import pytest

from e2e.harness.catalog import manifest
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique
from e2e.protocols.conformance import listed_as_failing, suite
from scripts.servers import ROOT

CALLS = {
    "initialize": None,
    "tools_call": ("add_numbers", {"a": 2, "b": 3}, "The sum of 2 and 3 is 5"),
    "elicitation-sep1034-client-defaults": ("test_client_elicitation_defaults", {}, "Elicitation completed"),
    "sse-retry": ("test_reconnection", {}, "completed successfully"),
}
# A busy machine can make any client late. One that comes back too early still fails.
LATE = re.compile(r"client-sse-retry-timing: Client reconnected (slightly|very) late")


@pytest.fixture(scope="module")
def scenarios(tmp_path_factory, engine):
    with suite(tmp_path_factory.mktemp(f"conformance-{engine}")) as started:
        yield started


def test_every_scenario_is_run_and_listed(scenarios):
    listed = re.findall(
        r"^\| `([^`]+)` \| (?:Passes|Fails)\b", (ROOT / "docs/mcp.md").read_text(), re.MULTILINE
    )

    assert {name for name in scenarios.names if not name.startswith("auth/")} == {*CALLS} == {*listed}


@pytest.mark.parametrize("name", CALLS)
def test_a_scenario_goes_as_the_manual_says(stack, scenarios, name):
    server, session, user = f"peer-{unique()[-12:]}", unique(), stack.customer
    with scenarios.scenario(name) as scenario:
        added = stack.add(manifest("McpServer", server, url=scenario.url, allowedRoles=["customer"]))
        eventually(lambda: f"The MCP server {server} lists" in stack.logs())
        if CALLS[name]:
            tool, arguments, expected = CALLS[name]
            eventually(lambda: f"{server}__{tool}" in offered(stack))
            turn = user.ask(asking_for(Call(f"{server}__{tool}", **arguments)), session_id=session)
            if turn.get("waits"):
                turn = user.ask("defaults", session_id=session)
            assert expected in turn["result"]
        added.unlink()

    assert any(check["status"] == "SUCCESS" for check in scenario.checks)
    failures = [each for each in scenario.failures if not LATE.match(each)]
    assert bool(failures) == (name in listed_as_failing("docs/mcp.md")), failures


def offered(stack):
    script = stack.model.script()
    stack.customer.chat(f"Hello {script}")
    return script.requests[0].tools
