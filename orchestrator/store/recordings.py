"""Reads a whole conversation for `orchestrator replay`."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from engines.loop.values import Caller, Message
from orchestrator.errors import SetupError
from orchestrator.store import histories, records
from orchestrator.store.codec import CALLER, MESSAGE
from orchestrator.store.histories import TurnHistory
from orchestrator.store.records import ConversationRecord
from orchestrator.store.tables import conversations, messages, resent_messages, turns

MAX_MESSAGES = 10_000
MAX_CHARS = 64 * 1024 * 1024
_MAX_NAMED = 10
_TURNS_AT_ONCE = 500


@dataclass(frozen=True, slots=True)
class StoredConversation:
    turns: list[TurnHistory]
    callers: dict[int, Caller]
    """Each turn's caller, by its number."""
    resent: list[tuple[int, Message]]
    """The history that a stateless client has resent, each message after the turn that brought it."""


def find(connection: Connection, name: str, subject: str | None) -> list[ConversationRecord]:
    """The conversation with this id, or else some of those with this session id."""
    named = select(conversations.c.id).where(conversations.c.session_id == name).limit(_MAX_NAMED)
    named = named.where(conversations.c.subject == subject) if subject else named
    if (found := records.conversation_by_id(connection, name)) and subject in (None, found.subject):
        return [found]
    keys = connection.scalars(named).all()
    return [record for key in keys if (record := records.conversation_by_id(connection, key))]


def read(connection: Connection, conversation: ConversationRecord) -> StoredConversation:
    key = conversation.id
    size = select(func.count(), func.coalesce(func.sum(func.length(messages.c.body)), 0))
    count, chars = connection.execute(size.where(messages.c.conversation_id == key)).one()
    if count > MAX_MESSAGES or chars > MAX_CHARS:
        raise SetupError(
            f"{key} has {count:,} messages of {chars:,} characters, and a replay takes {MAX_MESSAGES:,} of "
            f"{MAX_CHARS:,}. Save some of its pages from GET /conversations/{key}/messages, and replay that."
        )
    ended = turns.c.conversation_id == key, turns.c.finished_at.is_not(None), ~turns.c.branched_off
    rows = connection.execute(select(*turns.c["number", "caller"]).where(*ended).order_by(turns.c.number))
    callers = {row.number: CALLER.load(row.caller) for row in rows}
    numbers, found = list(callers), list[TurnHistory]()
    for at in range(0, len(numbers), _TURNS_AT_ONCE):
        found += histories.read(connection, key, numbers[at : at + _TURNS_AT_ONCE])
    sent = resent_messages.c
    resent = select(sent.turn_number, sent.body).where(sent.conversation_id == key).order_by(sent.position)
    return StoredConversation(
        found, callers, [(row.turn_number, MESSAGE.load(row.body)) for row in connection.execute(resent)]
    )
