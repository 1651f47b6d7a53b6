"""The tools that a request brings along and its sender runs, on any route."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field
from pydantic_core import to_json

from engines.loop import builtin
from engines.loop.tasks import RequestOptions
from engines.loop.values import Json, ToolSpec
from orchestrator.errors import RequestError, TooLarge

MAX_TOOLS = 128
MAX_OPTIONS_BYTES = 2 * 1024 * 1024
"""The limit on instructions, tools and options together. Each step stores them, and none is summarised."""
NOT_OPTIONS = {"metadata", "streamed"}
MAX_METADATA_BYTES = 64 * 1024
"""The limit on a request's metadata, which is stored with each of its runs."""


def _describes_an_object(schema: Json) -> Json:
    if schema.get("type", "object") != "object":
        raise ValueError('the schema must have the type "object"')
    return schema


class Function(BaseModel):
    name: str = Field(pattern=r"^[a-zA-Z0-9_-]{1,64}$")
    description: str | None = None
    parameters: Annotated[dict[str, Any], AfterValidator(_describes_an_object)] | None = None

    def spec(self) -> ToolSpec:
        # Model servers refuse a function whose schema lacks either key.
        parameters = {"type": "object", "properties": {}} | (self.parameters or {})
        return ToolSpec(self.name, self.description or "", parameters)


class ClientTool(BaseModel):
    type: Literal["function"]
    function: Function


ToolChoice = Annotated[
    Any,
    Field(
        description='`auto`, `none`, `required`, a function of `tools`, or `{"type": "allowed_tools", …}`.'
    ),
]


Metadata = Annotated[
    dict[str, Any] | None,
    # What is not an object is ignored, as an unknown field is, since clients already send such values.
    BeforeValidator(lambda value: value if isinstance(value, dict) else None),
    Field(description="Values for tools to read. No model sees them."),
]


def select_tools(
    functions: Sequence[Function], choice: Any, catalog: Container[str]
) -> tuple[tuple[ToolSpec, ...], Json]:
    """The tools for the model, and the options that stand for `choice`, in either API's spelling."""
    if not functions and choice is None:
        return (), {}
    if len(functions) > MAX_TOOLS:
        raise RequestError(f"tools: there are {len(functions)}; the limit is {MAX_TOOLS}.", param="tools")
    if twice := [name for name, count in Counter(each.name for each in functions).items() if count > 1]:
        raise RequestError(f'tools: more than one is named "{twice[0]}".', param="tools")
    ours = (builtin.WAKE_ME_LATER.name, builtin.SEARCH_TOOLS.name)
    specs = {
        each.name: each.spec() for each in functions if each.name not in catalog and each.name not in ours
    }

    def named(reference: Any) -> str:
        if (name := _function_name(reference)) in specs:
            return name
        if any(each.name == name for each in functions):
            raise _bad_choice(f'"{name[:64]}" is the name of one of this service\'s tools. Rename yours')
        raise _bad_choice(f'"{name[:64]}" is not in `tools`')

    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        match choice.get("allowed_tools", choice):
            case {"mode": "auto" | "required" as choice, "tools": list(references)}:
                specs = {name: specs[name] for name in map(named, references)}
            case _:
                raise _bad_choice('allowed_tools needs `tools`, and the `mode` "auto" or "required"')
    if choice == "required" and not specs:
        raise _bad_choice('"required" needs a tool in `tools`')
    if choice not in (None, "auto", "none", "required"):
        choice = {"type": "function", "function": {"name": named(choice)}}
    return tuple(specs.values()), {} if choice in (None, "auto") else {"tool_choice": choice}


def checked_size(setup: RequestOptions) -> RequestOptions:
    if setup.metadata and len(to_json(setup.metadata)) > MAX_METADATA_BYTES:
        raise TooLarge(f"metadata: it is larger than the limit of {MAX_METADATA_BYTES:,} bytes.")
    if len(to_json(setup, exclude=NOT_OPTIONS)) > MAX_OPTIONS_BYTES:
        what = "The instructions, tools and options together are"
        raise TooLarge(f"{what} larger than the limit of {MAX_OPTIONS_BYTES:,} bytes.")
    return setup


def _function_name(reference: Any) -> str:
    match reference:
        case {"function": {"name": str(name)}} | {"name": str(name)} if reference.get("type") == "function":
            return name
    raise _bad_choice('write "auto", "none", "required", or a function of `tools`')


def _bad_choice(cause: str) -> RequestError:
    return RequestError(f"tool_choice: {cause}.", param="tool_choice")
