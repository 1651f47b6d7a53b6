"""Matches a conversation to the history that a chat front end shows, which its user can edit.

The turn that such a client asks for has as its fingerprint a digest of that message, or of the history up
to it. A later request repeats the history, so its digests say which turns it still holds.
"""

from dataclasses import replace

from sqlalchemy import Connection, func, select

from engines.loop.inputs import UserMessage
from engines.loop.submissions import HISTORY_PREFIX, Exchange, Submission, is_reply
from orchestrator.store.codec import ENDING, INPUT
from orchestrator.store.journal import AnyRow
from orchestrator.store.queue import FAILED
from orchestrator.store.tables import turns, waits

MAX_COMPARED = 500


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
    history = submission.client_history
    if submission.may_be_trimmed and not (last and history[known - 1].role != "user"):
        answered = select(turns.c.id).where(*live, turns.c.status != FAILED).exists()
        if not last and connection.execute(select(answered)).scalar():
            # The conversation has its own past, and lacks only the messages that nothing has answered.
            known = max((at for at, each in enumerate(history, 1) if each.role != "user"), default=0)
        return replace(submission.message, history=history[known:])
    # Turns that the client never asked for, such as wake-ups, are not its to drop.
    asked_for = turns.c.fingerprint.startswith(HISTORY_PREFIX)
    dropped = select(func.min(turns.c.number)).where(*live, turns.c.number > number, asked_for)
    first = connection.execute(dropped).scalar()
    keep = None if first is None else _with_outcomes(connection, conversation_id, first - 1)
    return replace(submission.message, history=history[known:], keep_through=keep)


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
