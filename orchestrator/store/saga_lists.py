"""Lists a subject's sagas, by their last change."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, and_, case, func, select, tuple_

from engines.loop.turn import CANCELLED
from engines.loop.waits import WaitKind
from orchestrator.store.queue import OPEN, SUCCEEDED
from orchestrator.store.sagas import SagaStatus
from orchestrator.store.tables import conversations, turns, waits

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
    """One page of the sagas that match, and the number of them all."""
    theirs = [conversations.c.subject == subject]
    theirs += [conversations.c.session_id == wanted.session_id] if wanted.session_id else []
    sagas = (
        select(
            *turns.c["conversation_id", "saga_id"],
            func.max(func.coalesce(turns.c.finished_at, turns.c.created_at)).label("changed_at"),
            func.max(turns.c.number).label("last"),
            (func.count() - func.count(turns.c.finished_at)).label("unfinished"),
        )
        .join(conversations)
        .where(*theirs)
        .group_by(*turns.c["conversation_id", "saga_id"])
        .subquery()
    )
    awaited = select(waits.c.id).where(
        waits.c.conversation_id == sagas.c.conversation_id,
        waits.c.status == OPEN,
        waits.c.saga_id == sagas.c.saga_id,
        waits.c.kind != WaitKind.WAKE,
    )
    # The quotes within a JSON string are escaped, so no reply can pass for this.
    ended_as = case(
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

    total = connection.execute(select(func.count()).select_from(sagas).where(*conditions)).scalar_one()
    place = sagas.c.changed_at, sagas.c.saga_id
    page = select(*place).where(*conditions, *([tuple_(*place) < after] if after else []))
    rows = connection.execute(page.order_by(*(column.desc() for column in place)).limit(limit))
    return [(row.changed_at, row.saga_id) for row in rows], total
