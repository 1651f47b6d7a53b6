"""Stored responses: turns that a client can read again, continue, fork, and list as items."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from sqlalchemy import Connection

from engines.background import Tasks
from engines.loop.announcements import NOT_RUN
from engines.loop.files import of_message
from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Json, Message
from engines.loop.waits import Wait, WaitKind
from orchestrator.conversations import item_lists, response_records
from orchestrator.conversations.answers import Answer, own_wait, take_answers
from orchestrator.conversations.files import Attached
from orchestrator.conversations.following import Follower, missed_text
from orchestrator.conversations.item_lists import ItemList
from orchestrator.conversations.response_records import ResponseRecord
from orchestrator.conversations.response_streams import ResponseStreams
from orchestrator.conversations.service import Conversations
from orchestrator.conversations.values import Accepted, StoredResponse, TurnRecord
from orchestrator.errors import Conflict, NotFound
from orchestrator.store import erasures, files, queue, records, response_inputs, responses, waits

T = TypeVar("T")
Renderer = Callable[[ResponseRecord], Sequence[Mapping[str, object]]]
"""Makes a response's output items."""


@dataclass(frozen=True, slots=True)
class Resolved:
    """What a request comes to."""

    submission: Submission
    items: list[Json]
    item_list: ItemList | None = None
    """The list that it continues."""
    resumed: Sequence[Accepted] = ()
    """The turns that its answers to approvals have begun, before its own."""


@dataclass(frozen=True)
class Transaction:
    """What one caller can read and change of their responses and item lists, in one commit."""

    _connection: Connection
    _conversations: Conversations
    _render: Renderer
    caller: Caller

    def response(self, turn_id: str | None, *, with_calls: bool = False) -> ResponseRecord | None:
        found = responses.of_subject(self._connection, self.caller.subject, turn_id)
        return found and response_records.read(self._connection, *found, with_calls=with_calls)

    def summary(self, turn_id: str | None) -> str | None:
        """What a compaction of the caller's stands for. That needs no `store`."""
        turn, stored = (responses.get(self._connection, turn_id) if turn_id else None) or (None, None)
        if turn and stored and stored.compacts and turn.subject == self.caller.subject:
            return turn.ending.result if turn.ending and not turn.ending.failure else None
        return None

    def wait(self, wait_id: str | None) -> Wait | None:
        found = waits.get(self._connection, wait_id) if wait_id else None
        if found is None or found.wait.owner.subject != self.caller.subject:
            return None
        return None if responses.is_deleted(self._connection, found.turn_id) else found.wait

    def session_of_approval(self, wait_id: str, session_id: str | None) -> str | None:
        """The session of an approval of the caller's, unless another is named."""
        try:
            known, found = own_wait(self._connection, self.caller, wait_id, session_id)
        except NotFound:
            return None
        return found if known.wait.kind is WaitKind.APPROVAL else None

    def answer(self, answers: Mapping[str, Answer], setup: RequestOptions | None) -> list[Accepted]:
        journal = self._conversations.intake.journal
        return take_answers(self._connection, journal, self.caller, answers, None, setup)

    def create_list(self, metadata: dict[str, str]) -> ItemList:
        session_id = f"conv_{secrets.token_hex(16)}"
        key = self._conversations.intake.add_conversation(
            self._connection, self.caller.subject, session_id, one_off=True
        )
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
            if responses.shares_a_later_reply(self._connection, record):
                return []
            return [*map(dict, self._render(response_records.read(self._connection, record, stored)))]

        item_list.fill_placeholders(output)
        return item_list

    def append(self, item_list: ItemList, items: list[Json], attached: Attached) -> list[Json]:
        # A client may keep its items here and run its turns apart. That is not silence.
        self._conversations.intake.keep_open(self._connection, item_list.conversation_id)
        self._conversations.files.keep(self._connection, item_list.conversation_id, attached)
        return item_list.append(items)

    def share_files(self, conversation_id: str, copied: Sequence[Message]) -> None:
        """Give a conversation the files of the messages that were copied into it."""
        ids = {file.id for message in copied for file in of_message(message)}
        found = files.find(self._connection, self.caller.subject, ids)
        self._conversations.files.keep(self._connection, conversation_id, Attached((), [*found.values()]))

    def following(self, previous: ResponseRecord, submission: Submission) -> Submission:
        """The submission itself or, if another request has continued from this response, a fork."""
        # Of two requests that follow one response, only the first may continue its conversation.
        queue.lock(self._connection, previous.turn.conversation_id)
        if not (
            previous.stored.echo["conversation"] or responses.is_followed(self._connection, previous.turn)
        ):
            return submission
        if previous.ending is None:
            if submission.steers:
                return submission
            raise Conflict(
                "The previous response has not ended, and another already follows it.", code="busy"
            )
        history = (*self.history_through(previous, submission.tool_results), *submission.message.history)
        return Submission(self.caller, None, replace(submission.message, history=history))

    def history_through(self, previous: ResponseRecord, results: Mapping[str, str]) -> list[Message]:
        """A copy of the transcript up to a response that has ended, with a result for each client's call."""
        return responses.transcript_through(self._connection, previous.turn) + [
            waits.late_result(self._connection, wait.id, results.get(wait.id, str(NOT_RUN)))
            for wait in (previous.ending.announced if previous.ending else ())
            if wait.kind is WaitKind.CLIENT_TOOL
        ]


@dataclass(frozen=True)
class Responses:
    _conversations: Conversations
    _follower: Follower
    _render: Renderer
    tasks: Tasks = field(default_factory=Tasks)

    @property
    def streams(self) -> ResponseStreams:
        return ResponseStreams(self._conversations.database, self._follower)

    async def get(self, caller: Caller, turn_id: str | None) -> tuple[TurnRecord, StoredResponse]:
        return await self._conversations.database.read(_stored, caller, turn_id)

    async def read(self, turn: TurnRecord, stored: StoredResponse) -> ResponseRecord:
        if not (stored.shows_calls or stored.earlier):
            return ResponseRecord(turn, stored, turn.ending)
        return await self._conversations.database.read(response_records.read, turn, stored)

    async def inputs(
        self, caller: Caller, turn_id: str | None, after: str | None, newest_first: bool, limit: int
    ) -> tuple[list[Json], bool]:
        """A page of the items of a response's request, and whether there are more."""
        turn, _ = await self.get(caller, turn_id)
        return await self._conversations.database.read(response_inputs.page, turn, after, newest_first, limit)

    async def transact(self, caller: Caller, work: Callable[[Transaction], T]) -> T:
        """Run `work` in one commit, on a database thread. It may run twice, so it must do nothing else."""
        return await self._conversations.database.write(lambda db: work(self._within(db, caller)))

    async def submit(
        self,
        envelope: Submission,
        resolve: Callable[[Transaction, Submission], Resolved],
        draft: StoredResponse,
        stream: bool,
    ) -> tuple[Accepted, StoredResponse]:
        """Resolve and accept a request in one commit. `envelope` says who asks and brings the files."""
        stored = draft

        def accept(connection: Connection, envelope: Submission) -> Accepted:
            nonlocal stored
            tx = self._within(connection, envelope.caller)
            resolved = resolve(tx, envelope)
            submission, item_list, items = resolved.submission, resolved.item_list, resolved.items
            accepted = self._conversations.intake.accept(
                connection, replace(submission, request=envelope.request, on_busy=envelope.on_busy)
            )
            if accepted.repeated:
                if (found := responses.get(connection, accepted.turn_id)) is None:
                    raise NotFound("The response was deleted.")
                stored = found[1]
                return accepted
            catch_up = accepted.unseen_replies and not submission.message.setup.wants_json
            stored = _add(connection, [*resolved.resumed, accepted], draft, items, catch_up)
            if accepted.new_conversation:
                tx.share_files(accepted.conversation_id, submission.message.history)
            if item_list:
                item_list.append(items)
                item_list.mark_read()
                item_list.add_placeholder(accepted.turn_id)
            return accepted

        following = stream or not draft.echo["background"]
        accepted = await self._conversations.submit(envelope, following=following, accept=accept)
        # The missed replies are stored with the response, so that it reads the same every time.
        accepted = replace(accepted, unseen_replies=False, queued_behind=False)
        if stream and not accepted.repeated:
            self._store_stream(accepted, stored)
        return accepted, stored

    async def adopt(
        self,
        caller: Caller,
        decide: Callable[[Transaction], list[Accepted]],
        draft: StoredResponse,
        items: list[Json],
        stream: bool,
    ) -> tuple[Accepted, StoredResponse]:
        """Decide, and make a response of the last turn that resumes, unless it is one already."""

        def adopt(connection: Connection) -> tuple[Accepted, StoredResponse, bool]:
            tx = self._within(connection, caller)
            turn = (turns := decide(tx))[-1]
            conversation = queue.lock(connection, turn.conversation_id)
            if not conversation or conversation.subject != caller.subject:
                raise NotFound("The conversation was erased.")
            if found := responses.get(connection, turn.turn_id):
                return turn, found[1], False
            if responses.is_deleted(connection, turn.turn_id):
                raise NotFound("The response was deleted.")
            if draft.echo["conversation"]:
                item_list = tx.open_list(turn.session_id)
                item_list.append(items, read=True)
                item_list.add_placeholder(turn.turn_id)
            records.mark_seen(connection, [turn.turn_id])
            catch_up = draft.echo["text"]["format"]["type"] == "text"
            return turn, _add(connection, turns, draft, items, catch_up), True

        turn, stored, is_new = await self._conversations.database.write(adopt)
        if not stream:  # Or else its follower does, once that is listening.
            self._conversations.start(turn)
        elif is_new:
            self._store_stream(turn, stored)
        return turn, stored

    async def delete(self, caller: Caller, turn_id: str | None) -> None:
        """Delete a response. A conversation that was made for responses is erased with the last of them."""
        conversations = self._conversations

        def delete(connection: Connection) -> tuple[str, tuple[str, ...]] | None:
            turn, stored = _stored(connection, caller, turn_id)
            if turn.ending is None:
                raise Conflict("The response has not ended. Cancel it first.", code="busy")
            queue.lock(connection, key := turn.conversation_id)
            if stored.echo["conversation"]:  # Its output enters the list, where it stays.
                self._within(connection, caller).open_list(turn.session_id)
            responses.remove(connection, turn)
            if responses.are_all_deleted(connection, turn):
                return key, erasures.order(connection, conversations.intake.journal, key)
            return None

        if ordered := await conversations.database.write(delete):
            for cancelled in ordered[1]:
                conversations.engine.cancel(ordered[0], cancelled)
            await conversations.erase(ordered[0])

    def _within(self, connection: Connection, caller: Caller) -> Transaction:
        return Transaction(connection, self._conversations, self._render, caller)

    def _store_stream(self, accepted: Accepted, stored: StoredResponse) -> None:
        if stored.echo["background"]:
            self.tasks.start("background_response", self.streams.store(accepted, stored))


def _stored(connection: Connection, caller: Caller, turn_id: str | None) -> tuple[TurnRecord, StoredResponse]:
    if found := responses.of_subject(connection, caller.subject, turn_id):
        return found
    raise NotFound("There is no such response.")


def _add(
    connection: Connection, turns: list[Accepted], stored: StoredResponse, items: list[Json], catch_up: bool
) -> StoredResponse:
    *earlier, turn = turns
    # A client may send an answer again long after it has had the response to that.
    unreported = tuple(each.turn_id for each in earlier if not responses.exists(connection, each.turn_id))
    stored = replace(stored, earlier=unreported)
    if unreported:
        records.mark_seen(connection, unreported)
    if catch_up and (unseen := records.unseen_before(connection, turn.conversation_id, turn.turn_id)):
        records.mark_seen(connection, [record.id for record in unseen])
        stored = replace(stored, missed=missed_text(unseen))
    if stored.shows_calls and not turn.new_conversation:
        approvals = response_records.approvals_of(connection, [*stored.earlier, turn.turn_id])
        stored = replace(stored, approvals=approvals)
    responses.add(connection, turn, stored, items)
    return stored
