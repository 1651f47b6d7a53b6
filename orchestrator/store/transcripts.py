"""The messages of a conversation, by frame."""

from dataclasses import replace

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from engines.loop.opening import frames_of
from engines.loop.tasks import TOP
from engines.loop.turn import Memory, Turn
from engines.loop.values import Message
from orchestrator.store import runs, waits
from orchestrator.store.codec import MESSAGE
from orchestrator.store.journal import Journal
from orchestrator.store.tables import messages, turns

_ADD = insert(messages)
_READ = (
    select(messages.c.body)
    .where(
        messages.c.conversation_id == bindparam("key"),
        messages.c.frame == bindparam("frame"),
        messages.c.position >= bindparam("start"),
    )
    .order_by(messages.c.position)
)


def load(connection: Connection, turn: Turn) -> Turn:
    """Give a turn what it needs of its conversation: its frames' transcripts, and the count of open waits."""
    for frame in [frame.id for frame in turn.progress.frames] or frames_of(turn.input):
        start = turn.memory.folded if frame == TOP else 0
        turn.transcripts[frame] = read(connection, turn.conversation_id, frame, start)
    if turn.memory.has_waited:
        turn.open_waits = waits.count_open(connection, turn.conversation_id)
    return turn


def through(connection: Connection, conversation_id: str, number: int) -> list[Message]:
    """The top frame's whole transcript, as it was at the end of a turn."""
    top = messages.c.conversation_id == conversation_id, messages.c.frame == TOP
    query = select(messages.c.body).where(*top, messages.c.turn_number <= number)
    return [MESSAGE.load(body) for body in connection.scalars(query.order_by(messages.c.position))]


def read(connection: Connection, conversation_id: str, frame: str, start: int) -> list[Message]:
    bodies = connection.execute(_READ, {"key": conversation_id, "frame": frame, "start": start}).scalars()
    return [MESSAGE.load(body) for body in bodies.all()]


def save(connection: Connection, turn: Turn) -> None:
    rows = [
        {
            "conversation_id": turn.conversation_id,
            "frame": frame,
            "position": position,
            "turn_number": turn.number,
            "body": MESSAGE.dump(message),
        }
        for frame, position, message in turn.writes.messages
    ]
    if rows:
        connection.execute(_ADD, rows)
    if turn.writes.ending and turn.progress.retract:
        _forget_after(connection, turn.conversation_id, turn.number - 1)


def branch(
    connection: Connection, journal: Journal, conversation_id: str, memory: Memory, keep: int, number: int
) -> Memory:
    """Go back to the end of turn `keep`, for turn `number`. The turns between keep their records."""
    between = update(turns).where(
        turns.c.conversation_id == conversation_id, turns.c.number > keep, turns.c.number < number
    )
    left = set(
        connection.execute(between.values(branched_off=True, unseen=False).returning(turns.c.id)).scalars()
    )
    runs.drop_waits(
        connection, journal, [w for w in waits.open_in(connection, conversation_id) if w.turn_id in left]
    )
    _forget_after(connection, conversation_id, keep)
    top = messages.c.conversation_id == conversation_id, messages.c.frame == TOP
    remaining = connection.execute(select(func.count()).where(*top)).scalar_one()
    # A summary that covers forgotten messages would bring them back.
    return memory if remaining >= memory.folded else replace(memory, summary="", folded=0)


def _forget_after(connection: Connection, conversation_id: str, number: int) -> None:
    top = messages.c.conversation_id == conversation_id, messages.c.frame == TOP
    connection.execute(delete(messages).where(*top, messages.c.turn_number > number))
