"""Lists a subject's sagas, by their last change."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Subquery, and_, case, func, select, tuple_

from engines.loop.turn import CANCELLED
from engines.loop.waits import WaitKind
from orchestrator.store.queue import OPEN, SUCCEEDED
from orchestrator.store.sagas import SagaStatus
from orchestrator.store.tables import conversations, turns, waits

MAX_LISTED_TURNS = 10_000
"""How far back a list goes. It gives the number of all that match, so each page reads that many turns."""

ListPlace = tuple[float, str]
"""When a saga last changed, and its id."""


@dataclass(frozen=True, slots=True)
class SagaFilter:
    session_id: str | None = None
    changed_since: float | None = None
    status: SagaStatus | None = None
    only_links: bool | None = None
    """Whether a saga that waits must wait for linked accounts alone, or for something else."""


def newest(
    connection: Connection, subject: str, wanted: SagaFilter, after: ListPlace | None, limit: int
) -> tuple[list[ListPlace], int]:
    """One page of the recent sagas that match, and the number of them all."""
    latest = _latest_conversations(subject, wanted)
    sagas = (
        select(
            *turns.c["conversation_id", "saga_id"],
            func.max(func.coalesce(turns.c.finished_at, turns.c.created_at)).label("changed_at"),
            func.max(turns.c.number).label("last"),
            (func.count() - func.count(turns.c.finished_at)).label("unfinished"),
        )
        .join(latest, and_(turns.c.conversation_id == latest.c.id, turns.c.number > latest.c.left_out))
        .where(turns.c.read_by.is_(None))
        .group_by(*turns.c["conversation_id", "saga_id"])
        .subquery()
    )
    awaited = select(waits.c.id).where(
        waits.c.conversation_id == sagas.c.conversation_id,
        waits.c.status == OPEN,
        waits.c.saga_id == sagas.c.saga_id,
        waits.c.kind != WaitKind.WAKE,
    )
    # The quotes within a JSON string are escaped, so no reply can pass for these.
    ended_as = case(
        (and_(turns.c.status == SUCCEEDED, turns.c.ending.contains('"announced":[{')), "cancelled"),
        (turns.c.status == SUCCEEDED, "succeeded"),
        (turns.c.ending.contains(f'"code":"{CANCELLED}"'), "cancelled"),
        else_="failed",
    )
    last_turn = and_(turns.c.conversation_id == sagas.c.conversation_id, turns.c.number == sagas.c.last)
    status = case(
        (sagas.c.unfinished > 0, "working"),
        (awaited.exists(), "waiting"),
        else_=select(ended_as).where(last_turn).scalar_subquery(),
    )
    conditions: list[ColumnElement[bool]] = [status == wanted.status] if wanted.status else []
    if wanted.changed_since is not None:
        conditions.append(sagas.c.changed_at >= wanted.changed_since)
    if wanted.only_links is not None:
        others = awaited.where(waits.c.kind != WaitKind.LINK).exists()
        conditions.append(~others if wanted.only_links else others)

    place = sagas.c.changed_at, sagas.c.saga_id
    # Those of earlier pages come last, so that they are counted too.
    order = [tuple_(*place) < after, *place] if after else place
    query = select(*place, func.count().over().label("total")).where(*conditions)
    rows = connection.execute(query.order_by(*(each.desc() for each in order)).limit(limit)).all()
    page = [(at, key) for at, key, _ in rows if after is None or (at, key) < after]
    return page, rows[0].total if rows else 0


def _latest_conversations(subject: str, wanted: SagaFilter) -> Subquery:
    """The conversations that were active last, each with the number of its turns that are too old."""
    theirs = [conversations.c.subject == subject]
    if wanted.session_id:
        theirs.append(conversations.c.session_id == wanted.session_id)
    elif wanted.status == "waiting":  # A wait can last for days, and later work must not hide it.
        theirs.append(conversations.c.id.in_(select(waits.c.conversation_id).where(waits.c.status == OPEN)))
    latest = select(*conversations.c["id", "last_number", "updated_at"]).where(*theirs)
    each = latest.order_by(conversations.c.updated_at.desc()).limit(MAX_LISTED_TURNS).subquery().c
    so_far = func.sum(each.last_number).over(order_by=each.updated_at.desc(), rows=(None, 0))
    return select(each.id, (so_far - MAX_LISTED_TURNS).label("left_out")).subquery()
