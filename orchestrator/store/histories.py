"""Reads all that is stored of a turn, for a person who wants to see what happened."""

from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import Connection, Select, func, or_, select

from engines.loop.runs import Activity, Run
from engines.loop.tasks import TOP
from engines.loop.values import Caller, Message
from engines.loop.waits import Wait, WaitKind
from orchestrator.store import graph_threads, records, runs, steering, tables
from orchestrator.store.codec import CALLER, MESSAGE, WAIT
from orchestrator.store.queue import OPEN
from orchestrator.store.records import ConversationRecord, TurnRecord
from orchestrator.store.tables import messages, turns, waits


@dataclass(frozen=True, slots=True)
class WaitHistory:
    wait: Wait
    status: str
    closed_by: Caller | None
    closed_at: float | None


@dataclass(frozen=True, slots=True)
class TurnHistory:
    record: TurnRecord
    messages: dict[str, list[Message]] = field(default_factory=dict)
    """The messages that this turn added, by frame."""
    runs: dict[str, Run] = field(default_factory=dict)
    waits: list[WaitHistory] = field(default_factory=list)
    activity: dict[str, list[Activity]] = field(default_factory=dict)
    """What graphs did by themselves, by run."""
    steering: list[Message] = field(default_factory=list)
    """The steering messages that it read, if an edit or a refusal has taken them out of the transcript."""
    reader: int | None = None
    """The number of the turn that read this one's message."""


@dataclass(frozen=True, slots=True)
class Outline:
    """An outline has enough of a conversation to tell which of its turns have changed."""

    conversation: ConversationRecord
    versions: dict[int, str]
    """Each turn's version, by number. It changes whenever the turn's history does."""
    unfinished: str | None
    """The turn that is running, or is next."""


def outline(connection: Connection, conversation_id: str, first: int, last: int | None) -> Outline | None:
    """The turns from `first` to `last`. With no `last`, also the older ones that have a card to show."""
    if (conversation := records.conversation_by_id(connection, conversation_id)) is None:
        return None
    still_open = select(waits.c.turn_id, func.count()).where(
        waits.c.conversation_id == conversation_id, waits.c.status == OPEN
    )
    counts = {row[0]: row[1] for row in connection.execute(still_open.group_by(waits.c.turn_id))}
    fields = select(
        *turns.c["id", "number", "status", "revision", "branched_off", "finished_at", "remote_url", "read_by"]
    )
    span = (
        turns.c.conversation_id == conversation_id,
        turns.c.number.between(first, last or conversation.turn_count),
    )
    rows = [*connection.execute(fields.where(*span).order_by(turns.c.number))]
    if rows and first > 1 and last is None:
        older = turns.c.id.in_(_waiting_since(conversation_id, rows[0].id)), turns.c.number < first
        rows[:0] = connection.execute(fields.where(*older).order_by(turns.c.number))
    versions = {row.number: repr((*row, counts.get(row.id))) for row in rows}
    return Outline(conversation, versions, next((row.id for row in rows if row.finished_at is None), None))


def _waiting_since(conversation_id: str, turn_id: str) -> Select[str]:
    """The turns with a wait that is open, or has closed since this turn: a live page must see it close."""
    since = select(turns.c.created_at).where(turns.c.id == turn_id).correlate(None).scalar_subquery()
    return select(waits.c.turn_id).where(
        waits.c.conversation_id == conversation_id,
        waits.c.kind != WaitKind.WAKE.value,
        or_(waits.c.status == OPEN, waits.c.closed_at > since),
    )


def read(connection: Connection, conversation_id: str, numbers: Collection[int]) -> list[TurnHistory]:
    """The histories of the turns with these numbers, oldest first."""
    if not numbers:
        return []
    these = turns.c.conversation_id == conversation_id, turns.c.number.in_(numbers)
    found = {
        each.number: TurnHistory(each, reader=steering.number_of(connection, each.read_by))
        for each in records.turns_where(connection, *these)
    }
    said = select(messages).where(
        messages.c.conversation_id == conversation_id, messages.c.turn_number.in_(found)
    )
    for row in connection.execute(said.order_by(messages.c.position)):
        found[row.turn_number].messages.setdefault(row.frame, []).append(MESSAGE.load(row.body))

    by_id = {each.record.id: each for each in found.values()}
    opened = select(waits).where(waits.c.conversation_id == conversation_id, waits.c.turn_id.in_(by_id))
    for row in connection.execute(opened.order_by(waits.c.created_at)):
        if wait := WAIT.read(row.body):
            closed_by = CALLER.load(row.closed_by) if row.closed_by else None
            by_id[row.turn_id].waits.append(WaitHistory(wait, row.status, closed_by, row.closed_at))

    for turn_id, run_id, activity in graph_threads.activity_in(connection, conversation_id, by_id):
        by_id[turn_id].activity.setdefault(run_id, []).append(activity)
    for each in found.values():
        if (steered_by := each.record.progress.steered_by) and TOP not in each.messages:
            each.steering.extend(steering.messages_of(connection, steered_by))
        if ids := {milestone.run_id for milestone in each.record.progress.milestones} | each.activity.keys():
            each.runs.update((run.id, run) for run in runs.where(connection, tables.runs.c.id.in_(ids)))
    return list(found.values())


def of_turn(connection: Connection, conversation_id: str, turn_id: str) -> TurnHistory | None:
    number = connection.execute(select(turns.c.number).where(turns.c.id == turn_id)).scalar()
    return next(iter(read(connection, conversation_id, [number])), None) if number else None
