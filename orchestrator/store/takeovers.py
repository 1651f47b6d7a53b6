"""Who holds a conversation, and which conversations wait for a person. Each change is under its lock."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select, tuple_

from engines import clock
from engines.loop import takeover
from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.turn import Turn, Writes
from engines.loop.values import Caller
from orchestrator.store import held_turns, queue, runs
from orchestrator.store.codec import INPUT
from orchestrator.store.journal import AnyRow, Journal, TakeoverEvent
from orchestrator.store.queue import OPEN, QUEUED, RUNNING, SET_CONVERSATION, SET_TURN
from orchestrator.store.tables import IN_QUEUE, conversations, turns

_SINCE = conversations.c.awaits_person_since


@dataclass(frozen=True, slots=True)
class QueueEntry:
    id: str
    subject: str
    session_id: str
    held_by: str | None
    held_at: float | None
    held_until: float | None
    awaits_person_since: float | None
    """When the agent asked for a person or the user wrote to one, if no person has replied since."""


@dataclass(frozen=True, slots=True)
class QueueSize:
    held: int
    waiting: int
    """The conversations that wait for a person's reply, whether or not someone holds them."""
    waiting_since: float | None
    total: int


def entries(connection: Connection, limit: int, after: QueueEntry | None = None) -> list[QueueEntry]:
    """The queue: those that wait for a person, the longest first, and then the others that are held."""
    order = _SINCE.is_(None), func.coalesce(_SINCE, conversations.c.held_at), conversations.c.id
    query = select(*conversations.c[tuple(QueueEntry.__annotations__)]).where(IN_QUEUE)
    if after:
        since = after.awaits_person_since
        query = query.where(tuple_(*order) > (since is None, since or after.held_at or 0, after.id))
    return [QueueEntry(*row) for row in connection.execute(query.order_by(*order).limit(limit))]


def size(connection: Connection) -> QueueSize:
    query = select(func.count(conversations.c.held_until), func.count(_SINCE), func.min(_SINCE), func.count())
    return QueueSize(*connection.execute(query.where(IN_QUEUE)).one())


def goes_to_a_person(connection: Connection, submission: Submission) -> bool:
    subject, session_id = submission.caller.subject, submission.session_id
    session = conversations.c.subject == subject, conversations.c.session_id == session_id
    holder = connection.scalar(select(conversations.c.held_by).where(*session))
    return holder is not None and takeover.is_for_the_person(submission.message)


def ask(connection: Connection, journal: Journal, conversation: AnyRow, turn: Turn) -> None:
    """Put a conversation in the queue for its agent. One that is there already keeps its place."""
    if conversation.awaits_person_since is None:
        connection.execute(SET_CONVERSATION, {"key": conversation.id, "awaits_person_since": clock.now()})
        event = TakeoverEvent("requested", turn_id=turn.id, reason=turn.writes.person_wanted, awaited=True)
        journal.takeover_changed(connection, conversation, event)


def renew(connection: Connection, conversation: AnyRow, seconds: float, session_ttl: float) -> None:
    """Give the hold its whole time. It ends no later than the silence deadline, which is renewed with it."""
    now = clock.now()
    change = {"held_until": now + min(seconds, session_ttl), "silence_deadline": now + session_ttl}
    connection.execute(SET_CONVERSATION, {"key": conversation.id, "status": OPEN, "due_at": now, **change})


def take(connection: Connection, journal: Journal, conversation: AnyRow, by: Caller) -> str | None:
    """Name the holder, and make the unfinished turns give way. Gives the turn that was running, if any."""
    key = conversation.id
    connection.execute(SET_CONVERSATION, {"key": key, "held_by": by.subject, "held_at": clock.now()})
    unfinished = turns.c.conversation_id == key, turns.c.status.in_((QUEUED, RUNNING))
    # A step commits without the conversation's lock, and must not do so between this read and the change.
    rows = connection.execute(select(turns).where(*unfinished).order_by(turns.c.number).with_for_update())
    for row in rows.all():
        given = INPUT.load(row.input)
        # A turn that counts against nobody is the service's own, such as a schedule's.
        is_said = row.person is not None and takeover.is_for_the_person(given)
        if row.status == RUNNING and not row.taken_over:
            _stop(connection, row, is_said)
        elif row.read_by and row.read_by == conversation.active_turn:
            continue  # The running turn has read it, so it ends with that.
        elif row.status == QUEUED and is_said and isinstance(given, UserMessage):
            held_turns.end(connection, journal, conversation, row.id, takeover.for_the_person(given))
    awaited = held_turns.record(connection, key).awaits_person_since is not None
    journal.takeover_changed(connection, conversation, TakeoverEvent("started", by, awaited=awaited))
    running: str | None = conversation.active_turn
    return running


def _stop(connection: Connection, row: AnyRow, is_said: bool) -> None:
    """Fence the running turn's step with a new revision, as a cancel does."""
    change = {"key": row.id, "taken_over": True, "revision": queue.new_revision()}
    if is_said:
        unanswered = SET_CONVERSATION.values(awaits_person_since=func.coalesce(_SINCE, clock.now()))
        connection.execute(unanswered, {"key": row.conversation_id})
    elif row.progress is None:  # It has done nothing yet, so it can wait with the other queued turns.
        change |= {"status": QUEUED, "engine": None}
        connection.execute(SET_CONVERSATION, {"key": row.conversation_id, "active_turn": None})
    connection.execute(SET_TURN, change)


def keep_outcomes(connection: Connection, turn: Turn) -> None:
    """Store the outcomes of a step that a takeover has fenced. They are only in its memory."""
    queue.lock(connection, turn.conversation_id)
    if connection.scalar(select(turns.c.taken_over).where(turns.c.id == turn.id)):
        runs.save(connection, replace(turn, writes=Writes(outcomes=turn.writes.outcomes)))


def hand_back(connection: Connection, journal: Journal, conversation: AnyRow, by: Caller | None) -> None:
    """End the hold. If no person does, a user who waits for one stays in the queue."""
    since = conversation.awaits_person_since
    release(connection, conversation, None if by else since)
    event = TakeoverEvent("ended" if by else "lapsed", by, awaited=since is not None)
    is_held = conversation.held_until is not None
    journal.takeover_changed(
        connection, conversation, event if is_held else replace(event, outcome="dismissed")
    )


def release(connection: Connection, conversation: AnyRow, still_awaited: float | None = None) -> None:
    change = {
        "key": conversation.id,
        "held_by": None,
        "held_until": None,
        "awaits_person_since": still_awaited,
    }
    if conversation.held_until is not None:
        change |= {"due_at": clock.now(), "last_number": _move_queued_to_the_end(connection, conversation)}
    connection.execute(SET_CONVERSATION, change)


def _move_queued_to_the_end(connection: Connection, conversation: AnyRow) -> int:
    """Number the turns that waited after those that passed them: an edit cuts the transcript by number."""
    ours = turns.c.conversation_id == conversation.id, turns.c.status == QUEUED, turns.c.read_by.is_(None)
    waited = connection.execute(
        select(turns.c.id, turns.c.number).where(*ours).order_by(turns.c.number)
    ).all()
    last: int = conversation.last_number
    were_passed = bool(waited) and last - waited[0].number >= len(waited)
    for row in waited:
        last += were_passed
        number = last if were_passed else row.number
        connection.execute(SET_TURN, {"key": row.id, "number": number, "taken_over": None})
    return last


def settle(connection: Connection, journal: Journal, conversation: AnyRow, now: float) -> AnyRow:
    """Between turns, end a hold whose time is up and complete the transcript. Gives the row as it is."""
    if has_lapsed := conversation.held_until is not None and conversation.held_until <= now:
        hand_back(connection, journal, conversation, None)
    is_current = not (has_lapsed or conversation.unrecorded_from)
    return conversation if is_current else held_turns.record(connection, conversation.id)


def lapse_holds_of(connection: Connection, journal: Journal, operator: str) -> None:
    """End the holds of an operator who is being erased."""
    theirs = select(conversations.c.id).where(IN_QUEUE, conversations.c.held_by == operator)
    for key in connection.scalars(theirs.order_by(conversations.c.id)).all():
        if (conversation := queue.lock(connection, key)) and conversation.held_by == operator:
            hand_back(connection, journal, conversation, None)
