"""The catalog at one moment. It never changes, so what a turn asks of it is worked out once."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from types import MappingProxyType
from typing import Any, Protocol

from engines.loop.continuations import INSTANCE_KEY, INSTANCE_KEY_SCHEMA
from engines.loop.values import Caller, Json, ToolSpec
from orchestrator.catalog.arguments import as_own, as_text, meets_condition, route_gives_text, takes_string
from orchestrator.catalog.entries import Agent, Entry, Names, Route, Skill, Tool
from orchestrator.catalog.gil import yielding_gil
from orchestrator.catalog.lexical import LexicalIndex
from orchestrator.catalog.models import Model
from orchestrator.catalog.schedules import Schedule
from orchestrator.catalog.schemas import ForeignSchema, Schema, UnusableSchema, types_of
from orchestrator.catalog.servers import ServerTool, ToolServer, server_in
from orchestrator.catalog.templates import fill_value, parse_object
from orchestrator.wording import counted

_CACHED_ROLE_SETS = 1024
_RANKED_CHARS = 1000
NO_HISTORY = "It cannot see this conversation, so give it every fact that it needs."


class Catalog:
    def __init__(
        self,
        entries: Iterable[Entry] = (),
        routes: Iterable[Route] = (),
        servers: Iterable[ToolServer] = (),
        models: Iterable[Model] = (),
        schedules: Iterable[Schedule] = (),
    ) -> None:
        by_name: dict[str, Entry] = {}
        for entry in sorted(entries, key=lambda entry: entry.name):
            if by_name.setdefault(entry.name, entry) is not entry:
                raise ValueError(f'Two entries are named "{entry.name}".')
        self._written = by_name
        self.servers: Mapping[str, ToolServer] = MappingProxyType({server.name: server for server in servers})
        self.entries: Mapping[str, Entry] = MappingProxyType(_expand_server_refs(by_name, self.servers))
        self.models: Mapping[str, Model] = MappingProxyType({model.name: model for model in models})
        self.routes: tuple[Route, ...] = tuple(sorted(routes, key=lambda route: route.name))
        self.schedules: tuple[Schedule, ...] = tuple(schedules)

        self._specs = {
            name: _spec(entry, self.takes_instance_key(entry))
            for name, entry in yielding_gil(by_name.items())
        }
        self.texts: Mapping[str, str] = MappingProxyType(
            {name: _ranked_text(by_name[name], spec) for name, spec in yielding_gil(self._specs.items())}
        )
        """The text by which each entry is ranked."""
        self.index = LexicalIndex(self.texts)
        self._parameters = {
            name: (ForeignSchema if _has_foreign_schema(by_name[name]) else Schema)(spec.parameters)
            for name, spec in self._specs.items()
        }
        # Reversed, so that of routes with one match the lowest name stays.
        self._routes = {
            (r.match.source, r.match.event, r.match.action or "", r.match.label_name or ""): r
            for r in reversed(self.routes)
        }
        self._visible = lru_cache(_CACHED_ROLE_SETS)(self._admitted)

    def same_as(self, other: "Catalog") -> bool:
        same = (self.routes, self.servers, self.models) == (other.routes, other.servers, other.models)
        if not same or self.schedules != other.schedules or self._written.keys() != other._written.keys():
            return False
        return all(entry == other._written[name] for name, entry in yielding_gil(self._written.items()))

    def with_tools(self, tools: Iterable[ServerTool]) -> "Catalog":
        """This catalog and what its servers list. An entry of ours keeps its name."""
        added = (tool for tool in tools if tool.name not in self._written)
        entries = *self._written.values(), *added
        return Catalog(entries, self.routes, self.servers.values(), self.models.values(), self.schedules)

    def summary(self) -> str:
        kinds = Counter(entry.kind.lower() for entry in self.entries.values())
        kinds.update(route=len(self.routes), schedule=len(self.schedules))
        kinds.update((server.noun for server in self.servers.values()), model=len(self.models))
        return ", ".join(counted(count, kind) for kind, count in kinds.most_common() if count) or "no entries"

    def admits(self, entry: Entry, roles: tuple[str, ...]) -> bool:
        if not isinstance(entry, Skill):
            return any(role in entry.allowed_roles for role in roles)
        common = set(roles)
        written = self._written.get(entry.name)
        skill = written if isinstance(written, Skill) else entry
        for name in brought_by(skill):
            common.intersection_update(self.roles_of(name))
        return bool(common)

    def roles_of(self, name: str) -> Names:
        """The roles of a tool, an agent or a server. A server's tool has them even while it is down."""
        if isinstance(target := self.entries.get(name), Tool | Agent):
            return target.allowed_roles
        server = self.servers.get(server_in(name) or name)
        return server.roles_of(server.override_of(name)) if server else ()

    def visible(self, roles: tuple[str, ...]) -> tuple[Entry, ...]:
        """The entries that admit these roles, sorted by name."""
        return self._visible(frozenset(roles))

    def _admitted(self, roles: frozenset[str]) -> tuple[Entry, ...]:
        held = tuple(roles)
        return tuple(entry for entry in self.entries.values() if self.admits(entry, held))

    def spec(self, name: str) -> ToolSpec:
        return self._specs[name]

    def takes_instance_key(self, entry: Entry) -> bool:
        if not isinstance(entry, Tool) or entry.parameters is not None:
            return False
        return (agent_behind(self, entry) or entry).takes_instance_key

    def check_arguments(self, name: str, arguments: Json) -> str | None:
        """What is wrong with a call's arguments, in words for the model; None if nothing is."""
        if isinstance(self.entries[name], Skill):
            return None
        try:
            # Python's parser lets NaN through, and NaN is within every `minimum` and `maximum`.
            json.dumps(arguments, allow_nan=False)
        except (ValueError, RecursionError):
            return f"The arguments for {name} hold a number that is not finite, or are nested too deeply."
        try:
            faults = self._parameters[name].faults(arguments)
        except UnusableSchema as error:
            return f"The arguments for {name} cannot be checked: {error}."
        return f"Invalid arguments for {name}: {'; '.join(faults)}." if faults else None

    def compensation_arguments(self, tool: Tool | Agent, given: Json) -> Json:
        """What a typed tool takes of `{input, result}`. A result that is not to be text is parsed as JSON."""
        if not isinstance(tool, Tool) or "parameters" not in tool.derived:
            return given
        schema = tool.parameters or {}
        if (wanted := schema.get("properties")) is None:  # It has a template.
            return given
        if "string" not in types_of(wanted.get("result"), schema):
            with suppress(ValueError, RecursionError):
                given = given | {"result": json.loads(given["result"] or "null")}
        is_closed = schema.get("additionalProperties") is False
        return {name: value for name, value in given.items() if name in wanted or not is_closed}

    def undone_input(self, undoing: Tool, given: Any) -> Any:
        """The `input` of a compensation. A call to a tool with a `text_argument` is text, if text will do."""
        undone = [
            each
            for each in self.entries.values()
            if isinstance(each, Tool) and each.compensated_by == undoing.name
        ]
        if not (with_text := [each for each in undone if each.text_argument]):
            return given
        if not (undoing.text_argument or takes_string(undoing, "input")):
            return as_own(with_text[0], given) if isinstance(given, str) else given
        # The call does not say which tool it undoes, so its arguments must.
        fitting = [each for each in undone if self.check_arguments(each.name, given) is None]
        is_sure = fitting and all(each.text_argument for each in fitting)
        return as_text(fitting[0], given) if is_sure else given

    def matches_approval_when(self, tool: Tool, arguments: Json) -> bool:
        """Whether the call meets `approvalWhen`. With no condition, or an unusable one, it does."""
        if tool.approval_when is None:
            return True
        try:
            return meets_condition(tool, tool.approval_when, arguments)
        except UnusableSchema:
            return True

    def route(self, event: Mapping[str, Any]) -> Route | None:
        source, name, action, label = (
            value if isinstance(value := event.get(key), str) else ""
            for key in ("source", "event", "action", "labelName")
        )
        for by_action, by_label in ((action, label), (action, ""), ("", label), ("", "")):
            if route := self._routes.get((source, name, by_action, by_label)):
                return route
        return None

    def route_arguments(self, route: Route, event: Mapping[str, Any]) -> Json:
        target, template = self.entries.get(route.target), parse_object(route.prompt_template)
        if target is None and template is not None and server_in(route.target) in self.servers:
            return {key: fill_value(value, event) for key, value in template.items()}  # Not listed yet.
        if not isinstance(target, Tool) or target.parameters is None or route_gives_text(route, target):
            return {"input": route.render(event)}
        if template is not None:
            return {key: fill_value(value, event) for key, value in template.items()}
        return {key: event[key] for key in target.parameters.get("properties", ()) if key in event}


class CatalogSource(Protocol):
    @property
    def current(self) -> Catalog: ...


class ManifestSource(CatalogSource, Protocol):
    changed: asyncio.Event
    """An event that is set when `current` is replaced. Its one reader clears it."""
    mistakes: int
    """How many mistakes the last load found."""

    async def watch(self) -> None:
        """Keep `current` up to date until cancelled."""


async def catalog_for(source: CatalogSource, caller: Caller) -> Catalog:
    """The catalog with the tools that are listed for this caller alone, if the source has any such."""
    personal = getattr(source, "for_caller", None)
    return await personal(caller) if personal else source.current


def agent_behind(catalog: Catalog, entry: Entry | None) -> Agent | None:
    """The entry itself, or the agent that a tool wraps."""
    if isinstance(entry, Tool) and entry.agent_ref:
        entry = catalog.entries.get(entry.agent_ref)
    return entry if isinstance(entry, Agent) else None


def brought_by(skill: Skill) -> tuple[str, ...]:
    return (*skill.tool_refs, *skill.agent_refs)


def reach_of(catalog: Catalog, agent: Agent) -> set[str]:
    """The entries that an agent can reach, whoever is calling."""
    if agent.is_launched:
        # A pod agent calls plain tools only.
        tools = (catalog.entries.get(name) for name in agent.tool_refs)
        return {tool.name for tool in tools if isinstance(tool, Tool) and not tool.agent_ref}
    skills = (catalog.entries.get(name) for name in agent.skill_refs)
    through_skills = (name for skill in skills if isinstance(skill, Skill) for name in brought_by(skill))
    return {*agent.tool_refs, *agent.skill_refs, *through_skills}


def _has_foreign_schema(entry: Entry) -> bool:
    return isinstance(entry, ServerTool) or "parameters" in entry.derived


def _expand_server_refs(entries: dict[str, Entry], servers: Mapping[str, ToolServer]) -> dict[str, Entry]:
    """Replace each server in `toolRefs` by those of its tools that admit anybody."""
    if not servers:
        return entries
    brought: dict[str, list[str]] = {name: [] for name in servers}
    for tool in entries.values():
        if isinstance(tool, ServerTool) and tool.allowed_roles:
            brought[tool.server.name].append(tool.name)
    connects = {t.server.name: t.name for t in entries.values() if isinstance(t, ServerTool) and t.connects}
    expanded = dict(entries)
    for name, entry in entries.items():
        if isinstance(entry, Skill | Agent):
            refs = [each for ref in entry.tool_refs for each in brought.get(ref, [ref])]
            if isinstance(entry, Agent) and connects:
                # Without it, an agent that names single tools could never ask for the account.
                skills = (entries.get(each) for each in entry.skill_refs)
                named = (*refs, *(r for each in skills if isinstance(each, Skill) for r in each.tool_refs))
                needed = (connects.get(server_in(ref)) for ref in named)
                refs = [*dict.fromkeys((*refs, *filter(None, needed)))]
            if tuple(refs) != entry.tool_refs:
                expanded[name] = entry.model_copy(update={"tool_refs": tuple(refs)})
    return expanded


def _ranked_text(entry: Entry, spec: ToolSpec) -> str:
    words = [entry.name.replace("_", " ").replace("-", " ") + ":"]
    words.append(spec.description.removesuffix(f"\n{NO_HISTORY}"))
    if isinstance(entry, ServerTool):
        words.append(entry.server.description)
    if isinstance(entry, Tool) and entry.parameters and isinstance(spec.parameters["properties"], dict):
        words += spec.parameters["properties"]
    return " ".join(words)[:_RANKED_CHARS]


def _spec(entry: Entry, is_keyed: bool) -> ToolSpec:
    lines = [entry.description.strip()]
    lines += [
        f"{label}: {prose.strip()}"
        for label, prose in (("Input", entry.input), ("Output", entry.output))
        if prose.strip()
    ]
    if entry.renamed_from:
        lines.append(f"Instructions may call it {entry.renamed_from}.")
    if isinstance(entry, Agent) and entry.orchestrator_prompt.strip():
        lines.append(entry.orchestrator_prompt.strip())
    if isinstance(entry, Agent) or (isinstance(entry, Tool) and entry.agent_ref):
        lines.append(NO_HISTORY)
    return ToolSpec(entry.name, "\n".join(lines), _parameters(entry, is_keyed))


def _parameters(entry: Entry, is_keyed: bool) -> Json:
    if isinstance(entry, Skill):
        return {"type": "object", "properties": {}}
    if isinstance(entry, Tool) and entry.parameters is not None:
        # Model servers refuse a function whose schema lacks either key.
        return {"type": "object", "properties": {}} | entry.parameters
    key = {INSTANCE_KEY: INSTANCE_KEY_SCHEMA} if is_keyed else {}
    return {"type": "object", "properties": {"input": {"type": "string"}, **key}, "required": ["input"]}
