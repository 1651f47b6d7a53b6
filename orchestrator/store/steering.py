"""Steering messages in the queue. Whoever changes one holds its conversation's lock.

One that a turn has read stays queued until that turn ends, so it still counts against the limits.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, update

from engines.loop import steering
from engines.loop.inputs import UserMessage
from engines.loop.turn import Turn
from engines.loop.values import Message
from orchestrator.store.codec import CALLER, ENDING, INPUT, TURN_STATE
from orchestrator.store.journal import AnyRow
from orchestrator.store.queue import FAILED, QUEUED, SET_CONVERSATION, SET_TURN, SUCCEEDED
from orchestrator.store.tables import conversations, turns

LAST_STEER = (
    select(conversations.c.last_steer).where(conversations.c.id == bindparam("ours")).scalar_subquery()
)


class SteeringRead(NamedTuple):
    """What a commit found. The turn itself must not change until that has succeeded."""

    last_steer: int
    considered: int
    messages: Mapping[str, UserMessage] = {}

    def give_to(self, turn: Turn) -> Turn:
        steering.read(turn, self.messages)
        turn.last_steer, turn.considered = self.last_steer, self.considered
        return turn

    def give_to_copy(self, turn: Turn) -> Turn:
        """The turn as it is to be stored."""
        copy = replace(turn, memory=deepcopy(turn.memory), progress=replace(turn.progress))
        copy.transcripts = {frame: [*messages] for frame, messages in turn.transcripts.items()}
        copy.writes = replace(turn.writes, messages=[*turn.writes.messages])
        return self.give_to(copy)


def mark(connection: Connection, conversation_id: str, turn_id: str) -> None:
    """Offer a queued message to the turns before it. An answer to a wait stays an answer."""
    this = SET_TURN.where(turns.c.saga_id == turns.c.id).returning(turns.c.number)
    if number := connection.scalar(this, {"key": turn_id, "steers": True}):
        connection.execute(SET_CONVERSATION, {"key": conversation_id, "last_steer": number})


def take(connection: Connection, turn: Turn, conversation: AnyRow | None) -> SteeringRead:
    """Take the messages that a turn may read in this commit, if it has locked the `conversation`."""
    newest = considered = (conversation.last_steer or 0) if conversation else turn.last_steer
    if not (conversation and newest and steering.is_due(replace(turn, last_steer=newest))):
        return SteeringRead(newest, turn.considered)
    marked = select(*turns.c["id", "caller", "input"]).order_by(turns.c.number)
    marked = marked.where(turns.c.conversation_id == turn.conversation_id, turns.c.status == QUEUED)
    if connection.scalar(select(turns.c.revision).where(turns.c.id == turn.id)) == turn.revision:
        marked = marked.where(turns.c.steers, turns.c.read_by.is_(None))
    else:  # A commit whose answer was lost is made again. It must find what it took then, and no more.
        marked = marked.where(turns.c.read_by == turn.id, turns.c.id.not_in(turn.progress.steered_by))
        considered = turn.considered
    rows = connection.execute(marked)
    queued = [steering.QueuedMessage(row.id, CALLER.load(row.caller), INPUT.read(row.input)) for row in rows]
    if chosen := steering.choose(turn, queued):
        taken = {"read_by": turn.id, "progress": TURN_STATE.dump(steering.once_read(turn.id))}
        connection.execute(update(turns).where(turns.c.id.in_(chosen)).values(taken))
    return SteeringRead(newest, considered, chosen)


def end(connection: Connection, turn: Turn, conversation: AnyRow, now: float) -> None:
    """End the messages that a turn has read. Only the turn itself can be a reply that somebody missed."""
    if (conversation.last_steer or 0) <= turn.number or not (ending := turn.writes.ending):
        return
    # Not by `steered_by`, which a step under release 0.1.0 drops.
    taken = turns.c.conversation_id == conversation.id, turns.c.status == QUEUED, turns.c.read_by == turn.id
    if connection.scalar(select(turns.c.id).where(*taken, turns.c.unseen).limit(1)):
        connection.execute(SET_TURN, {"key": turn.id, "unseen": True})
    ended = {"status": FAILED if ending.failure else SUCCEEDED, "finished_at": now, "unseen": False}
    ended |= {"ending": ENDING.dump(steering.shared(ending)), "progress": None}
    connection.execute(update(turns).where(*taken).values(ended))


def answering(connection: Connection, turn_id: str) -> str:
    """The turn that answers a message: the one that has read it, or else its own."""
    return connection.scalar(select(turns.c.read_by).where(turns.c.id == turn_id)) or turn_id


def number_of(connection: Connection, turn_id: str | None) -> int | None:
    return connection.scalar(select(turns.c.number).where(turns.c.id == turn_id)) if turn_id else None


def messages_of(connection: Connection, turn_ids: Sequence[str]) -> list[Message]:
    query = select(*turns.c["id", "input"]).where(turns.c.id.in_(turn_ids)).order_by(turns.c.number)
    inputs = [(row.id, INPUT.load(row.input)) for row in connection.execute(query)]
    return [
        m for key, said in inputs if isinstance(said, UserMessage) for m in steering.messages_of(key, said)
    ]
