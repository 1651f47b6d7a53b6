"""AG-UI's `RunAgentInput` with our limits, and its messages in the form that the loop reads."""

import re
from collections.abc import Container, Mapping
from typing import Annotated, Any

from ag_ui import core
from pydantic import Discriminator, Field, Tag
from pydantic_core import to_json

from engines.loop.tasks import RequestOptions
from engines.loop.values import Call, Content, Json, Message
from engines.loop.waiting import MAX_OPEN_WAITS
from orchestrator.errors import TooLarge
from orchestrator.web.client_tools import (
    MAX_METADATA_BYTES,
    MAX_TOOLS,
    Function,
    Metadata,
    checked_size,
    select_tools,
)
from orchestrator.web.context import ListOf, SessionId, WithLists

MAX_MESSAGES = 10_000
MAX_CONTEXT_ENTRIES = 1000
LONGEST_RUN_ID = 256
CONTEXT = "The user's application gives this context."
_OUR_CALL = re.compile(r"run-[0-9a-f]{32}")

_Content = Annotated[
    Annotated[str, Tag("text")] | Annotated[ListOf[core.ContentPart], Tag("parts")],
    Discriminator(lambda value: "parts" if isinstance(value, list) else "text"),
]


# Unlike in the SDK's own messages, a list stops at its first bad member.
class UserMessage(core.UserMessage):
    content: _Content


class ToolMessage(core.ToolMessage):
    content: _Content

    @property
    def is_ours(self) -> bool:
        """Whether the service makes this call. CopilotKit adds its user's decision as the call's result."""
        return bool(_OUR_CALL.fullmatch(self.tool_call_id))


class AssistantMessage(core.AssistantMessage):
    tool_calls: ListOf[core.ToolCall] | None = None


Spoken = UserMessage | AssistantMessage | ToolMessage
Instruction = core.SystemMessage | core.DeveloperMessage
AnyMessage = Annotated[
    Spoken | Instruction | core.ReasoningMessage | core.ActivityMessage, Field(discriminator="role")
]


class RunInput(core.RunAgentInput, WithLists):
    thread_id: SessionId
    run_id: str = Field(min_length=1, max_length=LONGEST_RUN_ID)
    messages: ListOf[AnyMessage]  # type: ignore[assignment]
    tools: ListOf[Function] | None = None  # type: ignore[assignment]
    context: ListOf[core.Context] | None = None
    forwarded_props: Metadata = None
    resume: ListOf[core.ResumeEntry] | None = None

    @classmethod
    def most_members(cls, headers: Mapping[str, str]) -> dict[str, int]:
        return {
            "messages": MAX_MESSAGES,
            "tools": MAX_TOOLS,
            "context": MAX_CONTEXT_ENTRIES,
            "resume": MAX_OPEN_WAITS,
        }

    def setup(self, catalog: Container[str]) -> RequestOptions:
        instructions = [each.content for each in self.messages if isinstance(each, Instruction)]
        if self.context:
            instructions += [CONTEXT, *(f"{each.description}:\n{each.value}" for each in self.context)]
        if len(to_json(metadata := self.forwarded_props or {})) > MAX_METADATA_BYTES:
            raise TooLarge(f"forwardedProps: it is larger than the limit of {MAX_METADATA_BYTES:,} bytes.")
        # CopilotKit asks for suggestions so. A model that was free to choose could act on the history again.
        choice = metadata.get("toolChoice") if isinstance(metadata.get("toolChoice"), dict) else None
        tools, options = select_tools(self.tools or (), choice, catalog)
        text = "\n\n".join(instructions)
        return checked_size(RequestOptions(text, client_tools=tools, options=options, metadata=metadata))


def message_of(given: Spoken) -> Message:
    if isinstance(given, AssistantMessage):
        calls = (Call(c.id, c.function.name, c.function.arguments) for c in given.tool_calls or ())
        return Message("assistant", given.content or "", tuple(calls))
    if isinstance(given, UserMessage):
        return Message("user", _content(given.content))
    content = given.content or []
    parts: list[core.ContentPart] = [core.TextPart(text=content)] if isinstance(content, str) else content
    if given.is_ours:  # Its files are the conversation's already.
        parts = parts[:1]
    if given.error:
        parts = [core.TextPart(text=f"Error: {given.error}"), *parts]
    return Message("tool", _content(parts), call_id=given.tool_call_id)


def _content(given: str | list[core.ContentPart]) -> Content:
    if isinstance(given, str):
        return given
    parts = [_part(each) for each in given]
    # Not every model server takes parts.
    return "\n".join([part["text"] for part in parts]) if all(p["type"] == "text" for p in parts) else parts


def _part(part: core.ContentPart) -> Json:
    """A part as chat completions has it."""
    if isinstance(part, core.TextPart):
        return {"type": "text", "text": part.text}
    source = part.source
    if isinstance(source, core.FileSource):
        return {"type": "file", "file": {"file_id": source.value}}
    url = f"data:{source.mime_type};base64,{source.value}" if source.type == "data" else source.value
    is_inline, named = url[:5].lower() == "data:", _file_name(part.metadata)
    if part.type == "image" and not (is_inline and named):
        return {"type": "image_url", "image_url": {"url": url}}
    if is_inline:
        return {"type": "file", "file": {"file_data": url, **named}}
    return {"type": "text", "text": f"[A link to the attached {part.type}: {url}]"}


def _file_name(metadata: Any) -> Json:
    match metadata:
        case {"filename": str(name)} if name:
            return {"filename": name}
    return {}
