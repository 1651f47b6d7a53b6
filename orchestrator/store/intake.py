"""Accepts an input: one transaction deduplicates it, numbers it and records it."""

import secrets
from dataclasses import dataclass, field, replace
from typing import Literal

from sqlalchemy import Connection, bindparam, func, insert, select, update

from engines import clock
from engines.loop.announcements import NOT_RUN
from engines.loop.inputs import UserMessage
from engines.loop.replies import interpret
from engines.loop.turn import Memory
from engines.loop.values import Caller, Message
from engines.loop.waits import Closing, WaitKind
from orchestrator.errors import Conflict, RequestError, TooMany
from orchestrator.store import cancelling, history_sync, last_reply, queue, waits
from orchestrator.store.codec import MEMORY
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.queue import OPEN, QUEUED, SET_CONVERSATION
from orchestrator.store.tables import conversations, turns

RETRY_WINDOW_SECONDS = 3600
OnBusy = Literal["enqueue", "reject", "interrupt"]

_ADD = insert(conversations)
_BY_SESSION = (
    select(conversations)
    .where(
        conversations.c.subject == bindparam("subject"), conversations.c.session_id == bindparam("session")
    )
    .with_for_update(key_share=True)
)
_ours = turns.c.conversation_id == bindparam("key")
_BACKLOG = select(
    select(func.count()).where(_ours, turns.c.status == QUEUED).scalar_subquery(),
    select(turns.c.id).where(_ours, turns.c.unseen == bindparam("yes", True)).exists(),
)


@dataclass(frozen=True, slots=True)
class Submission:
    caller: Caller
    session_id: str | None
    message: UserMessage
    request: queue.RequestInfo = field(default_factory=queue.RequestInfo)
    is_retry: bool = False
    """The client says that it has sent this very request before."""
    on_busy: OnBusy = "enqueue"
    is_event: bool = False
    sees_every_turn: bool = False
    """The sender reads the conversation's records, and so has also seen the turns that it did not ask for."""
    typed_text: str | None = None
    """What the person typed, if the client wrapped it in other text."""
    wait_ids: tuple[str, ...] = ()
    """Those in the reply that a stateless client is answering."""
    tool_results: dict[str, str] = field(default_factory=dict)
    """From the client's own tools, by wait id."""
    client_history: tuple[Message, ...] = ()
    """A stateless client's history. It seeds a new conversation, and is ignored in one that exists."""
    exchanges: tuple[history_sync.Exchange, ...] | None = None
    """Set if `client_history` is the truth: a conversation that exists is then made to fit it."""


@dataclass(frozen=True, slots=True)
class Accepted:
    turn_id: str
    conversation_id: str
    session_id: str
    repeated: bool = False
    queued_behind: bool = False
    unseen_replies: bool = False
    interrupted: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Intake:
    journal: Journal
    engine: str
    session_ttl: float
    max_queued: int

    def accept(self, connection: Connection, submission: Submission) -> Accepted:
        conversation = _conversation_of(connection, submission)
        if earlier := find_duplicate(connection, submission):
            return earlier
        if conversation is None:
            return self._start_conversation(connection, submission)
        queued, unseen = connection.execute(_BACKLOG, {"key": conversation.id}).one()
        unfinished = queued + bool(conversation.active_turn)
        interrupted: list[str] = []
        if unfinished and submission.on_busy == "reject":
            raise Conflict("The conversation is busy with an earlier turn.", code="busy")
        if unfinished and submission.on_busy == "interrupt":
            interrupted = cancelling.interrupt(connection, conversation.id, submission.caller)
        if not interrupted and unfinished >= self.max_queued:
            raise TooMany(
                f"The conversation already has {unfinished} unfinished turns (AGENT_MAX_QUEUED_TURNS).",
                code="queue_full",
            )
        moved: dict[str, object] = {"engine": self.engine, "silence_deadline": clock.now() + self.session_ttl}
        if submission.exchanges is not None:
            fit = history_sync.match(connection, conversation.id, submission.exchanges)
            said = replace(
                submission.message,
                history=submission.client_history[fit.known :],
                keep_through=fit.keep_through,
            )
            submission = replace(submission, message=said)
        resumed = self._close_waits(connection, conversation.id, submission)
        if isinstance(resumed, str):
            turn_id = resumed
            connection.execute(SET_CONVERSATION, {"key": conversation.id, **moved})
        else:
            turn_id = queue.add_turn(
                connection,
                conversation.id,
                submission.caller,
                resumed,
                request=submission.request,
                also_set=moved,
            )
        return Accepted(
            turn_id,
            conversation.id,
            conversation.session_id,
            False,
            unfinished > 0,
            unseen,
            tuple(interrupted),
        )

    def add_conversation(self, connection: Connection, subject: str, session_id: str, one_off: bool) -> str:
        now, conversation_id = clock.now(), f"conv-{secrets.token_hex(16)}"
        row = {
            "id": conversation_id,
            "subject": subject,
            "session_id": session_id,
            "one_off": one_off,
            "status": OPEN,
            "engine": self.engine,
            "last_number": 0,
            "silence_deadline": now + self.session_ttl,
            "due_at": now + self.session_ttl,
            "memory": MEMORY.dump(Memory()),
            "created_at": now,
            "updated_at": now,
        }
        connection.execute(_ADD, row)
        return conversation_id

    def _start_conversation(self, connection: Connection, submission: Submission) -> Accepted:
        session_id = submission.session_id or f"one-off-{secrets.token_hex(12)}"
        said = replace(submission.message, history=submission.message.history or submission.client_history)
        if said.content is None and not said.history:
            raise _unawaited()
        conversation_id = self.add_conversation(
            connection, submission.caller.subject, session_id, submission.session_id is None
        )
        turn_id = queue.add_turn(
            connection, conversation_id, submission.caller, said, request=submission.request
        )
        return Accepted(turn_id, conversation_id, session_id)

    def _close_waits(
        self, connection: Connection, conversation_id: str, submission: Submission
    ) -> str | UserMessage:
        """The turn that resumes from the waits that the input closes, or else the message to queue."""
        caller, said, now = submission.caller, submission.message, clock.now()
        still_open = {
            w.wait.id: w for w in waits.open_in(connection, conversation_id) if w.wait.deadline > now
        }
        for_client = [
            w
            for w in still_open.values()
            if w.wait.kind is WaitKind.CLIENT_TOOL and w.wait.may_decide(caller)
        ]
        answers = _answers(for_client, submission.tool_results)
        if answers and said.content is None and not said.history:
            turn_id = waits.resume(
                connection,
                self.journal,
                answers,
                Closing.ANSWERED,
                caller,
                setup=said.setup,
                request=submission.request,
            )
            return turn_id or said
        if said.content is None and not said.history:
            raise _unawaited()
        # The client has moved on. Whether or not it ran its tools, the model must not go on waiting.
        waits.withdraw(connection, self.journal, for_client)
        if said.keep_through is not None:
            return said
        late = tuple(
            waits.late_result(connection, each.wait.id, text)
            for each, text in answers or [(each, str(NOT_RUN)) for each in for_client]
        )
        message = replace(said, history=(*late, *said.history)) if late else said
        # What comes with other messages or results does not follow our reply, so it decides nothing.
        comes_alone = not (said.history or answers)
        if not (still_open and comes_alone) or said.content is None or (said.route and submission.is_event):
            return message
        text = submission.typed_text or Message("user", said.content).text
        last = last_reply.turns_in(connection, conversation_id, sees_every_turn=submission.sees_every_turn)
        announced = {wait_id for wait_id, each in still_open.items() if each.turn_id in last}
        if submission.session_id is None or submission.exchanges is not None:
            announced &= set(submission.wait_ids)
        candidates = [
            w.wait for w in still_open.values() if w.wait.kind is WaitKind.QUESTION or not submission.is_event
        ]
        if (meant := interpret(text, caller, candidates, announced)) is None:
            return message
        wait, closing = meant
        answer = [(still_open[wait.id], text if closing in (Closing.ANSWERED, Closing.LINKED) else "")]
        # A gateway's next event says nothing of how the request that waited is to be answered.
        setup = None if submission.is_event else said.setup
        turn_id = waits.resume(
            connection,
            self.journal,
            answer,
            closing,
            caller,
            setup=setup,
            said=text,
            request=submission.request,
        )
        return turn_id or message


def _answers(awaited: list[waits.StoredWait], results: dict[str, str]) -> list[tuple[waits.StoredWait, str]]:
    if not any(each.wait.id in results for each in awaited):
        return []
    if missing := [each.wait.id for each in awaited if each.wait.id not in results]:
        raise RequestError(f"These tool calls have no result: {', '.join(missing)}.", param="messages")
    return [(each, results[each.wait.id]) for each in awaited]


def _unawaited() -> RequestError:
    return RequestError("The tool results answer no call that this conversation awaits.", param="messages")


def _conversation_of(connection: Connection, submission: Submission) -> AnyRow | None:
    caller = submission.caller
    if submission.session_id is not None:
        return connection.execute(
            _BY_SESSION, {"subject": caller.subject, "session": submission.session_id}
        ).first()
    for wait_id in (*submission.tool_results, *submission.wait_ids):
        if (
            (found := waits.get(connection, wait_id))
            and found.status == OPEN
            and found.wait.owner.is_same_person(caller)
        ):
            return queue.lock(connection, found.conversation_id)
    return None


def find_duplicate(connection: Connection, submission: Submission) -> Accepted | None:
    request = submission.request
    if not request.request_key and not (submission.is_retry and request.fingerprint):
        return None
    query = select(turns.c.id, turns.c.conversation_id, turns.c.fingerprint, conversations.c.session_id).join(
        conversations
    )
    if request.request_key:
        query = query.where(turns.c.request_key == request.request_key)
    else:
        recent = turns.c.created_at > clock.now() - RETRY_WINDOW_SECONDS
        query = query.where(turns.c.fingerprint == request.fingerprint, recent).order_by(
            turns.c.created_at.desc()
        )
    if (row := connection.execute(query.limit(1)).first()) is None:
        return None
    if row.fingerprint != request.fingerprint:
        raise Conflict(
            "This Idempotency-Key was already used with another request.", code="idempotency_key_reused"
        )
    return Accepted(row.id, row.conversation_id, row.session_id, repeated=True)


def expect_retry(connection: Connection, submission: Submission) -> None:
    """A refused request will come again as a retry, and must not pass for an older one with the same body."""
    # A mark is kept: it places its turn in a history, and the client that has one never retries.
    if (fingerprint := submission.request.fingerprint) and not fingerprint.startswith(
        history_sync.HISTORY_PREFIX
    ):
        older = turns.c.fingerprint == fingerprint, turns.c.request_key.is_(None)
        connection.execute(update(turns).where(*older).values(fingerprint=None))
