"""Takes the attachments of items to the files service, so that an item only refers to its files."""

from collections.abc import Sequence
from dataclasses import replace

from engines.loop.submissions import Submission
from engines.loop.values import Json, Message
from orchestrator.web.openai.responses.items import FunctionOutputItem, Item, MessageItem, is_a_reply
from orchestrator.web.openai.responses.parts import as_chat_content, with_reference


def carriers(items: Sequence[Item]) -> list[Message]:
    """A message for each item that has attachments."""
    return [
        Message("user", content)
        for item in items
        if isinstance(content := as_chat_content(_parts(item)), list)
    ]


def carrying(envelope: Submission, items: Sequence[Item]) -> Submission:
    """The envelope with these items' attachments. Before the last reply, a file may be gone."""
    new = next((at for at in reversed(range(len(items))) if is_a_reply(items[at])), 0)
    message = replace(envelope.message, history=tuple(carriers(items[new:])))
    return replace(envelope, message=message, client_history=tuple(carriers(items[:new])))


def with_references(items: Sequence[Item], stored: Sequence[Message]) -> list[Item]:
    """The items, given what the files service has made of their `carriers`."""
    left = iter(stored)

    def changed(item: Item) -> Item:
        if isinstance(as_chat_content(parts := _parts(item)), str):
            return item
        content = next(left).content
        assert isinstance(content, list)
        field = "content" if isinstance(item, MessageItem) else "output"
        return item.model_copy(update={field: [*map(with_reference, parts, content)]})

    return [*map(changed, items)] if stored else [*items]


def _parts(item: Item) -> list[Json]:
    content = item.output if isinstance(item, FunctionOutputItem) else ""
    content = item.content if isinstance(item, MessageItem) else content
    return [] if isinstance(content, str) else content
