"""An operator takes a conversation over, replies as a person, and hands it back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Connection

from engines.loop.events import TurnChanged
from engines.loop.values import Caller, storable
from orchestrator.conversations.service import Conversations
from orchestrator.errors import Conflict, Forbidden, NotFound, RequestError
from orchestrator.settings.core import CoreSettings
from orchestrator.store import held_turns, queue, takeovers
from orchestrator.store.audit import ERASED
from orchestrator.store.journal import AnyRow, Journal, TakeoverEvent
from orchestrator.store.takeovers import QueueEntry, QueueSize

__all__ = ["UNANSWERED", "QueueEntry", "Takeovers"]

T = TypeVar("T")

LONGEST_REPLY = 20_000
UNANSWERED = "unanswered"
_UNKNOWN = "There is no such conversation."


@dataclass(frozen=True)
class Takeovers:
    _conversations: Conversations
    _settings: CoreSettings

    async def queue(self, caller: Caller, limit: int, after: str | None = None) -> list[QueueEntry]:
        """A page of the queue. `after` is the last id of the page before."""
        self.check_operator(caller)
        start = await self.entry(caller, after) if after else None
        if start and not (start.held_until or start.awaits_person_since):
            raise Conflict("That conversation has left the queue. Start from the first page.", param="after")
        return await self._conversations.database.read(takeovers.entries, limit, start)

    async def size(self, caller: Caller) -> QueueSize:
        self.check_operator(caller)
        return await self._conversations.database.read(takeovers.size)

    async def entry(self, caller: Caller, key: str) -> QueueEntry:
        """How a conversation stands, whether or not it is in the queue."""
        self.check_operator(caller)
        record = await self._conversations.by_id(key)
        return QueueEntry(*(getattr(record, name) for name in QueueEntry.__annotations__))

    async def take(self, caller: Caller, key: str, force: bool = False) -> None:
        """Pause the agent. A repeat renews the hold, and `force` takes it from another operator."""

        def take(connection: Connection, conversation: AnyRow) -> str | None:
            _check_holder(conversation, caller, force)
            self._renew(connection, conversation)
            is_repeat = conversation.held_by == caller.subject
            return None if is_repeat else takeovers.take(connection, self._journal, conversation, caller)

        if running := await self._change(caller, key, take):
            self._conversations.engine.bus.publish(running, TurnChanged(taken_over=True))

    async def reply(self, caller: Caller, key: str, text: str, request_key: str | None) -> str:
        """Record the holder's reply, and give its turn. A repeat gives the same turn, even after the hold."""
        text = storable(text)

        def reply(connection: Connection, conversation: AnyRow) -> str:
            if earlier := held_turns.repeated_reply(connection, key, text, request_key):
                return earlier
            if not text.strip():
                raise RequestError("text: the reply is blank.", param="text")
            if len(text) > LONGEST_REPLY:
                why = f"text: the reply is longer than the limit of {LONGEST_REPLY:,} characters."
                raise RequestError(why, param="text")
            if conversation.held_by is None:
                why = "The agent has this conversation, so the reply was not sent. Take it over first."
                raise Conflict(why, code="not_taken_over")
            _check_holder(conversation, caller)
            self._renew(connection, conversation)
            turn_id = held_turns.add_reply(connection, self._journal, conversation, text, request_key)
            self._journal.takeover_changed(
                connection, conversation, TakeoverEvent("replied", caller, turn_id)
            )
            return turn_id

        return await self._change(caller, key, reply)

    async def hand_back(
        self, caller: Caller, key: str, force: bool = False, if_answered: bool = False
    ) -> bool:
        """End the hold, or dismiss the agent's request for a person. True if the user was left waiting."""

        def hand_back(connection: Connection, conversation: AnyRow) -> bool:
            _check_holder(conversation, caller, force)
            is_awaited = conversation.awaits_person_since is not None
            if is_awaited and if_answered:
                why = "The user has just written, so the conversation is still yours. Read that first."
                raise Conflict(why, code=UNANSWERED)
            if is_awaited or conversation.held_by is not None:
                takeovers.hand_back(connection, self._journal, conversation, caller)
            return is_awaited

        return await self._change(caller, key, hand_back)

    def check_operator(self, caller: Caller) -> None:
        if (role := self._settings.agent_operator_role) not in caller.roles:
            raise Forbidden(f"Only a caller with the role {role} may take conversations over.")

    async def _change(self, caller: Caller, key: str, change: Callable[[Connection, AnyRow], T]) -> T:
        """Make a change under the conversation's lock, and have the engine look at its deadlines again."""

        def under_lock(connection: Connection) -> T:
            conversation = queue.lock(connection, key)
            if conversation is None or conversation.subject.startswith(ERASED):
                raise NotFound(_UNKNOWN)
            return change(connection, conversation)

        self.check_operator(caller)
        if not key.isprintable():
            raise NotFound(_UNKNOWN)
        result = await self._conversations.database.write(under_lock)
        self._conversations.engine.invoke(key)
        return result

    def _renew(self, connection: Connection, conversation: AnyRow) -> None:
        seconds, session_ttl = self._settings.agent_takeover_seconds, self._settings.agent_session_ttl_seconds
        takeovers.renew(connection, conversation, seconds, session_ttl)

    @property
    def _journal(self) -> Journal:
        return self._conversations.intake.journal


def _check_holder(conversation: AnyRow, caller: Caller, force: bool = False) -> None:
    if conversation.held_by not in (None, caller.subject) and not force:
        why = f"Another operator, {conversation.held_by}, has taken this conversation over."
        raise Conflict(why, code="held_by_another")
