"""The items that the Responses API takes, and the messages that they amount to."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Discriminator, Field, PlainValidator, Tag, TypeAdapter

from engines.loop.values import Call, Content, Json, Message
from orchestrator.web.openai.chat.request import attachment, simplified

ItemId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.:-]*$", max_length=256)]


def _checked(value: Any) -> Content:
    if isinstance(value, list):
        _as_chat_content(value)
        return value
    if isinstance(value, str):
        return value
    raise ValueError("should be text or a list of parts")


def _as_chat_content(content: Content) -> Content:
    return content if isinstance(content, str) else simplified([_as_chat_part(part) for part in content])


def _as_chat_part(part: Any) -> Json:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": str(text)} | {"refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            detail = {"detail": part["detail"]} if part.get("detail") else {}
            return attachment("image_url", {"url": url, **detail})
        case {"type": "input_file", "file_data": str(data)}:
            return attachment("file", {"file_data": data, "filename": part.get("filename") or "file"})
    raise ValueError(
        "a part is input_text or output_text with `text`, input_image with `image_url`, "
        "or input_file with `file_data`"
    )


ItemContent = Annotated[Content, PlainValidator(_checked, json_schema_input_type=Content)]


class MessageItem(BaseModel):
    type: Literal["message"] = "message"
    id: ItemId | None = None
    role: Literal["system", "developer", "user", "assistant"]
    content: ItemContent


class FunctionCallItem(BaseModel):
    type: Literal["function_call"]
    id: ItemId | None = None
    call_id: str
    name: str
    arguments: str


class FunctionOutputItem(BaseModel):
    type: Literal["function_call_output"]
    id: ItemId | None = None
    call_id: str
    output: ItemContent


class ReasoningItem(BaseModel):
    """Reasoning is accepted, and not shown to the model, whose own state is kept with the conversation."""

    type: Literal["reasoning"]
    id: ItemId | None = None
    summary: list[Any] = []


class ItemReference(BaseModel):
    type: Literal["item_reference"] | None = None
    id: str


def _kind(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None
    kind = value.get("type") or ("item_reference" if "id" in value and "role" not in value else "message")
    return kind if isinstance(kind, str) else None


Item = Annotated[
    Annotated[MessageItem, Tag("message")]
    | Annotated[FunctionCallItem, Tag("function_call")]
    | Annotated[FunctionOutputItem, Tag("function_call_output")]
    | Annotated[ReasoningItem, Tag("reasoning")]
    | Annotated[ItemReference, Tag("item_reference")],
    Discriminator(
        _kind,
        custom_error_type="item",
        custom_error_message="an item is a message, function_call, function_call_output or item_reference",
    ),
]
ITEMS = TypeAdapter[list[Item]](list[Item])


def messages_of(items: Iterable[Item]) -> list[Message]:
    """The messages that items amount to. A reply's text and calls are separate items, but one message."""
    groups: list[list[Message]] = []
    calling = False
    for message in filter(None, map(_message, items)):
        follows_a_reply = bool(groups) and groups[-1][0].role == message.role == "assistant"
        calling = bool(message.calls) or (calling and follows_a_reply)
        if calling and follows_a_reply:
            groups[-1].append(message)
        else:
            groups.append([message])
    return [_joined(group) if len(group) > 1 else group[0] for group in groups]


def _message(item: Item) -> Message | None:
    match item:
        case FunctionCallItem():
            return Message("assistant", calls=(Call(item.call_id, item.name, item.arguments),))
        case FunctionOutputItem():
            return Message("tool", _as_chat_content(item.output), call_id=item.call_id)
        case MessageItem(role=role):
            return Message("system" if role == "developer" else role, _as_chat_content(item.content))
    return None


def _joined(pieces: list[Message]) -> Message:
    text = "\n\n".join(filter(None, [piece.text for piece in pieces]))
    return Message("assistant", text, tuple(call for piece in pieces for call in piece.calls))


def as_stored(item: Item) -> Json:
    """An item in the form in which a conversation stores and lists it."""
    body = item.model_dump(exclude_none=True) | {"status": "completed"}
    if isinstance(item, MessageItem) and isinstance(item.content, str):
        kind = (
            {"type": "output_text", "annotations": []} if item.role == "assistant" else {"type": "input_text"}
        )
        body["content"] = [{**kind, "text": item.content}]
    return body
