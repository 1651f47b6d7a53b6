"""Stored responses: turns that a client can read again, continue, fork, and list as items."""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from sqlalchemy import Connection

from engines.background import Tasks
from engines.loop.announcements import NOT_RUN
from engines.loop.events import TextDelta
from engines.loop.inputs import UserMessage
from engines.loop.relay import Relay
from engines.loop.submissions import Submission
from engines.loop.turn import Ending
from engines.loop.values import Caller, Json
from engines.loop.waits import Wait, WaitKind
from engines.ports import StoreUnavailable
from orchestrator.conversations import item_lists
from orchestrator.conversations.following import (
    Follower,
    KeepAlive,
    ReasoningText,
    ReplyText,
    TurnEnded,
    Update,
    missed_text,
)
from orchestrator.conversations.item_lists import ItemList
from orchestrator.conversations.service import Conversations
from orchestrator.conversations.values import Accepted, StoredResponse, TurnRecord
from orchestrator.errors import Conflict, NotFound
from orchestrator.store import queue, records, responses, waits
from orchestrator.store.intake import Intake

T = TypeVar("T")
Renderer = Callable[[str, Ending, str], Sequence[Mapping[str, object]]]
"""Makes a turn's output items from its id, its ending, and the missed replies that go before it."""
Resolved = tuple[Submission, ItemList | None, list[Json]]
"""A request's submission, the list that it continues, if any, and the items that it adds to that list."""

PACE_SECONDS = 0.1
"""The pause between writes of a background response's text, and between reads."""


@dataclass(frozen=True)
class Transaction:
    """What one caller can read and change of their responses and item lists, in one commit."""

    _connection: Connection
    _intake: Intake
    _render: Renderer
    caller: Caller

    def response(self, turn_id: str | None) -> tuple[TurnRecord, StoredResponse] | None:
        return responses.of_subject(self._connection, self.caller.subject, turn_id)

    def wait(self, wait_id: str | None) -> Wait | None:
        found = waits.get(self._connection, wait_id) if wait_id else None
        return found.wait if found and found.wait.owner.subject == self.caller.subject else None

    def create_list(self, metadata: dict[str, str]) -> ItemList:
        session_id = f"conv_{secrets.token_hex(16)}"
        key = self._intake.add_conversation(self._connection, self.caller.subject, session_id, one_off=True)
        item_lists.create(self._connection, key, metadata)
        return self.open_list(session_id)

    def open_list(self, session_id: str) -> ItemList:
        """The caller's list, locked, and with the output of every turn that has ended."""
        item_list = ItemList(self._connection, self.caller.subject, session_id)

        def output(turn_id: str) -> list[Json] | None:
            record, stored = responses.get(self._connection, turn_id) or (None, None)
            if not (record and record.ending and stored):
                return None
            # A refused turn takes back its messages, and with them the items that it read.
            if record.ending.failure and isinstance(record.input, UserMessage) and record.input.history:
                item_list.set_stale(True)
            return [dict(item) for item in self._render(turn_id, record.ending, stored.missed)]

        item_list.fill_placeholders(output)
        return item_list

    def append(self, item_list: ItemList, items: list[Json]) -> list[Json]:
        # A client may keep its items here and run its turns apart. That is not silence.
        self._intake.keep_open(self._connection, item_list.conversation_id)
        return item_list.append(items)

    def following(self, record: TurnRecord, stored: StoredResponse, submission: Submission) -> Submission:
        """The submission itself or, if another request has continued from this response, a fork."""
        # Of two requests that follow one response, only the first may continue its conversation.
        queue.lock(self._connection, record.conversation_id)
        if not (stored.echo["conversation"] or responses.is_followed(self._connection, record)):
            return submission
        if record.ending is None:
            raise Conflict(
                "The previous response has not ended, and another already follows it.", code="busy"
            )
        history = responses.transcript_through(self._connection, record)
        history += [
            waits.late_result(self._connection, wait.id, submission.tool_results.get(wait.id, str(NOT_RUN)))
            for wait in record.ending.announced
            if wait.kind is WaitKind.CLIENT_TOOL
        ]
        message = replace(submission.message, history=(*history, *submission.message.history))
        return Submission(self.caller, None, message)


@dataclass(frozen=True)
class Responses:
    _conversations: Conversations
    _follower: Follower
    _render: Renderer
    tasks: Tasks = field(default_factory=Tasks)

    async def get(self, caller: Caller, turn_id: str | None) -> tuple[TurnRecord, StoredResponse]:
        if found := await self._conversations.database.read(responses.of_subject, caller.subject, turn_id):
            return found
        raise NotFound("There is no such response.")

    async def transact(self, caller: Caller, work: Callable[[Transaction], T]) -> T:
        """Run `work` in one commit, on a database thread. It may run twice, so it must do nothing else."""
        intake, database = self._conversations.intake, self._conversations.database
        return await database.write(lambda db: work(Transaction(db, intake, self._render, caller)))

    async def submit(
        self, envelope: Submission, resolve: Callable[[Transaction], Resolved], echo: Json, *, following: bool
    ) -> tuple[Accepted, StoredResponse]:
        """Resolve and accept a request in one commit. `envelope` says who asks, and `resolve` what."""
        intake, stored = self._conversations.intake, StoredResponse(echo)

        def accept(connection: Connection, envelope: Submission) -> Accepted:
            nonlocal stored
            submission, item_list, items = resolve(
                Transaction(connection, intake, self._render, envelope.caller)
            )
            accepted = intake.accept(connection, replace(submission, request=envelope.request))
            if accepted.repeated:
                if (found := responses.get(connection, accepted.turn_id)) is None:
                    raise NotFound("The conversation was erased.")
                stored = found[1]
                return accepted
            catch_up = accepted.unseen_replies and not submission.message.setup.wants_json
            stored = StoredResponse(echo, _take_missed(connection, accepted) if catch_up else "")
            responses.add(connection, accepted.turn_id, stored)
            if item_list:
                item_list.append(items)
                item_list.add_placeholder(accepted.turn_id)
            return accepted

        accepted = await self._conversations.submit(envelope, following=following, accept=accept)
        # The missed replies are stored with the response, so that it reads the same every time.
        return replace(accepted, unseen_replies=False, queued_behind=False), stored

    def start_storing_text(self, accepted: Accepted) -> None:
        """Store a background response's text before anyone is sent it, so all readers number it alike."""
        self.tasks.start("background_response", self._store_text(accepted))

    async def replay(self, turn_id: str) -> AsyncGenerator[Update]:
        """Yield a background response's updates, on any process. Text that was not stored comes last."""
        read, sent, sent_at = self._conversations.database.read, list[str](), time.monotonic()
        while True:
            with suppress(StoreUnavailable):
                pieces, ended = await read(responses.pieces_from, turn_id, len(sent))
                if pieces:
                    sent += pieces
                    sent_at = time.monotonic()
                    yield ReplyText(pieces)
                if ended:
                    record = await read(records.turn, turn_id)
                    break
            if time.monotonic() - sent_at >= self._follower.keepalive:
                sent_at = time.monotonic()
                yield KeepAlive()
            await asyncio.sleep(PACE_SECONDS)
        if not (record and record.ending):
            raise NotFound("The conversation was erased.")
        # Reasoning is not stored in pieces, so it comes whole.
        yield ReasoningText(record.ending.reasoning)
        yield ReplyText([_rest("".join(sent), record.ending.result)])
        yield TurnEnded(record, record.ending, "")

    async def _store_text(self, accepted: Accepted) -> None:
        database, position = self._conversations.database, 0
        with suppress(NotFound):
            async with aclosing(self._follower.follow(accepted)) as updates:
                async for update in updates:
                    if isinstance(update, ReplyText):
                        # PostgreSQL takes no NUL in text. Readers get it with the rest.
                        piece = "".join(update.pieces)
                        place = accepted.conversation_id, accepted.turn_id, position
                        if "\0" in piece or not await database.write(responses.add_piece, *place, piece):
                            return
                        position += 1
                        await asyncio.sleep(PACE_SECONDS)


def _rest(sent: str, result: str) -> str:
    relay = Relay()
    relay.token(TextDelta(0, sent))
    return "" if sent.endswith(result) else relay.finish(result)


def _take_missed(connection: Connection, accepted: Accepted) -> str:
    if unseen := records.unseen_before(connection, accepted.conversation_id, accepted.turn_id):
        records.mark_seen(connection, [record.id for record in unseen])
    return missed_text(unseen)
