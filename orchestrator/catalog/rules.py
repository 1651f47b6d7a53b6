"""The mistakes that one entry can make across its fields."""

import re
from collections.abc import Iterator

from orchestrator.catalog.entries import Agent, Resource, Route, Runnable, Skill, Tool
from orchestrator.catalog.models import Model, missing_extra, validate_model
from orchestrator.catalog.problems import did_you_mean
from orchestrator.catalog.programs import validate_command, validate_python
from orchestrator.catalog.schema_rules import validate_schema
from orchestrator.catalog.server_rules import validate_server
from orchestrator.catalog.servers import McpServer

_CALLABLE_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def validate(value: Resource) -> Iterator[str]:
    if isinstance(value, Tool | Skill | Agent) and value.name and not _CALLABLE_NAME.fullmatch(value.name):
        yield 'A model cannot call this name. Use at most 64 ASCII letters, digits, "-" and "_".'
    match value:
        case Tool():
            yield from _exactly_one(
                command=value.command, python=value.python, image=value.image, agentRef=value.agent_ref
            )
            yield from _program(value)
            yield from _parameters(value)
            yield from _approval(value)
        case Agent():
            if value.image and value.command:
                yield "It has both image and command. Keep one."
            if not value.bridged and not value.agent_prompt.strip():
                yield "It has nothing to run. Give it an agentPrompt, an image or a command."
            if value.bridged and value.model_ref:
                yield "modelRef has no effect on a pod agent, which calls its own model. Remove it."
            yield from _program(value)
        case Model():
            yield from validate_model(value)
        case McpServer():
            yield from _exactly_one(url=value.url, command=value.command)
            yield from validate_server(value)
        case Route():
            yield from _exactly_one(
                skillRef=value.skill_ref, agentRef=value.agent_ref, toolRef=value.tool_ref
            )


def notices(value: Resource) -> Iterator[str]:
    if isinstance(value, Runnable | McpServer) and "allowed_roles" not in value.model_fields_set:
        yield "It has no allowedRoles, so it admits nobody. List the roles, or write [] if that is meant."
    if isinstance(value, Agent) and value.model:
        yield "model is accepted, and not used. For an agent with only a prompt, name a Model in modelRef."
    if isinstance(value, Model) and not value.factory and (missing := missing_extra(value.provider)):
        yield missing


def _exactly_one(**fields: object) -> Iterator[str]:
    given = [name for name, value in fields.items() if value]
    if not given:
        yield f"It has nothing to run. Give it one of {', '.join(fields)}."
    elif len(given) > 1:
        yield f"It has {' and '.join(given)}. Keep one."


def _program(entry: Runnable) -> Iterator[str]:
    python = entry.python if isinstance(entry, Tool) else None
    if entry.folder is None:
        # Whoever may write a resource must not thereby run code beside our keys.
        if entry.command or python:
            field = "command" if entry.command else "python"
            yield f"{field} runs beside the service's keys, so it is refused from a cluster. Use an image."
    elif entry.command:
        yield from validate_command(entry.command, entry.folder, {var.name: var.value for var in entry.env})
    elif python:
        yield from validate_python(python, entry.folder)


def _parameters(tool: Tool) -> Iterator[str]:
    if tool.parameters is None:
        return
    yield from validate_schema("parameters", tool.parameters)
    if tool.parameters.get("type", "object") != "object":
        yield "parameters must describe an object. Write `type: object`, with the arguments under properties."


def _approval(tool: Tool) -> Iterator[str]:
    if tool.approval not in ("always", "auto"):
        for field, value in (("approvalWhen", tool.approval_when), ("approverRoles", tool.approver_roles)):
            if value:
                yield f"{field} has no effect without an approval. Set `approval: always`, or remove it."
    if tool.approval_when is None:
        return
    if broken := list(validate_schema("approvalWhen", tool.approval_when)):
        yield from broken
        return
    # A condition on a misspelt argument may never hold, and then nobody is asked.
    arguments = {"input": {}} if tool.parameters is None else tool.parameters.get("properties")
    required = tool.approval_when.get("required", ())
    if isinstance(arguments, dict):
        for name in dict.fromkeys((*tool.approval_when.get("properties", ()), *required)):
            if name not in arguments:
                remedy = did_you_mean(name, arguments, "Declare it under parameters.")
                yield f'approvalWhen names "{name}", which is not an argument of this tool. {remedy}'
