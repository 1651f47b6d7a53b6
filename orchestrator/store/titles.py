"""A conversation's title: the one that its owner gave it, or else how it began."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from engines.loop import files
from engines.loop.inputs import UserMessage
from engines.loop.values import Message
from engines.loop.waits import WAIT_ID
from orchestrator.store.codec import INPUT
from orchestrator.store.queue import SET_CONVERSATION
from orchestrator.store.search.indexing import PARTLY_INDEXED
from orchestrator.store.tables import conversations, turns

TITLE_CHARS = 120


def of(connection: Connection, conversation_ids: Collection[str], *, with_history: bool) -> dict[str, str]:
    """The titles, by conversation id. A share link does not show the history that a client sent."""
    these = select(*conversations.c["id", "title"]).where(conversations.c.id.in_(conversation_ids))
    found = {row.id: row.title or "" for row in connection.execute(these)}
    earliest = turns.alias()
    first = select(func.min(earliest.c.number)).where(earliest.c.conversation_id == conversations.c.id)
    firsts = (
        select(turns.c.conversation_id, turns.c.input)
        .join(conversations)
        .where(
            conversations.c.id.in_([key for key, title in found.items() if not title]),
            turns.c.number == first.scalar_subquery(),
        )
    )
    for row in connection.execute(firsts):
        if isinstance(given := INPUT.load(row.input), UserMessage):
            earlier = [each for each in given.history if with_history and not WAIT_ID.search(each.text)]
            asked = (each for each in (*earlier, Message("user", given.content or "")) if each.role == "user")
            found[row.conversation_id] = next(filter(None, map(_gist, asked)), "")
    return found


def rename(connection: Connection, conversation_id: str, title: str) -> None:
    """Give a conversation a title, or with "" take it away. That is no activity, so it keeps its place."""
    change = {"key": conversation_id, "title": title or None, "indexed_at": PARTLY_INDEXED}
    connection.execute(SET_CONVERSATION, change)


def _gist(message: Message) -> str:
    text = message.text.strip() or ", ".join(file.name for file in files.of_message(message))
    return " ".join(text[:TITLE_CHARS].split())
