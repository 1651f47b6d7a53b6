"""The audit log: who did what, as whom, and with what outcome. It never holds what anyone said or sent."""

import hashlib
import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from engines import clock
from engines.loop.values import Caller, Json
from orchestrator.store.audit_tables import audit
from orchestrator.store.codec import CALLER
from orchestrator.store.tables import conversations, waits

ERASED = "erased:"
NOT_ERASED = func.substr(conversations.c.subject, 1, len(ERASED)) != ERASED
"""The conversations, but for those whose erasure is pending. Those still have their rows."""

_ADD = insert(audit)


@dataclass(frozen=True, slots=True)
class AuditEntry:
    id: int
    at: datetime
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
    """Add an entry, in the transaction that does what it describes.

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


def entries(
    connection: Connection, limit: int, /, *more: ColumnElement[bool], **filters: Any
) -> list[AuditEntry]:
    """The entries that pass every filter that is set, newest first. `after` is the last id of a page."""
    query = select(audit).where(*more).order_by(audit.c.id.desc()).limit(limit)
    query = query.where(*(condition(name, value) for name, value in filters.items() if value is not None))
    return [
        AuditEntry(
            **{**row, "at": datetime.fromtimestamp(row["at"], UTC), "detail": json.loads(row["detail"])}
        )
        for row in connection.execute(query).mappings()
    ]


def condition(name: str, value: Any) -> ColumnElement[bool]:
    if name in ("since", "until"):
        return audit.c.at >= seconds_of(value) if name == "since" else audit.c.at < seconds_of(value)
    if name in ("subject", "actor"):
        return audit.c[name].in_((value, pseudonym(value)))
    return audit.c.id < int(value) if name == "after" else audit.c[name] == str(value)


def seconds_of(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def pseudonym(name: str) -> str:
    return ERASED + hashlib.sha256(name.encode()).hexdigest()[:32]


def pseudonymize(connection: Connection, subject: str) -> None:
    """Take a subject's names out of the log. The entries stay, or anyone could wipe their own."""
    _pseudonymize_decisions(connection, subject)
    for person, sender in ((audit.c.subject, audit.c.sender), (audit.c.actor, audit.c.actor_sender)):
        for login in connection.scalars(select(sender).where(person == subject).distinct()).all():
            hidden = {person: pseudonym(subject), sender: login and pseudonym(login)}
            connection.execute(update(audit).where(person == subject, sender == login).values(hidden))


def _pseudonymize_decisions(connection: Connection, subject: str) -> None:
    """Do likewise for the waits that the subject closed in others' conversations, which the log leads to."""
    theirs = waits.c.conversation_id.in_(select(audit.c.conversation_id).where(audit.c.actor == subject))
    for stored in connection.scalars(select(waits.c.closed_by).where(theirs).distinct()).all():
        if stored and (by := CALLER.load(stored)).subject == subject:
            hidden = replace(by, subject=pseudonym(subject), sender=by.sender and pseudonym(by.sender))
            these = update(waits).where(theirs, waits.c.closed_by == stored)
            connection.execute(these.values(closed_by=CALLER.dump(hidden)))


def prune(connection: Connection, before: float, most: int) -> int:
    old = select(audit.c.id).where(audit.c.at < before).limit(most)
    return connection.execute(delete(audit).where(audit.c.id.in_(old))).rowcount
