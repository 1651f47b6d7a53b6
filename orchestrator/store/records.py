"""Reads turns and conversations for the people who own them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, case, select, tuple_, update

from engines.loop.inputs import Input
from engines.loop.progress import TurnState
from engines.loop.turn import Ending
from engines.loop.waits import Wait
from orchestrator.store import waits
from orchestrator.store.audit import NOT_ERASED
from orchestrator.store.codec import ENDING, INPUT, TURN_STATE
from orchestrator.store.journal import AnyRow
from orchestrator.store.queue import QUEUED
from orchestrator.store.tables import conversations, turns

MAX_MISSED = 20
"""The most missed replies that are shown. Wake-ups can leave thousands."""

_OUTLINES = select(
    *turns.c["id", "conversation_id", "number", "status", "engine", "ending", "remote_url", "branched_off"],
    *turns.c["created_at", "finished_at"],
    *turns.c["steers", "read_by"],
    case((turns.c.read_by.is_(None), turns.c.progress)).label("stored_progress"),
    *conversations.c["subject", "session_id"],
).join(conversations)
_TURNS = _OUTLINES.add_columns(turns.c.input.label("stored_input"))
_TURN = _TURNS.where(turns.c.id == bindparam("key"))
_OUTLINE = _OUTLINES.where(turns.c.id == bindparam("key"))
_CONVERSATIONS = select(
    *conversations.c["id", "subject", "session_id", "status", "engine", "created_at", "updated_at"],
    *conversations.c["held_by", "held_at", "held_until", "awaits_person_since"],
    conversations.c.silence_deadline.label("deadline"),
    conversations.c.last_number.label("turn_count"),
    conversations.c.active_turn.is_not(None).label("busy"),
).where(NOT_ERASED)
_MARK_SEEN = update(turns).where(turns.c.id == bindparam("key"))


@dataclass(frozen=True)
class TurnRecord:
    id: str
    conversation_id: str
    number: int
    status: str
    engine: str | None
    ending: Ending | None
    remote_url: str | None
    branched_off: bool
    created_at: float
    finished_at: float | None
    stored_progress: str | None
    subject: str
    session_id: str
    stored_input: str | None = None
    waits: tuple[Wait, ...] = ()
    """The waits that its reply announced and that are still open."""
    steers: bool | None = None
    read_by: str | None = None
    """The turn that has read this steering message, and so answers it."""

    @property
    def is_queued(self) -> bool:
        return self.status == QUEUED

    @cached_property
    def input(self) -> Input:
        assert self.stored_input is not None, "It was read without its input."
        return INPUT.load(self.stored_input)

    @cached_property
    def progress(self) -> TurnState:
        return TURN_STATE.load(self.stored_progress) if self.stored_progress else TurnState()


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
    """The open waits, wake-ups included."""
    held_by: str | None = None
    """The operator who has taken over. Only operators are told who that is."""
    held_at: float | None = None
    held_until: float | None = None
    awaits_person_since: float | None = None


def turn(connection: Connection, turn_id: str, *, with_input: bool = True) -> TurnRecord | None:
    rows = connection.execute(_TURN if with_input else _OUTLINE, {"key": turn_id}).all()
    return next(iter(_turn_records(connection, rows)), None)


def turns_of(
    connection: Connection, conversation_id: str, after: int, limit: int, *, inputs: bool = True
) -> list[TurnRecord]:
    """A conversation's turns with numbers above `after`, oldest first. Their `inputs` may be large."""
    query = _TURNS if inputs else _OUTLINES
    query = query.where(turns.c.conversation_id == conversation_id, turns.c.number > after)
    return _turn_records(connection, connection.execute(query.order_by(turns.c.number).limit(limit)).all())


def turns_where(connection: Connection, *conditions: ColumnElement[bool]) -> list[TurnRecord]:
    """The turns of one conversation that meet the conditions, oldest first."""
    query = _TURNS.where(*conditions).order_by(turns.c.number)
    return _turn_records(connection, connection.execute(query).all())


def unseen_before(connection: Connection, conversation_id: str, turn_id: str) -> list[TurnRecord]:
    """The newest missed turns, oldest first. One more than `MAX_MISSED` says that there are too many."""
    # A message that another turn has read is told of none: that turn's listener is.
    this = turns.c.id == turn_id, turns.c.read_by.is_(None)
    number = select(turns.c.number).where(*this).correlate(None).scalar_subquery()
    query = _TURNS.where(turns.c.conversation_id == conversation_id, turns.c.unseen == bindparam("yes", True))
    query = query.where(turns.c.number < number, turns.c.ending.is_not(None)).order_by(turns.c.number.desc())
    return _turn_records(connection, connection.execute(query.limit(MAX_MISSED + 1)).all()[::-1])


def mark_seen(connection: Connection, turn_ids: Sequence[str], listened_to: str | None = None) -> None:
    """Mark turns as seen. All but `listened_to` were missed, and have been shown with a later reply."""
    rows = [{"key": key, "unseen": False, "listened": key == listened_to} for key in turn_ids]
    connection.execute(_MARK_SEEN, rows)
    if len(turn_ids) > MAX_MISSED and (oldest := turn(connection, turn_ids[0])):
        left_out = turns.c.conversation_id == oldest.conversation_id, turns.c.number < oldest.number
        connection.execute(update(turns).where(*left_out, turns.c.unseen).values(unseen=False))


def states(connection: Connection, turn_ids: Collection[str]) -> dict[str, tuple[int, bool, bool, bool]]:
    """Each turn's revision, and whether it has finished, is to be cancelled, and was taken over."""
    query = select(*turns.c["id", "revision", "finished_at", "cancel_requested", "taken_over"])
    return {
        row.id: (row.revision, row.finished_at is not None, row.cancel_requested, bool(row.taken_over))
        for row in connection.execute(query.where(turns.c.id.in_(turn_ids)))
    }


def conversation(connection: Connection, subject: str, session_id: str) -> ConversationRecord | None:
    return _one(connection, conversations.c.subject == subject, conversations.c.session_id == session_id)


def conversation_by_id(connection: Connection, conversation_id: str) -> ConversationRecord | None:
    return _one(connection, conversations.c.id == conversation_id)


def conversations_of(
    connection: Connection, subject: str, after: ConversationRecord | None, limit: int
) -> list[ConversationRecord]:
    """A subject's conversations, newest first: activity does not disturb that order."""
    order = conversations.c.created_at, conversations.c.id
    query = _CONVERSATIONS.order_by(*(column.desc() for column in order)).limit(limit)
    query = query.where(conversations.c.subject == subject)
    if after:
        query = query.where(tuple_(*order) < (after.created_at, after.id))
    return [_conversation_record(connection, row) for row in connection.execute(query).all()]


def by_activity(
    connection: Connection, limit: int, *conditions: ColumnElement[bool]
) -> list[ConversationRecord]:
    """The conversations that meet the conditions, the most recently active first."""
    query = _CONVERSATIONS.where(*conditions).order_by(
        conversations.c.updated_at.desc(), conversations.c.id.desc()
    )
    return [_conversation_record(connection, row) for row in connection.execute(query.limit(limit)).all()]


def _one(connection: Connection, *conditions: ColumnElement[bool]) -> ConversationRecord | None:
    row = connection.execute(_CONVERSATIONS.where(*conditions)).first()
    return _conversation_record(connection, row) if row else None


def _conversation_record(connection: Connection, row: AnyRow) -> ConversationRecord:
    still_open = tuple(each.wait for each in waits.open_in(connection, row.id))
    return ConversationRecord(**row._asdict(), waits=still_open)


def _turn_records(connection: Connection, rows: Sequence[AnyRow]) -> list[TurnRecord]:
    """The records of rows that are all of one conversation."""
    endings = [ENDING.load(row.ending) if row.ending else None for row in rows]
    any_announced = any(ending and ending.announced for ending in endings)
    still_open = (
        {w.wait.id for w in waits.open_in(connection, rows[0].conversation_id)} if any_announced else ()
    )
    found = []
    for row, ending in zip(rows, endings, strict=True):
        announced = tuple(wait for wait in ending.announced if wait.id in still_open) if ending else ()
        fields: dict[str, Any] = {**row._asdict(), "ending": ending, "waits": announced}
        found.append(TurnRecord(**fields))
    return found
