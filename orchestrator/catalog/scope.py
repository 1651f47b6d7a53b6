"""Which entries an agent can reach, whoever is calling."""

from orchestrator.catalog.entries import Agent, Entry, Skill, Tool
from orchestrator.catalog.snapshot import Catalog


def agent_behind(catalog: Catalog, entry: Entry | None) -> Agent | None:
    """The entry itself, or the agent that a tool wraps."""
    if isinstance(entry, Tool) and entry.agent_ref:
        entry = catalog.entries.get(entry.agent_ref)
    return entry if isinstance(entry, Agent) else None


def brought_by(skill: Skill) -> tuple[str, ...]:
    return (*skill.tool_refs, *skill.agent_refs)


def reach_of(catalog: Catalog, agent: Agent) -> set[str]:
    if agent.is_launched:
        # A pod agent calls plain tools only.
        tools = (catalog.entries.get(name) for name in agent.tool_refs)
        return {tool.name for tool in tools if isinstance(tool, Tool) and not tool.agent_ref}
    skills = (catalog.entries.get(name) for name in agent.skill_refs)
    through_skills = (name for skill in skills if isinstance(skill, Skill) for name in brought_by(skill))
    return {*agent.tool_refs, *agent.skill_refs, *through_skills}
