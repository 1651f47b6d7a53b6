"""A conversation's messages, in a form that any chat-completions server takes back."""

from dataclasses import replace

from pydantic import BaseModel, Field

from engines.loop.context import NO_ANSWER
from engines.loop.files import with_labels
from engines.loop.values import Caller, Json, Message, chat_form
from orchestrator.errors import NotFound
from orchestrator.model.history import with_valid_calls
from orchestrator.web.context import ApiContext


class MessageList(BaseModel):
    data: list[Json] = Field(description="Chat-completions messages, oldest first.")
    has_more: bool
    next_after: int | None = Field(None, description="The `after` of the next page, if there is one.")


async def read_messages(api: ApiContext, caller: Caller, name: str, after: int, limit: int) -> MessageList:
    """The messages of the caller's session with this id or, for an operator, of the conversation with it."""
    try:
        record, own = await api.conversations.conversation(caller, name), True
    except NotFound:
        if api.settings.agent_operator_role not in caller.roles:
            raise
        record, own = await api.conversations.by_id(name), False
        # Before anything is shown: a visit that cannot be recorded does not happen.
        await api.audit.record("conversation", "read", record.subject, caller, record.id)
    page = await api.conversations.messages.page(record.id, after, limit, own=own)
    messages = await api.conversations.files.as_sent(record.id, [*map(_portable, page.messages)], own=own)
    valid = with_valid_calls(tuple(messages), short_ids=False)
    has_more = page.next_start is not None
    data = [chat_form(each) | ({"name": "operator"} if each.from_person else {}) for each in valid]
    return MessageList(data=data, has_more=has_more, next_after=page.next_start)


def _portable(message: Message) -> Message:
    """Only a user's message may have attachments, and an assistant's may not be empty."""
    if message.role == "user":
        return message
    is_empty = message.role == "assistant" and not (message.text or message.calls)
    return replace(message, content=NO_ANSWER if is_empty else with_labels(message), state=None)
