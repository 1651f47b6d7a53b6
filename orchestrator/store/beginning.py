"""Between two turns: acts on a conversation's deadlines, and begins the first turn of its queue."""

from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, Executable, bindparam, func, literal, null, select, union_all, update

from engines import clock
from engines.loop.inputs import UserMessage
from engines.loop.limits import Limits
from engines.loop.resting import SCHEDULE, Agenda, Move, Rest, cancelled_before_abandoning
from engines.loop.turn import Turn
from engines.loop.waits import Closing
from orchestrator.store import queue, runs, tables, takeovers, transcripts, waits
from orchestrator.store.codec import MEMORY
from orchestrator.store.firing import Firing
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.loading import turn_of, with_transcripts
from orchestrator.store.queue import ABANDONED, QUEUED, RUNNING, SET_CONVERSATION
from orchestrator.store.schedule_tables import schedules
from orchestrator.store.tables import conversations, turns

CHECK_ON_TURN_SECONDS = 30

_START = (
    update(turns)
    .where(turns.c.conversation_id == bindparam("key"), turns.c.number == bindparam("first"))
    .returning(turns)
)
_LOAD = (
    select(turns, *conversations.c["session_id", "silence_deadline", "memory", "last_steer"])
    .join(conversations)
    .where(turns.c.id == bindparam("key"), turns.c.status == RUNNING, turns.c.engine == bindparam("mine"))
)
_AGENDA: Executable = union_all(
    select(null(), func.min(turns.c.number)).where(
        turns.c.conversation_id == bindparam("key"), turns.c.status == QUEUED
    ),
    select(tables.waits.c.kind, func.min(tables.waits.c.deadline))
    .where(tables.waits.c.conversation_id == bindparam("key"), tables.waits.c.status == queue.OPEN)
    .group_by(tables.waits.c.kind),
    select(literal(SCHEDULE), func.min(schedules.c.next_at)).where(
        schedules.c.conversation_id == bindparam("key")
    ),
)


@dataclass(frozen=True, slots=True)
class Beginning:
    limits: Limits
    journal: Journal
    firing: Firing

    def begin(self, connection: Connection, conversation_id: str, engine: str) -> Turn | Rest:
        return self._begin(connection, conversation_id, engine, clock.now())

    def _begin(self, connection: Connection, conversation_id: str, engine: str, now: float) -> Turn | Rest:
        conversation = queue.lock(connection, conversation_id)
        if conversation is None:
            return Rest(None)
        change: dict[str, object] = {"key": conversation_id, "due_at": now + CHECK_ON_TURN_SECONDS}
        if conversation.active_turn:
            if turn := self.load(connection, conversation.active_turn, engine):
                connection.execute(SET_CONVERSATION, change)
                turn.interrupted = True
            return turn or Rest(None)
        if conversation.engine != engine:
            return Rest(None)
        conversation = takeovers.settle(connection, self.journal, conversation, now)
        while (move := (agenda := agenda_of(connection, conversation)).next_move(now)) is Move.EXPIRE_WAITS:
            waits.expire(connection, self.journal, conversation_id, now)
        if move is Move.FIRE:
            self.firing.fire(connection, self.journal, conversation, agenda, now)
            return self._begin(connection, conversation_id, engine, now)
        if move is Move.ABANDON:
            return self._abandon(connection, conversation, agenda, now)
        if (first := agenda.queued) is None:
            connection.execute(SET_CONVERSATION, {"key": conversation_id, "due_at": agenda.due})
            return agenda.rest()
        start = {"key": conversation_id, "first": first, "status": RUNNING, "engine": engine}
        row = connection.execute(_START, start | {"revision": queue.new_revision()}).one()
        turn = turn_of(row, conversation, self.limits)
        if isinstance(turn.input, UserMessage) and (keep := turn.input.keep_through) is not None:
            turn.memory = transcripts.branch(
                connection, self.journal, conversation_id, turn.memory, keep, first
            )
            change["memory"] = MEMORY.dump(turn.memory)
        connection.execute(SET_CONVERSATION, change | {"active_turn": turn.id})
        return with_transcripts(connection, turn)

    def _abandon(self, connection: Connection, conversation: AnyRow, agenda: Agenda, now: float) -> Rest:
        if conversation.status != ABANDONED:
            left = waits.open_in(connection, conversation.id)
            if lapsed := cancelled_before_abandoning(left, partial(waits.undoes_its_saga, connection)):
                waits.resume(connection, self.journal, [(lapsed, "")], Closing.CANCELLED)
                return Rest(now)
            runs.drop_waits(connection, self.journal, left)
            self.journal.abandoned(connection, conversation, len(left))
        ended = {"due_at": agenda.firing, "awaits_person_since": None}
        connection.execute(SET_CONVERSATION, {"key": conversation.id, "status": ABANDONED, **ended})
        return agenda.rest_abandoned()

    def load(self, connection: Connection, turn_id: str, engine: str) -> Turn | None:
        row = connection.execute(_LOAD, {"key": turn_id, "mine": engine}).first()
        return with_transcripts(connection, turn_of(row, row, self.limits)) if row else None


def agenda_of(connection: Connection, conversation: AnyRow) -> Agenda:
    found = {row[0]: row[1] for row in connection.execute(_AGENDA, {"key": conversation.id})}
    queued, firing = found.pop(None), found.pop(SCHEDULE)
    if conversation.held_until is not None:  # No turn begins until the hold ends.
        queued, found["takeover"] = None, conversation.held_until
    silent_at, abandoned = conversation.silence_deadline, conversation.status == ABANDONED
    return Agenda(queued and int(queued), found, silent_at, conversation.one_off, firing, abandoned)
