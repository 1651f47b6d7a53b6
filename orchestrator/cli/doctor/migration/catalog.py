"""What the entries of the old orchestrator's catalog do differently here, though they load."""

import re
from collections.abc import Iterable, Iterator, Mapping

from orchestrator.catalog.entries import Agent, Resource, Runnable, Skill, Tool
from orchestrator.catalog.snapshot import Catalog
from orchestrator.cli.doctor.findings import Finding, Level, note

_UNCHANGED = re.compile(r"verbatim|word for word|unchanged|\bas[ -]is\b|[\"`]finish[\"`]", re.IGNORECASE)
"""The words with which a skill asks for a tool's own text. `finish` was the old planner's action for that."""
_PLANNER_TERMS = {
    "tool_args": "the argument is named `input`",
    "<conversation_history>": "earlier turns are ordinary messages",
    "No existing skill or agent matched": "no reply has that note",
}
_RETURN_DIRECT = "Where the user should get the text itself, set `returnDirect: true`"


def differences(catalog: Catalog, given: Mapping[str, str]) -> Iterator[Finding]:
    runnables: list[Runnable] = [entry for entry in catalog.entries.values() if isinstance(entry, Runnable)]
    skills = [entry for entry in catalog.entries.values() if isinstance(entry, Skill)]
    yield from _results(runnables, skills)
    for term, here in _PLANNER_TERMS.items():
        speaking = [skill for skill in skills if term in skill.markdown]
        yield from _about(speaking, f'Skills speak of "{term}", but here {here}.', "Reword")
    if "IDENTITY_LINK_GATEWAY_URL" not in given:
        yield from _about(
            [entry for entry in runnables if entry.identity_providers],
            "Everyone must link their accounts again.",
            "Set IDENTITY_LINK_GATEWAY_URL and IDENTITY_LINK_GATEWAY_TOKEN to keep the gateway's links for",
        )
    if any("github" in entry.identity_providers for entry in runnables):
        yield note("A chat user links GitHub with a device code, and only once a call needs it.")
    if "AGENT_CONTROLLER_PASSES_CREDENTIALS" not in given:
        yield from _about(
            [
                each
                for each in runnables
                if isinstance(each, Tool) and each.identity_providers and not each.agent_ref
            ],
            "A tool that needs the caller's account is refused under a controller that may not pass it on.",
            'See "A caller\'s credentials" in docs/kubernetes.md, for',
        )
    if "AGENT_RUN_TIMEOUT_SECONDS" not in given:
        yield from _about(
            [entry for entry in runnables if isinstance(entry, Agent) and not entry.timeout_seconds],
            "An agent is stopped after an hour. Later versions of the old orchestrator allow eight.",
            "AGENT_RUN_TIMEOUT_SECONDS=28800 allows as much to",
        )
    yield from _about(
        [skill for skill in skills if skill.agent_refs],
        "An agent that a skill names is offered as an agent, and not as a tool of that skill.",
        "For a tool's behaviour, wrap it in a Tool with agentRef, and name that in",
        Level.NOTE,
    )
    if skills:
        yield note("Skills add up, and loading one leaves the other tools on offer.")
    yield note("The model writes an agent's goal, and goes on after a tool has failed.")
    for entry in catalog.entries.values():
        if entry.renamed_from:
            yield note(f'The model and clients know the {entry.kind} "{entry.renamed_from}" as {entry.name}.')
    yield note("No session moves over, so tools and agents start afresh in a chat that the old one began.")


def _results(runnables: list[Runnable], skills: list[Skill]) -> Iterator[Finding]:
    """There, an agent's answer was always the reply, and a tool's was whenever the planner chose."""
    reworded = [entry for entry in runnables if not entry.return_direct]
    agents = [entry for entry in reworded if not isinstance(entry, Tool) or entry.agent_ref]
    yield from _about(agents, "An agent's answer goes to the model, which may reword it.", _RETURN_DIRECT)
    tools = {entry.name: entry for entry in reworded if isinstance(entry, Tool) and not entry.agent_ref}
    wanted: set[str] = set()
    for skill in (skill for skill in skills if _UNCHANGED.search(skill.markdown)):
        wanted.update(skill.tool_refs)
        yield from _about(
            [tools[name] for name in skill.tool_refs if name in tools],
            f'The skill "{skill.manifest_name}" seems to want results unchanged, but they go to the model.',
            _RETURN_DIRECT,
        )
    rest = [tool for name, tool in tools.items() if name not in wanted]
    yield from _about(rest, "A tool's result always goes to the model.", _RETURN_DIRECT, Level.NOTE)


def _about(
    entries: Iterable[Resource], text: str, remedy: str, level: Level = Level.WARNING
) -> list[Finding]:
    # The names go in the remedy, which is never cut short.
    names = ", ".join(dict.fromkeys(entry.manifest_name for entry in entries))
    return [Finding(level, text, f"{remedy}: {names}.")] if names else []
