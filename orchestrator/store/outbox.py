"""Notifications that have yet to be delivered. Each is written in the commit that it tells of."""

import json
from dataclasses import dataclass

from sqlalchemy import Connection, delete, func, insert, select, update

from engines import clock
from engines.loop.values import Json
from orchestrator.store.database import take_time
from orchestrator.store.erasure_tables import erasures
from orchestrator.store.tables import conversations, notifications, turns


@dataclass(frozen=True, slots=True)
class Notification:
    id: str
    body: str
    attempts: int


def add(
    connection: Connection,
    key: str,
    conversation_id: str,
    body: Json,
    delay: float = 0,
    unless_listened: str | None = None,
) -> None:
    row = {"id": key, "conversation_id": conversation_id, "body": json.dumps(body), "attempts": 0}
    when = {"unless_listened": unless_listened, "due_at": clock.now() + delay}
    connection.execute(insert(notifications), row | when)


def any_due(connection: Connection) -> bool:
    due = select(notifications.c.id).where(notifications.c.due_at <= clock.now()).limit(1)
    return connection.execute(due).first() is not None


def lease(connection: Connection, most: int, seconds: float) -> list[Notification]:
    """Take the notifications that are due. If the taker dies, they fall due again."""
    now = clock.now()
    due = notifications.c.due_at <= now
    listened = (
        select(turns.c.id).where(turns.c.id == notifications.c.unless_listened, turns.c.listened).exists()
    )
    being_erased = notifications.c.conversation_id.in_(select(erasures.c.conversation_id))
    connection.execute(delete(notifications).where(due, listened | being_erased))
    some = select(notifications.c.id).where(due).order_by(notifications.c.due_at).limit(most)
    taken = connection.execute(
        update(notifications)
        .where(notifications.c.id.in_(some), due)
        .values(due_at=now + seconds, attempts=notifications.c.attempts + 1, unless_listened=None)
        .returning(notifications.c.id, notifications.c.body, notifications.c.attempts)
    )
    return [Notification(*row) for row in taken]


def postpone(connection: Connection, key: str, seconds: float) -> None:
    connection.execute(
        update(notifications).where(notifications.c.id == key).values(due_at=clock.now() + seconds)
    )


def trim(connection: Connection, due_before: float, most: int) -> int:
    """Drop what is long overdue, and each subject's oldest beyond `most`. Gives how many were dropped."""
    if connection.scalar(select(notifications.c.id).offset(most).limit(1)):
        take_time(connection)
    dropped = connection.execute(delete(notifications).where(notifications.c.due_at < due_before)).rowcount
    owned = notifications.join(conversations)
    counts = select(conversations.c.subject).select_from(owned).group_by(conversations.c.subject)
    for subject in connection.scalars(counts.having(func.count() > most)).all():
        theirs = select(notifications.c.id).select_from(owned).where(conversations.c.subject == subject)
        # An older one has had more attempts or, with as many, fell due sooner.
        excess = theirs.order_by(notifications.c.attempts, notifications.c.due_at.desc()).offset(most)
        dropped += connection.execute(
            delete(notifications).where(notifications.c.id.in_(excess.correlate(None)))
        ).rowcount
    return dropped


def remove(connection: Connection, key: str) -> None:
    connection.execute(delete(notifications).where(notifications.c.id == key))
