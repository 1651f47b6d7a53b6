"""A conversation's messages and prompts, for those who read them back. The caller has checked who may."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from engines.loop.prompts import PromptRecord
from engines.loop.values import Json, Message
from engines.loop.waits import WAIT_ID
from orchestrator.errors import NotFound
from orchestrator.store import message_pages, prompts, records
from orchestrator.store.database import Database
from orchestrator.store.message_pages import MessagePage
from orchestrator.store.records import TurnRecord

WITHHELD = "(Not shown here: this message names a wait, so it may say how to link an account.)"
NO_PROMPT = "There is no such prompt."


@dataclass(frozen=True, slots=True)
class PromptRef:
    """One of a turn's prompts. They are numbered from 1."""

    turn: TurnRecord
    number: int

    @property
    def record(self) -> PromptRecord:
        return self.turn.progress.prompts[self.number - 1]


@dataclass(frozen=True, slots=True)
class WholePrompt:
    messages: list[Message]
    tools: list[Json]
    options: Json


@dataclass(frozen=True)
class Messages:
    _database: Database

    async def page(self, conversation_id: str, start: int, limit: int, *, own: bool) -> MessagePage:
        def read(connection: Connection) -> MessagePage:
            page = message_pages.read(connection, conversation_id, start, limit)
            return page if own else replace(page, messages=without_links(connection, page.messages))

        return await self._database.read(read)

    async def turn(self, turn_id: str) -> TurnRecord:
        """Anyone's turn, unless its conversation is being erased."""

        def read(connection: Connection) -> TurnRecord | None:
            found = records.turn(connection, turn_id)
            return found if found and records.conversation_by_id(connection, found.conversation_id) else None

        if turn_id.isprintable() and (found := await self._database.read(read)):
            return found
        raise NotFound("There is no such turn.")

    async def find_prompt(self, turn_id: str, number: int) -> PromptRef:
        turn = await self.turn(turn_id)
        if not 0 < number <= len(turn.progress.prompts):
            raise NotFound(NO_PROMPT)
        return PromptRef(turn, number)

    async def prompt(self, ref: PromptRef) -> WholePrompt:
        turn = ref.turn

        def read(connection: Connection) -> WholePrompt:
            found, tools, options = prompts.read(connection, turn.conversation_id, turn.number, ref.record)
            return WholePrompt(without_links(connection, found), tools, options)

        try:
            return await self._database.read(read)
        except prompts.Incomplete:
            raise NotFound(
                "Part of this prompt is no longer stored, so it cannot be shown exactly."
            ) from None


def without_links(connection: Connection, messages: Sequence[Message]) -> list[Message]:
    """Withhold how to link an account, which a client may have sent back. A reader could link their own."""
    named = [set(WAIT_ID.findall(message.text)) for message in messages]
    harmless = message_pages.not_links(connection, set().union(*named)) if any(named) else set()
    return [
        message if ids <= harmless else replace(message, content=WITHHELD)
        for message, ids in zip(messages, named, strict=True)
    ]
