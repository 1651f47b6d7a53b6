"""The kind `ToolSet`, and how the tools that a set or a server offers become entries of the catalog.

The manifest sets all policy. What offers the tools sets only their names, descriptions and schemas.
"""

import json
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

from engines.loop.gate import Permit
from engines.loop.values import Json
from orchestrator.catalog.entries import Tool
from orchestrator.catalog.gil import yielding_gil
from orchestrator.catalog.problems import did_you_mean
from orchestrator.catalog.servers import Listing, ServerTool, ToolOverride, ToolServer, server_in
from orchestrator.catalog.sources import BrokenEntry, Sources
from orchestrator.catalog.templates import fill_value, placeholders
from orchestrator.model.schemas import UnfitSchema, checkable, plain_schema
from orchestrator.runners.contract import LaunchRefused, Runner

MAX_SCHEMA_CHARS = 32_000
MAX_TEXT_CHARS = 2000
DATA_FOLLOWS = "\nStructured content: "
"""What stands between a result's text and the one line of JSON that came with it."""

_UNDO = "--undo"
_MAX_DEPTH = 8


@dataclass(frozen=True, slots=True)
class Offered:
    """A tool, as its set or server describes it."""

    description: str
    parameters: Json | None
    """Its schema, or None if it takes one string, `input`."""
    idempotent: bool = False
    fields: Mapping[str, Any] = field(default_factory=dict)
    """The values of the fields that its class adds to `ServerTool`."""
    is_checked: bool = False
    """Whether the schema is known to be valid and small. Checking one takes about 10 ms, at each reload."""


Offers = Mapping[str, Callable[[], Offered]]
"""What describes each tool, by the tool's own name. It raises `UnfitSchema` to leave the tool out."""


class ToolSet(ToolServer, Runner):
    """Several tools that are known when the catalog loads. Each source of them is a runner of this kind."""

    kind = "ToolSet"
    noun = "tool set"
    tool_type: ClassVar[type[ServerTool]]

    def offered(self, sources: Sources) -> Offers:
        """Read the set's code or document. Raises `BrokenEntry`."""
        raise NotImplementedError

    def list_tools(self, sources: Sources, taken: Container[str]) -> Listing:
        listing = make_tools(self, self.tool_type, self.offered(sources), taken)
        # An override that misses its tool could leave that tool without its approval.
        named = [problem for name, problem in listing.left_out.items() if self.override_of(name)]
        if problems := [*listing.problems, *named]:
            raise BrokenEntry(" ".join(problems))
        return listing


def make_tools(
    server: ToolServer, tool_type: type[ServerTool], offers: Offers, taken: Container[str]
) -> Listing:
    """Make an entry of each tool that is on offer. `taken` holds the names of the manifests' own entries."""
    overrides = {override.name: override for override in server.tools}
    undos = {server.name_of(t.name + _UNDO) for t in server.tools if t.compensation_arguments is not None}
    names = _names(server, list(offers), undos)
    remote_names = {name: remote for remote, name in names.items()}
    tools: list[ServerTool] = []
    left_out: dict[str, str] = {}
    problems = [
        f'It lists no tool "{name}", so what the manifest says of that has no effect. '
        + did_you_mean(name, offers, "Correct the name.")
        for name in overrides
        if name not in offers
    ]
    for remote, name in yielding_gil(names.items()):
        override = overrides.get(remote)
        if override is None and server.only_listed:
            continue
        override = override or ToolOverride.model_construct(name=remote)
        undoing = override.compensated_by or ""
        try:
            if name in taken:
                raise UnfitSchema(f'the catalog has an entry "{name}" of its own')
            if server_in(undoing) == server.name and not (undoing in remote_names or undoing in taken):
                raise UnfitSchema(
                    f'the {server.noun.split()[-1]} does not list "{undoing}", which is to undo it'
                )
            tool = _tool(server, tool_type, name, override, offers[remote]())
            if override.compensation_arguments is not None and (undoer := remote_names.get(undoing)):
                tools.append(_undo(server, tool_type, override, undoer, offers[undoer]()))
                tool = tool.model_copy(update={"compensated_by": tools[-1].name})
        except UnfitSchema as cause:
            left_out[name] = f"The tool {remote[:80]!r} is left out: {cause}."
            continue
        if unknown := _unknown_argument(tool):
            problems.append(f'approvalWhen names "{unknown}", which "{name}" does not take.')
            tool = tool.model_copy(update={"approval_when": None})
        tools.append(tool)
    return Listing(tuple(tools), tuple(problems), left_out, frozenset(remote_names))


def _names(server: ToolServer, remotes: list[str], reserved: set[str]) -> dict[str, str]:
    """Name each tool. In a clash, one in the manifest keeps its form, and then one that needed no change."""
    given = {override.name for override in server.tools}
    names: dict[str, str] = {}
    taken = set(reserved)
    for remote in sorted(remotes, key=lambda r: (r not in given, not server.name_of(r).endswith(r), r)):
        for name in (server.name_of(remote), server.name_of(remote, hashed=True)):
            if name not in taken:
                names[remote] = name
                taken.add(name)
                break
    return names


def _tool(
    server: ToolServer, tool_type: type[ServerTool], name: str, override: ToolOverride, offered: Offered
) -> ServerTool:
    return tool_type.model_construct(
        name=name,
        folder=server.folder,
        server=server,
        remote_name=override.name,
        description=(override.description or "").strip()
        or offered.description.strip()[:MAX_TEXT_CHARS]
        or name,
        parameters=_checkable(offered),
        allowed_roles=server.roles_of(override),
        identity_providers=server.identity_providers,
        approval=override.approval or server.approval,
        approval_when=override.approval_when,
        approver_roles=server.approver_roles if override.approver_roles is None else override.approver_roles,
        approval_timeout_seconds=override.approval_timeout_seconds or server.approval_timeout_seconds,
        timeout_seconds=override.timeout_seconds or server.timeout_seconds,
        compensated_by=override.compensated_by,
        on_failure=override.on_failure,
        return_direct=override.return_direct,
        idempotent=_is_idempotent(override, offered),
        **offered.fields,
    )


def _is_idempotent(override: ToolOverride | None, offered: Offered) -> bool:
    is_written = override is not None and "idempotent" in override.model_fields_set
    return override.idempotent if override and is_written else offered.idempotent


def _checkable(offered: Offered) -> Json | None:
    if (schema := offered.parameters) is None or offered.is_checked:
        return schema
    return usable_schema(schema)


def usable_schema(schema: Json) -> Json:
    """What the gate can check of a schema that no manifest holds. Raises `UnfitSchema`."""
    if len(json.dumps(plain_schema(schema), ensure_ascii=False)) > MAX_SCHEMA_CHARS:
        raise UnfitSchema(f"its schema is longer than {MAX_SCHEMA_CHARS:,} characters")
    return checkable(schema)


def _undo(
    server: ToolServer, tool_type: type[ServerTool], undone: ToolOverride, remote: str, offered: Offered
) -> ServerTool:
    """An entry that admits nobody, takes `{input, result}`, and calls the undoing tool in its own words."""
    override = server.override_of(server.name_of(remote))
    return tool_type.model_construct(
        name=server.name_of(undone.name + _UNDO),
        folder=server.folder,
        server=server,
        remote_name=remote,
        description=f"Undoes {undone.name}.",
        parameters={"type": "object"},
        template=undone.compensation_arguments,
        identity_providers=server.identity_providers,
        timeout_seconds=(override and override.timeout_seconds) or server.timeout_seconds,
        idempotent=_is_idempotent(override, offered),
        **offered.fields,
    )


def _unknown_argument(tool: ServerTool) -> str:
    """The first argument in `approvalWhen` that the tool does not take. Such a condition might never hold."""
    if not (condition := tool.approval_when):
        return ""
    arguments = ("input",) if tool.parameters is None else plain_schema(tool.parameters)["properties"]
    named = (*condition.get("properties", ()), *condition.get("required", ()))
    return next((name for name in named if name not in arguments), "")


def arguments_of(tool: Tool, permit: Permit) -> Json:
    """A call's arguments, made from its template if it is a compensation with one. Raises `LaunchRefused`."""
    if not isinstance(tool, ServerTool) or tool.template is None:
        return permit.arguments
    fields = dict(_paths("input", permit.arguments["input"], 0))
    # The structured content has the fields that the text lacks.
    for part in reversed(permit.arguments["result"].rsplit(DATA_FOLLOWS, 1)):
        with suppress(ValueError, RecursionError):
            part = json.loads(part)
        fields.update(_paths("result", part, 0))
    if missing := [name for name in placeholders(tool.template) if name not in fields]:
        raise LaunchRefused(
            f"compensationArguments names {missing[0]}, which the call to undo does not have."
        )
    return {name: fill_value(value, fields) for name, value in tool.template.items()}


def _paths(path: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    yield path, value
    if isinstance(value, dict | list) and depth < _MAX_DEPTH:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(f"{path}.{key}", inner, depth + 1)
