"""The messages of a conversation, by frame."""

from dataclasses import replace
from itertools import dropwhile

from sqlalchemy import Connection, bindparam, delete, func, insert, select, union_all, update

from engines.loop.memory import Memory
from engines.loop.opening import frames_of
from engines.loop.tasks import TOP
from engines.loop.turn import Turn
from engines.loop.values import Message
from orchestrator.store import earlier_waits, prompts, runs, waits
from orchestrator.store.codec import MESSAGE
from orchestrator.store.journal import Journal
from orchestrator.store.prompt_tables import forgotten_messages
from orchestrator.store.reading import first_bodies
from orchestrator.store.rows import insert_all
from orchestrator.store.tables import messages, resent_messages, turns

_READ = (
    select(messages.c.body)
    .where(
        messages.c.conversation_id == bindparam("key"),
        messages.c.frame == bindparam("frame"),
        messages.c.position >= bindparam("start"),
    )
    .order_by(messages.c.position)
)
_RESENT = (
    select(resent_messages.c.body)
    .where(
        resent_messages.c.conversation_id == bindparam("key"),
        resent_messages.c.position >= bindparam("start"),
    )
    .order_by(resent_messages.c.position)
)


def length(connection: Connection, conversation_id: str) -> int:
    """The position of the top frame's next message."""
    top = messages.c.conversation_id == conversation_id, messages.c.frame == TOP
    return connection.scalar(select(func.max(messages.c.position) + 1).where(*top)) or 0


def load(connection: Connection, turn: Turn) -> Turn:
    """Give a turn what it needs of its conversation: its frames' transcripts, and what is still awaited."""
    for frame in [frame.id for frame in turn.progress.frames] or frames_of(turn.input):
        if frame == TOP:
            turn.transcripts[frame] = _top(connection, turn.conversation_id, turn.memory)
        else:
            turn.transcripts[frame] = _read(connection, turn.conversation_id, frame, 0)
    if turn.memory.has_waited:
        earlier_waits.load(connection, turn)
    return turn


def through(connection: Connection, conversation_id: str, number: int) -> list[Message]:
    """The newest messages of the top frame, as the model had them at the end of a turn."""
    sent, own = resent_messages.c, messages.c
    resent = sent.conversation_id == conversation_id, sent.turn_number <= number
    joined = select(func.coalesce(func.max(sent.turn_number), 0)).where(*resent).scalar_subquery()
    top = own.conversation_id == conversation_id, own.frame == TOP, own.turn_number.between(joined, number)
    # There are never more resent messages than the transcript has before the turn that joined.
    both = union_all(
        select(sent.position, sent.body).where(*resent), select(own.position, own.body).where(*top)
    )
    rows = both.subquery()
    bodies, is_cut = first_bodies(connection, select(rows.c.body).order_by(rows.c.position.desc()))
    loaded = map(MESSAGE.load, reversed(bodies))
    return list(dropwhile(lambda message: is_cut and message.role != "user", loaded))


def _top(connection: Connection, conversation_id: str, memory: Memory) -> list[Message]:
    resent: list[Message] = []
    if (unfolded := memory.resent_until - memory.start) > 0:
        bodies = connection.scalars(_RESENT, {"key": conversation_id, "start": memory.resent - unfolded})
        resent = [MESSAGE.load(body) for body in bodies.all()]
    return resent + _read(connection, conversation_id, TOP, max(memory.folded, memory.resent_until))


def _read(connection: Connection, conversation_id: str, frame: str, start: int) -> list[Message]:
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
    insert_all(connection, messages, rows)
    prompts.save(connection, turn)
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
    memory = replace(
        memory, threads={key: mark for key, mark in memory.threads.items() if mark.heard <= remaining}
    )
    memory = replace(memory, files=memory.files_through(keep))
    # A summary that covers forgotten messages would bring them back.
    if remaining >= max(memory.folded, memory.resent_until):
        return memory
    return replace(memory, summary="", folded=0, resent=0, resent_until=0)


def _forget_after(connection: Connection, conversation_id: str, number: int) -> None:
    top = messages.c.conversation_id == conversation_id, messages.c.frame == TOP
    later = *top, messages.c.turn_number > number
    columns = forgotten_messages.c.keys()
    rows = select(*(messages.c[name] for name in columns)).where(*later)
    connection.execute(insert(forgotten_messages).from_select(columns, rows))
    connection.execute(delete(messages).where(*later))
