"""Reads a saga: a message, and the turns that resumed from its waits."""

from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import Connection, select

from engines.loop.turn import CANCELLED, Ending
from engines.loop.values import Outcome
from engines.loop.waits import Wait
from orchestrator.store import records
from orchestrator.store.records import TurnRecord
from orchestrator.store.tables import conversations, turns

SagaStatus = Literal["working", "waiting", "succeeded", "failed", "cancelled"]
WITHDRAWN = Outcome("What it waited for was withdrawn, so it was not finished.", CANCELLED)


@dataclass(frozen=True, slots=True)
class Saga:
    turns: tuple[TurnRecord, ...]
    """Its turns, oldest first."""

    @property
    def id(self) -> str:
        return self.turns[0].id

    @property
    def session_id(self) -> str:
        return self.turns[0].session_id

    @property
    def waits(self) -> tuple[Wait, ...]:
        """The waits that are still open. A wake-up is not among them, since it begins a saga of its own."""
        return tuple(wait for turn in self.turns for wait in turn.waits)

    @property
    def ending(self) -> Ending | None:
        """The last turn's ending, once no turn is queued or running."""
        ending = self.turns[-1].ending if all(turn.ending for turn in self.turns) else None
        # No turn follows a wait that an edit or an abandonment has dropped.
        if ending and ending.announced and not (self.waits or ending.failure):
            return replace(ending, result="", failure=WITHDRAWN, announced=())
        return ending

    @property
    def status(self) -> SagaStatus:
        if (ending := self.ending) is None:
            return "working"
        if self.waits:
            return "waiting"
        if ending.failure is None:
            return "succeeded"
        return "cancelled" if ending.failure.code == CANCELLED else "failed"


def session_of(connection: Connection, subject: str, conversation_id: str) -> str | None:
    """A conversation's session id, if it is the subject's."""
    theirs = conversations.c.id == conversation_id, conversations.c.subject == subject
    found: str | None = connection.scalar(select(conversations.c.session_id).where(*theirs))
    return found


def of_turn(connection: Connection, turn_id: str) -> Saga | None:
    """The saga that a turn belongs to."""
    turn = connection.execute(select(*turns.c["conversation_id", "saga_id"]).where(turns.c.id == turn_id))
    if (row := turn.first()) is None:
        return None
    first = select(turns.c.number).where(turns.c.id == row.saga_id).correlate(None).scalar_subquery()
    ours = (
        turns.c.conversation_id == row.conversation_id,
        turns.c.number >= first,
        turns.c.saga_id == row.saga_id,
    )
    ids = select(turns.c.id).where(*ours).order_by(turns.c.number)
    # Without a snapshot, a wait can close between two reads. The saga would then seem to be over.
    while found := records.turns_where(connection, *ours):
        if [turn.id for turn in found] == connection.execute(ids).scalars().all():
            return Saga(tuple(found))
    return None
