"""Who each subject is, and when each person was last seen with which roles. Only pages show the names."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from sqlalchemy import (
    Column,
    Connection,
    Double,
    Select,
    Table,
    Text,
    delete,
    exists,
    false,
    func,
    select,
    text,
    update,
)

from engines import clock
from engines.loop.values import Caller
from orchestrator.keys import digest_of
from orchestrator.store.audit import pseudonym
from orchestrator.store.audit_tables import audit
from orchestrator.store.database import lock_name
from orchestrator.store.journal import Journal
from orchestrator.store.tables import metadata

ERASURE_LOCKS = 0x7065_6F70
SKEW_SECONDS = 5
"""How far a replica's clock may run ahead of the one that erased a subject."""
BATCH = 500
STATIC = "static"

people = Table(
    "people",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("email", Text, nullable=False),
    # Both, case-folded. SQLite itself folds only ASCII.
    Column("folded", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
)

sightings = Table(
    "sightings",
    metadata,
    Column("subject", Text, primary_key=True),
    # Empty for the token's own holder.
    Column("sender", Text, primary_key=True),
    # A digest of the kind of token and its roles, which together may be too long for a key.
    Column("token", Text, primary_key=True),
    Column("source", Text, nullable=False),
    Column("roles", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
    # When a process last started with no static token for this subject and these roles.
    Column("withdrawn_at", Double),
)

_IS_WITHDRAWN = func.coalesce(sightings.c.withdrawn_at >= sightings.c.seen_at, false())
_SEE = text("""
    INSERT INTO sightings (subject, sender, token, source, roles, seen_at)
    VALUES (:subject, :sender, :token, :source, :roles, :at)
    ON CONFLICT (subject, sender, token) DO UPDATE SET seen_at = :at WHERE sightings.seen_at < :at
""")
_NAME = text("""
    INSERT INTO people (subject, name, email, folded, seen_at) VALUES (:subject, :name, :email, :folded, :at)
    ON CONFLICT (subject) DO UPDATE SET name = :name, email = :email, folded = :folded, seen_at = :at
""")


@dataclass(frozen=True, slots=True)
class Person:
    """A name and an e-mail address, as a token gave them. Either may be empty, and neither is verified."""

    name: str = field(default="", repr=False)
    email: str = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Identity:
    """What a request's credentials say. Only `caller` travels on."""

    caller: Caller
    source: str
    """The kind of token: static, Open WebUI's, or the issuer's for one audience."""
    person: Person = Person()


Sighting = tuple[Identity, float]


def record(connection: Connection, seen: Sequence[Sighting], skew: float = SKEW_SECONDS) -> None:
    """Store these sightings, but none from before its subject's erasure."""
    in_order = sorted(seen, key=lambda each: (each[0].caller.subject, each[1]))
    for subject, theirs in groupby(in_order, lambda each: each[0].caller.subject):
        _lock(connection, subject)
        erased = audit.c.subject == pseudonym(subject), audit.c.outcome == "erased"
        erased_at = connection.scalar(select(audit.c.at).where(*erased).order_by(audit.c.id.desc()).limit(1))
        for identity, at in theirs:
            if erased_at is None or at > erased_at + skew:
                _record(connection, identity, at)


def _record(connection: Connection, identity: Identity, at: float) -> None:
    caller, source, roles = identity.caller, identity.source, json.dumps(sorted(identity.caller.roles))
    row = {"subject": caller.subject, "at": at}
    token = {"token": digest_of(source + roles), "source": source, "roles": roles}
    connection.execute(_SEE, row | token | {"sender": caller.sender or ""})
    if identity.person != Person():
        known = connection.execute(select(people).where(people.c.subject == caller.subject)).first()
        if known is None or known.seen_at <= at:
            # An access token often lacks what the same person's ID token said.
            name = identity.person.name or (known.name if known else "")
            email = identity.person.email or (known.email if known else "")
            folded = f"{name}\n{email}".casefold()
            connection.execute(_NAME, row | {"name": name, "email": email, "folded": folded})


def seen_with_roles(connection: Connection, caller: Caller, since: float) -> bool:
    """Whether this person was seen with all of the caller's roles since then, and has not lost one since.

    A role is lost when a kind of token that carried it comes without it. A kind that never did says nothing.
    Nor does a static token, since a subject may have several: the settings say which are withdrawn.
    """
    theirs = sightings.c.subject == caller.subject, sightings.c.sender == (caller.sender or "")
    rows = connection.execute(select(sightings).where(*theirs, ~_IS_WITHDRAWN)).all()
    seen = [(row.source, set(json.loads(row.roles)), row.seen_at) for row in rows]
    needed = set(caller.roles)
    last = max((at for _, roles, at in seen if needed <= roles), default=None)
    if last is None or last < since:
        return False
    carried = {(source, role) for source, roles, _ in seen if source != STATIC for role in roles}
    return not any(
        (source, role) in carried for source, roles, at in seen if at > last for role in needed - roles
    )


def withdraw_static(connection: Connection, configured: Iterable[Caller]) -> None:
    """Set aside the sightings of static tokens that have gone or lost a role, until they are back."""
    granted: dict[str, list[set[str]]] = {}
    for caller in configured:
        granted.setdefault(caller.subject, []).append(set(caller.roles))
    tokens = select(sightings.c.subject, sightings.c.token, sightings.c.roles, _IS_WITHDRAWN)
    tokens = tokens.where(sightings.c.source == STATIC)
    for subject, token, roles, was_withdrawn in sorted(connection.execute(tokens.distinct())):
        is_withdrawn = not any(each.issuperset(json.loads(roles)) for each in granted.get(subject, ()))
        if is_withdrawn != was_withdrawn:
            _lock(connection, subject)
            these = update(sightings).where(sightings.c.subject == subject, sightings.c.token == token)
            connection.execute(these.values(withdrawn_at=clock.now() if is_withdrawn else None))


def names(connection: Connection, subjects: Iterable[str]) -> dict[str, Person]:
    """The names of those of these subjects who have one."""
    wanted, found = sorted(set(subjects)), dict[str, Person]()
    for start in range(0, len(wanted), BATCH):
        rows = connection.execute(select(people).where(people.c.subject.in_(wanted[start : start + BATCH])))
        found |= {row.subject: Person(row.name, row.email) for row in rows}
    return found


def named(words: str) -> Select[str]:
    """A query for the subjects whose name or e-mail address holds each of these words, in any case."""
    holds = [people.c.folded.contains(word, autoescape=True) for word in set(words.casefold().split())]
    return select(people.c.subject).where(*holds or [false()])


def prune(connection: Connection, before: float) -> None:
    connection.execute(delete(sightings).where(sightings.c.seen_at < before))
    connection.execute(delete(people).where(~exists().where(sightings.c.subject == people.c.subject)))


class ForgetErased(Journal):
    def subject_erased(self, connection: Connection, subject: str) -> None:
        _lock(connection, subject)
        for table in (people, sightings):
            connection.execute(delete(table).where(table.c.subject == subject))


def _lock(connection: Connection, subject: str) -> None:
    """Keep a sighting and an erasure apart."""
    lock_name(connection, ERASURE_LOCKS, subject)
