"""Gives each entry a name that a model can call, and that no other has.

Kubernetes allows dots in a name, and lets each kind use a name once. A model's functions allow neither.
"""

from collections.abc import Container, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from engines.loop.arguments import callable_name
from orchestrator.catalog.entries import Agent, Entry, Skill, Tool
from orchestrator.catalog.gil import yielding_gil
from orchestrator.catalog.manifests import Manifest
from orchestrator.catalog.servers import MAX_NAME_CHARS, ToolServer

M = TypeVar("M", bound=BaseModel)
_KIND_NAMED_BY = {
    "agent_ref": Agent.kind,
    "agent_refs": Agent.kind,
    "compensated_by": Tool.kind,
    "skill_ref": Skill.kind,
    "skill_refs": Skill.kind,
    "tool_ref": Tool.kind,
    "tool_refs": Tool.kind,
}


def rename(manifests: Sequence[Manifest]) -> None:
    """Rename the entries that need it, and make every reference follow."""
    entries = [(each, each.value) for each in manifests if isinstance(each.value, Entry)]
    runnable = {entry.name for _, entry in entries if not isinstance(entry, Skill)}
    named = [(manifest, entry, _name_for(entry, runnable)) for manifest, entry in entries]
    owners = {name: manifest for manifest, entry, name in named if name == entry.name}
    renamed: dict[tuple[str, str], str] = {}
    for manifest, entry, name in (each for each in named if each[2] != each[1].name):
        if (owner := owners.setdefault(name, manifest)).name == manifest.name:
            renamed[entry.kind, entry.name] = name
            manifest.value = entry.model_copy(update={"name": name, "renamed_from": entry.name})
        else:  # Its references must not lead to the other.
            other = f'the {owner.kind} "{owner.name}" at {owner.place}'
            manifest.mistake(f'This and {other} would both be offered to a model as "{name}". Rename one.')
            manifest.value = None
    for manifest in yielding_gil(manifests if renamed else ()):
        if manifest.value:
            manifest.value = _following(manifest.value, renamed)


def _name_for(entry: Entry, runnable: Container[str]) -> str:
    name, suffix = callable_name(entry.name), f"_{entry.kind.lower()}"
    wraps_namesake = isinstance(entry, Tool) and entry.agent_ref == entry.name
    gives_way = wraps_namesake or (isinstance(entry, Skill) and entry.name in runnable)
    return (
        name[: MAX_NAME_CHARS - len(suffix)] + suffix if gives_way and len(name) <= MAX_NAME_CHARS else name
    )


def _following(value: M, renamed: Mapping[tuple[str, str], str]) -> M:
    changes: dict[str, Any] = {}
    for field, kind in _KIND_NAMED_BY.items():
        if isinstance(names := getattr(value, field, None), str):
            changes[field] = renamed.get((kind, names), names)
        elif names:
            changes[field] = tuple(renamed.get((kind, name), name) for name in names)
    if isinstance(value, ToolServer) and value.tools:
        changes["tools"] = tuple(_following(override, renamed) for override in value.tools)
    return value.model_copy(update=changes)
