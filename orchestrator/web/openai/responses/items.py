"""The items that the Responses API takes, and the messages that they amount to."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, StrictBool, Tag, TypeAdapter

from engines.loop.submissions import SHOWN_CALL
from engines.loop.values import Call, Json, Message
from orchestrator.keys import digest_of
from orchestrator.web.client_tools import MAX_TOOLS
from orchestrator.web.context import ListOf
from orchestrator.web.openai.responses.parts import ItemContent, as_chat_content
from orchestrator.web.openai.responses.tools import Tool, TypeName, custom_arguments, name_for_the_model

ItemId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.:-]*$", max_length=256)]
_NOT_READ = (
    "configuration_update",
    "current_time_reminder",
    "mcp_list_tools",
    "program",
    "program_output",
    "reasoning_deadline",
    "tool_search_output",
)


class _Item(BaseModel):
    id: ItemId | None = None


class MessageItem(_Item):
    type: Literal["message"] = "message"
    role: Literal["system", "developer", "user", "assistant"]
    content: ItemContent


class _CallItem(_Item):
    call_id: str
    name: str
    namespace: str | None = None


class FunctionCallItem(_CallItem):
    type: Literal["function_call"]
    arguments: str


class CustomCallItem(_CallItem):
    type: Literal["custom_tool_call"]
    input: str

    @property
    def arguments(self) -> str:
        return custom_arguments(self.input)


class FunctionOutputItem(_Item):
    type: Literal["function_call_output", "custom_tool_call_output"]
    call_id: str
    output: ItemContent


class McpCallItem(_Item):
    type: Literal["mcp_call"]
    server_label: str
    name: str
    arguments: str
    approval_request_id: str | None = None
    status: str | None = None
    output: str | None = None
    error: str | dict[str, Any] | None = None

    @property
    def result(self) -> str | None:
        match self.error:
            case {"content": [{"text": str(text)}]} | {"message": str(text)} | str(text):
                return text
        return "The call failed." if self.error else self.output


class ApprovalRequestItem(_Item):
    type: Literal["mcp_approval_request"]
    server_label: str
    name: str
    arguments: str


class ApprovalResponseItem(_Item):
    model_config = ConfigDict(extra="allow")  # Kept so that an edit among them can be refused.

    type: Literal["mcp_approval_response"]
    approval_request_id: str
    approve: StrictBool
    reason: str | None = None


class CompactionItem(_Item):
    type: Literal["compaction"]
    encrypted_content: str


class CompactionTrigger(_Item):
    type: Literal["compaction_trigger"]


class AdditionalTools(_Item):
    type: Literal["additional_tools"]
    role: str = "developer"
    tools: ListOf[Tool] = Field(max_length=MAX_TOOLS)


class ReasoningItem(_Item):
    """Reasoning is accepted, and not shown to the model, whose own state is kept with the conversation."""

    type: Literal["reasoning"]
    summary: list[Any] = []


class LeftOutItem(_Item):
    """An item that the model is not shown, such as the call of a hosted tool."""

    model_config = ConfigDict(extra="allow")
    type: TypeName


class ItemReference(BaseModel):
    type: Literal["item_reference"] | None = None
    id: str


def _kind(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None
    kind = value.get("type") or ("item_reference" if "id" in value and "role" not in value else "message")
    if not isinstance(kind, str):
        return None
    if kind in ("function_call", "custom_tool_call", "mcp_call"):
        return kind
    if kind in ("function_call_output", "custom_tool_call_output"):
        return "function_call_output"
    return "left_out" if kind in _NOT_READ or kind.endswith(("_call", "_call_output")) else kind


Item = Annotated[
    Annotated[MessageItem, Tag("message")]
    | Annotated[FunctionCallItem, Tag("function_call")]
    | Annotated[CustomCallItem, Tag("custom_tool_call")]
    | Annotated[FunctionOutputItem, Tag("function_call_output")]
    | Annotated[McpCallItem, Tag("mcp_call")]
    | Annotated[ApprovalRequestItem, Tag("mcp_approval_request")]
    | Annotated[ApprovalResponseItem, Tag("mcp_approval_response")]
    | Annotated[CompactionItem, Tag("compaction")]
    | Annotated[CompactionTrigger, Tag("compaction_trigger")]
    | Annotated[AdditionalTools, Tag("additional_tools")]
    | Annotated[ReasoningItem, Tag("reasoning")]
    | Annotated[LeftOutItem, Tag("left_out")]
    | Annotated[ItemReference, Tag("item_reference")],
    Discriminator(
        _kind,
        custom_error_type="item",
        custom_error_message="an item's `type` is one of the Responses API's, such as message",
    ),
]
ITEMS = TypeAdapter[list[Item]](list[Item])


def has_role(item: Item, *roles: str) -> bool:
    return isinstance(item, MessageItem) and item.role in roles


def is_a_reply(item: Item) -> bool:
    return isinstance(item, _CallItem | McpCallItem) or has_role(item, "assistant")


def messages_of(items: Iterable[Item], *, with_our_calls: bool = False) -> list[Message]:
    """The messages that items amount to. Our own calls matter only where no conversation has them."""
    messages, reply, ours = list[Message](), list[Message](), dict[str, McpCallItem]()

    def end_reply() -> None:
        # A reply's text comes after the calls that it reports, wherever a stream had put it.
        messages.extend([*_round_of(ours), *_with_calls_joined(reply)])
        reply.clear()
        ours.clear()

    for place, item in enumerate(items):
        if isinstance(item, McpCallItem) and with_our_calls and item.result is not None:
            ours[SHOWN_CALL + digest_of(str(item.id or place))[:24]] = item
        elif (message := _message(item)) and message.role == "assistant":
            reply.append(message)
        elif message or isinstance(item, ApprovalResponseItem):
            end_reply()
            messages += [message] if message else []
    end_reply()
    return messages


def _message(item: Item) -> Message | None:
    match item:
        case FunctionCallItem() | CustomCallItem():
            name = name_for_the_model(item.name, item.namespace)
            return Message("assistant", calls=(Call(item.call_id, name, item.arguments),))
        case FunctionOutputItem():
            return Message("tool", as_chat_content(item.output), call_id=item.call_id)
        case MessageItem(role=role):
            return Message("system" if role == "developer" else role, as_chat_content(item.content))
    return None


def _round_of(items: dict[str, McpCallItem]) -> list[Message]:
    calls = tuple(Call(key, item.name, item.arguments) for key, item in items.items())
    results = [Message("tool", item.result or "", call_id=key) for key, item in items.items()]
    return [Message("assistant", calls=calls), *results] if calls else []


def _with_calls_joined(reply: list[Message]) -> list[Message]:
    """A reply's text and calls are separate items, but one message."""
    first = next((at for at, message in enumerate(reply) if message.calls), None)
    if first is None or len(reply) == 1:
        return reply
    pieces = reply[(start := max(first - 1, 0)) :]
    text = "\n\n".join(filter(None, [piece.text for piece in pieces]))
    return [*reply[:start], Message("assistant", text, tuple(call for each in pieces for call in each.calls))]


def as_stored(item: Item) -> Json:
    """An item in the form in which it is stored and listed."""
    body = {"status": "completed"} | item.model_dump(exclude_none=True)
    if isinstance(item, MessageItem) and isinstance(item.content, str):
        kind = (
            {"type": "output_text", "annotations": []} if item.role == "assistant" else {"type": "input_text"}
        )
        body["content"] = [{**kind, "text": item.content}]
    return body


def kept_beside_a_summary(items: Sequence[Item]) -> list[Json]:
    """The items that a compaction leaves as they are: the instructions, and the user's last message."""
    last = next((item for item in reversed(items) if has_role(item, "user")), None)
    kept = [item for item in items if item is last or has_role(item, "system", "developer")]
    return [{"id": f"item_{secrets.token_hex(16)}"} | as_stored(item) for item in kept]
