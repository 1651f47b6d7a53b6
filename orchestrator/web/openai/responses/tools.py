"""The tools of a request. Those that its client runs become functions, and the others are left out."""

import json
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PlainValidator, SerializeAsAny

from engines.loop.values import Json, ToolSpec
from orchestrator.keys import digest_of
from orchestrator.web.agents import MODEL
from orchestrator.web.client_tools import MAX_TOOLS, Function, select_tools
from orchestrator.web.context import ListOf

SERVER_LABEL = MODEL
"""The MCP server that our own calls seem to come from."""
LONGEST_NAME = 64
Name = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_-]{1,64}$")]
TypeName = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_.:/-]{1,64}$")]
"""The type of something that is left out. It is repeated in a warning, and so in the log."""


class FunctionTool(Function):
    type: Literal["function"]
    strict: bool | None = None


class InputFormat(BaseModel):
    type: Literal["text", "grammar"]
    syntax: str | None = None
    definition: str | None = None


class CustomTool(BaseModel):
    """A tool that takes free text. The model sees a function with that text as its one argument."""

    type: Literal["custom"]
    name: Name
    description: str | None = None
    format: InputFormat | None = InputFormat(type="text")

    @property
    def parameters(self) -> Json:
        about = "The tool's whole input, as plain text."
        if self.format and self.format.definition:
            about += (
                f" It must match this {self.format.syntax or 'formal'} grammar:\n{self.format.definition}"
            )
        text = {"type": "string", "description": about}
        return {"type": "object", "properties": {"input": text}, "required": ["input"]}


class NamespaceTool(BaseModel):
    type: Literal["namespace"]
    name: Name
    description: str | None = None
    tools: ListOf[Annotated[FunctionTool | CustomTool, Field(discriminator="type")]] = Field(
        max_length=MAX_TOOLS
    )


class HostedTool(BaseModel):
    """Any other tool, which is left out. Its fields are not kept, since they can hold credentials."""

    type: TypeName
    server_label: str | None = None


AnyTool = FunctionTool | CustomTool | NamespaceTool | HostedTool
_SHAPES: dict[str, type[AnyTool]] = {
    "function": FunctionTool,
    "custom": CustomTool,
    "namespace": NamespaceTool,
}


def _tool(value: Any) -> AnyTool:
    kind = value.get("type") if isinstance(value, dict) else None
    return _SHAPES.get(str(kind), HostedTool).model_validate(value)


Tool = Annotated[AnyTool, PlainValidator(_tool, json_schema_input_type=AnyTool), SerializeAsAny()]


@dataclass(frozen=True, slots=True)
class ClientTools:
    specs: tuple[ToolSpec, ...] = ()
    options: Json = field(default_factory=dict)
    """The model's options that stand for `tool_choice`."""
    forms: dict[str, Json] = field(default_factory=dict)
    """The `type`, `name` and `namespace` of each that is no plain function, by its name for the model."""
    left_out: tuple[str, ...] = ()
    """The types of the hosted tools."""


def client_tools(
    tools: Sequence[AnyTool], added: Sequence[AnyTool], choice: Any, catalog: Container[str]
) -> ClientTools:
    """What the model is offered. `added` are the tools of input items, where a later one replaces another."""
    own = [each for tool in tools for each in _functions(tool)]
    more = {function.name: (function, form) for tool in added for function, form in _functions(tool)}
    for function, _ in own:
        more.pop(function.name, None)
    found = [*own, *more.values()]
    hosted = [each for each in (*tools, *added) if isinstance(each, HostedTool)]
    choice = _without_hosted(choice, {each.type for each in hosted}, bool(found))
    specs, options = select_tools([function for function, _ in found], choice, catalog)
    # The Agents SDK takes an approval only from a server that its agent lists.
    left_out = dict.fromkeys(each.type for each in hosted if each.server_label != SERVER_LABEL)
    return ClientTools(specs, options, {each.name: form for each, form in found if form}, tuple(left_out))


def echoed(tools: Iterable[AnyTool]) -> list[Json]:
    kept = (tool for tool in tools if not isinstance(tool, HostedTool))
    return [tool.model_dump(exclude_none=not isinstance(tool, FunctionTool)) for tool in kept]


def name_for_the_model(name: str, namespace: str | None) -> str:
    if not namespace:
        return name
    if len(whole := f"{namespace}__{name}") <= LONGEST_NAME:
        return whole
    return f"{digest_of(whole)[:8]}_{whole[9 - LONGEST_NAME :]}"


def custom_arguments(text: str) -> str:
    return json.dumps({"input": text}, ensure_ascii=False)


def custom_input(arguments: Json) -> str:
    """A custom tool's input. If the model did not give it as asked, the tool can tell it what is wrong."""
    text = arguments.get("input")
    return text if isinstance(text, str) else json.dumps(arguments, ensure_ascii=False)


def _functions(tool: AnyTool, within: NamespaceTool | None = None) -> list[tuple[Function, Json]]:
    if isinstance(tool, HostedTool):
        return []
    if isinstance(tool, NamespaceTool):
        return [each for member in tool.tools for each in _functions(member, tool)]
    if isinstance(tool, FunctionTool) and not within:
        return [(tool, {})]
    form = {"type": tool.type, "name": tool.name} | ({"namespace": within.name} if within else {})
    name = name_for_the_model(tool.name, form.get("namespace"))
    return [(Function(name=name, description=tool.description, parameters=tool.parameters), form)]


def _without_hosted(choice: Any, hosted: set[str], has_others: bool) -> Any:
    """A `tool_choice` that names only functions. One that only a hosted tool could meet becomes `auto`."""
    match choice:
        case {"type": "allowed_tools", "tools": list(references)}:
            allowed = [named for each in references if (named := _without_hosted(each, hosted, True))]
            return choice | {"tools": allowed} | ({"mode": "auto"} if references and not allowed else {})
        case {"type": "function" | "custom", "name": str(name)}:
            namespace = choice.get("namespace")
            return {"type": "function", "name": name_for_the_model(name, namespace and str(namespace))}
        case {"type": str(kind)} if hosted and kind not in ("function", "custom", "allowed_tools"):
            return None
    return None if choice == "required" and hosted and not has_others else choice
