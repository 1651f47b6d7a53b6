"""Reads turns and conversations for the people who own them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy import ColumnElement, Connection, bindparam, select, tuple_, update

from engines.loop.inputs import Input
from engines.loop.turn import Ending, Milestone
from engines.loop.waits import Wait
from orchestrator.store import waits
from orchestrator.store.codec import ENDING, INPUT, TURN_STATE
from orchestrator.store.journal import AnyRow
from orchestrator.store.queue import QUEUED
from orchestrator.store.tables import conversations, turns

_TURNS = select(turns, conversations.c.subject, conversations.c.session_id).join(conversations)
_TURN = _TURNS.where(turns.c.id == bindparam("key"))
_MARK_SEEN = update(turns).where(turns.c.id == bindparam("key"))


@dataclass(frozen=True)
class TurnRecord:
    id: str
    conversation_id: str
    subject: str
    session_id: str
    number: int
    status: str
    engine: str | None
    ending: Ending | None
    remote_url: str | None
    branched_off: bool
    created_at: float
    finished_at: float | None
    stored_input: str
    stored_progress: str | None
    waits: tuple[Wait, ...] = ()
    """Those that its reply announced and that are still open."""

    @property
    def is_queued(self) -> bool:
        return self.status == QUEUED

    @cached_property
    def input(self) -> Input:
        return INPUT.load(self.stored_input)

    @cached_property
    def milestones(self) -> list[Milestone]:
        return TURN_STATE.load(self.stored_progress).milestones if self.stored_progress else []


@dataclass(frozen=True, slots=True)
class ConversationRecord:
    id: str
    subject: str
    session_id: str
    status: str
    engine: str
    deadline: float
    turn_count: int
    busy: bool
    created_at: float
    updated_at: float
    waits: tuple[Wait, ...] = ()
    """All that are open, wake-ups included."""


def turn(connection: Connection, turn_id: str) -> TurnRecord | None:
    return next(iter(_turn_records(connection, list(connection.execute(_TURN, {"key": turn_id})))), None)


def turns_of(connection: Connection, conversation_id: str, after: int, limit: int) -> list[TurnRecord]:
    """Oldest first."""
    query = _TURNS.where(turns.c.conversation_id == conversation_id, turns.c.number > after)
    return _turn_records(connection, list(connection.execute(query.order_by(turns.c.number).limit(limit))))


def unseen_before(connection: Connection, conversation_id: str, turn_id: str) -> list[TurnRecord]:
    number = select(turns.c.number).where(turns.c.id == turn_id).correlate(None).scalar_subquery()
    query = _TURNS.where(turns.c.conversation_id == conversation_id, turns.c.unseen == bindparam("yes", True))
    query = query.where(turns.c.number < number, turns.c.ending.is_not(None)).order_by(turns.c.number)
    return _turn_records(connection, list(connection.execute(query)))


def mark_seen(connection: Connection, turn_ids: Collection[str], listened_to: str | None = None) -> None:
    """All but `listened_to` were missed, and have now been shown with a later reply."""
    rows = [{"key": key, "unseen": False, "listened": key == listened_to} for key in turn_ids]
    connection.execute(_MARK_SEEN, rows)


def states(connection: Connection, turn_ids: Collection[str]) -> dict[str, tuple[int, bool, bool]]:
    """Each turn's revision, whether it has finished, and whether it is to be cancelled."""
    query = select(turns.c.id, turns.c.revision, turns.c.finished_at, turns.c.cancel_requested)
    rows = connection.execute(query.where(turns.c.id.in_(turn_ids)))
    return {row.id: (row.revision, row.finished_at is not None, row.cancel_requested) for row in rows}


def conversation(connection: Connection, subject: str, session_id: str) -> ConversationRecord | None:
    return _one(connection, conversations.c.subject == subject, conversations.c.session_id == session_id)


def conversation_by_id(connection: Connection, conversation_id: str) -> ConversationRecord | None:
    return _one(connection, conversations.c.id == conversation_id)


def conversations_of(
    connection: Connection, subject: str | None, after: ConversationRecord | None, limit: int
) -> list[ConversationRecord]:
    """Newest first, an order that activity does not disturb between pages. Everyone's, with no subject."""
    order = conversations.c.created_at, conversations.c.id
    query = select(conversations).order_by(*(column.desc() for column in order)).limit(limit)
    if subject is not None:
        query = query.where(conversations.c.subject == subject)
    if after:
        query = query.where(tuple_(*order) < (after.created_at, after.id))
    return [_conversation_record(connection, row) for row in connection.execute(query).all()]


def search(
    connection: Connection, text: str, after: ConversationRecord | None, limit: int
) -> list[ConversationRecord]:
    """The conversation that has this id or a turn with it, or else the conversations of this subject."""
    found = turn(connection, text)
    one = conversation_by_id(connection, found.conversation_id if found else text)
    return [one] if one else conversations_of(connection, text or None, after, limit)


def _one(connection: Connection, *conditions: ColumnElement[bool]) -> ConversationRecord | None:
    row = connection.execute(select(conversations).where(*conditions)).first()
    return _conversation_record(connection, row) if row else None


def _conversation_record(connection: Connection, row: AnyRow) -> ConversationRecord:
    return ConversationRecord(
        id=row.id,
        subject=row.subject,
        session_id=row.session_id,
        status=row.status,
        engine=row.engine,
        deadline=row.silence_deadline,
        turn_count=row.last_number,
        busy=row.active_turn is not None,
        created_at=row.created_at,
        updated_at=row.updated_at,
        waits=tuple(each.wait for each in waits.open_in(connection, row.id)),
    )


def _turn_records(connection: Connection, rows: list[AnyRow]) -> list[TurnRecord]:
    """The rows are all of one conversation."""
    found = [
        TurnRecord(
            id=row.id,
            conversation_id=row.conversation_id,
            subject=row.subject,
            session_id=row.session_id,
            number=row.number,
            status=row.status,
            engine=row.engine,
            ending=ENDING.load(row.ending) if row.ending else None,
            remote_url=row.remote_url,
            branched_off=row.branched_off,
            created_at=row.created_at,
            finished_at=row.finished_at,
            stored_input=row.input,
            stored_progress=row.progress,
        )
        for row in rows
    ]
    if not any(record.ending and record.ending.announced for record in found):
        return found
    still_open = {each.wait.id for each in waits.open_in(connection, found[0].conversation_id)}
    return [
        replace(record, waits=tuple(wait for wait in record.ending.announced if wait.id in still_open))
        if record.ending
        else record
        for record in found
    ]
