"""Finds entries of the audit log by what they only point to: a name, a session, a call's arguments."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, func, or_, select

from engines.loop.waits import Wait, WaitKind
from orchestrator.errors import RequestError
from orchestrator.store import audit as log
from orchestrator.store import people
from orchestrator.store import waits as stored_waits
from orchestrator.store.audit import ERASED, NOT_ERASED, AuditEntry, pseudonym
from orchestrator.store.audit_tables import audit
from orchestrator.store.decisions import edits_of
from orchestrator.store.documents import field_of
from orchestrator.store.tables import conversations, runs, turns, waits
from orchestrator.store.waits import StoredWait

MAX_APPROVALS = 1000
STRETCH = 50_000
"""How many entries one read looks through. On SQLite, turns wait for the same thread meanwhile."""
_ID = re.compile(r"(?P<kind>[a-z]+)-[0-9a-f]{32}")
Condition = ColumnElement[bool]


@dataclass(frozen=True, slots=True)
class Search:
    conditions: Sequence[Condition]
    ids: range
    """Where in the log the entries can be."""
    times: Sequence[Condition] = ()
    reads_arguments: bool = False
    approvals: dict[str, Wait] = field(default_factory=dict)
    """The approvals whose arguments matched, by run id."""


@dataclass(frozen=True, slots=True)
class EntryLocation:
    """Where an entry happened. `turn` is a number, and `anchor` the id of the wait or the turn."""

    conversation_id: str
    turn: int | None = None
    anchor: str | None = None


def plan(
    connection: Connection, /, q: str | None = None, person: str | None = None, **filters: Any
) -> Search:
    given = {name: value for name, value in filters.items() if value is not None}
    conditions = [log.condition(name, value) for name, value in given.items()]
    times = [log.condition(name, given[name]) for name in ("since", "until") if name in given]
    first, last = (connection.scalar(select(end(audit.c.id))) or 0 for end in (func.min, func.max))
    ids = range(first, min(last + 1, given.get("after", last + 1)))
    if person is not None:
        conditions.append(_by_person(connection, person))
    if not q:
        return Search(conditions, ids, times)
    by_session = conversations.c.session_id == q, NOT_ERASED
    sessions = audit.c.conversation_id.in_(select(conversations.c.id).where(*by_session))
    if shaped := _ID.fullmatch(q):
        return Search([*conditions, _by_id(connection, q, shaped["kind"], sessions)], ids, times)
    found = _approvals_with(connection, q, given)
    ways = (
        sessions,
        audit.c.name == q,
        _by_person(connection, q),
        *([_of_calls(connection, found)] if found else []),
    )
    approvals = {each.wait.task_id: each.wait for each in found}
    return Search([*conditions, or_(*ways)], ids, times, True, approvals)


def narrowed(connection: Connection, search: Search) -> Search:
    """The search, over only the ids between its times. This reads every entry between them."""
    # The sum makes the database use the index of times, and not walk the ids from one end.
    key = audit.c.id + 0
    first, last = connection.execute(select(func.min(key), func.max(key)).where(*search.times)).one()
    return replace(search, ids=range(first, last + 1) if first else range(0), times=())


def stretch(connection: Connection, search: Search, before: int, limit: int) -> tuple[list[AuditEntry], int]:
    """The newest entries within one stretch below this id, and the id below which to go on."""
    start = max(before - STRETCH, search.ids.start)
    found = log.entries(connection, limit, audit.c.id >= start, audit.c.id < before, *search.conditions)
    return _with_edits(connection, found), found[-1].id if len(found) == limit else start


def places(connection: Connection, entries: Sequence[AuditEntry]) -> dict[int, EntryLocation]:
    """Where these entries happened, by their ids. Those of erased conversations are left out."""

    def look_up(key: ColumnElement[str], value: ColumnElement[Any], wanted: set[Any]) -> dict[Any, Any]:
        return {
            row[0]: row[1] for row in connection.execute(select(key, value).where(key.in_(wanted - {None})))
        }

    owners = look_up(conversations.c.id, conversations.c.subject, {each.conversation_id for each in entries})
    of_wait = look_up(waits.c.id, waits.c.turn_id, {each.detail.get("wait_id") for each in entries})
    of_run = look_up(runs.c.id, runs.c.turn_id, {each.detail.get("run_id") for each in entries})
    turn_ids = [
        of_wait.get(each.detail.get("wait_id")) or each.turn_id or of_run.get(each.detail.get("run_id"))
        for each in entries
    ]
    numbers = look_up(turns.c.id, turns.c.number, set(turn_ids))
    return {
        each.id: EntryLocation(
            each.conversation_id, numbers.get(turn_id), each.detail.get("wait_id", turn_id)
        )
        for each, turn_id in zip(entries, turn_ids, strict=True)
        if each.conversation_id and not owners.get(each.conversation_id, ERASED).startswith(ERASED)
    }


def _with_edits(connection: Connection, entries: list[AuditEntry]) -> list[AuditEntry]:
    """Add both versions of an edited call. They are kept with its wait, so that an erasure removes them."""
    edits = edits_of(connection, {each.detail["wait_id"] for each in entries if each.detail.get("edited")})
    return [
        replace(each, detail=each.detail | {"original": wait.original, "arguments": wait.arguments})
        if (wait := edits.get(each.detail.get("wait_id", "")))
        else each
        for each in entries
    ]


def _by_person(connection: Connection, text: str) -> Condition:
    exact, logins = (text, pseudonym(text)), (text.lower(), pseudonym(text.lower()))
    ways = [audit.c.subject.in_(exact), audit.c.actor.in_(exact)]
    ways += [audit.c.sender.in_(logins), audit.c.actor_sender.in_(logins)]
    if connection.scalar((named := people.named(text)).limit(1)):
        ways += [audit.c.subject.in_(named), audit.c.actor.in_(named)]
    return or_(*ways)


def _by_id(connection: Connection, key: str, kind: str, sessions: Condition) -> Condition:
    """An id's entries. Its row, while it is there, names the conversation, which the log has an index for."""
    mentioned = or_(audit.c.turn_id == key, audit.c.detail.contains(f'"{key}"'))
    if kind == "conv":
        return or_(audit.c.conversation_id == key, sessions)
    table = {"turn": turns, "wait": waits, "run": runs}.get(kind)
    if table is None or not (
        ours := connection.scalar(select(table.c.conversation_id).where(table.c.id == key))
    ):
        # A subject may look like an id.
        return or_(mentioned, sessions, _by_person(connection, key))
    related = or_(waits.c.id == key, waits.c.turn_id == key, waits.c.resumed_by == key)
    awaited = stored_waits.where(connection, waits.c.conversation_id == ours, related)
    return and_(audit.c.conversation_id == ours, or_(mentioned, _of_calls(connection, awaited)))


def _of_calls(connection: Connection, awaited: Sequence[StoredWait]) -> Condition:
    """The whole story of these waits' calls: the request, the decision and the launch."""
    return and_(
        audit.c.conversation_id.in_({each.conversation_id for each in awaited}),
        field_of(connection, audit.c.detail, "run_id").in_({each.wait.task_id for each in awaited}),
    )


def _approvals_with(connection: Connection, text: str, filters: dict[str, Any]) -> list[StoredWait]:
    """The approvals that have this text, as whole words, in the value of an argument."""
    # Only narrows them down. The text must stand in one of these fields, in one of JSON's spellings.
    spellings = {json.dumps(text, ensure_ascii=escaped)[1:-1] for escaped in (False, True)}
    fields = '%"arguments":%{}%,"text":%', '%"original":{{%{}%'
    patterns = (shape.format(re.sub("[/%_]", r"/\g<0>", each)) for shape in fields for each in spellings)
    wanted = [waits.c.kind == WaitKind.APPROVAL, or_(*(waits.c.body.ilike(each, "/") for each in patterns))]
    # As whole words and not a key, or a short number would seem to be in too many approvals.
    whole = rf'(?i)([^a-z0-9]|\\[bfnrt]|\\u....)({"|".join(map(re.escape, spellings))})(?![a-z0-9]|":)'
    wanted.append(waits.c.body.regexp_match(whole))
    if "since" in filters:
        wanted.append(or_(waits.c.closed_at.is_(None), waits.c.closed_at >= log.seconds_of(filters["since"])))
    if "until" in filters:
        wanted.append(waits.c.created_at < log.seconds_of(filters["until"]))
    erased = conversations.c.id == waits.c.conversation_id, ~NOT_ERASED
    wanted.append(~select(conversations.c.id).where(*erased).exists())
    found = stored_waits.where(connection, *wanted, limit=MAX_APPROVALS + 1)
    if len(found) > MAX_APPROVALS:
        raise RequestError(
            f"q: More than {MAX_APPROVALS:,} approvals have that in their arguments. "
            "Search for more of it, or within fewer days, or use another filter in its place.",
            param="q",
        )
    words = re.compile(rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])", re.IGNORECASE)
    return [
        each
        for each in found
        if any(map(words.search, _values([each.wait.arguments, each.wait.original or {}])))
    ]


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _values(each)
    else:
        yield value if isinstance(value, str) else json.dumps(value)
