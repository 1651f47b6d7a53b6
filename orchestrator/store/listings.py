"""The rows of a list of conversations: by activity, by a name or an id, or by what was said in them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import ColumnElement, Connection, or_, select, union_all

from engines.loop.waits import WaitKind
from orchestrator.store import people, records
from orchestrator.store.queue import OPEN
from orchestrator.store.records import ConversationRecord
from orchestrator.store.search import finding
from orchestrator.store.search.finding import Hit
from orchestrator.store.search.words import Term
from orchestrator.store.tables import IN_QUEUE, conversations, turns, waits

HITS_IN_A_ROW = 3
MAX_NAMED = 20
_DIGITS = re.compile("[0-9a-f]{32}")

_WAITING = union_all(
    select(waits.c.conversation_id).where(waits.c.status == OPEN, waits.c.kind != WaitKind.WAKE.value),
    select(conversations.c.id)
    .where(IN_QUEUE, conversations.c.awaits_person_since.is_not(None))
    .correlate(None),
)


@dataclass(frozen=True, slots=True)
class Scope:
    """The conversations that a list is drawn from."""

    subject: str | None
    """Their subject, or None for everyone."""
    waiting: bool = False
    only: str | None = None
    """The id of the one conversation whose every match is wanted."""

    @property
    def conditions(self) -> list[ColumnElement[bool]]:
        found = [] if self.subject is None else [conversations.c.subject == self.subject]
        found += [conversations.c.id.in_(_WAITING)] if self.waiting else []
        return found + ([conversations.c.id == self.only] if self.only else [])


@dataclass(frozen=True, slots=True)
class TurnAnchor:
    """A turn, and the id of that turn or of one of its waits."""

    number: int
    id: str


@dataclass(frozen=True, slots=True)
class ListedConversation:
    conversation: ConversationRecord
    place: TurnAnchor | None = None
    hits: Sequence[Hit] = ()
    has_more_hits: bool = False


def by_activity(
    connection: Connection, scope: Scope, after: tuple[float, str] | None, limit: int
) -> list[ListedConversation]:
    """`after` is a time and an id, so a page holds even if the last row before it has moved or is erased."""
    conditions = scope.conditions
    if after:
        at, key = conversations.c.updated_at, conversations.c.id
        conditions += [at <= after[0], or_(at < after[0], key < after[1])]
    return [*map(ListedConversation, records.by_activity(connection, limit, *conditions))]


def by_id(connection: Connection, scope: Scope, text: str) -> list[ListedConversation]:
    """The conversation, turn or wait of this id. Each protocol puts its own prefix before the digits."""
    if " " in text or not (found := _DIGITS.findall(text)):
        return []
    key, turn_id, wait_id = (f"{kind}-{found[-1]}" for kind in ("conv", "turn", "wait"))
    opened_in = connection.scalar(select(waits.c.turn_id).where(waits.c.id == wait_id))
    turn = connection.execute(
        select(*turns.c["conversation_id", "number"]).where(turns.c.id == (opened_in or turn_id))
    ).first()
    this = conversations.c.id == (turn.conversation_id if turn else key)
    place = TurnAnchor(turn.number, wait_id if opened_in else turn_id) if turn else None
    return [
        ListedConversation(each, place)
        for each in records.by_activity(connection, 1, this, *scope.conditions)
    ]


def by_name(connection: Connection, scope: Scope, text: str) -> list[ListedConversation]:
    """The latest conversations with this session id and, among everyone's, those of people of this name."""
    named = [conversations.c.session_id == text]
    if scope.subject is None:
        subjects = connection.scalars(people.named(text).order_by("subject").limit(MAX_NAMED)).all()
        named += [conversations.c.subject == each for each in subjects]
    # A query for each, which an index can then answer in order.
    found = {
        record.id: record
        for each in named
        for record in records.by_activity(
            connection, max(MAX_NAMED // len(named), 2), each, *scope.conditions
        )
    }
    return [*map(ListedConversation, sorted(found.values(), key=lambda record: -record.updated_at))]


def is_subject(connection: Connection, text: str) -> bool:
    return bool(records.by_activity(connection, 1, conversations.c.subject == text))


def by_words(
    connection: Connection, scope: Scope, terms: Sequence[Term], before: int, limit: int
) -> tuple[list[ListedConversation], int | None]:
    """The conversations in which these terms were said, and the `before` of the next page, if any."""
    if scope.only:
        if not records.by_activity(connection, 1, *scope.conditions):
            return [], None  # Even a link to a next page would tell what was said in it.
        hits = finding.hits_in(connection, scope.only, terms, before, limit + 1)
        matches = {scope.only: hits[:limit]} if hits else {}
        next_before, shown = hits[limit - 1].id if len(hits) > limit else None, limit
    else:
        among = _WAITING if scope.waiting else None
        each = finding.conversations_with(connection, terms, scope.subject, among, before, HITS_IN_A_ROW + 1)
        page = [*islice(each, limit + 1)]
        matches = dict(page[:limit])
        next_before, shown = page[limit - 1][1][0].id if len(page) > limit else None, HITS_IN_A_ROW
    # The index only narrows them down: whose a conversation is, and whether it is erased, is decided here.
    these = records.by_activity(connection, limit, conversations.c.id.in_(matches), *scope.conditions)
    found = [
        ListedConversation(each, None, matches[each.id][:shown], len(matches[each.id]) > shown)
        for each in these
    ]
    return sorted(found, key=lambda each: -each.hits[0].id), next_before
