"""Matches a conversation to the history that a chat front end shows, which its user can edit.

The turn that such a client asks for has as its fingerprint a digest of that message, or of the history up
to it. A later request repeats the history, so its digests say which turns it still holds.
"""

from dataclasses import replace

from sqlalchemy import Connection, func, select

from engines.loop.inputs import UserMessage
from engines.loop.submissions import HISTORY_PREFIX, Exchange, Submission, is_reply
from engines.loop.values import Caller
from orchestrator.store.codec import ENDING, INPUT
from orchestrator.store.in_flight import person_of
from orchestrator.store.journal import AnyRow
from orchestrator.store.queue import FAILED
from orchestrator.store.tables import turns, waits

MAX_COMPARED = 500
_IS_MESSAGE = (turns.c.saga_id == turns.c.id) & turns.c.fingerprint.is_not(None)


def matched(connection: Connection, conversation_id: str, submission: Submission) -> UserMessage:
    """The message, with the history that the conversation lacks, and without what the client dropped."""
    live = turns.c.conversation_id == conversation_id, ~turns.c.branched_off
    shown = {each.fingerprint: each for each in (submission.exchanges or ())[-MAX_COMPARED:]}
    matching = select(turns.c.id, turns.c.number, turns.c.fingerprint).where(
        *live, turns.c.fingerprint.in_(shown)
    )
    rows = connection.execute(matching.order_by(turns.c.number.desc())).all()
    last = next((row for row in rows if _is_shown(connection, row, shown[row.fingerprint])), None)
    number, known = (last.number, shown[last.fingerprint].end) if last else (0, 0)
    history, first = submission.client_history, None
    if not submission.may_be_trimmed or (last and history[known - 1].role != "user"):
        first = _first_dropped(connection, conversation_id, number, submission.caller)
    replied = max((at for at, each in enumerate(history, 1) if each.role != "user"), default=0)
    if submission.may_be_trimmed and replied > known:
        answered = select(turns.c.id).where(*live, turns.c.status != FAILED)
        if last:  # A page that was loaded again also shows the messages that came by other routes.
            answered = answered.where(_IS_MESSAGE, turns.c.number > number)
            answered = answered.where(turns.c.number < first) if first else answered
        if connection.scalar(select(answered.exists())):
            known = replied  # The conversation has its own past, and lacks only what nothing has answered.
    keep = None if first is None else _with_outcomes(connection, conversation_id, first - 1)
    return replace(submission.message, history=history[known:], keep_through=keep)


def _first_dropped(connection: Connection, conversation_id: str, after: int, caller: Caller) -> int | None:
    """The turn at which a history that ends with the turn `after` leaves the conversation."""
    later = turns.c.conversation_id == conversation_id, ~turns.c.branched_off, turns.c.number > after
    # A branch withdraws waits, and no sender may do that to another's.
    anothers = turns.c.fingerprint.is_not(None) & (turns.c.person != person_of(caller))
    # Nor can what was said to or by a person be unsaid.
    kept = anothers | turns.c.taken_over.is_(True)
    theirs = select(func.coalesce(func.max(turns.c.number), 0)).where(*later, kept).correlate(None)
    # Turns that the client never asked for, such as wake-ups, are not its to drop.
    asked_for = turns.c.fingerprint.startswith(HISTORY_PREFIX), turns.c.number > theirs.scalar_subquery()
    first: int | None = connection.scalar(select(func.min(turns.c.number)).where(*later, *asked_for))
    return first


def _is_shown(connection: Connection, turn: AnyRow, exchange: Exchange) -> bool:
    this = turns.c.id == turn.id
    if (stored := connection.execute(select(turns.c.ending).where(this)).scalar()) is None:
        return True
    ending = ENDING.load(stored)
    if ending.failure is None:
        return turn.id in exchange.turn_ids or is_reply(exchange.reply, ending)
    # A refused turn takes back its messages, and with them any history that it brought.
    given = INPUT.load(connection.execute(select(turns.c.input).where(this)).scalar_one())
    return not (isinstance(given, UserMessage) and given.history)


def _with_outcomes(connection: Connection, conversation_id: str, keep: int) -> int:
    """The last turn to keep, so that the model still knows how each wait of a kept turn ended."""
    opener, resumer = turns.alias(), turns.alias()
    while True:
        query = (
            select(func.max(resumer.c.number))
            .select_from(waits)
            .join(opener, opener.c.id == waits.c.turn_id)
            .join(resumer, resumer.c.id == waits.c.resumed_by)
            .where(waits.c.conversation_id == conversation_id, opener.c.number <= keep)
            .where(resumer.c.number > keep, ~resumer.c.branched_off)
        )
        if (later := connection.execute(query).scalar()) is None:
            return keep
        keep = later
