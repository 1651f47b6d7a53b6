"""Checks that each A2A agent has a card that offers a way to call it."""

import asyncio

from orchestrator.catalog.snapshot import Catalog
from orchestrator.cli.doctor.findings import Finding, Findings, note, ok, warning
from orchestrator.runners.a2a import A2aAgent, is_installed
from orchestrator.runners.headers import OWN_VARIABLES, VARIABLE, VariableError, Variables
from orchestrator.settings.tools import ToolSettings

CARD_SECONDS = 5
TOPIC = "agents"


async def check_remote_agents(catalog: Catalog) -> Findings:
    agents = [entry for entry in catalog.entries.values() if isinstance(entry, A2aAgent)]
    # Without the extra, each has had a notice.
    for finding in await asyncio.gather(*map(_check, agents)) if agents and is_installed() else ():
        yield finding


async def _check(agent: A2aAgent) -> Finding:
    from orchestrator.runners.a2a.remote import NotTaken, connect

    name, variables = f'Agent "{agent.name}"', Variables()
    own = {
        header: value
        for header, value in agent.a2a.headers.items()
        if all(each.startswith(OWN_VARIABLES) for each in VARIABLE.findall(value))
    }
    try:
        headers, max_bytes = variables.headers(own, {}), ToolSettings.load().agent_tool_max_output_bytes
        async with asyncio.timeout(CARD_SECONDS), connect(agent.a2a.url, headers, max_bytes) as remote:
            return ok(f"{name} has a card, and {'streams' if remote.streams else 'is polled'}.", topic=TOPIC)
    except VariableError as error:
        return warning(f"{name} cannot be called: {error}.", topic=TOPIC)
    except (NotTaken, TimeoutError) as error:
        if isinstance(error, NotTaken) and error.status in (401, 403) and agent.identity_providers:
            return note(f"{name} shows its card only to a caller, so it went unread.", topic=TOPIC)
        cause = variables.mask(str(error)) or f"its card did not come within {CARD_SECONDS} s"
        return warning(f"{name} cannot be called: {cause}.", "Start it, or correct a2a.url.", TOPIC)
