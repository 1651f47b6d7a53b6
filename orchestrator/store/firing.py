"""Fires the schedules that are due. A schedule's next time and its turn are one commit, so it fires once."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection, select, update

from engines.loop.resting import Agenda
from engines.loop.schedules import Circumstances, Schedule, Skip, has_ended, message_of, on_due
from engines.loop.waits import WaitKind
from orchestrator.store import people, queue, schedules, waits
from orchestrator.store.codec import ENDING
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.schedule_tables import schedules as table
from orchestrator.store.tables import turns


@dataclass(frozen=True, slots=True)
class LastFiring:
    """How a firing stands: its turn, and those that have resumed from that turn's waits."""

    turn_id: str
    at: float
    is_running: bool
    is_waiting: bool = False
    ended_at: float | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Firing:
    session_ttl: float = 14 * 86400
    lapse_seconds: float = 30 * 86400
    spent_cap: Callable[[Connection, str], object] = lambda connection, subject: None
    """This gives something if the subject may spend no more today."""

    def fire(
        self, connection: Connection, journal: Journal, conversation: AnyRow, agenda: Agenda, now: float
    ) -> None:
        """Queue a turn for each schedule that is due, or skip it. The caller has the conversation's lock."""
        key = conversation.id
        renewal: dict[str, object] = {"silence_deadline": now + self.session_ttl}
        due = select(table).where(table.c.conversation_id == key, table.c.next_at <= now)
        for row in connection.execute(due.order_by(table.c.next_at, table.c.id)).all():
            schedule = schedules.from_row(row)
            found = self._circumstances(connection, conversation, schedule, row.last_turn_id, now)
            skip, next_at = on_due(schedule, row.next_at, found, now)
            change: dict[str, object] = {"next_at": next_at, "skipped": skip and skip.value}
            if skip is None:
                also = renewal if agenda.firing_renews else None
                turn_id = queue.add_turn(
                    connection, key, schedule.caller, message_of(schedule), also_set=also
                )
                change |= {"last_turn_id": turn_id, "firings": row.firings + 1, "skipped_since": None}
                schedules.record(connection, "fired", key, schedule, turn_id=turn_id)
            elif skip != row.skipped:  # One entry for a run of them.
                change["skipped_since"] = now
                schedules.record(connection, "skipped", key, schedule, reason=skip.value)
                if skip is Skip.LAPSED:
                    journal.schedule_lapsed(connection, conversation, schedule, removed=False)
            elif has_ended(skip, row.skipped_since, now):
                schedules.remove(connection, schedule.id, "ended")
                journal.schedule_lapsed(connection, conversation, schedule, removed=True)
            connection.execute(update(table).where(table.c.id == schedule.id).values(change))

    def _circumstances(
        self,
        connection: Connection,
        conversation: AnyRow,
        schedule: Schedule,
        last_id: str | None,
        now: float,
    ) -> Circumstances:
        caller, last = schedule.caller, last_of(connection, conversation.id, last_id)
        return Circumstances(
            maker_seen=people.seen_with_roles(connection, caller, now - self.lapse_seconds),
            budget_spent=bool(self.spent_cap(connection, caller.subject)),
            last_running=bool(last and last.is_running),
            last_waiting=bool(last and last.is_waiting),
            last_ended_at=(last and last.ended_at) or 0,
        )


def last_of(connection: Connection, conversation_id: str, turn_id: str | None) -> LastFiring | None:
    first = select(turns.c.number).where(turns.c.id == turn_id).correlate(None).scalar_subquery()
    saga = turns.c.conversation_id == conversation_id, turns.c.number >= first, turns.c.saga_id == turn_id
    query = select(*turns.c["created_at", "finished_at", "ending"]).where(*saga).order_by(turns.c.number)
    if turn_id is None or not (rows := connection.execute(query).all()):
        return None
    if any(row.finished_at is None for row in rows):
        return LastFiring(turn_id, rows[0].created_at, is_running=True)
    kinds = {each.wait.kind for each in waits.open_in(connection, conversation_id) if each.saga_id == turn_id}
    ended = rows[-1].finished_at, ENDING.load(rows[-1].ending).error
    return LastFiring(turn_id, rows[0].created_at, False, bool(kinds - {WaitKind.WAKE}), *ended)
