"""The mistakes that one entry can make across its fields."""

import re
from collections import Counter
from collections.abc import Iterator

from orchestrator.catalog.entries import Agent, Entry, Resource, Route, Runnable, Tool
from orchestrator.catalog.models import Model, missing_extra
from orchestrator.catalog.problems import did_you_mean, exactly_one, refused_from_cluster
from orchestrator.catalog.schemas import validate_schema
from orchestrator.catalog.servers import ToolOverride, ToolServer, server_in
from orchestrator.catalog.templates import placeholders

_CALLABLE_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_SERVER_NAME = re.compile(r"[A-Za-z0-9-]{1,32}")
_PLACEHOLDER = re.compile(r"\$\{[^{}]+\}")
_ASKING = {"always", "auto"}


def validate(value: Resource) -> Iterator[str]:
    if isinstance(value, Entry) and value.name and not _CALLABLE_NAME.fullmatch(value.name):
        yield 'A model cannot call this name. Use at most 64 ASCII letters, digits, ".", "-" and "_".'
    if value.folder is None and not value.from_cluster:
        yield refused_from_cluster(" or ".join(value.selected_by) or value.kind)
    else:
        yield from value.validate_spec()
    match value:
        case Tool():
            yield from _parameters(value)
            yield from _approval(value)
        case ToolServer():
            yield from _server(value)
        case Route():
            yield from exactly_one(skillRef=value.skill_ref, agentRef=value.agent_ref, toolRef=value.tool_ref)


def validate_derived(value: Resource) -> Iterator[str]:
    """The mistakes that show only once an entry's code has been read."""
    if isinstance(value, Tool) and value.code and (value.parameters is None or "parameters" in value.derived):
        yield from _condition(value)


def notices(value: Resource) -> Iterator[str]:
    if isinstance(value, Runnable | ToolServer) and "allowed_roles" not in value.model_fields_set:
        yield "It has no allowedRoles, so it admits nobody. List the roles, or write [] if that is meant."
    for variable in value.env if isinstance(value, Runnable) else ():
        if _PLACEHOLDER.search(variable.value):
            yield f"The value of {variable.name} is passed as it is, ${{…}} too. For a key, use secretEnv."
    if isinstance(value, Agent) and value.model:
        yield "model is accepted, and not used. For an agent with only a prompt, name a Model in modelRef."
    if isinstance(value, Model) and not value.factory and (missing := missing_extra(value.provider)):
        yield missing


def _parameters(tool: Tool) -> Iterator[str]:
    if tool.parameters is None:
        return
    yield from validate_schema("parameters", tool.parameters)
    if tool.parameters.get("type", "object") != "object":
        yield "parameters must describe an object. Write `type: object`, with the arguments under properties."


def _approval(tool: Tool) -> Iterator[str]:
    if tool.approval not in _ASKING:
        yield from _needs_approval(approvalWhen=tool.approval_when, approverRoles=tool.approver_roles)
    if tool.approval_when is None:
        return
    if broken := list(validate_schema("approvalWhen", tool.approval_when)):
        yield from broken
    elif tool.parameters is not None or not tool.code:  # Otherwise its code says what the arguments are.
        yield from _condition(tool)


def _condition(tool: Tool) -> Iterator[str]:
    if tool.approval_when is None:
        return
    # A condition on a misspelt argument may never hold, and then nobody is asked.
    arguments = {"input": {}} if tool.parameters is None else tool.parameters.get("properties")
    if tool.text_argument:
        arguments = {"input": {}} | (arguments or {})
    required = tool.approval_when.get("required", ())
    if isinstance(arguments, dict):
        for name in dict.fromkeys((*tool.approval_when.get("properties", ()), *required)):
            if name not in arguments:
                remedy = did_you_mean(
                    name, arguments, f"Its arguments are: {', '.join(arguments) or 'none'}."
                )
                yield f'approvalWhen names "{name}", which is not an argument of this tool. {remedy}'


def _needs_approval(**fields: object) -> Iterator[str]:
    for field in filter(fields.get, fields):
        yield f"{field} has no effect without an approval. Set `approval: always`, or remove it."


def _server(server: ToolServer) -> Iterator[str]:
    if server.name and not _SERVER_NAME.fullmatch(server.name):
        yield 'This name starts the name of each of its tools. Use at most 32 ASCII letters, digits and "-".'
    for name, count in Counter(tool.name for tool in server.tools).items():
        if count > 1:
            yield f'tools lists "{name}" {count} times. Merge them.'
    if server.only_listed and not server.tools:
        yield "onlyListed is set, but tools lists nothing. List the tools to offer."
    if not {server.approval, *(tool.approval for tool in server.tools)} & _ASKING:
        yield from _needs_approval(approverRoles=server.approver_roles)
    for tool in server.tools:
        yield from (f'The tool "{tool.name}": {mistake}' for mistake in _override(server, tool))


def _override(server: ToolServer, override: ToolOverride) -> Iterator[str]:
    if (override.approval or server.approval) not in _ASKING:
        yield from _needs_approval(approvalWhen=override.approval_when, approverRoles=override.approver_roles)
    if override.approval_when is not None:
        yield from validate_schema("approvalWhen", override.approval_when)
    if override.compensated_by == server.name_of(override.name):
        yield "compensatedBy names the tool itself. Name the one that undoes it."
    if override.compensation_arguments is None:
        return
    if server_in(override.compensated_by or "") != server.name:
        example = server.name_of("cancel")
        yield f"compensationArguments needs a compensatedBy of this server, as in {example}."
    for name in placeholders(override.compensation_arguments):
        if name.partition(".")[0] not in ("input", "result"):
            yield f'compensationArguments has "{{{{{name}}}}}". Start it with "input." or "result.".'
