"""Keeps a chat whose client has no session id, and resends its history, in one conversation.

Such a request proves nothing: another chat may have said the very same words. So joining decides only where
a turn is stored, never what its model reads. That is always the history as this client sent it, which is
kept beside the transcript, each message once. Whatever makes a match doubtful starts a new conversation.
"""

import hashlib
from dataclasses import dataclass, replace

from pydantic_core import to_json
from sqlalchemy import Connection, delete, insert, or_, select, update

from engines import clock
from engines.loop.inputs import UserMessage
from engines.loop.memory import Memory
from engines.loop.submissions import SHOWN_CALL, Submission, is_whole_reply
from engines.loop.tasks import TOP
from engines.loop.values import Message
from engines.loop.waits import WAIT_ID
from orchestrator.store import queue, transcripts, waits
from orchestrator.store.codec import ENDING, MEMORY, MESSAGE
from orchestrator.store.in_flight import person_of
from orchestrator.store.journal import AnyRow
from orchestrator.store.page_tables import shares
from orchestrator.store.tables import conversations, messages, resent_messages, runs, turns

MAX_COMPARED = 50
ONE_OFF = "one-off-"
"""The start of the session id that a conversation is given if its client named none."""


@dataclass(frozen=True, slots=True)
class Joined:
    conversation: AnyRow
    message: UserMessage
    memory: Memory
    size: int
    """The size of the history that `message` leaves out. The turn holds that in memory all the same."""


def digests_of(submission: Submission) -> list[str]:
    """For each message of the request, a digest of its sender and of all the messages up to that one."""
    content = submission.message.content
    digest, found = hashlib.sha256(person_of(submission.caller).encode()), []
    for message in (*submission.client_history, *([] if content is None else [Message("user", content)])):
        digest.update(to_json((message.role, message.content, message.calls, message.call_id)))
        found.append(digest.hexdigest()[:32])
    return found


def join(connection: Connection, submission: Submission, digests: list[str]) -> Joined | None:
    """Lock the conversation whose last exchange this history ends on, and store what is new of it."""
    if (exchange := _last_exchange(submission)) is None:
        return None
    history, (asked, end) = submission.client_history, exchange
    if (conversation := _find(connection, submission, digests[asked], history[end - 1].text)) is None:
        return None
    key, memory = conversation.id, MEMORY.load(conversation.memory)
    if conversation.held_at:
        # The history lacks what a person has written since, so from now on the chat is read as a session.
        return Joined(conversation, replace(submission.message, history=history[end:]), memory, 0)
    if not _has_seen_waits(connection, key, history):
        return None
    if joined := _take_history(connection, conversation, submission, digests[:end]):
        # Or a reply that was another chat's could be shown to this one as missed.
        connection.execute(
            update(turns).where(turns.c.conversation_id == key, turns.c.unseen).values(unseen=False)
        )
    return joined


def rewind(connection: Connection, key: str, submission: Submission) -> Joined | None:
    """Take the history of a request that a wait's id has placed, if it has dropped a later exchange.

    Every reply reminds of an open approval, so an edit or a regeneration then comes here, and gets no copy.
    """
    if not submission.is_stateless or (exchange := _last_exchange(submission)) is None:
        return None
    (asked, end), digests, ours = exchange, digests_of(submission), turns.c.conversation_id == key
    answered = select(*turns.c["conversation_id", "number"]).where(ours, turns.c.history == digests[asked])
    turn = connection.execute(answered.order_by(turns.c.number.desc()).limit(1)).first()
    if turn is None or _was_last_asked(connection, turn):
        return None
    conversation = queue.lock(connection, key)
    if conversation is None or conversation.held_at or not conversation.session_id.startswith(ONE_OFF):
        return None
    # A turn that has yet to end would write over the memory.
    if connection.scalar(select(turns.c.id).where(ours, turns.c.ending.is_(None)).limit(1)):
        return None
    return _take_history(connection, conversation, submission, digests[:end])


def _last_exchange(submission: Submission) -> tuple[int, int] | None:
    """The place of the message that a history's last reply answered, and the place after that reply."""
    history = submission.client_history
    end = next((at + 1 for at in reversed(range(len(history))) if history[at].role != "user"), 0)
    if end < 2 or history[end - 1].role != "assistant" or submission.message.content is None:
        return None
    # The calls that the reply showed were not in the request that it answered.
    return next((at for at in reversed(range(end - 1)) if not _is_shown_call(history[at])), 0), end


def _take_history(
    connection: Connection, conversation: AnyRow, submission: Submission, digests: list[str]
) -> Joined | None:
    """Store what is new of the messages with these digests, which the model then reads."""
    key, memory = conversation.id, MEMORY.load(conversation.memory)
    history, end = submission.client_history, len(digests)
    count = transcripts.length(connection, key)
    # A request that answers a wait is placed by the wait's id, and may have had another history.
    if count < end or memory.resent > end or (memory.resent and digests[memory.resent - 1] != memory.digest):
        return None
    ours = resent_messages.c.conversation_id == key
    if not memory.resent:  # An earlier release, after a rollback, forgets that there are any.
        connection.execute(delete(resent_messages).where(ours))
    place = {"conversation_id": key, "turn_number": conversation.last_number + 1}
    rows = [{**place, "position": at, "body": MESSAGE.dump(history[at])} for at in range(memory.resent, end)]
    if rows:
        connection.execute(insert(resent_messages), rows)
    message = replace(submission.message, history=history[end:], resent=True)
    size = sum(len(to_json((each.content, each.calls))) for each in history[:end])
    return Joined(conversation, message, memory.with_resent(end, digests[-1], count), size)


def _is_shown_call(message: Message) -> bool:
    return (message.calls[0].id if message.calls else message.call_id or "").startswith(SHOWN_CALL)


def _find(connection: Connection, submission: Submission, digest: str, reply: str) -> AnyRow | None:
    """The conversation, locked, whose last turn gave this reply to the history with this digest."""
    query = select(
        *turns.c["conversation_id", "number", "ending"], *conversations.c["last_number", "held_at"]
    )
    query = query.join(conversations).where(turns.c.history == digest, turns.c.ending.is_not(None))
    rows = connection.execute(query.order_by(turns.c.created_at.desc()).limit(MAX_COMPARED)).all()
    alike = [row for row in rows if is_whole_reply(reply, ENDING.load(row.ending))]
    is_only = len(alike) == 1 and len(rows) < MAX_COMPARED
    for row in (row for row in alike if row.number == row.last_number or row.held_at):
        found = queue.lock(connection, row.conversation_id)
        if found is None or found.subject != submission.caller.subject:
            continue
        if found.held_at:  # Even with a share link, or a new conversation would leave the person behind.
            fits = is_only and _was_last_asked(connection, row)
        else:
            fits = found.last_number == row.number and not _is_private(connection, found.id, is_only)
        if fits and found.session_id.startswith(ONE_OFF):
            return found
    return None


def _was_last_asked(connection: Connection, turn: AnyRow) -> bool:
    """Whether the chat has sent nothing since this turn. A person's replies may have followed it."""
    later = turns.c.conversation_id == turn.conversation_id, turns.c.number > turn.number
    return not connection.scalar(
        select(select(turns.c.id).where(*later, turns.c.history.is_not(None)).exists())
    )


def _is_private(connection: Connection, key: str, is_only: bool) -> bool:
    """Whether it would do harm to put another chat's messages in this conversation."""
    harms = [select(shares).where(shares.c.conversation_id == key, shares.c.expires_at > clock.now())]
    if not is_only:
        # Its page would show one chat's calls and results under the other's messages.
        harms.append(select(runs).where(runs.c.conversation_id == key))
        harms.append(select(messages).where(messages.c.conversation_id == key, messages.c.frame != TOP))
    return bool(connection.scalar(select(or_(*(harm.exists() for harm in harms)))))


def _has_seen_waits(connection: Connection, key: str, history: tuple[Message, ...]) -> bool:
    """Whether the history has the id of each open wait. A wake-up's is never shown, so it may be anyone's."""
    left = waits.open_in(connection, key)
    shown = "\n".join(message.text for message in history if message.role == "assistant") if left else ""
    return set(WAIT_ID.findall(shown)) >= {each.wait.id for each in left}
