"""The audit log: who did what, as whom, and with what outcome. It never holds what anyone said or sent."""

import hashlib
import json
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, update

from engines import clock
from engines.loop.values import Caller, Json
from orchestrator.store.audit_tables import audit

ERASED = "erased:"

_ADD = insert(audit)


@dataclass(frozen=True, slots=True)
class Entry:
    id: int
    at: float
    action: str
    outcome: str
    name: str | None
    subject: str
    sender: str | None
    actor: str | None
    actor_sender: str | None
    conversation_id: str | None
    turn_id: str | None
    detail: Json


@dataclass(frozen=True, slots=True)
class Filter:
    """An entry must match every field that is set."""

    action: str | None = None
    outcome: str | None = None
    name: str | None = None
    subject: str | None = None
    actor: str | None = None
    conversation_id: str | None = None
    turn_id: str | None = None
    since: float | None = None
    until: float | None = None


def record(
    connection: Connection,
    action: str,
    outcome: str,
    owner: Caller,
    *,
    by: Caller | None = None,
    name: str | None = None,
    conversation_id: str | None = None,
    turn_id: str | None = None,
    detail: Json | None = None,
) -> None:
    """Call it in the transaction that does the deed.

    `owner` is whose call, account or conversation it is, `by` the person who acted, if one did, and `name`
    the tool or provider. `detail` survives erasure, so it takes ids and codes, and no person's name or words.
    """
    row = {
        "at": clock.now(),
        "action": action,
        "outcome": outcome,
        "name": name,
        "subject": owner.subject,
        "sender": owner.sender,
        "actor": by and by.subject,
        "actor_sender": by and by.sender,
        "conversation_id": conversation_id,
        "turn_id": turn_id,
        "detail": json.dumps(detail or {}),
    }
    connection.execute(_ADD, row)


def entries(connection: Connection, wanted: Filter, after: int | None, limit: int) -> list[Entry]:
    """Newest first. `after` is the last id of the page before. Whoever calls this has checked the role."""
    query = select(audit).order_by(audit.c.id.desc()).limit(limit)
    for field in ("action", "outcome", "name", "conversation_id", "turn_id"):
        if (value := getattr(wanted, field)) is not None:
            query = query.where(audit.c[field] == value)
    for column, person in ((audit.c.subject, wanted.subject), (audit.c.actor, wanted.actor)):
        if person is not None:
            query = query.where(column.in_((person, pseudonym(person))))
    if wanted.since is not None:
        query = query.where(audit.c.at >= wanted.since)
    if wanted.until is not None:
        query = query.where(audit.c.at < wanted.until)
    if after is not None:
        query = query.where(audit.c.id < after)
    rows = connection.execute(query).mappings()
    return [Entry(**{**row, "detail": json.loads(row["detail"])}) for row in rows]


def pseudonym(name: str) -> str:
    return ERASED + hashlib.sha256(name.encode()).hexdigest()[:32]


def pseudonymize(connection: Connection, subject: str) -> None:
    """Erasure leaves the entries, or anyone could wipe their own trail. It takes the names out of them."""
    for person, sender in ((audit.c.subject, audit.c.sender), (audit.c.actor, audit.c.actor_sender)):
        for login in connection.scalars(select(sender).where(person == subject).distinct()).all():
            hidden = {person: pseudonym(subject), sender: login and pseudonym(login)}
            connection.execute(update(audit).where(person == subject, sender == login).values(hidden))


def prune(connection: Connection, before: float, most: int) -> int:
    old = select(audit.c.id).where(audit.c.at < before).limit(most)
    return connection.execute(delete(audit).where(audit.c.id.in_(old))).rowcount
