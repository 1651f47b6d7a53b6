"""Holds a file of cases to its catalog. A check on a misspelt name could otherwise never fail."""

from collections.abc import Iterator
from fnmatch import filter as matching

from orchestrator.catalog.entries import Agent, Skill, Tool
from orchestrator.catalog.problems import did_you_mean
from orchestrator.catalog.schemas import types_of
from orchestrator.catalog.snapshot import Catalog
from orchestrator.cli.eval.cases import Caller, CallPattern, Place, Shared, Suite
from orchestrator.runners.graph import GraphAgent
from orchestrator.settings.base import variables
from orchestrator.testing.sandbox import Sandbox

_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_ADDS_FIELDS = ("additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf", "if")


def unknown_names(suite: Suite, sandbox: Sandbox) -> Iterator[tuple[Place, str]]:
    """What the file names and the catalog lacks."""
    catalog, launchable = sandbox.services.catalog.current, sandbox.launchable()
    agents = [name for name, entry in catalog.entries.items() if isinstance(entry, Agent)]
    has_graphs = any(isinstance(entry, GraphAgent) for entry in catalog.entries.values())
    parts: list[tuple[Place, Shared]] = [((), suite)]
    parts += [(("cases", index), case) for index, case in enumerate(suite.cases)]
    for at, part in parts:
        yield from _missing((*at, "real"), part.real, launchable, "tool or launched agent")
        for index, stub in enumerate(part.stubs):
            yield from _missing(
                (*at, "stubs", index, "name"), stub.name, launchable, "tool or launched agent"
            )
            yield from _arguments((*at, "stubs", index), stub, catalog)
        if part.caller:
            yield from _roles(at, part.caller, catalog)
        if part.agent and part.agent not in agents:
            yield (
                (*at, "agent"),
                f'the catalog has no agent "{part.agent}". {did_you_mean(part.agent, agents)}',
            )
        for provider, variable in part.accounts.items():
            if provider not in sandbox.services.vault.providers:
                yield (*at, "accounts", provider), "no entry of the catalog has this in identityProviders."
            elif variable not in variables():
                yield (*at, "accounts", provider), f"{variable} is not set."
    for index, case in enumerate(suite.cases):
        for place, pattern in case.expect.patterns():
            if place[0] == "approvals" and has_graphs:  # Their middleware asks about tools of their own.
                continue
            known = launchable if place[0] == "runs" else [*catalog.entries]
            what = "tool or launched agent" if place[0] == "runs" else "tool, skill or agent"
            yield from _missing(("cases", index, "expect", *place, "name"), pattern.name, known, what)
            yield from _arguments(("cases", index, "expect", *place), pattern, catalog)
        caller = suite.caller_of(case)
        roles = tuple(caller.roles)
        if (agent := suite.agent_of(case)) in agents and not catalog.admits(catalog.entries[agent], roles):
            yield ("cases", index), f'the agent "{agent}" admits none of the roles of its caller.'
        elif "roles" not in caller.model_fields_set and catalog.entries and not catalog.visible(roles):
            cause = "nothing in the catalog admits the default role, customer. Add `caller: {roles: ...}`."
            yield ("cases", index), cause


def _missing(at: Place, names: list[str], known: list[str], what: str) -> Iterator[tuple[Place, str]]:
    for index, name in enumerate(names):
        if name != "*" and not matching(known, name):
            yield (*at, index), f'the catalog has no {what} "{name}". {did_you_mean(name, known)}'


def _arguments(at: Place, pattern: CallPattern, catalog: Catalog) -> Iterator[tuple[Place, str]]:
    """The arguments that no tool of the pattern takes, by their names or by the types of their values."""
    tools = [each for each in catalog.entries.values() if isinstance(each, Tool)]
    names = {name for each in pattern.name for name in matching(catalog.entries, each)}
    names |= {tool.name for tool in tools if tool.agent_ref in names}
    schemas = [
        catalog.spec(name).parameters for name in names if not isinstance(catalog.entries[name], Skill)
    ]
    is_open = any(
        any(map(each.get, _ADDS_FIELDS)) or not (each["properties"] or "additionalProperties" in each)
        for each in schemas
    )
    # A compensation is given its arguments by the loop, and not by its schema.
    if not schemas or is_open or any(tool.compensated_by in names for tool in tools):
        return
    known = sorted({key for each in schemas for key in each["properties"]})
    for field, given in (("arguments", pattern.arguments), ("matches", pattern.matches)):
        for key in given.keys() - known:
            remedy = did_you_mean(key, known, f"It takes {', '.join(known) or 'none'}.")
            yield (*at, field, key), f"{' or '.join(pattern.name)} takes no such argument. {remedy}"
    for key, value in pattern.arguments.items():
        shapes = (types_of(each["properties"][key], each) for each in schemas if key in each["properties"])
        types, found = frozenset[str]().union(*shapes), _JSON_TYPES.get(type(value))
        if types and found and found not in types:
            cause = f"its type is {found}, but the tool takes {' or '.join(sorted(types))}. Check its quotes."
            yield (*at, "arguments", key), cause


def _roles(at: Place, caller: Caller, catalog: Catalog) -> Iterator[tuple[Place, str]]:
    """The roles that are nearly one of the catalog's. One that is quite unknown stands for a stranger."""
    known = {role for name in catalog.entries for role in catalog.roles_of(name)}
    for index, role in enumerate(caller.roles):
        if role not in known and (close := did_you_mean(role, known, cutoff=0.85)):
            yield (*at, "caller", "roles", index), f'nothing in the catalog admits "{role}". {close}'
