"""What the user and the person say during a takeover. Each is a turn that ends in the commit that records it.

No engine runs these turns, so nothing can hold them up. They enter the transcript in that commit too, unless
the turn that was running at the takeover still is: it numbers the transcript's messages, so they follow it.
"""

from dataclasses import replace
from itertools import count

from sqlalchemy import Connection, func, select

from engines import clock
from engines.loop import takeover
from engines.loop.inputs import UserMessage
from engines.loop.limits import Limits
from engines.loop.replies import meaning_of
from engines.loop.submissions import RequestInfo, Submission
from engines.loop.tasks import TOP
from engines.loop.values import Caller
from orchestrator.store import history_sync, queue, retries, transcripts, waits
from orchestrator.store.codec import ENDING, INPUT, MEMORY
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.loading import turn_of
from orchestrator.store.queue import QUEUED, SET_CONVERSATION, SET_TURN, SUCCEEDED
from orchestrator.store.tables import conversations, turns


def add_message(
    connection: Connection,
    journal: Journal,
    conversation: AnyRow,
    submission: Submission,
    max_unanswered: int,
    max_chars: int,
    renewal: dict[str, object],
) -> str:
    """Record a user's message for the person, and give its turn. It decides and answers no wait."""
    key, message = conversation.id, submission.message
    if submission.exchanges is not None:
        message = history_sync.matched(connection, key, submission)
    message = takeover.for_the_person(message)
    if conversation.awaits_person_since:
        _check_room(connection, conversation, max_unanswered, max_chars)
    stored = {each.wait.id: each for each in waits.open_in(connection, key)}
    only_words = replace(submission, message=message, answerable=())
    meaning = meaning_of(only_words, [each.wait for each in stored.values()], set, clock.now())
    # The results of the client's own tools are kept for the model, but resume nothing.
    results = meaning.answers | meaning.late_results
    waits.withdraw(connection, journal, [stored[wait_id] for wait_id in results])
    late = [waits.late_result(connection, *result) for result in results.items()]
    message = replace(message, history=(*late, *message.history))
    caller, request = submission.caller, submission.request
    turn_id = queue.add_turn(connection, key, caller, message, request, also_set=renewal)
    end(connection, journal, conversation, turn_id, message)
    record(connection, key)
    return turn_id


def _check_room(connection: Connection, conversation: AnyRow, limit: int, max_chars: int) -> None:
    """Limit the messages that the person has yet to answer, as if they were queued for the agent."""
    since = max(conversation.awaits_person_since, conversation.held_at)
    unanswered = select(func.count(), func.sum(turns.c.size)).where(
        turns.c.conversation_id == conversation.id,
        turns.c.number > conversation.last_number - limit,
        turns.c.finished_at.is_(None) | (turns.c.finished_at >= since),
    )
    takeover.check_room(*connection.execute(unanswered).one(), limit, max_chars)


def add_reply(
    connection: Connection, journal: Journal, conversation: AnyRow, text: str, request_key: str | None = None
) -> str:
    """Record the person's reply, and give its turn. Only the audit log says who they are."""
    # With a fingerprint, it would pass for a request of the user's, whose next response would then fork.
    given, request = UserMessage(None, notice=text), RequestInfo(request_key)
    turn_id = queue.add_turn(connection, conversation.id, Caller(conversation.subject), given, request)
    end(connection, journal, conversation, turn_id, given, from_person=True)
    record(connection, conversation.id)
    return turn_id


def repeated_reply(connection: Connection, key: str, text: str, request_key: str | None) -> str | None:
    """The turn of the reply that was sent under this key, if any."""
    if (earlier := retries.repeated_turn(connection, RequestInfo(request_key))) is None:
        return None
    ending = connection.execute(select(turns.c.ending).where(turns.c.id == earlier.id)).scalar_one()
    if earlier.conversation_id != key or ENDING.load(ending).result != text:
        raise retries.key_reused()
    return str(earlier.id)


def acknowledge(connection: Connection, journal: Journal, caller: Caller, turn_id: str) -> str | None:
    """If a takeover keeps this turn from beginning, give a turn of only the notice, to follow instead."""
    kept = turns.c.id == turn_id, turns.c.status == QUEUED, conversations.c.held_by.is_not(None)
    waiting = connection.execute(select(conversations.c.id, turns.c.number).join(turns).where(*kept)).first()
    if not (waiting and (conversation := queue.lock(connection, waiting.id)) and conversation.held_by):
        return None
    key, given = conversation.id, takeover.for_the_person(UserMessage(None))
    later = turns.c.conversation_id == key, turns.c.number > waiting.number
    same = select(turns.c.id).where(*later, turns.c.input == INPUT.dump(given)).order_by(turns.c.number)
    if given_before := connection.scalar(same.limit(1)):
        return str(given_before)
    notice = queue.add_turn(connection, key, caller, given)
    end(connection, journal, conversation, notice, given)
    record(connection, key)
    return notice


def end(
    connection: Connection,
    journal: Journal,
    conversation: AnyRow,
    turn_id: str,
    given: UserMessage,
    from_person: bool = False,
) -> None:
    """End a queued turn with its notice."""
    ending, now = takeover.ending_of(given, from_person), clock.now()
    change = {"key": turn_id, "status": SUCCEEDED, "finished_at": now, "revision": queue.new_revision()}
    change |= {"input": INPUT.dump(given), "ending": ENDING.dump(ending), "taken_over": True}
    change |= {"person": None} if from_person else {}
    row = connection.execute(SET_TURN.returning(turns), change).one()
    marks = SET_CONVERSATION.values(
        unrecorded_from=func.coalesce(conversations.c.unrecorded_from, row.number),
        awaits_person_since=None if from_person else func.coalesce(conversations.c.awaits_person_since, now),
    )
    connection.execute(marks, {"key": conversation.id})
    turn = turn_of(row, conversation, Limits())
    turn.writes.ending = ending
    journal.turn_committed(connection, turn)


def record(connection: Connection, key: str) -> AnyRow:
    """Put the ended turns into the transcript, unless a turn is running. Gives the conversation as it is."""
    conversation = connection.execute(select(conversations).where(conversations.c.id == key)).one()
    if conversation.active_turn or not conversation.unrecorded_from:
        return conversation
    positions = count(transcripts.length(connection, key))
    ended = select(turns).where(
        turns.c.conversation_id == key,
        turns.c.number >= conversation.unrecorded_from,
        turns.c.taken_over,
        turns.c.status == SUCCEEDED,
    )
    memory = MEMORY.load(conversation.memory)
    for row in connection.execute(ended.order_by(turns.c.number)).all():
        turn = replace(turn_of(row, conversation, Limits()), memory=memory)
        takeover.record(turn, ENDING.load(row.ending))
        # The transcript was not loaded, so the turn does not know how long it is.
        turn.writes.messages = [(TOP, next(positions), message) for *_, message in turn.writes.messages]
        transcripts.save(connection, turn)
    change = {"key": key, "unrecorded_from": None, "memory": MEMORY.dump(memory)}
    return connection.execute(SET_CONVERSATION.returning(conversations), change).one()
