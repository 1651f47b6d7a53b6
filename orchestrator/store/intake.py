"""Records a submission: one transaction deduplicates it, asks the loop what it means, and queues its turn."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace
from typing import Any, cast

from sqlalchemy import Connection, bindparam, func, insert, literal, select

from engines import clock
from engines.loop import late_answers, takeover
from engines.loop.inputs import Input
from engines.loop.memory import Memory
from engines.loop.queueing import check_queue, to_interrupt
from engines.loop.replies import PastTurn, first_message, last_reply, meaning_of
from engines.loop.submissions import Submission
from orchestrator.store import (
    cancelling,
    held_turns,
    history_sync,
    in_flight,
    lapsed_waits,
    queue,
    resent_history,
    retries,
    steering,
    tables,
    waits,
)
from orchestrator.store.beginning import CHECK_ON_TURN_SECONDS
from orchestrator.store.codec import ENDING, INPUT, MEMORY
from orchestrator.store.handoffs import Handoffs, Slot
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.queue import OPEN, QUEUED, RUNNING, SET_CONVERSATION
from orchestrator.store.records import TurnRecord
from orchestrator.store.tables import conversations, turns

LONGEST_REPLY_TURNS = 20
MAX_EAGER_CHARS = 256 * 1024
"""A longer input is read back off the event loop, which also keeps the peak of memory lower."""

_ADD = insert(conversations)
_session = conversations.c.subject == bindparam("subject"), conversations.c.session_id == bindparam("session")
_BY_SESSION = select(conversations).where(*_session).with_for_update(key_share=True)
_ours = turns.c.conversation_id == bindparam("key")
_unseen = select(turns.c.id).where(_ours, turns.c.unseen == bindparam("yes", True)).correlate(None)
_waits = select(tables.waits.c.id).where(tables.waits.c.conversation_id == bindparam("key"))
_BACKLOG = select(func.count(), func.count(turns.c.person), _unseen.exists(), _waits.exists()).where(
    _ours, turns.c.status.in_([literal(QUEUED), literal(RUNNING)])
)


@dataclass(frozen=True, slots=True)
class Accepted:
    turn_id: str
    conversation_id: str
    session_id: str
    repeated: bool = False
    queued_behind: bool = False
    unseen_replies: bool = False
    interrupted: tuple[str, ...] = ()
    new_conversation: bool = False
    begun: Slot[tuple[AnyRow, AnyRow]] | None = None
    """The rows that wait for the engine, if the turn was stored as begun."""

    @classmethod
    def earlier(cls, record: TurnRecord) -> "Accepted":
        return cls(record.id, record.conversation_id, record.session_id, repeated=True)


@dataclass(frozen=True, slots=True)
class Intake:
    journal: Journal
    engine: str
    session_ttl: float
    max_queued: int
    max_in_flight: int = 1000
    max_chars: int = 64 * 1024 * 1024
    handoffs: Handoffs = field(default_factory=Handoffs)
    is_eager: Callable[[], bool] = lambda: False
    """Whether the engine would begin a new conversation's turn at once. The same commit can then do that."""

    def accept(self, connection: Connection, submission: Submission) -> Accepted:
        conversation = _conversation_of(connection, submission)
        if earlier := find_duplicate(connection, submission):
            return earlier
        retries.free_key(connection, submission.request)
        digests = resent_history.digests_of(submission) if submission.is_stateless else []
        if digests:
            submission = replace(submission, request=replace(submission.request, history=digests[-1]))
        if conversation is None:
            joined = resent_history.join(connection, submission, digests) if digests else None
            in_flight.check_room(connection, submission.caller, self.max_in_flight, self.max_chars)
            if joined and joined.conversation.held_by:
                return self._for_the_person(
                    connection, joined.conversation, replace(submission, message=joined.message)
                )
            if joined:
                return self._join(connection, submission, joined)
            return self._start_conversation(connection, submission)
        if conversation.held_by and takeover.is_for_the_person(submission.message):
            return self._for_the_person(connection, conversation, submission)
        key = conversation.id
        unfinished, counted, unseen, has_waits = connection.execute(_BACKLOG, {"key": key}).one()
        busy, pending = unfinished > 0, partial(cancelling.pending, connection, key)
        stopped = cancelling.stop(connection, key, to_interrupt(submission, busy, pending))

        def check_room() -> None:
            # A message that interrupts takes the place of what it stops.
            if not stopped:
                check_queue(counted, self.max_queued)
                in_flight.check_room(connection, submission.caller, self.max_in_flight, self.max_chars)

        if submission.exchanges is not None:
            submission = replace(submission, message=history_sync.matched(connection, key, submission))
        turn_id = self._add_turn(connection, key, submission, has_waits, check_room)
        if busy and submission.steers:
            steering.mark(connection, key, turn_id)
        return Accepted(turn_id, key, conversation.session_id, False, busy, unseen, stopped)

    def add_conversation(self, connection: Connection, subject: str, session_id: str, one_off: bool) -> str:
        connection.execute(_ADD, row := self._conversation_row(subject, session_id, one_off))
        return str(row["id"])

    def _conversation_row(self, subject: str, session_id: str, one_off: bool) -> dict[str, Any]:
        now = clock.now()
        return {
            "id": f"conv-{secrets.token_hex(16)}",
            "subject": subject,
            "session_id": session_id,
            "one_off": one_off,
            "status": OPEN,
            "engine": self.engine,
            "last_number": 0,
            "last_steer": None,
            "silence_deadline": now + self.session_ttl,
            "due_at": now + self.session_ttl,
            "memory": MEMORY.dump(Memory()),
            "created_at": now,
            "updated_at": now,
        }

    def keep_open(self, connection: Connection, conversation_id: str) -> None:
        now = clock.now()
        change = {"status": OPEN, "silence_deadline": now + self.session_ttl, "due_at": now}
        connection.execute(SET_CONVERSATION, {"key": conversation_id, **change})

    def _join(
        self, connection: Connection, submission: Submission, joined: resent_history.Joined
    ) -> Accepted:
        key, caller, request = joined.conversation.id, submission.caller, submission.request
        change = self._renewal() | {"memory": MEMORY.dump(joined.memory)}
        turn_id = queue.add_turn(
            connection, key, caller, joined.message, request, also_set=change, resent_size=joined.size
        )
        was_held = joined.conversation.held_at is not None
        return Accepted(turn_id, key, joined.conversation.session_id, unseen_replies=was_held)

    def _for_the_person(
        self, connection: Connection, conversation: AnyRow, submission: Submission
    ) -> Accepted:
        turn_id = held_turns.add_message(
            connection,
            self.journal,
            conversation,
            submission,
            self.max_queued,
            self.max_chars,
            self._renewal(),
        )
        return Accepted(turn_id, conversation.id, conversation.session_id, unseen_replies=True)

    def _renewal(self) -> dict[str, object]:
        """What a message changes of its conversation's row."""
        return {"engine": self.engine, "silence_deadline": clock.now() + self.session_ttl}

    def _start_conversation(self, connection: Connection, submission: Submission) -> Accepted:
        caller, message = submission.caller, first_message(submission)
        session_id = submission.session_id or resent_history.ONE_OFF + secrets.token_hex(12)
        conversation = self._conversation_row(caller.subject, session_id, submission.session_id is None)
        key, begun = conversation["id"], None
        turn = queue.turn_row(key, 1, caller, message, submission.request)
        conversation |= {"last_number": 1, "due_at": turn["created_at"]}
        if turn["size"] <= MAX_EAGER_CHARS and self.is_eager():
            turn |= {"status": RUNNING, "engine": self.engine, "revision": queue.new_revision()}
            conversation |= {"active_turn": turn["id"], "due_at": turn["created_at"] + CHECK_ON_TURN_SECONDS}
            rows = cast(tuple[AnyRow, AnyRow], (SimpleNamespace(**turn), SimpleNamespace(**conversation)))
            begun = self.handoffs.begun[key] = Slot(rows)
        connection.execute(_ADD, conversation)
        connection.execute(queue.ADD_TURN, turn)
        return Accepted(turn["id"], key, session_id, new_conversation=True, begun=begun)

    def _add_turn(
        self,
        connection: Connection,
        key: str,
        submission: Submission,
        has_waits: bool,
        check_room: Callable[[], None],
    ) -> str:
        """Queue the turn. No limit refuses an answer to a wait: that is how a person gets work to end."""
        caller, request, now = submission.caller, submission.request, clock.now()
        stored = {each.wait.id: each for each in (waits.open_in(connection, key) if has_waits else ())}

        def in_last_reply() -> set[str]:
            last = _last_reply(connection, key, submission.sees_every_turn)
            return {wait_id for wait_id, each in stored.items() if each.turn_id in last}

        def offered() -> str | None:
            return _offered(connection, _last_reply(connection, key, submission.sees_every_turn))

        meaning = meaning_of(submission, [each.wait for each in stored.values()], in_last_reply, now, offered)
        waits.withdraw(connection, self.journal, [stored[wait.id] for wait in meaning.withdrawn])
        message, renewed = submission.message, self._renewal()
        if has_waits and (lapsed := lapsed_waits.meant(connection, key, submission)):
            outcome = lapsed_waits.outcome_of(connection, lapsed)
            meaning, message = late_answers.revised(meaning, submission, lapsed, outcome, in_last_reply)
        if answers := [(stored[wait_id], text) for wait_id, text in meaning.answers.items()]:
            connection.execute(SET_CONVERSATION, {"key": key, **renewed})
            closing, setup, said = meaning.closing, meaning.setup, meaning.said
            parts = message.content if isinstance(message.content, list) else []
            attached = tuple(part for part in parts if part["type"] != "text")
            turn_id = waits.resume(
                connection, self.journal, answers, closing, caller, setup, said, request, attached
            )
            assert turn_id, "whatever a client closes resumes"
            return turn_id
        check_room()
        is_plain = not (meaning.late_results or message.notice or message.route)
        if is_plain and (joined := resent_history.rewind(connection, key, submission)):
            return self._join(connection, submission, joined).turn_id
        late = [waits.late_result(connection, *result) for result in meaning.late_results.items()]
        message = replace(message, history=(*late, *message.history))
        return queue.add_turn(connection, key, caller, message, request=request, also_set=renewed)


def add_to_size(connection: Connection, turn_id: str, chars: int) -> None:
    """Count more against the cap on a person's unfinished turns."""
    connection.execute(queue.SET_TURN.values(size=turns.c.size + chars), {"key": turn_id})


def lock_session(connection: Connection, subject: str, session_id: str) -> AnyRow | None:
    return connection.execute(_BY_SESSION, {"subject": subject, "session": session_id}).first()


def _conversation_of(connection: Connection, submission: Submission) -> AnyRow | None:
    caller = submission.caller
    if submission.session_id is not None:
        return lock_session(connection, caller.subject, submission.session_id)
    if not (ids := (*submission.tool_results, *submission.wait_ids)):
        return None
    named = waits.where(connection, tables.waits.c.id.in_(ids))
    still_open = [each for each in named if each.status == OPEN and each.wait.owner.is_same_person(caller)]
    found = min(still_open, key=lambda each: ids.index(each.wait.id), default=None)
    # The notice of a late answer goes where the question was asked, after the report of what became of it.
    found = found or lapsed_waits.with_a_notice(connection, submission)
    conversation = queue.lock(connection, found.conversation_id) if found else None
    # One that is being erased has lost its subject.
    return conversation if conversation and conversation.subject == caller.subject else None


def _last_reply(connection: Connection, key: str, sees_every_turn: bool) -> set[str]:
    def input_of(turn_id: str) -> Input:
        return INPUT.load(connection.execute(select(turns.c.input).where(turns.c.id == turn_id)).scalar_one())

    newest = select(*turns.c[PastTurn._fields]).order_by(turns.c.number.desc()).limit(LONGEST_REPLY_TURNS)
    rows = connection.execute(newest.where(turns.c.conversation_id == key, turns.c.read_by.is_(None)))
    return last_reply([PastTurn(*row) for row in rows], input_of, sees_every_turn)


def _offered(connection: Connection, last_reply: set[str]) -> str | None:
    newest = select(turns.c.ending).where(turns.c.id.in_(last_reply)).order_by(turns.c.number.desc())
    ending = connection.scalar(newest.limit(1))
    return ENDING.load(ending).offered if ending else None


def find_duplicate(connection: Connection, submission: Submission) -> Accepted | None:
    row = retries.repeated_turn(connection, submission.request)
    return Accepted(row.id, row.conversation_id, row.session_id, repeated=True) if row else None
